import itertools
import re
from dataclasses import replace

import numpy as np
import pytest

from flashforest import FlashforestError
from flashforest.training.budget import Budget
from flashforest.training.encoding import FeatureSurvey, keys_of
from flashforest.training.settings import Resources


def least_budget(*shape):
    with pytest.raises(FlashforestError) as refusal:
        Budget(Resources(memory=1), *shape)
    return int(re.search(r"(\d+)KiB$", str(refusal.value))[1]) << 10


@pytest.mark.parametrize("features", [1, 50, 3000])
@pytest.mark.parametrize("classes", [0, 2, 32])
def test_a_plan_stays_within_any_budget_that_is_accepted(features, classes):
    survey = FeatureSurvey(features, 16)
    survey.add(keys_of(np.random.default_rng(0).normal(size=(features, 20))))
    codebook = survey.codebook(tuple(range(classes)))
    choices = (1, 100_000), (0, 20_000), (1, 3, 100), (1, 64), (10, 10**5, 10**8), (True, False)
    for trees, leaves, times, jobs, rows, on_demand in itertools.product(*choices):
        memory = times * least_budget(features, trees, leaves)
        budget = Budget(Resources(memory, on_demand=on_demand), features, trees, leaves)
        table = replace(codebook, row_count=rows)
        plan = budget.plan(table, jobs, features)
        each = plan.room + plan.cache + plan.kept + 2 * plan.chunk_rows * table.row_bytes
        assert plan.jobs * each + plan.resident * table.table_bytes + budget.reading <= memory
        assert plan.room >= max(64 << 10, 2 * table.row_bytes << plan.block_shift)
