"""Reads the data twice: to learn its values, and then to store it encoded. Enter at `Intake`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Task
from flashforest.training.budget import Budget
from flashforest.training.encoding import Codebook, FeatureSurvey, keys_of
from flashforest.training.monitor import Monitor
from flashforest.training.sources import Source
from flashforest.training.storage import Scratch, Store, StoredTable, mapped_zeros
from flashforest.training.targets import Targets

#: A row of keys for each feature, and the target as numbers.
_Batch = tuple[NDArray[np.uint32], NDArray[np.float64]]


class Intake:
    """Making one is the first pass. A small input is held, so that it is parsed only once."""

    def __init__(
        self, source: Source, task: Task | None, budget: Budget, scratch: Scratch, monitor: Monitor
    ) -> None:
        self._source, self._budget, self._scratch, self._monitor = source, budget, scratch, monitor
        self._targets = Targets(source.target_place, task)
        self._held: deque[_Batch] | None = deque()
        features = FeatureSurvey(len(source.feature_names), budget.dictionary_size)
        monitor.begin("Reading", source.expected_rows)
        for keys, numbers in self._batches():
            features.add(keys)
            self._targets.add(numbers)
            if features.row_count > limits.MAX_TRAINING_ROWS:
                raise FlashforestError(
                    f"{source.target_place} has more than the limit of "
                    f"{limits.MAX_TRAINING_ROWS:,} rows"
                )
            if features.row_count * (4 * len(keys) + 12) > budget.held_input:
                self._held = None
            elif self._held is not None:
                self._held.append((keys, numbers))
        labels, self.reason = self._targets.decide()
        self.codebook = features.codebook(labels)

    def stored(self, codebook: Codebook, in_memory: bool) -> StoredTable:
        """The second pass."""
        done = 0
        shape = codebook.row_count, codebook.row_words
        content: NDArray[np.uint32] | Store = Store(self._scratch)
        if in_memory:
            content = mapped_zeros(shape[0] * shape[1], np.uint32).reshape(shape)
        self._monitor.begin("Encoding", codebook.row_count)
        step = max(1, self._budget.reading // 4 // codebook.row_bytes)
        for keys, numbers in self._batches() if self._held is None else self._released(self._held):
            for start in range(0, len(numbers), step):
                part = slice(start, start + step)
                target = self._targets.stored(numbers[part])
                rows = None if target is None else codebook.encode(keys[:, part], target, done)
                if rows is None or done + len(rows) > codebook.row_count:
                    raise self._changed()
                if isinstance(content, Store):
                    content.append(rows)
                else:
                    content[done : done + len(rows)] = rows
                done += len(rows)
        if done < codebook.row_count:
            raise self._changed()
        return StoredTable(content, *shape)

    def _released(self, held: deque[_Batch]) -> Iterator[_Batch]:
        while held:
            self._monitor.advance(len(held[0][1]))
            yield held.popleft()

    def _batches(self) -> Iterator[_Batch]:
        """Chunks are small, since parsing takes many times their size, so they are gathered."""
        width = len(self._source.feature_names)
        size, filled = min(self._budget.batch_rows, self._source.most_rows + 1), 0
        self._scratch.read += self._source.size
        for chunk in self._source.chunks(self._budget.reading):
            new_keys, new_numbers = keys_of(chunk.features), self._targets.numbers(chunk.target)
            self._monitor.advance(len(new_numbers))
            while count := min(size - filled, len(new_numbers)):
                if not filled:
                    words = mapped_zeros((width + 2) * size, np.uint32)
                    numbers = words[: 2 * size].view(np.float64)
                    keys = words[2 * size :].reshape(width, size)
                keys[:, filled : filled + count] = new_keys[:, :count]
                numbers[filled : filled + count] = new_numbers[:count]
                new_keys, new_numbers = new_keys[:, count:], new_numbers[count:]
                filled = (filled + count) % size
                if not filled:
                    yield keys, numbers
        if filled:
            yield keys[:, :filled], numbers[:filled]

    def _changed(self) -> FlashforestError:
        return FlashforestError(
            f"{self._source.target_place}: the data changed while it was being read; "
            "train on a copy that nothing is writing to"
        )
