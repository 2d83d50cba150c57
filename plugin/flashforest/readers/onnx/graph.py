"""The operators around the trees of an ONNX model. Enter at `Graph`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest.errors import FlashforestError
from flashforest.forest.checks import check_count
from flashforest.forest.thresholds import Precision
from flashforest.readers.onnx.file import (
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    attributes_of,
    parse_model,
    tensor_values,
)
from flashforest.readers.onnx.results import result_of, unsupported

CLASSIFIER, REGRESSOR = "TreeEnsembleClassifier", "TreeEnsembleRegressor"

_VECTORIZER = "FeatureVectorizer"  # It joins columns of any type as floats.
_ML_DOMAIN = "ai.onnx.ml"
_NEWEST_ML_OPSET = 5
_MOST_OPERATORS = 100
# onnxruntime compares and scales integer inputs as float32.
_ARITHMETIC_TYPES = {FLOAT: np.float32, INT32: np.float32, INT64: np.float32, DOUBLE: np.float64}
_ARITHMETIC: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
}


class _Step(NamedTuple):
    """One operation with a constant for each feature, done in `dtype`."""

    operation: Callable[..., Any]
    operand: NDArray[Any]
    dtype: type


class Graph:
    """A model's tree ensembles, and the scalers between its inputs and the trees."""

    def __init__(self, content: bytes) -> None:
        model = parse_model(content)
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._inputs = {
            each.name: each for each in model.graph.input if each.name not in self._constants
        }
        ensemble, *others = _ensembles(model)
        self.operator: str = ensemble.op_type
        #: Those of each ensemble. Only a regressor has several, which it adds up.
        self.attributes = [attributes_of(each) for each in (ensemble, *others)]
        self.result = result_of(
            model.graph, [ensemble, *others], self._constants, self.operator == CLASSIFIER
        )

        makers = {name: node for node in model.graph.node for name in node.output}
        scalers, sources = _upstream(ensemble.input[0], makers)
        check_count(len(scalers) + 1, _MOST_OPERATORS, "operators up to its trees")
        #: The features' names, or their number.
        self.features, dtype = self._features(sources, scalers)
        self._steps = [_Step(np.add, np.zeros(1), dtype)]
        for node in scalers:
            self._steps += self._steps_of(node, self._steps[-1].dtype)
        #: The type in which the trees compare.
        self.tree_type = FLOAT if self._steps[-1].dtype is np.float32 else DOUBLE
        self.is_scaled = any(
            step.operation is not np.add or step.operand.any() for step in self._steps
        )
        # `transform` does its own rounding.
        rounds = not self.is_scaled and any(step.dtype is np.float32 for step in self._steps)
        self.precision = Precision.FLOAT32 if rounds else Precision.FLOAT64

    def transform(self, feature: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
        """What the trees see of each raw value, with onnxruntime's rounding."""
        for operation, operand, dtype in self._steps:
            constant = operand[feature] if len(operand) > 1 else operand
            values = operation(values.astype(dtype), constant.astype(dtype))
        return values.astype(np.float64)

    def _type_of(self, name: str) -> int:
        """The element type of a constant or an input, or 0 for anything else."""
        if name in self._constants:
            return int(self._constants[name].data_type)
        return int(self._inputs[name].type.tensor_type.elem_type) if name in self._inputs else 0

    def _features(self, sources: list[str], scalers: list[Any]) -> tuple[int | list[str], type]:
        if sorted(sources) != sorted(self._inputs):
            if scalers:
                raise unsupported(scalers[0], "before")
            raise FlashforestError("the trees do not read each of the model's inputs once")
        widths, kinds = [], set()
        for name, declared in self._inputs.items():
            tensor = declared.type.tensor_type
            if tensor.elem_type not in _ARITHMETIC_TYPES:
                raise FlashforestError(f"input {name!r} is not float, double, int32 or int64")
            if len(tensor.shape.dim) != 2 or tensor.shape.dim[1].dim_value < 1:
                raise FlashforestError(
                    f"input {name!r} does not declare its shape as [rows, features]; "
                    "convert the model with the number of features"
                )
            widths.append(tensor.shape.dim[1].dim_value)
            kinds.add(_ARITHMETIC_TYPES[tensor.elem_type])
        vectorized = bool(scalers) and scalers[0].op_type == _VECTORIZER
        kinds = {np.float32} if vectorized else kinds
        if len(kinds) > 1 or ((vectorized or len(sources) > 1) and set(widths) != {1}):
            raise FlashforestError("several inputs must be one column each, and of one type")
        return sources if len(sources) > 1 else widths[0], kinds.pop()

    def _steps_of(self, node: Any, dtype: type) -> list[_Step]:
        attributes, zero = attributes_of(node), np.zeros(1)
        constant = all(name in self._constants for name in node.input[1:])
        if node.op_type == "Identity" or _joins_columns(node):
            steps = []
        elif node.op_type == "Clip" and len(node.input) == 3 and constant:
            low, high = (tensor_values(self._constants[name]) for name in node.input[1:])
            steps = [_Step(np.maximum, low, dtype), _Step(np.minimum, high, dtype)]
        elif node.op_type == "Cast" and attributes["to"] in (FLOAT, DOUBLE):
            steps = [_Step(np.add, zero, _ARITHMETIC_TYPES[attributes["to"]])]
        elif node.op_type == "CastLike" and self._type_of(node.input[1]) in (FLOAT, DOUBLE):
            steps = [_Step(np.add, zero, _ARITHMETIC_TYPES[self._type_of(node.input[1])])]
        elif node.op_type == "Scaler":
            steps = [
                _Step(np.subtract, np.array(attributes["offset"], np.float64), dtype),
                _Step(np.multiply, np.array(attributes["scale"], np.float64), dtype),
                _Step(np.add, zero, np.float32),
            ]
        elif node.op_type in _ARITHMETIC and constant:
            operand = tensor_values(self._constants[node.input[1]])
            steps = [_Step(_ARITHMETIC[node.op_type], operand, dtype)]
        else:
            raise unsupported(node, "before")
        width = self.features if isinstance(self.features, int) else len(self.features)
        for operation, operand, _ in steps:
            rises = operation not in (np.multiply, np.divide) or (operand > 0).all()
            if not (rises and np.isfinite(operand).all() and len(operand) in (1, width)):
                raise FlashforestError(
                    f"{node.op_type} needs a finite constant for each feature, and positive scales"
                )
        return steps


def _ensembles(model: Any) -> list[Any]:
    opsets = [each.version for each in model.opset_import if each.domain == _ML_DOMAIN]
    if max(opsets, default=0) > _NEWEST_ML_OPSET:
        raise FlashforestError(
            f"it uses {_ML_DOMAIN} opset {max(opsets)}, and the newest supported is "
            f"{_NEWEST_ML_OPSET}; upgrade flashforest"
        )
    for node in model.graph.node:
        if node.domain not in ("", "ai.onnx", _ML_DOMAIN) or node.op_type == "TreeEnsemble":
            raise FlashforestError(
                f"the operator {node.op_type} of {node.domain} is not supported; "
                f"convert the model with target_opset={{'{_ML_DOMAIN}': 3}}"
            )
    ensembles = [node for node in model.graph.node if node.op_type in (CLASSIFIER, REGRESSOR)]
    is_sum = all(
        node.op_type == REGRESSOR and node.input == ensembles[0].input for node in ensembles
    )
    if not ensembles or not (len(ensembles) == 1 or is_sum):
        raise FlashforestError(
            f"it has {len(ensembles)} {CLASSIFIER} or {REGRESSOR} operators, not one; for an "
            "IsolationForest or several outputs, use the .joblib or .skops file"
        )
    if not opsets:
        raise FlashforestError(f"it names no {_ML_DOMAIN} opset, so it is cut off or damaged")
    return ensembles


def _joins_columns(node: Any) -> bool:
    if node.op_type == _VECTORIZER:
        # It pads or cuts each input to the width stated here.
        return [list(each.ints) for each in node.attribute] == [[1] * len(node.input)]
    return node.op_type == "Concat" and [each.i for each in node.attribute] in ([1], [-1])


def _column(name: str, joiner: Any, makers: dict[str, Any]) -> str:
    """The input behind a joined column. A FeatureVectorizer undoes any cast to a float type."""
    if name not in makers:
        return name
    node = makers[name]
    to_float = node.op_type == "Cast" and [a.i for a in node.attribute] in ([FLOAT], [DOUBLE])
    if not to_float or joiner.op_type != _VECTORIZER:
        raise unsupported(node, "on some columns before")
    return str(node.input[0])


def _upstream(name: str, makers: dict[str, Any]) -> tuple[list[Any], list[str]]:
    """The nodes that lead to `name`, first to last, and the inputs that they start from."""
    chain: list[Any] = []
    while name in makers:
        # Taking each node out ends a cycle.
        node = makers.pop(name)
        if _joins_columns(node):
            return [node, *chain[::-1]], [_column(each, node, makers) for each in node.input]
        if not node.input:
            raise unsupported(node, "before")
        chain.append(node)
        name = node.input[0]
    return chain[::-1], [name]
