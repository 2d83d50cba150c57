"""XGBoost's own predictions for a saved model."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.readers.xgboost.document import read_document
from flashforest.verifying.oracles import OracleUnavailable
from flashforest.verifying.oracles.answers import Answers


class XGBoostOracle(Answers):
    """Predicts as the object that saved the model would: an estimator, or else a Booster."""

    def __init__(self, model: bytes, forest: Forest) -> None:
        super().__init__(f"XGBoost {xgboost.__version__}", forest)
        self._booster = xgboost.Booster()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._booster.load_model(bytearray(model))
        settings = json.loads(self._booster.attr("scikit_learn") or "{}")
        best = self._booster.attr("best_iteration")
        self._rounds = int(best) + 1 if settings and best is not None else 0
        self._missing = np.nan if settings.get("missing") is None else settings["missing"]
        objective = json.loads(self._booster.save_config())["learner"]["objective"]["name"]
        self._gives_only_classes = objective == "multi:softmax"

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        outputs: NDArray[Any] = self._booster.inplace_predict(
            rows.astype(np.float32),
            iteration_range=(0, self._rounds),
            predict_type="margin" if self._gives_only_classes else "value",
            missing=self._missing,
            validate_features=False,
        )
        if self._gives_only_classes:
            # As XGBClassifier.predict_proba does.
            from scipy.special import softmax

            outputs = softmax(outputs, axis=1)
        return outputs


def open_oracle(path: Path, forest: Forest) -> XGBoostOracle:
    model = path.read_bytes()
    # XGBoost takes no byte order mark, and an older one may misread a newer file.
    model = model.removeprefix(b"\xef\xbb\xbf")
    written = read_document(model).version
    if written > tuple(int(part) for part in xgboost.__version__.split(".")[:2]):
        raise OracleUnavailable(f"XGBoost {xgboost.__version__} is older than the model")
    try:
        return XGBoostOracle(model, forest)
    except xgboost.core.XGBoostError as error:
        raise OracleUnavailable(f"XGBoost {xgboost.__version__} cannot load the model") from error
