"""R's randomForest and ranger models, straight from `.rds`. Reading a file needs no R."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.forest.reading import Reading
from flashforest.forest.thresholds import Precision
from flashforest.readers.columns import rewired
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.r import caret, random_forest, ranger
from flashforest.readers.r.model import RModel
from flashforest.readers.r.rds_parser import read_rds
from flashforest.readers.r.rds_values import RValue

#: By R class, how to get a file that we read.
_WAYS_ON = {
    "xgb.Booster": "write it with xgb.save(model, 'model.json')",
    "lgb.Booster": "write it with lgb.save(model, 'model.txt')",
    "catboost.Model": "write it with catboost.save_model(model, 'model.json', file_format='json')",
    "workflow": "save extract_fit_engine(model)",
    "model_fit": "save extract_fit_engine(model)",
}


class Unwrapped(NamedTuple):
    #: The randomForest or ranger object.
    saved: RValue
    model: RModel
    #: What caret does to a row first.
    inputs: caret.Inputs | None


def read(path: Path, reading: Reading) -> Ensemble:
    """The model that `saveRDS` wrote."""
    _, model, inputs = unwrapped(read_rds(path), reading)
    ensemble = Ensemble(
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
        thresholds_from_data=model.thresholds_from_data,
        keys=frozenset(["levels"] if model.package == "ranger" else []),
    )
    if inputs is None:
        return ensemble
    ensemble = rewired(ensemble, inputs.columns, len(inputs.features))
    return replace(ensemble, features=inputs.features, levels={**ensemble.levels, **inputs.levels})


def unwrapped(root: RValue, reading: Reading) -> Unwrapped:
    is_caret = "train" in root.attribute("class").texts
    saved = root["finalModel"] if is_caret else root
    is_booster = saved.storage == "XGBAltrepPointerClass"
    classes = ["xgb.Booster"] if is_booster else saved.attribute("class").texts
    if "randomForest" in classes:
        model = random_forest.read_model(saved)
    elif "ranger" in classes:
        model = ranger.read_model(saved, root["call"], reading)
    else:
        usual = "we read randomForest and ranger, alone or in caret's train"
        way_on = next((_WAYS_ON[name] for name in classes if name in _WAYS_ON), usual)
        raise FlashforestError(
            f"it holds an R object of class {', '.join(classes) or 'none'}"
            f"{' as its finalModel' if is_caret else ''}; {way_on}"
        )
    if not is_caret:
        return Unwrapped(saved, model, None)
    if isinstance(model.features, int):
        raise FlashforestError("caret trained it on columns without names; save model$finalModel")
    return Unwrapped(saved, model, caret.inputs_of(root, model.features))


def _labels(classes: list[str]) -> list[int] | list[str]:
    """R's classes are always text, even where the response was whole numbers."""
    try:
        numbers = [int(name) for name in classes]
    except ValueError:
        return classes
    return numbers if [str(number) for number in numbers] == classes else classes
