import pytest

from flashforest.shrinking import lesson, schedule, teacher


@pytest.fixture
def hurried(monkeypatch):
    """The same steps with less work in each. The benchmark has the full ones."""
    monkeypatch.setattr(lesson, "MOST_MIXED_ROWS", 12_000)
    monkeypatch.setattr(schedule, "_MOST_POLISHES", 4)
    monkeypatch.setattr(teacher, "_BATCHES_OF_TREES", 4)
    monkeypatch.setattr(teacher, "_BOOSTED_TREES", 60)
    monkeypatch.setattr(teacher, "_NETWORKS", 1)
    monkeypatch.setattr(teacher, "_NETWORK_ROWS_SEEN", 20_000)
