"""From raw samples to a forest's features, the same in Python and in C."""
