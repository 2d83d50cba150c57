"""The operators after the trees of an ONNX model. Enter at `result_of`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from flashforest.errors import FlashforestError
from flashforest.forest import Link
from flashforest.readers.onnx.file import DOUBLE, FLOAT, attributes_of, tensor_values

# These only relabel or rearrange what the trees give.
_REARRANGING = ("Identity", "Cast", "Reshape")
_OF_CLASSES = (*_REARRANGING, "ZipMap", "Slice")
_LINKS = {"Exp": Link.EXP, "Sigmoid": Link.LOGISTIC}


class Result(NamedTuple):
    """`link(factor * sum + offset)`, where the sum is over some of the model's ensembles."""

    ensembles: tuple[int, ...]
    factor: float = 1.0
    offset: float = 0.0
    link: Link = Link.IDENTITY


def result_of(
    graph: Any, ensembles: list[Any], constants: Mapping[str, Any], classifies: bool
) -> Result:
    """What the graph's first output is."""
    results = {name: Result((at,)) for at, node in enumerate(ensembles) for name in node.output}
    # ONNX lists nodes in an order in which they can run.
    for node in graph.node:
        if not results.keys().isdisjoint(node.input):
            result = _after(node, results, constants, classifies)
            if result is None or (classifies and result != Result((0,))):
                raise unsupported(node, "after")
            results |= dict.fromkeys(node.output, result)
    if not graph.output or graph.output[0].name not in results:
        raise FlashforestError("its first output does not come from the trees")
    result = results[graph.output[0].name]
    if sorted(result.ensembles) != list(range(len(ensembles))):
        raise FlashforestError("its first output is not the sum of all its trees")
    return result


def unsupported(node: Any, where: str) -> FlashforestError:
    return FlashforestError(
        f"the operator {node.op_type} {where} the trees is not supported; use the training "
        "library's own file, or convert the tree model alone or after per-feature scalers"
    )


def _after(
    node: Any, results: Mapping[str, Result], constants: Mapping[str, Any], classifies: bool
) -> Result | None:
    operator, given = node.op_type, [results[name] for name in node.input if name in results]
    first = given[0]
    if operator in (_OF_CLASSES if classifies else _REARRANGING):
        rounds = operator == "Cast" and attributes_of(node)["to"] not in (FLOAT, DOUBLE)
        return None if rounds and not classifies else first
    if operator in _LINKS and first.link is Link.IDENTITY:
        return first._replace(link=_LINKS[operator])
    if operator in ("Sum", "Add") and len(given) == len(node.input):
        parts = [at for each in given for at in each.ensembles]
        is_plain = all(each == Result(each.ensembles) for each in given)
        return Result(tuple(parts)) if is_plain and len(set(parts)) == len(parts) else None

    others = [name for name in node.input if name in constants]
    divides_constant = operator == "Div" and node.input[:1] == others
    if operator not in ("Add", "Mul", "Div") or len(others) != 1 or divides_constant:
        return None
    numbers = set(tensor_values(constants[others[0]]).tolist())
    if len(numbers) != 1 or not math.isfinite(number := numbers.pop()):
        return None
    if operator == "Add":
        return first._replace(offset=first.offset + number) if first.link is Link.IDENTITY else None
    factor = number if operator == "Mul" else 1 / number
    if first.link is Link.IDENTITY:
        return first._replace(factor=first.factor * factor, offset=first.offset * factor)
    is_exp = first.link is Link.EXP and factor > 0
    return first._replace(offset=first.offset + math.log(factor)) if is_exp else None
