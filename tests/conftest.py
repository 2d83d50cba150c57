"""Settings for every test."""

import gc
import os

import pytest

# The models are tiny, and thread pools only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _collect_after_builds():
    """`build` freezes the collector, since its process is then about to end."""
    yield
    gc.unfreeze()


@pytest.fixture
def project(tmp_path, monkeypatch):
    from support.project import Project  # After the settings above, since it imports numpy.

    monkeypatch.chdir(tmp_path)
    return Project()
