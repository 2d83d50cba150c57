"""Files that hold Python objects. They are read as data, and nothing in them runs."""
