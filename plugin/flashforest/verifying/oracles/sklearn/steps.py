"""A saved pipeline's steps, as the installed scikit-learn runs them. Enter at `Steps`.

The private fields of encoders and imputers change between versions, so those are fitted afresh on
a few rows that give the saved result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import feature_selection, impute, preprocessing
from sklearn.base import BaseEstimator

from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn import selectors
from flashforest.readers.sklearn.categories import is_text
from flashforest.readers.sklearn.encoders import (
    ENCODERS,
    Encoding,
    encodings,
    gives_sparse,
    takes_unknown_as_rare,
)
from flashforest.readers.sklearn.scalers import ARITHMETIC, RowType, rounds_operands
from flashforest.readers.sklearn.transformers import column_parts, imputer_parts
from flashforest.verifying.oracles.library import Rows
from flashforest.verifying.oracles.sklearn.rebuild import as_installed, rebuild

RowTypes = Mapping[Saved, RowType]
#: From one table to the next. A table may be sparse, or hold text.
_Transform = Callable[[Any], Any]
_SELECTOR_FIELDS = (
    *("k", "percentile", "alpha", "mode", "param", "threshold"),
    *("scores_", "pvalues_", "variances_"),
)


class Steps:
    def __init__(self, steps: Sequence[Saved], row_types: RowTypes, is_sparse: bool) -> None:
        self._row_types, self._is_sparse = row_types, is_sparse
        self._takes_nan = True
        self._transform = self._chain(steps)

    def accepts(self, rows: Rows) -> NDArray[np.bool_]:
        """Steps refuse infinities, and an imputer of a number refuses NaN."""
        return np.asarray(~(np.isinf(rows) | (np.isnan(rows) & (not self._takes_nan))).any(axis=1))

    def transform(self, rows: Rows) -> Rows:
        table = self._transform(sparse.csr_matrix(rows) if self._is_sparse else rows)
        return _dense(table).astype(np.float64)

    def _chain(self, steps: Sequence[Saved]) -> _Transform:
        transforms = [self._step(step) for step in steps]
        return lambda table: reduce(lambda given, each: each(given), transforms, table)

    def _step(self, saved: Saved) -> _Transform:
        if saved.name in ARITHMETIC:
            # A scaler whose columns are all dropped has no row type, and no effect.
            return _scaler(saved, self._row_types.get(saved, RowType.FLOAT64))
        if saved.name in ENCODERS:
            parts = [(_encoder(saved, each), [at]) for at, each in enumerate(encodings(saved))]
            return _side_by_side(parts, gives_sparse(saved))
        if saved.name == "ColumnTransformer":
            parts = [(self._chain(steps), columns) for steps, columns in column_parts(saved)]
            return _side_by_side(parts, saved.get("sparse_output_"))
        if saved.name == "SimpleImputer":
            self._takes_nan &= bool(np.isnan(imputer_parts(saved)[0]))
            return _imputer(saved)
        kept = np.flatnonzero(_support(saved))
        return lambda table: table[:, kept]


def _dense(table: Any) -> NDArray[Any]:
    return np.asarray(table.toarray() if sparse.issparse(table) else table)


def _side_by_side(parts: list[tuple[_Transform, list[int]]], is_sparse: bool) -> _Transform:
    def transform(table: Any) -> Any:
        joined = np.hstack([_dense(part(table[:, columns])) for part, columns in parts])
        return sparse.csr_matrix(joined.astype(np.float64)) if is_sparse else joined

    return transform


def _scaler(saved: Saved, rows: RowType) -> _Transform:
    scaler = rebuild(saved)
    rounds_alike = rounds_operands(saved) == rounds_operands(as_installed(saved))

    def transform(table: Any) -> Any:
        table = table.astype(np.float64 if rows is RowType.FLOAT64 else np.float32)
        # Only an overflow in an earlier step is infinite here.
        np.nan_to_num(table.data if sparse.issparse(table) else table, copy=False, nan=np.nan)
        if rows is not RowType.FLOAT32:
            return scaler.transform(table.astype(np.float64))
        if sparse.issparse(table) or rounds_alike:
            return scaler.transform(table)
        return _as_saved_version(saved, table)

    return transform


def _as_saved_version(saved: Saved, table: NDArray[Any]) -> NDArray[Any]:
    """A StandardScaler from the other side of 1.8. In float64, each half rounds as it did then."""
    for _, key, switch in ARITHMETIC[saved.name]:
        if switch and saved.get(switch):
            half = rebuild(saved)
            half.with_mean, half.with_std = switch == "with_mean", switch == "with_std"
            setattr(half, key, saved.get(key).astype("f4" if rounds_operands(saved) else "f8"))
            finite = np.nan_to_num(table.astype(np.float64), nan=np.nan)
            table = half.transform(finite).astype(np.float32)
    return table


def _imputer(saved: Saved) -> _Transform:
    marker, fills, flagged = imputer_parts(saved)
    kind = object if is_text(fills) else np.float64
    rows = np.ones((2, len(fills))) + np.nan_to_num(marker)
    rows[1, flagged] = marker
    imputer = impute.SimpleImputer(
        missing_values=marker,
        strategy="most_frequent",
        add_indicator=bool(flagged),
        keep_empty_features=bool(saved.get("keep_empty_features")),
    ).fit(rows.astype(kind))
    imputer.statistics_ = np.array(fills, kind)

    def transform(table: Any) -> Any:
        filled = imputer.transform(_dense(table).astype(kind))
        return sparse.csr_matrix(filled) if sparse.issparse(table) else filled

    return transform


def _encoder(saved: Saved, encoding: Encoding) -> _Transform:
    """For one column. It takes unknown categories even where the saved one would refuse them."""
    categories = np.array(encoding.categories, object)
    settings = {"categories": [categories], "min_frequency": 2 if encoding.infrequent else None}
    if saved.name == "OneHotEncoder":
        encoder = preprocessing.OneHotEncoder(
            handle_unknown="infrequent_if_exist" if takes_unknown_as_rare(saved) else "ignore",
            drop=None if encoding.dropped is None else _dropping(saved, encoding),
            **settings,
        )
    else:
        unknown, missing = (saved.get(key) for key in ("unknown_value", "encoded_missing_value"))
        encoder = preprocessing.OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=np.nan if unknown is None else unknown,
            encoded_missing_value=np.nan if missing is None else missing,
            **settings,
        )
    encoder.fit(np.r_[categories, np.delete(categories, encoding.infrequent)][:, None])
    names, is_text_column = dict(enumerate(encoding.levels)), is_text(encoding.levels)

    def spelt(cell: Any) -> Any:
        is_code = is_text_column and not isinstance(cell, str) and cell == cell
        return names.get(cell, "\0") if is_code else cell

    return lambda table: encoder.transform(np.frompyfunc(spelt, 1, 1)(_dense(table)))


def _dropping(saved: Saved, encoding: Encoding) -> Any:
    drop = saved.get("drop")
    return drop if isinstance(drop, str) else [encoding.categories[encoding.dropped or 0]]


def _support(saved: Saved) -> NDArray[np.bool_]:
    selector = getattr(feature_selection, saved.name)
    if saved.get("support_") is not None:
        return np.asarray(saved.numbers("support_"))
    if saved.name == "SelectFromModel":
        ranking = selectors.ranking_model(saved)
        # The default threshold goes by the name and the penalty of the model.
        model = type(ranking.name, (BaseEstimator,), {"fit": None})()
        for key in ("penalty", "l1_ratio", "l1_ratio_"):
            if ranking.get(key) is not None:
                setattr(model, key, ranking.get(key))
        model.feature_importances_ = selectors.importances(saved)
        most = saved.get("max_features_") or saved.get("max_features")
        made = selector(model, threshold=saved.get("threshold"), max_features=most, prefit=True)
    else:
        made = selector()
        for key in _SELECTOR_FIELDS:
            if key in saved.state:
                setattr(made, key, saved.get(key))
    return np.asarray(made.get_support())
