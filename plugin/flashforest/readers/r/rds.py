"""R's randomForest and ranger models, straight from `.rds`. Reading a file needs no R."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task
from flashforest.forest.thresholds import Precision
from flashforest.readers.assemble import assemble
from flashforest.readers.r import random_forest as r_random_forest
from flashforest.readers.r import ranger as r_ranger
from flashforest.readers.r.model import RModel
from flashforest.readers.r.rds_values import RValue, read_rds

_READERS = {"randomForest": r_random_forest.read_model, "ranger": r_ranger.read_model}


def read(path: Path) -> Forest:
    """The `Forest` of a model that `saveRDS` wrote."""
    model = model_of(read_rds(path))
    return assemble(
        model.trees,
        task=Task.CLASSIFICATION if model.classes else Task.REGRESSION,
        precision=Precision.FLOAT64,
        features=model.features,
        base=None if model.classes else [model.base],
        divisor=len(model.trees),
        labels=_labels(model.classes),
        class_weights=model.class_weights,
        levels=model.levels,
        first_code=1,
    )


def model_of(saved: RValue) -> RModel:
    """The trees and settings of a saved object, by its R class."""
    classes = saved.attribute("class").texts
    for name, read_model in _READERS.items():
        if name in classes:
            with np.errstate(all="ignore"):
                return read_model(saved)
    raise FlashforestError(
        f"it holds an R object of class {', '.join(classes) or 'none'}, "
        f"not {' or '.join(_READERS)}; from caret or tidymodels, save the inner model"
    )


def _labels(classes: list[str]) -> list[int] | list[str]:
    """R's classes are always text, even where the response was whole numbers."""
    try:
        numbers = [int(name) for name in classes]
    except ValueError:
        return classes
    return numbers if [str(number) for number in numbers] == classes else classes
