"""onnxruntime's predictions for an ONNX model, whose operators the reader has checked."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from flashforest.forest import Forest
from flashforest.forest.thresholds import Precision, stands_for
from flashforest.readers.onnx.file import DOUBLE, parse_model
from flashforest.readers.onnx.graph import Graph
from flashforest.verifying.oracles import OracleUnavailable
from flashforest.verifying.oracles.answers import Answers

_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}
_ONLY_FATAL_MESSAGES = 4
_TIE = 2.0**-22


class OnnxOracle(Answers):
    def __init__(self, session: Any, graph: Graph, forest: Forest) -> None:
        super().__init__(f"onnxruntime {onnxruntime.__version__}", forest)
        self._session = session
        self._inputs = {each.name: each for each in session.get_inputs()}
        self._columns, self._votes = forest.feature_names, forest.votes
        self._thresholds = defaultdict(list)
        if graph.precision is Precision.FLOAT64 and not graph.is_scaled:
            keys = ("nodes_modes", "nodes_featureids", "nodes_values")
            for mode, feature, value in zip(*(graph.attributes[key] for key in keys), strict=True):
                if mode != b"LEAF":
                    self._thresholds[feature].append(value)

    def accepts(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        accepted = super().accepts(rows)
        for name, declared in self._inputs.items():
            if "int" in declared.type:
                values = self._part(rows, name)
                with np.errstate(invalid="ignore"):
                    accepted &= (values == values.astype(np.int32)).all(axis=1)
        return accepted

    def chosen(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self._votes:
            # A vote is rounded to float32 in the file, which would break a tie either way.
            shares = self.predict_proba(rows)
            return np.asarray((shares >= shares.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))
        place = {label: index for index, label in enumerate(self._labels.tolist())}
        return np.array([place[label] for label in self._run(rows)[0].ravel().tolist()])

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        first, *others = self._run(rows)
        if not len(self._labels):
            return np.asarray(first)
        if isinstance(others[0], list):
            return np.array(
                [[shares[key] for key in self._labels.tolist()] for shares in others[0]]
            )
        # There is one table, or a column for each class; a list of the labels may follow.
        return np.column_stack([each for each in others if each.dtype.kind == "f"])

    def _part(self, rows: NDArray[Any], name: str) -> NDArray[Any]:
        """The columns that the input `name` takes."""
        return rows[:, [self._columns.index(name)]] if len(self._inputs) > 1 else rows

    def _run(self, rows: NDArray[Any]) -> list[Any]:
        feed = {}
        for name, declared in self._inputs.items():
            dtype = _DTYPES[declared.type]
            values = stands_for(rows, self._thresholds) if dtype is np.float64 else rows
            feed[name] = self._part(values, name).astype(dtype)
        if all(each.shape[0] != 1 for each in self._inputs.values()):
            return list(self._session.run(None, feed))
        # A model converted for one row at a time takes no more.
        answers = [
            self._session.run(None, {name: values[[row]] for name, values in feed.items()})
            for row in range(len(rows))
        ]
        return [
            [part[0] for part in parts] if isinstance(parts[0], list) else np.concatenate(parts)
            for parts in zip(*answers, strict=True)
        ]


def _with_double_sums(model: Any, graph: Graph) -> bytes:
    """`model` with its trees' input widened, so that onnxruntime adds their leaves in float64.

    A float32 sum of a few hundred votes is itself further off than the generated code may be.
    """
    nodes = model.graph.node
    at = [node.op_type for node in nodes].index(graph.operator)
    for place, to in enumerate((graph.tree_type, DOUBLE), at):
        [source] = nodes[place].input
        cast = type(nodes[place])(op_type="Cast", input=[source], output=[f"{source} cast"])
        cast.attribute.add(name="to", type="INT", i=to)
        nodes[place].input[:] = cast.output
        nodes.insert(place, cast)
    return bytes(model.SerializeToString())


def open_oracle(path: Path, forest: Forest) -> OnnxOracle:
    graph = Graph(path.read_bytes())
    content = _with_double_sums(parse_model(path.read_bytes()), graph)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no narrower base.
        raise OracleUnavailable(f"onnxruntime {onnxruntime.__version__} cannot load it") from error
    return OnnxOracle(session, graph, forest)
