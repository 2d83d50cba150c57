"""Benchmarks. `python -m benchmarks` compares prediction with other converters."""
