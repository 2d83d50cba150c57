"""Settings for every test."""

import os

import pytest

# The models are tiny, and thread pools only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def project(tmp_path, monkeypatch):
    from support.project import Project  # After the settings above, since it imports numpy.

    monkeypatch.chdir(tmp_path)
    return Project()
