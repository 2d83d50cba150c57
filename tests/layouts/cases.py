"""Each case is a seeded forest and the settings that take it down one path of the layouts."""

import zlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from flashforest.boards import find_board
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Link
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Placement, Request
from layouts.forests import anomalies, few_bits, margins, values, votes

# Many tests of few features are ranked first; few tests of many are compared as they are.
_RANKED = {"count": 30, "splits": 24, "features": 3, "thresholds": 16}
_DIRECT = {"count": 6, "features": 24}
_KEYS = {"count": 14, "splits": 12, "features": 6, "thresholds": 500}
_SPANS = {"count": 220, "splits": 16, "features": 2, "thresholds": 420, "scale": 3000}


class Case(NamedTuple):
    make: partial
    settings: dict
    #: The parts of the code of `packed` that the case is there to reach.
    path: frozenset


def _spread_out(random, make=votes, **shape):
    forest = make(random, **shape)
    names = tuple(f"f{number}" for number in range(400))
    return replace(forest, feature_names=names, feature=forest.feature * 150)


def _case(path, make, input="float32", tolerance=0.0, placement=None, budget=None, **shape):
    settings = {"input": InputType(input), "tolerance": tolerance, "flash_budget": budget}
    settings["placement"] = placement or Placement()
    return Case(partial(make, **shape), settings, frozenset(path.split(", ")))


def _few(make):
    return partial(few_bits, make=make)


CASES = {
    "hard votes": _case(
        "descent by floats, NaN side, class table", votes, **_DIRECT, labels=(3, 7, 42)
    ),
    "hard votes, ranked": _case("ranks with NaN left, stop at a majority", votes, **_RANKED),
    "hard votes, NaN always right": _case("ranks", votes, **_RANKED, nan=0),
    "hard votes behind a front": _case(
        "known votes", votes, nan=0, count=150, splits=30, features=2, thresholds=12
    ),
    "hard votes by keys": _case("keys", votes, **_KEYS),
    "regression by keys": _case("keys, sum in assembly", values, mean=5, **_KEYS),
    "hard votes by halves of keys": _case("keys of halves", votes, cut=16, **_KEYS),
    "halves of keys, NaN always right": _case("keys of halves", values, cut=16, nan=0, **_KEYS),
    "hard votes with ties": _case("stop at a majority", votes, count=4, classes=4, nan=0),
    "two hard classes": _case("stop at a majority", votes, classes=2, count=10),
    "weighted votes": _case("class weights", votes, weighted=True),
    "one class": _case("class", votes, classes=1),
    "no tests": _case("shared walk", votes, splits=0, impure=0.5),
    "one tree of one feature": _case("shared walk", votes, count=1, features=1),
    "300 trees": _case("ranks", votes, count=300, splits=3),
    "300 features": _case("long selector", votes, count=40, features=300, thresholds=3),
    "279 classes": _case("items", votes, classes=279, impure=0.1, count=20),
    "large labels": _case("class table", votes, labels=(-70_000, 5, 40_000)),
    "shared nodes": _case("ranks", votes, shared=0.4, **_RANKED),
    "two soft classes": _case("stop at a cut", votes, classes=2, impure=0.7, **_RANKED),
    "two soft classes in a table": _case(
        "stop at a cut, row", votes, classes=2, impure=0.7, rows=3, **_RANKED
    ),
    "soft votes": _case(
        "reciprocal byte, long count", votes, classes=12, impure=0.8, mixed=5, **_RANKED
    ),
    "soft votes of small counts": _case(
        "reciprocal byte", votes, classes=6, impure=0.8, mixed=4, rows=4, **_RANKED
    ),
    "soft votes, some not ratios": _case(
        "long count", votes, classes=40, impure=0.8, mixed=6, rows=5, odd=0.01, **_RANKED
    ),
    "a few soft votes": _case("items", votes, classes=4, impure=0.3, odd=1, **_DIRECT),
    "soft votes in 64 bits": _case("items of 64 bits", votes, impure=0.9, count=4300, splits=1),
    "soft votes with a tolerance": _case("items", votes, impure=0.8, tolerance=0.02),
    "regression": _case("descent by floats", values, mean=5, **_DIRECT),
    "regression, ranked": _case("ranks with NaN left", values, mean=5, **_RANKED),
    "regression, NaN always right": _case("ranks, front", values, nan=0, **_RANKED),
    "regression, several bytes of rank": _case("spans", values, mean=5, **_SPANS),
    "regression, several fronts": _case(
        "several fronts", values, mean=5, nan=0, count=90, splits=24, features=2
    ),
    "short thresholds": _case("ranks of halves", values, mean=5, cut=16, **_RANKED),
    "large trees": _case("unrolled long step", values, count=3, splits=900, features=40, mean=5),
    "steps of two bytes": _case(
        "long step", votes, count=2, splits=1500, features=12, thresholds=20, impure=0.8
    ),
    "steps in units": _case(
        "long step", values, count=3, splits=1400, features=20, thresholds=9, mean=9, nan=0
    ),
    "regression in 64 bits": _case("value of 64 bits", values, link=Link.IDENTITY, size=1e-6),
    "constant": _case("value", values, splits=0),
    "all zero": _case("value", values, size=0),
    "tiny targets": _case("value", values, size=1e-8),
    "denormal targets": _case("tiny value", values, size=1e-40),
    "huge targets": _case("value", values, size=1e30, mean=-3),
    "twenty decades": _case("sum of values", values, size=1e10, decades=20),
    "three outputs": _case("further value, items", values, outputs=3, decades=3),
    "regression with a tolerance": _case("ranks", values, size=100, tolerance=0.5, **_RANKED),
    "boosted regression": _case("value", values, link=Link.IDENTITY, decades=4, count=40),
    "exponential link": _case("value by exp", values, link=Link.EXP),
    "logistic regression": _case("value by logistic", values, link=Link.LOGISTIC, outputs=2),
    "boosted, two classes": _case("numbers by logistic", margins, count=40),
    "boosted, ranked": _case("ranks", margins, **_RANKED),
    "boosted, large scores": _case("totals of 64 bits", margins, size=300, count=40),
    "boosted, five classes": _case("numbers by softmax", margins, classes=5, count=25),
    "boosted, large scores of three classes": _case(
        "numbers by softmax, highest of 64 bits", margins, classes=3, size=30, count=30
    ),
    "one against the rest": _case("numbers by logistic", margins, classes=3, link=Link.LOGISTIC),
    "boosted with a tolerance": _case("numbered head", margins, classes=3, tolerance=0.01),
    "anomalies": _case("numbers by isolation", anomalies, count=25),
    "few bits, two classes": _case("compact floats", _few(margins), levels=200),
    "few bits, seven classes": _case("compact, row of nibbles", _few(margins), classes=7),
    "few bits, three outputs": _case(
        "compact with NaN left, row loop", _few(values), outputs=3, levels=900, nan=0.4, cut=0
    ),
    "few bits, shared nodes": _case("compact", _few(values), shared=0.3, splits=8),
    "few bits, long trees": _case(
        "compact long fields",
        _few(values),
        count=4,
        splits=180,
        features=40,
        thresholds=4,
        distinct=9,
    ),
    "few bits from a fine base": _case("compact, row shift", _few(values), fine_base=True),
    "few bits of int16": _case("compact", _few(values), "int16", scale=9000),
    "few bits, a few of 400 features": _case(
        "compact long fields", partial(_spread_out, make=_few(values)), "int8", features=3
    ),
    "few bits, many tests": _case(
        "ranks, row of nibbles", _few(margins), classes=4, count=90, thresholds=90, cut=0
    ),
    "hard votes made to fit": _case("compact", votes, budget=1, count=40, thresholds=9, cut=16),
    "int8": _case("descent by 8 bits", votes, "int8", **_RANKED),
    "uint8": _case("descent by bytes", values, "uint8", mean=5, scale=150, **_DIRECT),
    "uint8 of 200 features": _case(
        "long selector", margins, "uint8", count=40, features=200, scale=150
    ),
    "uint8, a few of 400 features": _case(
        "long selector", _spread_out, "uint8", scale=150, **_RANKED
    ),
    "int16": _case("descent by 16 bits", votes, "int16", scale=15_000, impure=0.5, **_DIRECT),
    "int16, ranked": _case(
        "ranks", values, "int16", scale=3000, mean=5, count=90, splits=20, features=3
    ),
    "int16, several bytes of rank": _case(
        "spans", values, "int16", mean=5, **_SPANS | {"count": 400}
    ),
    "uint16": _case("descent by 16 bits", margins, "uint16", scale=40_000, **_DIRECT),
    "int32": _case("descent by 32 bits", votes, "int32", scale=1e9, **_DIRECT),
    "int32, ranked": _case("ranks of 32 bits", values, "int32", scale=1e9, **_RANKED),
    "in RAM": _case("ranks", votes, placement=Placement(in_ram=True), **_RANKED),
    "in a section": _case("ranks", values, placement=Placement(section=".models"), **_RANKED),
}


def number_of(case):
    """Stands for a case's name, so that adding a case changes no other."""
    return zlib.crc32(case.encode())


def request_and_rows(case, board, seed=0, row_count=400):
    """Odd seeds have typical rows, which are no more typical than the rows that are checked."""
    make, settings, _ = CASES[case]
    forest = make(np.random.default_rng([number_of(case), seed]))
    row_count = min(row_count, 200_000 // len(forest.roots))
    rows = probe_rows(forest, settings["input"], row_count, seed)
    typical = probe_rows(forest, settings["input"], 100, seed + 1) if seed % 2 else None
    return Request("model", forest, find_board(board), rows=typical, **settings), rows


def random_request(seed, board):
    """A model of any kind and shape, small enough that its code is much of its size."""
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    classes, link = any_of(2, 2, 3, 4, 7, 12, 40), any_of(None, None, Link.IDENTITY, Link.EXP)
    summed = any_of(
        partial(margins, classes=classes, size=any_of(0.3, 0.3, 30)),
        partial(margins, classes=classes, link=any_of(None, None, Link.LOGISTIC)),
        partial(values, link=link, mean=any_of(0, 5), decades=any_of(0, 0, 0, 8)),
        partial(values, link=any_of(link, Link.LOGISTIC), outputs=any_of(1, 1, 2, 5, 20), mean=5),
    )
    voted = partial(
        votes, classes=classes, impure=any_of(0, 0.8), mixed=any_of(2, 5), rows=any_of(4, 99),
        weighted=random.random() < 0.1, labels=any_of(None, None, tuple(range(3, 9 * classes, 9))),
    )  # fmt: skip
    few = partial(few_bits, make=summed, levels=any_of(16, 16, 200, 900))
    input_type = InputType(any_of(*["float32"] * 6, "int8", "uint8", "int16", "uint16", "int32"))
    count, splits = any_of((5, 10), (12, 14), (30, 8), (30, 24), (60, 16), (3, 200))
    forest = any_of(voted, voted, voted, summed, summed, few, few, few, anomalies)(
        random, count=count, splits=splits, features=any_of(2, 4, 8, 20, 90),
        thresholds=any_of(3, 8, 40, 400), nan=any_of(0, 0.3), cut=any_of(0, 16),
    )  # fmt: skip
    return Request("model", forest, find_board(board), input_type, tolerance=any_of(0, 0, 0, 0.01))
