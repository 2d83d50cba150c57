"""onnxruntime's predictions for an ONNX model, whose operators the reader has checked."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from flashforest.forest import Link
from flashforest.forest.reading import Reading
from flashforest.readers.ensemble import Ensemble
from flashforest.readers.onnx.file import DOUBLE, parse_model
from flashforest.readers.onnx.graph import Graph
from flashforest.verifying.oracles.library import OneCall

_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}
_ONLY_FATAL_MESSAGES = 4
_TIE = 2.0**-22


class OnnxRuntime(OneCall):
    def __init__(self, session: Any, model: Ensemble) -> None:
        super().__init__(f"onnxruntime {onnxruntime.__version__}", model)
        self._session = session
        self._inputs = {each.name: each for each in session.get_inputs()}
        self._columns, self._votes = model.feature_names, model.link is Link.IDENTITY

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
        place = {label: index for index, label in enumerate(self.classes_.tolist())}
        return np.array([place[label] for label in self._run(rows)[0].ravel().tolist()])

    def outputs(self, rows: NDArray[Any]) -> NDArray[Any]:
        first, *others = self._run(rows)
        if not len(self.classes_):
            return np.asarray(first)
        if isinstance(others[0], list):
            return np.array(
                [[shares[key] for key in self.classes_.tolist()] for shares in others[0]]
            )
        # There is one table, or a column for each class; a list of the labels may follow.
        return np.column_stack([each for each in others if each.dtype.kind == "f"])

    def _part(self, rows: NDArray[Any], name: str) -> NDArray[Any]:
        """The columns that the input `name` takes."""
        return rows[:, [self._columns.index(name)]] if len(self._inputs) > 1 else rows

    def _run(self, rows: NDArray[Any]) -> list[Any]:
        feed = {
            name: self._part(rows, name).astype(_DTYPES[declared.type])
            for name, declared in self._inputs.items()
        }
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
    for at in reversed([at for at, node in enumerate(nodes) if node.op_type == graph.operator]):
        for place, to in enumerate((graph.tree_type, DOUBLE), at):
            [source] = nodes[place].input
            cast = type(nodes[place])(op_type="Cast", input=[source], output=[f"{source} as {at}"])
            cast.attribute.add(name="to", type="INT", i=to)
            nodes[place].input[:] = cast.output
            nodes.insert(place, cast)
    return bytes(model.SerializeToString())


def open_library(path: Path, model: Ensemble, reading: Reading) -> OnnxRuntime:
    graph = Graph(path.read_bytes())
    content = _with_double_sums(parse_model(path.read_bytes()), graph)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    return OnnxRuntime(
        onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"]), model
    )
