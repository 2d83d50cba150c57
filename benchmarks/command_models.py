"""A model file of any size for each reader, trained on synthetic rows. Enter at `model_file`."""

from __future__ import annotations

import struct
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import flashforest
from flashforest.forest.input_type import InputType
from flashforest.layouts.paper.nodes import node_array

_X, _CLASSES = make_classification(8000, 10, n_informative=8, n_classes=4, random_state=0)
_VALUES = np.sin(_X).sum(axis=1) + _CLASSES
_R_SCRIPT = Path(__file__).with_name("command_models.R")


def model_file(folder: Path, source: str, trees: int, leaves: int) -> Path:
    """The file for a key of `SOURCES`, made if `folder` does not have it yet."""
    path = folder / f"{trees}x{leaves}-{source}"
    if not path.exists():
        draft = path.with_name(f"draft-{source}")
        SOURCES[source][1](draft, trees, leaves)
        draft.replace(path)
    return path


def rows_file(folder: Path) -> Path:
    """The training rows as CSV, with the class in the column y."""
    path = folder / "rows.csv"
    if not path.exists():
        header = ",".join([*(f"f{place}" for place in range(_X.shape[1])), "y"])
        np.savetxt(path, np.c_[_X, _CLASSES], "%.6g", ",", header=header, comments="")
    return path


@cache
def _fitted(classifies: bool, trees: int, leaves: int) -> Any:
    kind = RandomForestClassifier if classifies else RandomForestRegressor
    model = kind(trees, max_leaf_nodes=leaves, max_features=3, max_samples=10 * leaves)
    return model.set_params(random_state=0).fit(_X, _CLASSES if classifies else _VALUES)


def _skops(path: Path, trees: int, leaves: int) -> None:
    import skops.io

    skops.io.dump(_fitted(True, trees, leaves), path)


def _onnx(path: Path, trees: int, leaves: int) -> None:
    from skl2onnx import to_onnx

    model = to_onnx(_fitted(True, trees, leaves), _X[:1].astype(np.float32))
    path.write_bytes(model.SerializeToString())


def _xgboost(path: Path, trees: int, leaves: int) -> None:
    from xgboost import XGBRegressor

    model = XGBRegressor(n_estimators=trees, max_leaves=leaves, max_depth=0, learning_rate=0.02)
    model.set_params(grow_policy="lossguide", max_bin=64).fit(_X, _VALUES).save_model(path)


def _lightgbm(path: Path, trees: int, leaves: int) -> None:
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=trees, num_leaves=leaves, min_child_samples=2, verbose=-1)
    model.set_params(max_bin=64).fit(_X, _VALUES).booster_.save_model(path)


def _r(path: Path, trees: int, leaves: int) -> None:
    words = (_R_SCRIPT, rows_file(path.parent), path, trees, leaves)
    subprocess.run(["Rscript", *map(str, words)], check=True)


def _rforest(path: Path, trees: int, leaves: int) -> None:
    forest = flashforest.load(_fitted(False, trees, leaves))
    # The published format has no bit for NaN.
    array = node_array(replace(forest, nan_left=np.zeros_like(forest.nan_left)), InputType.FLOAT32)
    path.write_bytes(struct.pack("<IBB2x", trees, _X.shape[1], 0) + array.nodes.tobytes())


#: The end of a file's name, to its title and what writes it.
SOURCES: dict[str, tuple[str, Callable[[Path, int, int], object]]] = {
    "classifier.joblib": (
        "joblib, classifier",
        lambda path, *size: joblib.dump(_fitted(True, *size), path),
    ),
    "regressor.joblib": (
        "joblib, regressor",
        lambda path, *size: joblib.dump(_fitted(False, *size), path),
    ),
    "model.forest": (
        "`.forest`, classifier",
        lambda path, *size: flashforest.load(_fitted(True, *size)).save(path),
    ),
    "model.skops": ("skops, classifier", _skops),
    "model.onnx": ("ONNX, classifier", _onnx),
    "model.json": ("XGBoost JSON, regressor", _xgboost),
    "model.ubj": ("XGBoost UBJ, regressor", _xgboost),
    "model.txt": ("LightGBM, regressor", _lightgbm),
    "model.rds": ("R `.rds`, classifier", _r),
    "model.csv": ("R CSV export, classifier", _r),
    "model.rforest": ("`.rforest`, regressor", _rforest),
}
