"""What models are saved in, such as pickles. It is read as data, and nothing in them runs."""
