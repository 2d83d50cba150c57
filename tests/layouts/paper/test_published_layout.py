"""The paper's four forests: both readers, the authors' nodes, and Tables II and IV."""

import csv
from functools import cache

import numpy as np
import pytest

import flashforest
from flashforest.forest.input_type import InputType
from flashforest.layouts.paper.nodes import node_array
from layouts.paper.models import request_for
from support.host import build_on_host
from support.shared import PAPER_FORESTS, shared_path

# Table II's pruned share (whose first two entries the paper swaps), and Table IV's size in KiB.
PUBLISHED = {
    "skydive": (50.5, 57.42, 193.34),
    "iris": (53.2, 8.63, 30.70),
    "bikesharing": (50.5, 76.56, 193.34),
    "airfoil": (50.5, 76.56, 193.34),
}
STANDARD_NODE_BYTES = 20


def records(name):
    with shared_path("paper-forests", name).open(newline="") as file:
        return list(csv.DictReader(line for line in file if not line.startswith("#")))


@cache
def exported(name):
    return flashforest.load(shared_path("paper-forests", f"{name}.forest.csv"))


def classes_by_first_appearance(name):
    leaves = (row for row in records(f"{name}.forest.csv") if row["status"] == "-1")
    return list(dict.fromkeys(row["prediction"] for row in leaves))


def authors_nodes(name):
    """Their left, right, split and idx, as four words a node."""
    path = shared_path("paper-forests", f"{name}.rforest")
    return np.fromfile(path, "<u4", offset=8).reshape(-1, 4).astype(np.int64)


def words(forest):
    nodes = node_array(forest, InputType.FLOAT32).nodes
    fields = (nodes["left"], nodes["right"], nodes["split"].view("<u4"), nodes["idx"])
    return np.column_stack(fields).astype(np.int64)


@pytest.mark.parametrize("name", PAPER_FORESTS)
def test_export_gives_the_authors_nodes(name):
    forest, theirs = exported(name), authors_nodes(name)
    if forest.labels:
        ours_of = np.array([forest.labels.index(c) for c in classes_by_first_appearance(name)])
        for side, flag in enumerate((1 << 31, 1 << 30)):
            is_leaf = theirs[:, 3] & flag != 0
            theirs[is_leaf, side] = ours_of[theirs[is_leaf, side]]
    ours = words(forest)
    assert np.array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    # They round a threshold to nearest; we take the greatest float that R sends left.
    assert np.abs(ours[:, 2] - theirs[:, 2]).max() <= 1


@pytest.mark.parametrize("name", PAPER_FORESTS)
def test_rforest_comes_back_word_for_word(name):
    forest = flashforest.load(shared_path("paper-forests", f"{name}.rforest"))
    assert np.array_equal(words(forest), authors_nodes(name))


@pytest.mark.parametrize("name", PAPER_FORESTS)
def test_pruning_and_sizes_are_those_of_tables_2_and_4(name):
    array = node_array(exported(name), InputType.FLOAT32)
    standard = len(records(f"{name}.forest.csv"))
    pruned, size, standard_size = PUBLISHED[name]
    assert 100 * (1 - len(array.nodes) / standard) == pytest.approx(pruned, abs=0.05)
    assert array.nodes.nbytes / 1024 == pytest.approx(size, abs=0.0051)
    assert standard * STANDARD_NODE_BYTES / 1024 == pytest.approx(standard_size, abs=0.025)
    assert not array.shares.size


@pytest.mark.parametrize("name", PAPER_FORESTS)
def test_every_row_gives_expected(name, tmp_path):
    forest, table = exported(name), records(f"{name}.rows.csv")
    rows = np.array([[row[f] for f in forest.feature_names] for row in table], np.float64)
    expected = [row["expected"] for row in table]
    on_host = build_on_host(request_for(forest), "paper", tmp_path / "out").predict(rows)
    assert forest.naming == "unordered"
    if forest.labels:
        assert forest.predict(rows).tolist() == expected
        assert [forest.labels[value] for value in on_host] == expected
    else:
        assert forest.predict(rows) == pytest.approx(np.array(expected, float), rel=1e-14)
        assert on_host == pytest.approx(np.array(expected, float), rel=1e-5)
