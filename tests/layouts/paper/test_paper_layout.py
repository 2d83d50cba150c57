"""Layout `paper` against scikit-learn, at its extremes, and against the linker."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble, tree

import flashforest
from flashforest import layouts
from flashforest.building.generation import write_folder
from flashforest.device.emulator import measure
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from flashforest.errors import FlashforestError
from flashforest.exactness.judge import Answers, judge
from flashforest.exactness.probes import probe_rows
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Placement
from flashforest.layouts.paper.nodes import Flags, node_array
from layouts.paper.models import KINDS, classifier, fitted, regressor, request_for, training_rows
from support.host import WARNINGS, build_on_host

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")


def check_on_host(model, folder, input_type="float32", **options):
    """Hold the C to the estimator, or to the `Forest` on rows that the estimator refuses."""
    request = request_for(model, input_type)
    forest = request.forest
    rows = probe_rows(forest, request.input, count=600)
    host = build_on_host(request, "paper", folder / "out", **options)
    finite = (np.abs(rows) < 1e30).all(axis=1)
    for part, oracle in ((rows[finite], model), (rows, forest)):
        answers = Answers(host.predict(part), host.predict_proba(part) if forest.votes else None)
        verdict = judge(forest, part, answers, oracle)
        assert not len(verdict.mismatches), verdict
    return node_array(forest, request.input)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_exact(kind, tmp_path):
    array = check_on_host(fitted(kind), tmp_path, compiler="clang")
    assert bool(array.shares.size) == (kind == "shares")
    assert (Flags.DOUBLE_SUM in array.flags) == (kind == "double sum")
    assert array.nodes.itemsize == (16 if "sum" in kind else 12)


@pytest.mark.parametrize("flags", [("-O1",), ("-O2", "-ffast-math")], ids=["plain", "fast math"])
def test_nan_goes_where_it_went_in_training(flags, tmp_path):
    rows = training_rows()
    classes = (rows[:, 0] > 0) + (rows[:, 1] > 0) * 1
    rows[::3, 1], classes[::3] = np.nan, 3
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(rows, classes)
    host = build_on_host(request_for(model), "paper", tmp_path / "out", flags=flags)
    rows[::4, 0] = np.nan
    assert np.isinf(flashforest.load(model).threshold).any()
    assert np.array_equal(host.predict(rows), model.predict(rows))


@pytest.mark.parametrize("input_type", ["int8", "uint16", "int32"])
def test_integer_inputs_are_exact(input_type, tmp_path):
    rows = training_rows() * np.float32([1, 1e3, 1e6, 1e8])  # The last lies beyond int32.
    model = ensemble.ExtraTreesClassifier(3, random_state=0).fit(rows, np.arange(len(rows)) % 3)
    assert flashforest.load(model).whole_threshold.min() < -(2**31)
    check_on_host(model, tmp_path, input_type)


@pytest.mark.parametrize(
    "target",
    [
        lambda rows: rows[:, 0] * 1e-8,
        lambda rows: rows[:, 0] * 1e6 + 1e9,
        lambda rows: 10 ** (rows[:, 0] / 12),
        lambda rows: 2e38 + rows[:, 0] * 1e35,
    ],
    ids=["tiny", "large", "twenty orders", "a sum beyond float"],
)
def test_any_scale_of_target_keeps_the_bound(target, tmp_path):
    check_on_host(regressor(target, n_estimators=8), tmp_path)


def repeated(model, times):
    forest = flashforest.load(model)
    return replace(forest, roots=np.tile(forest.roots, times), divisor=forest.divisor * times)


@pytest.mark.parametrize(
    ("make", "times"),
    [
        (lambda: regressor(n_estimators=1, max_depth=1), 165),
        (lambda: regressor(n_estimators=1, max_depth=1), 5000),
        (lambda: classifier(n_estimators=1, max_depth=1), 300),
        (lambda: tree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), 300),
    ],
    ids=["most floats", "doubles", "shares", "whole votes"],
)
def test_equal_trees_neither_overflow_nor_pile_up_rounding(make, times, tmp_path):
    check_on_host(repeated(make(), times), tmp_path)


def test_over_65535_nodes_and_votes_widen_children_and_counters(tmp_path):
    model = tree.DecisionTreeClassifier().fit([[0], [1], [2]], [0, 1, 0])
    request = request_for(repeated(model, 65_536))
    host = build_on_host(request, "paper", tmp_path / "out")
    assert node_array(request.forest, request.input).nodes.itemsize == 16
    assert host.predict_proba([[0], [1], [2]]).tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_300_features_and_279_classes(tmp_path):
    rows = training_rows(558, 300)
    model = ensemble.ExtraTreesClassifier(2, max_features=1, bootstrap=True, random_state=0)
    check_on_host(model.fit(rows, np.arange(558) % 279), tmp_path)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor().fit([[0], [1]], [2.5, 2.5]),
        tree.DecisionTreeClassifier().fit([[0], [1]], ["only", "only"]),
        ensemble.RandomForestClassifier(8, random_state=0).fit([[0], [1]], [0, 1]),
    ],
    ids=["one value", "one class", "some trees"],
)
def test_a_one_leaf_tree_is_a_node_with_equal_children(model, tmp_path):
    nodes = check_on_host(model, tmp_path).nodes
    assert (nodes["left"] == nodes["right"]).any()


def test_a_node_shared_within_a_tree_is_stored_once(tmp_path):
    forest = flashforest.load(regressor(n_estimators=1))
    left = forest.left.copy()
    left[1] = forest.right[0]
    array = check_on_host(replace(forest, left=left), tmp_path)
    assert (len(array.nodes), array.most_nodes_visited) == (len(left) - 1, 4)


def test_the_bound_on_nodes_is_the_sum_of_the_depths():
    model = fitted("whole votes")
    depths = sum(each.get_depth() for each in model.estimators_)
    assert layouts.generate("paper", request_for(model)).most_nodes_visited == depths


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: ensemble.IsolationForest(n_estimators=2), "an anomaly detector"),
        (lambda: ensemble.GradientBoostingClassifier(n_estimators=2), "with the logistic link"),
        (lambda: ensemble.GradientBoostingRegressor(n_estimators=2), "starting score"),
    ],
)
def test_other_kinds_of_model_are_refused_by_name(make, name):
    rows = training_rows()
    with pytest.raises(FlashforestError, match=f"layout paper cannot hold .*{name}"):
        layouts.generate("paper", request_for(make().fit(rows, rows[:, 0] > 0)))


def test_what_a_node_has_no_room_for_is_refused_by_name():
    weighted = replace(flashforest.load(classifier()), class_weights=(1.0, 2.0, 3.0))
    for name, model in {
        "several regression outputs": regressor(lambda rows: rows[:, :2]),
        "a leaf of 1e+50": regressor(lambda rows: np.full(len(rows), 1e50)),
        "a cutoff": weighted,
    }.items():
        with pytest.raises(FlashforestError, match=re.escape(f"cannot hold {name}")):
            layouts.generate("paper", request_for(model))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_core_is_exact_within_the_estimates(kind, board, tmp_path):
    request = request_for(fitted(kind), board=board)
    generated = write_folder(request, "paper", tmp_path / "out")
    compiler = find_compiler(request.board, extra=["-std=c99", *WARNINGS])
    image = compiler.build(tmp_path / "out", ["m_predict"], tmp_path)
    assert image.flash <= sum(generated.flash.values()) <= image.flash * 1.2 + 1500
    assert stack_bound(image, "m_predict", request.board.instruction_set) <= generated.stack
    assert not [s.name for s in image.symbols if "blob" in s.name]
    rows = probe_rows(request.forest, count=40)
    returns = np.int32 if request.forest.votes else np.float32
    got = measure(image.path, request.board, "m_predict", rows, returns).results
    verdict = judge(request.forest, rows, Answers(got))
    assert not len(verdict.mismatches), verdict


def test_an_integer_classifier_in_ram_links_no_library(tmp_path):
    in_ram = Placement(in_ram=True)
    request = request_for(fitted("shares"), "int16", "samd21", placement=in_ram)
    write_folder(request, "paper", tmp_path / "out")
    compiler = find_compiler(request.board, extra=WARNINGS)
    image = compiler.build(tmp_path / "out", ["m_predict"], tmp_path)
    array = node_array(request.forest, InputType.INT16)
    assert image.flash_by_kind["library"] == 0
    assert 0 <= image.ram - array.nodes.nbytes - array.shares.nbytes <= 4  # the labels
