"""Small trees of tests in front of the forest. Enter at `prune.fronts`."""
