"""A model alone, or in a dict or tuple with what was saved beside it. Enter at `read_bundle`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from flashforest.errors import FlashforestError
from flashforest.forest import Forest
from flashforest.forest.reading import KeyNeeded, Reading, ReadingError
from flashforest.readers.containers.live import as_saved
from flashforest.readers.containers.saved import Saved, plain_values
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.sklearn import Unfolding
from flashforest.support.wording import listing, printable

_MODEL_ENDINGS = ("Classifier", "Regressor", "Ranker", "Booster", "Forest", "Pipeline", "CV")
_KEYS = frozenset(("model", "scaler", "label_encoder"))


class Bundle(NamedTuple):
    #: What a row passes through, the model last.
    steps: list[Any]
    label_encoder: Saved | None


def read_bundle(root: Any, reading: Reading) -> Ensemble | Forest:
    """The model in a fitted or saved object."""
    steps, encoder = bundle_of(root, reading)
    model = Unfolding().model(steps, reading)
    if isinstance(model, Forest) or not isinstance(root, dict | tuple | list):
        return model
    labels = model.labels
    if encoder is not None:
        names = plain_values(encoder.get("classes_"), "class label")
        if not labels or not set(labels) <= set(range(len(names))):
            raise ReadingError("the model's classes are not that encoder's codes", "label_encoder")
        labels = [names[int(label)] for label in labels]
    return replace(model, labels=labels, keys=model.keys | _KEYS)


def bundle_of(root: Any, reading: Reading) -> Bundle:
    """The entries that `reading` picks. None that could change predictions is dropped unasked."""
    if not isinstance(root, dict | tuple | list):
        return Bundle([root], None)
    pairs = root.items() if isinstance(root, dict) else enumerate(root)
    entries = {str(key): value for key, value in pairs}
    objects = {key: as_saved(value) for key, value in entries.items() if _is_object(value)}
    models = [key for key, each in objects.items() if each.name.endswith(_MODEL_ENDINGS)]
    others = [key for key, each in objects.items() if key not in models and each.is_estimator]
    encoders = [key for key in others if objects[key].name == "LabelEncoder"]
    held = [f"{printable(key)} ({_kind(value)})" for key, value in entries.items()]
    holds = f"it is a {type(root).__name__} of {listing(held) or 'nothing'}"

    def picked(key: str, choices: list[str]) -> list[Any]:
        """The entries that a key of `reading` names. It must be stated if there are `choices`."""
        value = getattr(reading, key)
        if value is None and choices:
            none = [] if key == "model" else ["[]"]
            raise KeyNeeded(holds, key, [*map(printable, choices[:5]), *none])
        names = [] if value is None else [value] if isinstance(value, str | int) else value
        for name in names:
            if str(name) not in objects:
                raise ReadingError(f"`{key}` names {name!r}, but {holds}", key)
        return [entries[str(name)] for name in names]

    if not objects or (reading.model is None and not models):
        raise FlashforestError(f"{holds}, and none of those is a tree model; save the model itself")
    if len(entries) == 1 and reading.model is None:
        return Bundle(list(entries.values()), None)
    # A second pipeline may be the steps before the model.
    pipelines = [key for key in models if objects[key].name == "Pipeline"]
    scalers = [key for key in others + pipelines if key not in (*encoders, str(reading.model))]
    if reading.model is None and others:
        holds += ", so the keys `model`, `scaler` and `label_encoder` must pick what predicts"
    model = picked("model", models)
    steps = [*picked("scaler", scalers), *model]
    encoder = [as_saved(each) for each in picked("label_encoder", encoders)]
    if [each.name for each in encoder] not in ([], ["LabelEncoder"]):
        raise ReadingError(f"`label_encoder` must name one LabelEncoder; {holds}", "label_encoder")
    return Bundle(steps, encoder[0] if encoder else None)


def _is_object(value: Any) -> bool:
    plain = (dict, tuple, list, str, bytes, int, float, np.ndarray, np.generic)
    return value is not None and not isinstance(value, plain)


def _kind(value: Any) -> str:
    return value.name if isinstance(value, Saved) else type(value).__name__
