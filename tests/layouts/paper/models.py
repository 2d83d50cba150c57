"""Small fitted models, and the files and folders made from them."""

from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import flashforest
from flashforest.boards import find_board
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request


def training_rows(count=200, features=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features)).astype(np.float32) * 50


def classifier(labels=(3, 7, 42), seed=0, **settings):
    rows = training_rows(seed=seed)
    classes = np.digitize(rows[:, 0] + rows[:, 1] * rows[:, 2] / 50, [-20, 20])
    model = RandomForestClassifier(**{"n_estimators": 4, "random_state": seed, **settings})
    return model.fit(rows, np.array(labels)[classes])


def regressor(target=lambda rows: rows[:, 0] * rows[:, 1], **settings):
    rows = training_rows()
    model = RandomForestRegressor(
        **{"n_estimators": 4, "max_depth": 3, "random_state": 0, **settings}
    )
    return model.fit(rows, target(rows.astype(np.float64)))


@cache
def fitted(kind):
    """One model for each way in which the loop combines leaves."""
    return {
        "whole votes": classifier,
        "shares": lambda: classifier(max_depth=2),
        "float sum": regressor,
        "double sum": lambda: regressor(n_estimators=170, max_depth=1),
    }[kind]()


KINDS = ("whole votes", "shares", "float sum", "double sum")


def request_for(model, input_type="float32", board="generic", **settings):
    return Request(
        "m", flashforest.load(model), find_board(board), InputType(input_type), **settings
    )
