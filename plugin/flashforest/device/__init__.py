"""Builds generated code for a board, and runs and measures it without hardware."""
