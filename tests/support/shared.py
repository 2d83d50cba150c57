"""Data beside the repository, in ../shared. Tests that need it skip where it is absent."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
PAPER_FORESTS = ("airfoil", "bikesharing", "iris", "skydive")


def shared_path(*parts: str) -> Path:
    """A file or folder in ../shared."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"../shared/{'/'.join(parts)} is absent")
    return path
