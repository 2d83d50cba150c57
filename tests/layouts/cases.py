"""Each case is a seeded forest and the settings that take it down one path of the layouts."""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np

from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Link
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Placement, Request
from layouts.forests import anomalies, margins, values, votes

# Many tests of few features are ranked first; few tests of many are compared as they are.
_RANKED = {"count": 30, "splits": 24, "features": 3}
_DIRECT = {"count": 9, "features": 12}
_KEYS = {"count": 14, "splits": 12, "features": 6, "thresholds": 500}
_WINDOWS = {"count": 50, "splits": 40, "features": 2, "thresholds": 420, "scale": 3000}


def _spread_out(random, **shape):
    forest = votes(random, **shape)
    names = tuple(f"f{number}" for number in range(400))
    return replace(forest, feature_names=names, feature=forest.feature * 150)


def _case(make, input="float32", tolerance=0.0, placement=None, **shape):
    settings = {"input": InputType(input), "tolerance": tolerance}
    return partial(make, **shape), settings | {"placement": placement or Placement()}


CASES = {
    "hard votes": _case(votes, **_DIRECT, labels=(3, 7, 42)),
    "hard votes, ranked": _case(votes, **_RANKED),
    "hard votes, NaN always right": _case(votes, **_RANKED, nan=0),
    "hard votes by keys": _case(votes, **_KEYS),
    "regression by keys": _case(values, mean=5, **_KEYS),
    "hard votes with ties": _case(votes, count=4, classes=4, nan=0),
    "two hard classes": _case(votes, classes=2, count=10),
    "weighted votes": _case(votes, weighted=True),
    "one class": _case(votes, classes=1),
    "no tests": _case(votes, splits=0, impure=0.5),
    "one tree of one feature": _case(votes, count=1, features=1),
    "300 trees": _case(votes, count=300, splits=3),
    "300 features": _case(votes, count=40, features=300, thresholds=3),
    "279 classes": _case(votes, classes=279, impure=0.1, count=20),
    "shared nodes": _case(votes, shared=0.4, **_RANKED),
    "two soft classes": _case(votes, classes=2, impure=0.7, **_RANKED),
    "soft votes": _case(votes, classes=6, impure=0.8, mixed=5, **_RANKED),
    "a few soft votes": _case(votes, classes=4, impure=0.1, **_DIRECT),
    "soft votes in 64 bits": _case(votes, impure=0.9, count=4300, splits=1),
    "soft votes with a tolerance": _case(votes, impure=0.8, tolerance=0.02),
    "regression": _case(values, mean=5, **_DIRECT),
    "regression, ranked": _case(values, mean=5, **_RANKED),
    "regression, NaN always right": _case(values, nan=0, **_RANKED),
    "regression, several bytes of rank": _case(values, mean=5, **_WINDOWS),
    "large trees": _case(values, count=3, splits=700, features=8, mean=5),
    "constant": _case(values, splits=0),
    "all zero": _case(values, size=0),
    "tiny targets": _case(values, size=1e-8),
    "denormal targets": _case(values, size=1e-40),
    "huge targets": _case(values, size=1e30, mean=-3),
    "twenty decades": _case(values, size=1e10, decades=20),
    "three outputs": _case(values, outputs=3, decades=3),
    "regression with a tolerance": _case(values, size=100, tolerance=0.5, **_RANKED),
    "boosted regression": _case(values, link=Link.IDENTITY, decades=4, count=40),
    "exponential link": _case(values, link=Link.EXP),
    "logistic regression": _case(values, link=Link.LOGISTIC, outputs=2),
    "boosted, two classes": _case(margins, count=40),
    "boosted, ranked": _case(margins, **_RANKED),
    "boosted, large scores": _case(margins, size=300, count=40),
    "boosted, five classes": _case(margins, classes=5, count=25),
    "one against the rest": _case(margins, classes=3, link=Link.LOGISTIC),
    "boosted with a tolerance": _case(margins, classes=3, tolerance=0.01),
    "anomalies": _case(anomalies, count=25),
    "int8": _case(votes, "int8", **_RANKED),
    "uint8": _case(values, "uint8", mean=5, scale=150, **_DIRECT),
    "uint8 of 200 features": _case(margins, "uint8", count=40, features=200, scale=150),
    "uint8, a few of 400 features": _case(_spread_out, "uint8", scale=150, **_RANKED),
    "int16": _case(votes, "int16", scale=15_000, impure=0.5, **_DIRECT),
    "int16, ranked": _case(values, "int16", **_WINDOWS),
    "uint16": _case(margins, "uint16", scale=40_000, **_RANKED),
    "int32": _case(votes, "int32", scale=1e9, **_DIRECT),
    "int32, ranked": _case(values, "int32", scale=1e9, **_RANKED),
    "in RAM": _case(votes, placement=Placement(in_ram=True), **_RANKED),
    "in a section": _case(values, placement=Placement(section=".models"), **_RANKED),
}


def request_and_rows(case, board, seed=0, row_count=400):
    """Odd seeds have typical rows, which are no more typical than the rows that are checked."""
    make, settings = CASES[case]
    forest = make(np.random.default_rng([zlib.crc32(case.encode()), seed]))
    row_count = min(row_count, 200_000 // len(forest.roots))
    rows = probe_rows(forest, settings["input"], row_count, seed)
    typical = probe_rows(forest, settings["input"], 100, seed + 1) if seed % 2 else None
    return Request("model", forest, find_board(board), rows=typical, **settings), rows
