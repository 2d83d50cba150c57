"""Settings for every test."""

import os

# The models are tiny, and thread pools only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
