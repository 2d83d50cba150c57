"""Threads the trees into one graph of basic blocks."""
