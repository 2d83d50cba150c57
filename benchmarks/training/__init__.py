"""`python -m benchmarks.training` measures the trainer, for docs/training-benchmarks.md."""
