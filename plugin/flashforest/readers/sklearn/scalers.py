"""A pipeline's scalers, as the `Transform` that is folded into thresholds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.readers.containers.saved import Saved

#: Each scaler's arithmetic in its own order, so that it rounds alike: operation, field, switch.
_ARITHMETIC: dict[str, list[tuple[np.ufunc, str, str | None]]] = {
    "StandardScaler": [(np.subtract, "mean_", "with_mean"), (np.divide, "scale_", "with_std")],
    "RobustScaler": [
        (np.subtract, "center_", "with_centering"),
        (np.divide, "scale_", "with_scaling"),
    ],
    "MinMaxScaler": [(np.multiply, "scale_", None), (np.add, "min_", None)],
    "MaxAbsScaler": [(np.divide, "scale_", None)],
}


class Scaling:
    """Scalers one after another, in float64."""

    def __init__(self, scalers: list[Saved]) -> None:
        for scaler in scalers:
            if scaler.name not in _ARITHMETIC:
                raise FlashforestError(
                    f"the pipeline step {scaler.name} is not supported; "
                    f"only {', '.join(_ARITHMETIC)} can be folded into the trees"
                )
            if scaler.get("n_features_in_") is None:
                raise FlashforestError(f"{scaler.name} is not fitted; call fit() first")
        self.feature_count = scalers[0].field("n_features_in_", int)
        check_count(self.feature_count, limits.MAX_FEATURES, "features")
        self._operations = [each for scaler in scalers for each in self._operations_of(scaler)]

    def _operations_of(self, scaler: Saved) -> list[tuple[np.ufunc, NDArray[np.float64]]]:
        operations = []
        for operation, key, switch in _ARITHMETIC[scaler.name]:
            if switch is None or scaler.field(switch, int):
                operand = scaler.numbers(key).astype(np.float64)
                if operand.shape != (self.feature_count,):
                    raise scaler.damaged(key)
                operations.append((operation, operand))
        if scaler.get("clip"):
            low, high = scaler.get("feature_range") if scaler.name == "MinMaxScaler" else (-1, 1)
            operations.append((np.maximum, np.full(self.feature_count, float(low))))
            operations.append((np.minimum, np.full(self.feature_count, float(high))))
        return operations

    def __call__(self, features: NDArray[Any], values: NDArray[np.float64]) -> NDArray[np.float64]:
        for operation, operands in self._operations:
            operand = operands[features]
            usable = np.isfinite(operand)
            if operation in (np.multiply, np.divide):
                usable &= operand > 0
            if not usable.all():
                raise FlashforestError(
                    f"a scaler has the value {operand[~usable][0]} for feature "
                    f"{features[~usable][0]}, so it cannot be folded into the trees"
                )
            values = operation(values, operand)
        return values
