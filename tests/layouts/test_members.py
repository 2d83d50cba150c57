"""A soft vote with boosted members, through every command, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble as e
from xgboost import XGBClassifier

from flashforest import load, shrink
from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.forest.edits import sample_of_trees
from flashforest.forest.input_type import InputType
from flashforest.layouts import plan
from flashforest.layouts.contract import Request
from layouts.checks import EVERY_CALL, assert_estimates_hold, check_on_core, check_on_host
from support import cli
from support.scikit import table
from verifying.projects import blocks, report

# scikit-learn adds up each row to see whether it is finite, which overflows for some probes.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in reduce")

X, VALUE, THREE = table()


def soft(*members, **settings):
    named = [(str(at), each) for at, each in enumerate(members)]
    return e.VotingClassifier(named, voting="soft", **settings)


def forest_and_boosting(trees=4):
    return soft(
        e.RandomForestClassifier(trees, max_depth=4, random_state=0),
        e.GradientBoostingClassifier(n_estimators=trees, random_state=0),
        weights=[1, 2],
    )


def finite_probes(forest, count):
    rows = probe_rows(forest, count=count)
    return rows[np.isfinite(rows).all(axis=1)]


@pytest.fixture
def saved(project):
    X = project.X
    model = soft(
        e.ExtraTreesClassifier(3, max_depth=3, random_state=0),
        e.HistGradientBoostingClassifier(max_iter=3),
        e.AdaBoostClassifier(n_estimators=4, random_state=0),
        XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1),
        LGBMClassifier(n_estimators=3, num_leaves=4, n_jobs=1, verbose=-1),
        weights=[1, 2, 3, 4, 5],
    )
    project.save(
        model.fit(X, np.array(["idle", "shake", "wave"])[np.digitize(X.ax + X.ay, [-1, 1])])
    )
    X.assign(predicted=model.predict(X)).to_csv("rows.csv")


@pytest.mark.parametrize("layout", ["packed", "code"])
def test_verify_holds_it_to_scikit_learn(project, saved, layout):
    project.manifest("data: rows.csv", "expected: predicted", f"layout: {layout}")
    printed = blocks(cli.succeed("verify", "--board", "generic", "--probes", 400))["door"]
    assert "VotingClassifier" in printed["oracle"]
    assert "passed" in printed["heading"]


def test_a_wrong_weight_fails_the_self_test(project, saved):
    project.manifest()
    project.build()
    assert project.compiled().self_test() == 0
    source = project.out / "door-members.c"
    source.write_text(source.read_text().replace(f"{round(2**32 / 3)}u", f"{2**32 // 4}u"))
    assert project.compiled().self_test() > 0


def test_report_bounds_its_cycles(project, saved):
    project.manifest()
    cell = report("forest.yml", "--board", "samd21", "--rows", 2)["door"]["samd21", "packed"]
    assert cell["cycle_bound"] > 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("updatable: true", "make one model of them with `flashforest shrink`"),
        ("layout: paper", "packed and code can"),
        ("budget: {flash: 2KiB}", "flashforest shrink model.joblib"),
    ],
)
def test_what_cannot_hold_it_names_a_cure(project, saved, setting, message):
    project.manifest(setting)
    assert message in project.refusal()


@pytest.mark.parametrize(
    ("board", "layout", "calls"),
    [
        ("samd21", "packed", ("predict",)),
        ("samd51", "code", ("classify",)),
        ("rp2350-riscv", "packed", EVERY_CALL),
        ("avr", "packed", EVERY_CALL),
    ],
)
def test_it_is_exact_on_a_core_and_within_its_estimates(board, layout, calls, tmp_path):
    model = forest_and_boosting().fit(X, np.array([3, 7, 42])[THREE])
    request = Request("model", load(model), find_board(board), calls=calls[:3])
    rows = finite_probes(request.forest, 60)
    assert_estimates_hold(request, *check_on_core(request, layout, rows, tmp_path, model))


@pytest.mark.parametrize("tolerance", [0, 0.01])
def test_two_classes_from_integers(tolerance, tmp_path):
    model = forest_and_boosting().fit((X * 10).round(), VALUE > 0)
    request = Request(
        "model", load(model), find_board("generic"), InputType.INT16, tolerance=tolerance
    )
    rows = probe_rows(request.forest, request.input, 400)
    check_on_host(request, "packed", rows, tmp_path, model, sanitize=True)


def test_members_share_a_budget():
    request = Request("model", load(forest_and_boosting(8).fit(X, THREE)), find_board("samd51"))
    least, most = (plan("code", replace(request, flash_budget=each)).size for each in (1, None))
    budget = (least + most) // 2
    assert least <= plan("code", replace(request, flash_budget=budget)).size <= budget


def test_pack_refuses_it_with_one_cure(project, saved):
    project.manifest()
    assert cli.refusal("pack", "--out", "new.bin").rstrip().endswith("which a blob can hold.")


def test_a_sample_of_its_trees_has_each_members():
    sample = sample_of_trees(load(forest_and_boosting(8).fit(X, VALUE > 0)), 4)
    assert [len(each.roots) for each in sample.member_forests()] == [2, 2]


def test_shrink_takes_it_as_its_teacher():
    model = forest_and_boosting(20).fit(X, THREE)
    small = shrink(model, X, flash=1500)
    assert not small.members
    assert (small.predict(X) == model.predict(X)).mean() > 0.9
