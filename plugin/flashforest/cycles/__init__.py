"""The cycle model: what an execution trace would cost on a core. Enter at `model.CycleModel`."""
