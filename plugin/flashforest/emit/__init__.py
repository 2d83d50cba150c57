"""What all generated C shares: templates, names and the runtime headers."""
