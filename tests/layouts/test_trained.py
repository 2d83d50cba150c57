"""Trained forests agree with each other far more than random ones, so fronts and stops matter."""

import numpy as np
import pytest
from sklearn import ensemble

from flashforest import load
from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.layouts.contract import Request
from layouts.checks import BOARDS, check_on_core

_MODELS = {
    "pure leaves": (lambda: ensemble.RandomForestClassifier(24), 3),
    "two soft classes": (lambda: ensemble.RandomForestClassifier(30, max_depth=4), 2),
    "soft votes": (lambda: ensemble.ExtraTreesClassifier(16, max_depth=5), 4),
    "boosted": (lambda: ensemble.GradientBoostingClassifier(n_estimators=40), 2),
    "regression": (lambda: ensemble.RandomForestRegressor(40, max_leaf_nodes=16), 0),
}


@pytest.mark.parametrize("layout", ["packed", "code"])
@pytest.mark.parametrize("name", _MODELS)
def test_tuned_layouts_answer_as_scikit_learn_does_far_from_the_data_too(name, layout, tmp_path):
    number, (make, classes) = list(_MODELS).index(name), _MODELS[name]
    random = np.random.default_rng(number)
    X = random.normal(size=(900, 3)).round(1).astype(np.float32)
    y = 9 + X[:, 0] + X[:, 1] ** 2 / 2 + random.normal(size=len(X)) / 8
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    model = make().set_params(random_state=0).fit(X[:300], y[:300])
    forest = load(model)
    probes = probe_rows(forest, count=1500)
    refused = np.isinf(probes) | (np.isnan(probes) & (name == "boosted"))
    rows = np.concatenate([X[600:], probes[~refused.any(axis=1)]])
    board = find_board(BOARDS[(number + (layout == "code")) % len(BOARDS)])
    request = Request("model", forest, board, rows=X[300:600], flash_budget=60_000)
    with np.errstate(all="ignore"):
        check_on_core(request, layout, rows, tmp_path, oracle=model)
