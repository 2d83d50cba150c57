"""A manifest in, checked models out."""
