from pathlib import Path

import numpy as np
import pytest

from flashforest import FlashforestError
from flashforest.scoring.held_out import held_out_groups, held_out_rows, refuse_shared_groups


@pytest.mark.parametrize("seed", range(20))
def test_whole_groups_are_held_out_in_any_order_of_rows(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 2 + seed, 500).astype(str)
    held = held_out_rows(500, groups.tolist(), seed)
    assert 0.1 < held.mean() < 0.5
    assert not set(groups[held]) & set(groups[~held])
    assert np.array_equal(held_out_rows(500, groups[::-1].tolist(), seed), held[::-1])


def test_a_group_with_most_of_the_rows_is_learnt_from():
    assert {held_out_groups({"a": 90, "b": 10}, seed) for seed in range(9)} == {frozenset("b")}


def test_groups_that_cannot_give_an_honest_score_are_refused():
    with pytest.raises(FlashforestError, match="every row is in the group 'ann'"):
        held_out_rows(2, ["ann", "ann"], 0)
    with pytest.raises(FlashforestError, match=r"t\.csv: the groups bob are also"):
        refuse_shared_groups(["ann", "bob"], ["bob", "cy"], Path("t.csv"))
