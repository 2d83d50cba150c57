"""The file depends on the data and the recipe, and on nothing about how it is made."""

import itertools

import joblib
import numpy as np
import pytest
from distributed import Client

from flashforest.training import budget
from flashforest.training.settings import Recipe
from support.training import SMALL_BUDGET, awkward_table, grown


@pytest.fixture(autouse=True)
def jobs_under_small_budgets(monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_FOR_A_JOB", 1)


@pytest.fixture
def saved(tmp_path):
    def bytes_of(forest):
        forest.save(tmp_path / "model.forest")
        return (tmp_path / "model.forest").read_bytes()

    return bytes_of


@pytest.mark.parametrize("classes", [0, 2, 7])
@pytest.mark.parametrize("leaves", [None, 20])
def test_budgets_jobs_and_switches_leave_the_file_the_same(classes, leaves, saved):
    X, y = awkward_table(10 + classes, 50_000, classes)
    recipe = Recipe(trees=2, max_leaves=leaves, max_features=3, max_depth=5)
    whole = grown(X, y, recipe)
    expected = saved(whole.forest())
    assert whole.scratch.written == 0
    assert saved(whole.forest().in_memory()) == expected

    scenarios = set()
    small = SMALL_BUDGET + (leaves or 0) * 7000
    for reorder, on_demand in ((True, True), (False, True), (classes == 2, False)):
        training = grown(X, y, recipe, memory=small, reorder=reorder, on_demand=on_demand)
        assert saved(training.forest()) == expected
        scenarios |= set(training.usage.nodes)
    assert scenarios == {1, 3}
    for memory in (None, 2 * small, 8 * small):
        assert saved(grown(X, y, recipe, memory=memory, jobs=2).forest()) == expected


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_give_the_same_file_on_disk_as_in_memory(seed, saved):
    random = np.random.default_rng(seed)
    X, y = awkward_table(seed, int(random.integers(20_000, 80_000)), int(random.choice([0, 2, 9])))
    X = X[:, random.permutation(10)[: random.integers(1, 11)]]
    if random.random() < 0.3:  # Pure noise leaves the most ranges that might win.
        y = random.permutation(y)
    recipe = Recipe(
        trees=int(random.integers(1, 3)),
        max_depth=int(random.integers(1, 8)) if seed % 3 else None,
        max_features=float(random.uniform(0.1, 1)),
        skip_constant_features=bool(random.integers(2)),
        bootstrap=bool(random.integers(2)),
        seed=seed,
    )
    on_disk = grown(X, y, recipe, memory=SMALL_BUDGET + int(random.integers(200_000)))
    assert saved(on_disk.forest()) == saved(grown(X, y, recipe).forest())


def test_another_seed_gives_another_forest(saved):
    X, y = awkward_table(0, 200, 2)
    files = {saved(grown(X, y, Recipe(trees=2, seed=seed)).forest()) for seed in (0, 1, 2**40)}
    assert len(files) == 3


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("classes", [0, 3])
def test_weighted_rows_give_the_same_file_on_disk_as_in_memory(classes, bootstrap, saved):
    X, y = awkward_table(5, 40_000, classes)
    weights = np.random.default_rng(0).lognormal(0, 3, len(y)) * (X[:, 0] < 1)
    balance = "balanced" if classes else None
    recipe = Recipe(trees=2, max_depth=8, bootstrap=bootstrap, class_weights=balance)
    expected = saved(grown(X, y, recipe, weights).forest())
    assert saved(grown(X, y, recipe, weights, memory=SMALL_BUDGET).forest()) == expected
    assert saved(grown(X, y, recipe).forest()) != expected


def test_each_optimisation_saves_reads():
    random = np.random.default_rng(0)
    X = random.random((100_000, 3), np.float32)
    y = ((X[:, 0] * 8).astype(int) + (X[:, 1] > 0.5)) // 2
    read = {
        switches: sum(
            grown(
                X,
                y,
                Recipe(4, 8, None, 2),
                memory=SMALL_BUDGET,
                reorder=switches[0],
                on_demand=switches[1],
            ).usage.read.values()
        )
        for switches in itertools.product((False, True), repeat=2)
    }
    assert read[True, True] < read[False, True] < read[False, False]
    assert read[True, True] < read[True, False] < read[False, False]


def test_a_dask_cluster_gives_the_same_file(saved):
    X, y = awkward_table(6, 60_000, 3)
    recipe = Recipe(trees=4, max_depth=10)
    expected = saved(grown(X, y, recipe).forest())
    cluster = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "scheduler_port": 0}
    with Client(**cluster, dashboard_address=None) as client, joblib.parallel_config("dask"):
        for memory in (None, 2 * SMALL_BUDGET):
            assert saved(grown(X, y, recipe, jobs=-1, memory=memory).forest()) == expected
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count >= 4).values())


@pytest.mark.parametrize(("leaves", "on_demand"), [(None, True), (12, True), (None, False)])
def test_a_table_that_is_reordered_in_several_rounds_gives_the_same_file(
    leaves, on_demand, saved, monkeypatch
):
    monkeypatch.setattr(budget, "_LEAST_WRITE", 1 << 30)
    X, y = awkward_table(7, 200_000, 3)
    recipe = Recipe(trees=1, max_depth=7, max_leaves=leaves)
    training = grown(X, y, recipe, memory=SMALL_BUDGET + 100_000, on_demand=on_demand)
    assert training.scratch.written > 1.9 * training.codebook.table_bytes
    assert saved(training.forest()) == saved(grown(X, y, recipe).forest())


def test_trees_share_their_passes_and_so_do_jobs():
    X, y = awkward_table(8, 150_000, 4)
    for jobs in (1, 2):
        training = grown(X, y, Recipe(trees=12, max_depth=8), memory=3 << 19, jobs=jobs)
        assert training.scratch.read < 12 * 3 * training.codebook.table_bytes


def test_leaves_too_large_to_load_give_the_same_file(saved):
    X = np.random.default_rng(0).random((150_000, 2), np.float32)
    y = (X[:, 0] * 3).astype(int)
    recipe = Recipe(trees=1, max_depth=3, max_features=2)
    on_disk = grown(X, y, recipe, memory=SMALL_BUDGET)
    assert saved(on_disk.forest()) == saved(grown(X, y, recipe).forest())
