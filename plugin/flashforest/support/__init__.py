"""Plumbing that knows nothing of forests."""
