"""What firmware with `updatable` can walk. It follows from the features and results alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from flashforest.errors import FlashforestError
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request
from flashforest.layouts.packed.nodes import NodeFormat, Operand
from flashforest.rewrites.ratios import USUAL_SHIFT

#: The value of `nodes` in a blob of the compact form.
COMPACT = 3
_OPERANDS = (Operand.FEATURE, Operand.RANK, Operand.KEY)
# One byte of selector covers this many ranks, and the RAM for them covers keys and outcomes too.
_SHORT_SELECTORS, _LEAST_OPERAND_BYTES, _MOST_OPERAND_BYTES = 128, 256, 2048
# A target of many magnitudes takes several totals.
_SPARE_TOTALS, _TOTALS_PER_OUTPUT = 8, 4
_MOST_FEATURES = 2**14


class Walk(NamedTuple):
    """One kind of node. It stands in for a `Stream` where the templates need its steps."""

    nodes: NodeFormat
    step_bytes: int
    unit: int = 1

    @property
    def code(self) -> int:
        nodes = self.nodes
        sided = nodes.nan_varies and not nodes.prepared
        bits = sided | (nodes.selector_bytes - 1) << 1 | (self.step_bytes - 1) << 2
        return _OPERANDS.index(nodes.operand) | bits << 2


@dataclass(frozen=True)
class Firmware:
    walks: tuple[Walk, ...]
    #: What prepares ranks: one for each type of threshold.
    rankings: tuple[NodeFormat, ...]
    operand_bytes: int
    most_totals: int
    #: In the compact form.
    feature_bytes: int
    #: The count's bits and the shift of the soft votes that it adds most quickly.
    count_bits: int
    shift: int = USUAL_SHIFT

    @property
    def codes(self) -> int:
        """A bit for each value of `nodes` that it takes."""
        return sum(1 << code for code in (COMPACT, *(walk.code for walk in self.walks)))


def firmware_for(request: Request) -> Firmware:
    forest, input_type = request.forest, request.input
    features, floats = len(forest.feature_names), input_type.is_float
    if features > _MOST_FEATURES:
        raise FlashforestError(f"an updatable model has at most {_MOST_FEATURES:,} features")

    def nodes(operand: Operand, selectors: int, nan_varies: bool = floats) -> NodeFormat:
        word = InputType.INT32 if floats else input_type
        return NodeFormat(operand, input_type, nan_varies, (selectors,), (), word, True, 0)

    # A node that holds a float is long enough for a second byte of step not to matter.
    plain = nodes(Operand.FEATURE, features, nan_varies=False)
    walks = [Walk(plain, 2)]
    if floats:
        walks += [Walk(nodes(Operand.FEATURE, 2 * features), 2), Walk(nodes(Operand.KEY, 2), 2)]
    else:
        walks.append(Walk(plain, 1))
    rankings, operand_bytes = [], _LEAST_OPERAND_BYTES
    if input_type.dtype.itemsize > 1:
        ranks = nodes(Operand.RANK, _SHORT_SELECTORS)
        walks += [Walk(ranks, 1), Walk(ranks, 2)]
        rankings = [ranks, replace(ranks, word=InputType.INT16)][: 1 + floats]
        if 2 * features > _SHORT_SELECTORS:
            operand_bytes = min(4 * -(-features // 2) + _SHORT_SELECTORS, _MOST_OPERAND_BYTES)
            walks.append(Walk(nodes(Operand.RANK, operand_bytes), 2))
    totals = len(forest.labels) or _SPARE_TOTALS + _TOTALS_PER_OUTPUT * forest.score_count
    count_bits = max(8 - (totals - 1).bit_length(), 2)
    feature_bytes = 1 + (features > 256)
    return Firmware(tuple(walks), tuple(rankings), operand_bytes, totals, feature_bytes, count_bits)
