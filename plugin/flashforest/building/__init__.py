"""What `build` does. This file imports nothing, so that `stamp` stays quick to load."""
