"""The packed size of what `train` grows: for its summary, and to meet `--flash`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from flashforest.errors import FlashforestError
from flashforest.support.sizes import format_size
from flashforest.training.budget import refusal
from flashforest.training.monitor import Monitor
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Source
from flashforest.training.stored_forest import StoredForest
from flashforest.training.trainer import Training

#: Bytes of flash for each split, in the densest and in the sparsest forests that are usual.
_DENSEST, _SPARSEST = 3, 12
#: Packing takes seconds beyond this, which is too long for one line of a summary.
_MOST_SPLITS_TO_SUMMARISE = 50_000
#: With --flash, the floor is this much higher, for the packer.
_PACKER_FLOOR = 50 << 20
_CLOSE_ENOUGH = 0.99


class Packed(NamedTuple):
    #: What `build` reports.
    size: int
    #: What is left once a tight board has made it give up the parts that only buy speed.
    least: int


class FlashLimit:
    """Trees are grown once, with more leaves than can fit, and then cut back."""

    def __init__(self, flash: int, recipe: Recipe, resources: Resources, source: Source) -> None:
        self._flash, self._trees = flash, recipe.trees
        most = min(recipe.max_leaves or flash, flash // _DENSEST // recipe.trees, source.most_rows)
        self._most = max(2, most)
        self._first = max(2, min(self._most, flash // _SPARSEST // recipe.trees))
        self.recipe = replace(recipe, max_leaves=self._most)
        worst = _packing_memory(self._most * recipe.trees)
        self.resources = replace(resources, holds_results=worst <= _PACKER_FLOOR)
        self._memory, self._enough = resources.memory, worst - _PACKER_FLOOR
        self._check_memory(self._first * recipe.trees, self._memory or 0)

    def most_leaves(self, training: Training, monitor: Monitor) -> tuple[int, Packed]:
        """The limit on leaves that fills the flash to within a hundredth, and the size with it."""
        fitting, too_many, leaves = 1, self._most + 1, self._first
        best, last = None, (0, 0)
        while True:
            monitor.begin(f"Packing with {leaves:,} leaves", 0)
            forest = training.forest(leaves)
            self._check_memory(forest.split_count, training.spare_memory or 0)
            packed = _packed(forest)
            if packed.size > self._flash:
                too_many = leaves
            elif max(tree.split_count for tree in forest.trees) < leaves - 1:
                return leaves, packed  # No tree has more to give.
            else:
                fitting, best = leaves, packed
            if too_many - fitting == 1 or (best and best.size >= _CLOSE_ENOUGH * self._flash):
                break
            slope = (packed.size - last[1]) / (leaves - last[0])
            last = leaves, packed.size
            guess = leaves + (self._flash - packed.size) // slope if slope > 0 else 2 * leaves
            if not fitting <= guess <= too_many and too_many <= self._most:
                guess = (fitting + too_many) // 2
            leaves = max(fitting + 1, min(int(guess), too_many - 1))
        if best is None:
            raise FlashforestError(
                f"--flash: with only two leaves each, {self._trees:,} trees take {packed.size:,} "
                f"bytes, which is more than {self._flash:,}; give more flash or fewer --trees"
            )
        return fitting, best

    def _check_memory(self, splits: int, spare: int) -> None:
        if self._memory is not None and _packing_memory(splits) > _PACKER_FLOOR + spare:
            raise refusal(self._memory, self._enough)


def size_line(forest: StoredForest, packed: Packed | None, memory: int | None) -> str:
    """The packed size and the boards that it fits. It is a guess if `memory` is too little."""
    from flashforest.boards import board_names, find_board
    from flashforest.layouts.packed import rough_flash

    splits = forest.split_count
    has_memory = memory is None or _packing_memory(splits) <= memory
    if packed is None and has_memory and splits <= _MOST_SPLITS_TO_SUMMARISE:
        packed = _packed(forest)
    if packed:
        least, size = packed.least, f"{packed.size:,} bytes of flash (estimate)"
    else:
        least = rough_flash(splits, forest.leaf_values)
        size = f"roughly {format_size(least)} of flash"
    boards = [board for board in map(find_board, board_names()) if board.flash_size]
    fitting = [board.name for board in boards if least <= (board.flash_size or 0)]
    fits = f"fits {', '.join(fitting)}" if fitting else "fits no board"
    advice = "" if len(fitting) == len(boards) else "; --flash SIZE makes it smaller"
    return f"Packed size: {size}, which {fits}{advice}"


def _packed(forest: StoredForest) -> Packed:
    from flashforest.boards import find_board
    from flashforest.layouts import generate
    from flashforest.layouts.contract import Request

    # With no limit to its flash, the generic board spends the most on speed.
    parts = generate("packed", Request("model", forest.in_memory(), find_board("generic"))).flash
    size = sum(parts.values())
    return Packed(size, size - parts.get("regions", 0))


def _packing_memory(splits: int) -> int:
    return (20 << 20) + 2400 * splits
