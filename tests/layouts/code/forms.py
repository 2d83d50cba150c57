"""Trained models that take `code` down each of its paths, and how to tell that they did.

Trained trees agree with each other far more than random ones do, so stops and fronts matter.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn import datasets, ensemble

from flashforest import load
from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.layouts import plan
from flashforest.layouts.code.steps import Add, Branch, Lead, TreeStart
from flashforest.layouts.contract import Request

_FOREST, _BOOSTER = ensemble.RandomForestClassifier, ensemble.GradientBoostingClassifier
#: The estimator, the features, the classes (0 to regress) and how far apart the classes are.
MODELS = {
    "few features": (_FOREST(24), 2, 3, 3),
    "few soft features": (_FOREST(24, min_samples_leaf=25), 2, 4, 1.5),
    "pure": (_FOREST(9), 14, 4, 2),
    "many pure": (_FOREST(24, max_samples=120), 14, 4, 2),
    "wide": (_FOREST(7, max_leaf_nodes=30), 60, 2, 1),
    "noisy": (_FOREST(16, max_depth=4), 10, 3, 0.4),
    "many classes": (_FOREST(12, max_depth=4), 12, 20, 3),
    "boosted": (_BOOSTER(n_estimators=40, learning_rate=0.4, subsample=0.7), 24, 2, 1.5),
    "boosted classes": (_BOOSTER(n_estimators=15, learning_rate=0.5), 8, 3, 2),
    "whole numbers": (ensemble.RandomForestRegressor(70, max_leaf_nodes=10), 5, 0, 0),
    "regression": (ensemble.RandomForestRegressor(16, max_leaf_nodes=30), 6, 0, 0),
}


@cache
def trained(name):
    """The fitted estimator, typical rows, and rows to check: real ones and probes."""
    estimator, features, classes, gap = MODELS[name]
    if classes:
        X, y = datasets.make_classification(
            1000, features, n_informative=max(2, features // 2), n_redundant=0, n_classes=classes,
            n_clusters_per_class=1, class_sep=gap, random_state=0,
        )  # fmt: skip
    else:
        X, y = datasets.make_friedman1(1000, features, noise=1, random_state=0)
    X = (np.round(X * 12 - 5) if name == "whole numbers" else X).astype(np.float32)
    estimator.set_params(random_state=0).fit(X[:500], y[:500])
    probes = probe_rows(load(estimator), count=300)
    refused = np.isinf(probes) | (np.isnan(probes) & isinstance(estimator, _BOOSTER))
    return estimator, X[500:750], np.concatenate([X[750:], probes[~refused.any(axis=1)]])


@cache
def request_for(model, board, share=None):
    """With `share`, the budget is that far from the size of `packed` to the usual size."""
    estimator, typical, _ = trained(model)
    request = Request("model", load(estimator), find_board(board), rows=typical)
    if share is None:
        return request
    least, usual = (plan(layout, request).size for layout in ("packed", "code"))
    return replace(request, flash_budget=int(least + share * (usual - least)))


def has_step(walk, kind, test=lambda step: True):
    return any(isinstance(s, kind) and test(s) for stage in walk.schedule.stages for s in stage)


def has_front(walk):
    return has_step(walk, TreeStart, lambda step: step.tree is None)


def checks_leads(walk):
    return has_step(walk, Lead)


def looks_for_majority(walk):
    return has_step(walk, Add, lambda step: step.won)


def checks_cutoff(walk):
    return has_step(walk, Branch, lambda step: step.variable in walk.schedule.totals)


class Form(NamedTuple):
    model: str
    is_taken: Callable
    under_budget: bool = False


FORMS = {
    "front": Form("few features", lambda walk: has_front(walk) and walk.bias),
    "front before coarse votes": Form("few soft features", lambda w: has_front(w) and w.coarse),
    "scans": Form("pure", lambda walk: walk.operands.views == 2 and looks_for_majority(walk)),
    "guards": Form("wide", lambda walk: walk.operands.guarded and walk.operands.has_far_features),
    "coarse leads": Form("noisy", lambda walk: walk.decides and checks_leads(walk)),
    "coarse majority": Form("many classes", lambda walk: walk.coarse and looks_for_majority(walk)),
    "doubts": Form("many classes", lambda walk: walk.operands.doubt, True),
    "ranks": Form("whole numbers", lambda walk: walk.operands.rankings),
    "cutoffs": Form("boosted", checks_cutoff),
    "exact leads": Form("boosted classes", lambda walk: checks_leads(walk) and not walk.coarse),
    "cold votes": Form("many pure", lambda walk: walk.records and looks_for_majority(walk), True),
    "cold shares": Form("wide", lambda walk: walk.records, True),
    "cold margins": Form("boosted", lambda walk: walk.records and checks_cutoff(walk), True),
    "cold values": Form("regression", lambda walk: walk.records, True),
}


@cache
def taking(form, board):
    """A request that takes the form, its estimator and the rows to check."""
    model, is_taken, under_budget = FORMS[form]
    for share in (0.65, 0.45, 0.55, 0.75, 0.3, 0.85, 0.7, 0.8, 0.6) if under_budget else (None,):
        request = request_for(model, board, share)
        if (walk := plan("code", request).walk) and is_taken(walk):
            return request, trained(model)[0], trained(model)[2]
    raise AssertionError(f"{model} no longer takes the form {form!r} on {board}")
