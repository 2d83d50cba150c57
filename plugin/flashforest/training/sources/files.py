"""Files with the same columns, in any order, as one table. Enter at `Files`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.scoring.held_out import held_out_groups, refuse_shared_groups
from flashforest.training.sources.formats import Block, CsvFile, NpyFile
from flashforest.training.sources.levels import Levels, refuse_lookalikes
from flashforest.training.sources.source import Chunk, Source, checked

MOST_GROUPS = 100_000


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    target: str
    weight: str | None = None
    group: str | None = None
    ignored: Sequence[str] = ()
    #: Ignored too, wherever a file has them.
    extra: Sequence[str] = ()


class Files(Source):
    def __init__(
        self, paths: list[Path], roles: Roles, task: Task | None, test: Path | None = None
    ) -> None:
        kinds = {path.suffix.lower() == ".npy" for path in [*paths, *filter(None, [test])]}
        if len(kinds) > 1:
            raise FlashforestError("give either CSV files or .npy files, not both")
        self._open: type[NpyFile | CsvFile] = NpyFile if kinds == {True} else CsvFile
        self._paths, self.test, self._task = paths, test, task
        named = [roles.target, roles.weight, roles.group]
        first = self._open(paths[0], [*filter(None, named), *roles.ignored])
        self._target = first.column(roles.target)
        self._weight, self._group = (name and first.column(name) for name in named[1:])
        used = [name for name in (self._target, self._weight, self._group) if name]
        if twice := [name for name in used if used.count(name) > 1]:
            raise FlashforestError(
                f"{paths[0]}: column {twice[0]!r} can be only one of --target, --weight and --group"
            )
        self._others = {*used, *map(first.column, roles.ignored), *roles.extra}
        self._features = [name for name in first.columns if name not in self._others]
        if not 0 < len(self._features) <= limits.MAX_FEATURES:
            raise FlashforestError(
                f"{paths[0]}: it has {len(self._features):,} columns of features; "
                f"from 1 to {limits.MAX_FEATURES:,} will do"
            )
        self.naming = "model" if first.has_names else "position"
        self.feature_names = tuple(
            name if first.has_names else f"f{index}" for index, name in enumerate(self._features)
        )
        self.target_place = f"{paths[0]}: column {self._target!r}"
        self.has_weights = bool(self._weight)

        guessed = first.kinds(self._features, self._target)
        self._target_is_text = guessed.target_is_text
        if task is not None and self._open is CsvFile:
            self._target_is_text = task is Task.CLASSIFICATION
        sizes = [path.stat().st_size for path in paths]
        self.expected_rows = guessed.expected_rows * sum(sizes) // sizes[0]
        self.most_rows = sum(sizes) // len(self._features)
        self._levels = {
            name: Levels(f"{paths[0]}: column {name!r}") for name in guessed.text_features
        }
        self._name_count: int | None = None
        #: The groups that are only scored. Empty it to learn from every row.
        self.held_out_groups: frozenset[str] = frozenset()
        self.group_count = 0

    def list_names(self, memory: int, seed: int) -> int:
        if self._name_count is not None:
            return self._name_count
        groups = self._survey(self._paths, self._levels, memory)
        for name, levels in self._levels.items():
            levels.settle()
            self.categories += tuple((name, *entry) for entry in levels.codes.items())
        refuse_lookalikes(groups, f"{self._paths[0]}: column {self._group!r}")
        self.group_count = len(groups)
        if self._group and self.test:
            with_group = self._survey([self.test], {}, memory)
            refuse_shared_groups(groups, with_group, self.test)
        elif self._group:
            self.held_out_groups = held_out_groups(groups, seed)
        self._name_count = len(groups) + len(self.categories)
        return self._name_count

    def chunks(self, memory: int) -> Iterator[Chunk]:
        for path in self._paths:
            yield from self._chunks(path, self._weight, memory)

    def test_chunks(self, memory: int) -> Iterator[Chunk]:
        if self.test:
            yield from self._chunks(self.test, None, memory)

    def _survey(self, paths: list[Path], levels: dict[str, Levels], memory: int) -> Counter[str]:
        """Show the text columns to `levels`, and count the rows of each group."""
        groups: Counter[str] = Counter()
        text = [*levels, *filter(None, [self._group])]
        for path in paths if text else ():
            for block in self._blocks(path, [], text, memory):
                for own, cells in zip(levels.values(), block.text, strict=False):
                    own.add(cells)
                if self._group:
                    self._count_groups(groups, block, self._group)
        return groups

    @staticmethod
    def _count_groups(groups: Counter[str], block: Block, name: str) -> None:
        cells = block.text[-1]
        groups.update(cells)
        if "" in groups:
            raise block.error(cells.index(""), name, "the group is missing")
        if len(groups) > MOST_GROUPS:
            raise block.error(
                len(cells) - 1, name, f"this passes the limit of {MOST_GROUPS:,} groups"
            )

    def _chunks(self, path: Path, weight: str | None, memory: int) -> Iterator[Chunk]:
        numbers = [name for name in self._features if name not in self._levels]
        text, count = list(self._levels), len(numbers)
        places = [place for place, name in enumerate(self._features) if name in self._levels]
        numbers += filter(None, [weight])
        text += [self._group] if self._group and self.held_out_groups else []
        (text if self._target_is_text else numbers).append(self._target)
        # The places of `WEIGHT` and `TARGET` count from the end.
        names = [*self._features, weight or "", self._target]
        try:
            for block in self._blocks(path, numbers, text, memory):
                features = block.numbers[:count]
                if places:
                    features = np.empty((len(self._features), block.numbers.shape[1]))
                    features[np.delete(np.arange(len(features)), places)] = block.numbers[:count]
                    features[places] = list(map(Levels.coded, self._levels.values(), block.text))
                if self._target_is_text:
                    target = np.array(block.text[-1], object)
                else:
                    target = block.numbers[-1].astype(np.float64)
                chunk = checked(
                    features,
                    target,
                    block.numbers[count] if weight else None,
                    lambda row, at, cause, error=block.error: error(row, names[at], cause),  # type: ignore[misc]
                )
                if self.held_out_groups:
                    held = [group in self.held_out_groups for group in block.text[len(places)]]
                    chunk = chunk._replace(held_out=np.array(held))
                yield chunk
        except FlashforestError as error:
            raise FlashforestError(f"{error}{self._hint(str(error))}") from None

    def _hint(self, message: str) -> str:
        """The way on from a word among numbers, which the CSV reader cannot know."""
        if not message.endswith("is not a number") or f"column {self._weight!r}" in message:
            return ""
        if f"column {self._target!r}" not in message:
            return "; mend the cell, remove a row of units, or leave the column out with --ignore"
        return "" if self._task else "; if it is a label, add --task classification"

    def _blocks(
        self, path: Path, numbers: list[str], text: list[str], memory: int
    ) -> Iterator[Block]:
        wanted = [*self._features, self._target]
        file = self._open(path, wanted)
        columns = set(file.columns)
        known = {name if name in columns else file.column(name) for name in wanted}
        for name in self._others:
            with suppress(FlashforestError):
                known.add(file.column(name))
        if extra := columns - known:
            raise FlashforestError(
                f"{path}: column {min(extra)!r} is not in {self._paths[0]}; "
                "leave it out with --ignore"
            )
        self.read += path.stat().st_size
        return file.blocks(numbers, text, memory)
