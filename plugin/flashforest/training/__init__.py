"""Trains random forests within a memory budget. Enter at `trainer.Training` or `estimators`."""
