"""Each way of finding a rank, on thresholds that lie as real ones do and as they seldom do."""

from dataclasses import replace

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.exactness.probes import edge_values
from flashforest.forest.input_type import InputType
from flashforest.layouts import plan
from flashforest.layouts.contract import Request
from layouts.cases import number_of
from layouts.checks import BOARDS, assert_estimates_hold, check_on_core, check_on_host
from layouts.forests import values

#: The input, its thresholds, and whether the search has an index, both signs in it, and steps.
_SPREADS = {
    "positive": ("float32", lambda r: r.lognormal(size=90), (True, False, True)),
    "both signs": ("float32", lambda r: r.normal(size=90), (True, True, True)),
    "negative": ("float32", lambda r: -r.uniform(1, 2, 90), (True, True, True)),
    "halves": ("float32", lambda r: np.arange(24) + 0.5, (True, False, False)),
    "from zero": ("float32", lambda r: np.r_[0, 1e-45, r.uniform(5, 9, 60)], (True, False, True)),
    "near infinity": ("float32", lambda r: r.uniform(1e38, 3.4e38, 90), (True, False, True)),
    "over 255": ("float32", lambda r: r.uniform(1, 8, 700), (True, False, True)),
    "crowded": ("float32", lambda r: np.r_[1, 99, r.uniform(9, 9.001, 60)], (False, False, True)),
    "int16": ("int16", lambda r: r.integers(-(2**15), 2**15, 90), (True, False, True)),
    "uint16": ("uint16", lambda r: 60_000 + 8 * np.arange(90), (True, False, False)),
    "all of int32": ("int32", lambda r: np.linspace(-(2**31), 2e9, 90), (True, False, True)),
    "the top of int32": ("int32", lambda r: r.integers(2**30, 2**31, 90), (True, False, True)),
}


def request_for(spread, board):
    kind, draw, _ = _SPREADS[spread]
    random, input_type = np.random.default_rng(number_of(spread)), InputType(kind)
    pool = draw(random).astype(input_type.dtype)
    forest = values(random, count=120, splits=16, features=1, mean=5)
    chosen = random.choice(pool, len(forest.feature))
    whole = np.zeros(len(chosen), np.int64) if input_type.is_float else chosen.astype(np.int64)
    forest = replace(forest, threshold=chosen.astype(np.float32), whole_threshold=whole)
    return Request("model", forest, find_board(board), input_type), pool


def rows_beside(pool, index, input_type):
    """Every threshold and every edge of a bucket, with their neighbours, and in both signs."""
    marks = (pool.view(np.int32) if input_type.is_float else pool).astype(np.int64)
    if index:
        marks = np.r_[marks, index.low + (np.arange(index.bucket_count + 1) << index.shift)]
    marks = (marks[:, None] + [-1, 0, 1]).ravel()
    if input_type.is_float:
        marks = np.r_[marks, marks ^ 2**31].astype(np.uint32).view(np.float32)
    return np.r_[marks.astype(input_type.dtype), edge_values(input_type)][:, None]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("spread", _SPREADS)
def test_a_rank_is_right_beside_every_threshold_and_bucket(spread, tmp_path):
    request, pool = request_for(spread, BOARDS[number_of(spread) % len(BOARDS)])
    search = plan("code", request).walk.operands.rankings[0].search
    index = search.index
    assert (bool(index), bool(index and index.by_sign), bool(search.span)) == _SPREADS[spread][2]
    rows = rows_beside(pool, index, request.input)
    check_on_host(request, "code", rows, tmp_path / "host", flags=("-O0",), sanitize=True)
    assert_estimates_hold(request, *check_on_core(request, "code", rows[::7], tmp_path / "core"))
