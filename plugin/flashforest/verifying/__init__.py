"""Runs generated code and holds it to the training library. Enter at `run.verify_models`."""
