"""What firmware with `updatable` can walk. It follows from the features and results alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from flashforest.errors import FlashforestError
from flashforest.forest.input_type import InputType
from flashforest.layouts.contract import Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.leaves import count_bits, vote_head_bytes
from flashforest.layouts.packed.nodes import NodeFormat, Operand
from flashforest.layouts.packed.stream import bytes_for
from flashforest.layouts.sizes import Parts
from flashforest.rewrites.ratios import USUAL_SHIFT

#: The value of `nodes` in a blob of the compact form.
COMPACT = 3
STEP_BYTES, FRONT_STEP_BYTES = (1, 2), 2
_OPERANDS = (Operand.FEATURE, Operand.RANK, Operand.KEY)
# One byte of selector covers this many ranks, and the RAM for them covers keys and outcomes too.
_SHORT_SELECTORS, _LEAST_OPERAND_BYTES, _MOST_OPERAND_BYTES = 128, 256, 2048
# A target of many magnitudes takes several totals.
_SPARE_TOTALS, _TOTALS_PER_OUTPUT = 8, 4
# What the lesser parts of a soft vote usually need to be exact.
_PART_BITS = 21
_TOTAL_BYTES, _FRAMES_STACK = 12, 900
# A selector and a vote's head each take two bytes at most.
_MOST_FEATURES, _MOST_CLASSES = 2**14, 2**13


class Walk(NamedTuple):
    """One kind of node. It stands in for a `Stream` where the templates need its steps."""

    nodes: NodeFormat
    step_bytes: int
    unit: int = 1

    @property
    def of_fronts(self) -> Walk:
        """A large front would otherwise lengthen the steps of all the trees."""
        return self._replace(step_bytes=FRONT_STEP_BYTES)

    @property
    def sums_in_assembly(self) -> bool:
        """Whether its trees can be so quick that the loop over them matters."""
        nodes = self.nodes
        short = self.step_bytes == 1 and nodes.selector_bytes == 1
        return short and nodes.prepared and not nodes.halved

    @property
    def code(self) -> int:
        nodes = self.nodes
        variant = nodes.sided or (nodes.halved and not nodes.ranked)
        bits = variant | (nodes.selector_bytes - 1) << 1 | (self.step_bytes - 1) << 2
        return _OPERANDS.index(nodes.operand) | bits << 2


@dataclass(frozen=True)
class Firmware:
    walks: tuple[Walk, ...]
    #: Each kind of operand that it can prepare, by its name in C.
    preparations: dict[str, NodeFormat]
    operand_bytes: int
    most_totals: int
    #: In the compact form.
    feature_bytes: int
    #: Whether each kind of node has loops of its own. An 8-bit core has no flash to spare for them.
    loops_for_each_walk: bool
    #: Soft votes with this shift are added most quickly.
    usual_shift: int = USUAL_SHIFT

    @property
    def codes(self) -> int:
        """A bit for each value of `nodes` that it takes."""
        return sum(1 << code for code in (COMPACT, *(walk.code for walk in self.walks)))

    def parts(self, job: Job) -> Parts:
        """The code that checks a blob and predicts from it."""
        return Parts({
            "blob": 1, "blob walk": len(self.walks), "blob preparation": len(self.preparations),
            f"blob of {job.forest.task.value}": 1, "blob of two classes": self.most_totals == 2,
            "blob of floats": job.request.input.is_float,
            "blob numbers": job.calls_numbers, "blob class table": job.class_table > 0,
        })  # fmt: skip

    @property
    def stack(self) -> int:
        """As `report` bounds it, which takes a call through a pointer to reach any function."""
        return 2 * (self.operand_bytes + _TOTAL_BYTES * self.most_totals) + _FRAMES_STACK

    @property
    def vote_head_bytes(self) -> int:
        return vote_head_bytes(self.most_totals)

    @property
    def vote_leaf_bit(self) -> int:
        return 1 << 8 * self.vote_head_bytes - 1

    @property
    def count_bits(self) -> int:
        return count_bits(self.most_totals)

    @property
    def count_bytes(self) -> int:
        return bytes_for(self._class_bits + self.count_bits)

    @property
    def part_bytes(self) -> int:
        """Of an item that holds part of a vote, in the form that it adds most quickly."""
        return min(bytes_for(self._class_bits + _PART_BITS), 4)

    @property
    def part_bits(self) -> int:
        return 8 * self.part_bytes - self._class_bits

    @property
    def _class_bits(self) -> int:
        return (self.most_totals - 1).bit_length()


def firmware_for(request: Request) -> Firmware:
    forest, input_type = request.forest, request.input
    features, floats = len(forest.feature_names), input_type.is_float
    if features > _MOST_FEATURES or len(forest.labels) > _MOST_CLASSES:
        raise FlashforestError(
            f"an updatable model has at most {_MOST_FEATURES:,} features and "
            f"{_MOST_CLASSES:,} classes"
        )

    def nodes(operand: Operand, selectors: int, nan_varies: bool = floats) -> NodeFormat:
        word = InputType.INT32 if floats else input_type
        return NodeFormat(operand, input_type, nan_varies, (selectors,), (), word, True, 0)

    formats = [nodes(Operand.FEATURE, features, nan_varies=False)]
    prepared, operand_bytes = {}, _LEAST_OPERAND_BYTES
    if input_type.dtype.itemsize > 1:
        prepared["ranks"] = nodes(Operand.RANK, _SHORT_SELECTORS)
        formats.append(prepared["ranks"])
        if 2 * features > _SHORT_SELECTORS:
            operand_bytes = min(4 * -(-features // 2) + _SHORT_SELECTORS, _MOST_OPERAND_BYTES)
            formats.append(nodes(Operand.RANK, operand_bytes))
    if floats:
        prepared["keys"] = nodes(Operand.KEY, 2)
        for name in ("ranks", "keys"):
            prepared[f"half_{name}"] = replace(prepared[name], word=InputType.INT16)
        formats += [nodes(Operand.FEATURE, 2 * features), prepared["keys"], prepared["half_keys"]]
    walks = tuple(Walk(each, step_bytes) for each in formats for step_bytes in STEP_BYTES)
    totals = len(forest.labels) or _SPARE_TOTALS + _TOTALS_PER_OUTPUT * forest.score_count
    return Firmware(
        walks,
        prepared,
        operand_bytes,
        totals,
        feature_bytes=1 + (features > 256),
        loops_for_each_walk=request.board.int_bits > 16,
    )
