"""Data, and the comparison with a library, for the tests of XGBoost, LightGBM, ONNX and R."""

import numpy as np

from flashforest import load
from flashforest.exactness.judge import Answers, judge
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Task
from flashforest.forest.input_type import InputType
from flashforest.forest.reading import Reading
from flashforest.verifying.oracles import ForestOracle, open_oracle

_random = np.random.default_rng(0)
#: Two readings, a reading that is often 0, a flag and a category, as typed in a CSV.
X = np.column_stack(
    [
        _random.normal(size=400).round(2),
        _random.normal(scale=300, size=400).round(),
        _random.normal(size=400).round(1) * (_random.random(400) < 0.6),
        _random.integers(2, size=400),
        _random.integers(40, size=400),
    ]
)
CATEGORY = 4
VALUE = X[:, 0] + X[:, 1] / 300 + 2 * (X[:, 2] == 0) + X[:, 2] + X[:, 3] + 2 * (X[:, 4] % 3 == 0)
POSITIVE = np.exp(VALUE / 3)
BINARY = (np.quantile(VALUE, 0.6) < VALUE).astype(int)
THREE = np.digitize(VALUE, np.quantile(VALUE, [0.25, 0.6]))
WITH_NAN = np.where(_random.random(X.shape) < 0.15, np.nan, X)

_AWKWARD = [0.0, -0.0, 1e-45, -1e-45, 1e-35, -1e-35, 2e-35, -2e-35, np.nan, np.inf, -np.inf]
_AWKWARD += [-0.5, -1, -1.5, 0.5, 2.5, 2.999, 31, 32, 40, 64, 1000, 2**24, 2**31, 2**32, -999]


def rows_for(forest, typical=X, input_type=InputType.FLOAT32):
    """Typical rows, rows on and beside thresholds, and typical rows with one awkward value."""
    probes = probe_rows(forest, input_type, count=1500)
    if not input_type.is_float:
        return np.vstack([np.nan_to_num(typical).astype(input_type.dtype), probes])
    random = np.random.default_rng(1)
    odd = typical[random.integers(len(typical), size=1500)]
    odd[np.arange(1500), random.integers(odd.shape[1], size=1500)] = random.choice(_AWKWARD, 1500)
    return np.vstack([typical.astype(np.float32), odd.astype(np.float32), probes])


def assert_matches(forest, oracle, rows):
    """`forest` is exact on `rows`, of which the library answers for a good part."""
    if forest.task is Task.REGRESSION:
        got = Answers(forest.predict(rows))
    else:
        value_of = dict(zip(forest.labels, forest.class_values, strict=True))
        classes = [value_of[label] for label in forest.predict(rows).tolist()]
        got = Answers(np.array(classes), forest.predict_proba(rows))
    verdict = judge(forest, rows, got, oracle)
    assert not len(verdict.mismatches), str(verdict)
    assert verdict.refused.mean() < 0.7


def assert_exact(forest, oracle, typical=X, inputs=(InputType.FLOAT32, InputType.INT32)):
    for input_type in inputs:
        assert_matches(forest, oracle, rows_for(forest, typical, input_type))


def library_of(path, **keys):
    """The forest in a file, and the library's oracle for it."""
    forest = load(path, **keys)
    oracle = open_oracle(path, forest, Reading(**keys))
    assert not isinstance(oracle, ForestOracle), oracle.description
    return forest, oracle
