"""What "exact" means, and the inputs that put it to the test."""
