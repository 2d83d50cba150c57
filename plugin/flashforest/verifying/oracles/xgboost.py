"""XGBoost's own predictions for a saved model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray
from scipy import sparse, special

from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.xgboost.document import read_document
from flashforest.verifying.oracles import OracleUnavailable
from flashforest.verifying.oracles.library import OneCall, Rows


class XGBoost(OneCall):
    """Predicts as the object that saved the model would: an estimator, or else a Booster.

    `settings` are a pickled estimator's attributes. By default they are what the file records.
    """

    def __init__(
        self,
        content: bytes,
        model: Ensemble,
        reading: Reading,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(f"XGBoost {xgboost.__version__}", model)
        learner, written = read_document(content)
        if written[:2] > tuple(int(part) for part in xgboost.__version__.split(".")[:2]):
            raise OracleUnavailable(f"{self.description} is older than the model")
        self._booster = xgboost.Booster()
        if content.startswith(b'{"Config"'):
            # Until 1.6 a pickle held JSON, which later versions take only as a model's file.
            self._booster.load_model(bytearray(json.dumps(json.loads(content)["Model"]), "ascii"))
        elif b"Config" in content[:32]:
            self._booster.__setstate__({"handle": bytearray(content)})
        else:
            self._booster.load_model(bytearray(content))
        attributes = learner["attributes"]
        if settings is None:
            settings = json.loads(attributes.get("scikit_learn", "{}"))
        self._rounds = int(attributes.get("best_iteration", -1)) + 1 if settings else 0
        if written < (1, 6) and self._rounds:
            # A later XGBoost takes such a model's parallel trees for rounds.
            limit = attributes.get("best_ntree_limit") or settings.get("best_ntree_limit")
            self._rounds = int(limit or self._rounds)
        stated = (reading.missing, settings.get("missing"), np.nan)
        self._missing = float(next(each for each in stated if each is not None))
        self._is_sparse = bool(reading.sparse)
        self._gives_only_classes = learner["objective"]["name"] == "multi:softmax"

    def outputs(self, rows: Rows) -> NDArray[Any]:
        outputs: NDArray[Any] = self._booster.inplace_predict(
            (sparse.csr_matrix(rows) if self._is_sparse else rows).astype(np.float32),
            iteration_range=(0, self._rounds),
            predict_type="margin" if self._gives_only_classes else "value",
            missing=self._missing,
            validate_features=False,
        )
        # As XGBClassifier.predict_proba does.
        return np.asarray(special.softmax(outputs, axis=1)) if self._gives_only_classes else outputs


def open_library(path: Path, model: Ensemble, reading: Reading) -> XGBoost:
    # XGBoost takes no byte order mark.
    return XGBoost(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), model, reading)
