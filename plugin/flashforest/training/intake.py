"""Reads the data twice: to learn its values, and then to store it encoded. Enter at `Intake`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.errors import FlashforestError
from flashforest.forest import Forest, Task
from flashforest.training.budget import Budget
from flashforest.training.encoding import Codebook, FeatureSurvey, keys_of
from flashforest.training.monitor import Monitor
from flashforest.training.settings import Recipe
from flashforest.training.sources import Chunk, Source
from flashforest.training.storage import Scratch, Store, StoredTable, mapped_zeros
from flashforest.training.stored_forest import description
from flashforest.training.targets import Targets
from flashforest.training.weights import Weights


class Batch(NamedTuple):
    #: A row of keys for each feature.
    keys: NDArray[np.uint32]
    target: NDArray[Any]
    weights: NDArray[Any] | None


class Intake:
    """Making one is the first pass. A small input is kept, so that it is parsed only once."""

    def __init__(
        self,
        source: Source,
        task: Task | None,
        recipe: Recipe,
        budget: Budget,
        scratch: Scratch,
        monitor: Monitor,
    ) -> None:
        self._source, self._budget, self._scratch, self._monitor = source, budget, scratch, monitor
        self._targets = Targets(source.target_place, task)
        self._weights = Weights(recipe, source.target_place)
        #: The first pass's rows, unless they outgrow their share of the budget.
        self._parsed: deque[Batch] | None = deque()
        #: Each row is its features' keys, and then the target's number in two words.
        self._held_out = Store(scratch)
        monitor.begin("Reading", source.expected_rows)
        budget.keep_names(source.list_names(budget.reading, recipe.seed))
        features = FeatureSurvey(len(source.feature_names), budget.dictionary_size)
        for batch in self._batches(self._keeping_held_out(source.chunks(budget.reading))):
            features.add(batch.keys)
            self._targets.add(batch.target)
            self._weights.add(batch.target, batch.weights)
            if features.row_count > limits.MAX_TRAINING_ROWS:
                raise FlashforestError(
                    f"{source.target_place} has more than the limit of "
                    f"{limits.MAX_TRAINING_ROWS:,} rows"
                )
            if features.row_count * (4 * len(batch.keys) + 16) > budget.kept_input:
                self._parsed = None
            elif self._parsed is not None:
                self._parsed.append(batch)
        for chunk in source.test_chunks(budget.reading):
            self._hold_out(keys_of(chunk.features), self._targets.numbers(chunk.target))
            monitor.advance(len(chunk.target))
        labels, reason = self._targets.decide()
        #: Why it classifies or regresses.
        self.reason = reason
        self._weights.settle(labels, self._targets.stored)
        self.codebook = features.codebook(labels)
        if self._weights.differ:
            # This makes room for the weights. `stored` finds the row.
            self.codebook = replace(self.codebook, heaviest_row=0)
        #: A forest of no trees.
        self.description: Forest = description(source, labels)
        self.class_counts = self._targets.class_counts
        # A class that the forest cannot answer is better refused now than after growing.
        self.held_out_count = sum(len(truth) for _, truth in self.held_out(budget.batch_rows))

    def rows(self) -> Iterator[Batch]:
        """The second pass, with class numbers or amounts, and with weights where they differ."""
        done, step = 0, max(1, self._budget.reading // 4 // self.codebook.row_bytes)
        parsed, self._parsed = self._parsed, None
        if parsed is None:
            batches = self._batches(self._source.chunks(self._budget.reading))
        else:
            batches = self._released(parsed)
        for batch in batches:
            for start in range(0, len(batch.target), step):
                part = slice(start, start + step)
                target = self._targets.stored(batch.target[part])
                done += len(batch.target[part])
                if target is None or done > self.codebook.row_count:
                    raise self._changed()
                samples = None if batch.weights is None else batch.weights[part]
                weights = self._weights.of(target, samples) if self._weights.differ else None
                yield Batch(batch.keys[:, part], target, weights)
        if done < self.codebook.row_count:
            raise self._changed()

    def stored(self, codebook: Codebook, in_memory: bool) -> tuple[StoredTable, Codebook]:
        """The encoded rows, and the codebook with their heaviest."""
        done, heaviest, shape = 0, 0, (codebook.row_count, codebook.row_words)
        content: NDArray[np.uint32] | Store = Store(self._scratch)
        if in_memory:
            content = mapped_zeros(shape[0] * shape[1], np.uint32).reshape(shape)
        self._monitor.begin("Encoding", codebook.row_count)
        for keys, target, weights in self.rows():
            rows = codebook.encode(keys, target, done)
            if rows is None:
                raise self._changed()
            if weights is not None:
                words = rows[:, -2] = self._weights.stored(weights)
                if words.max() > heaviest:
                    heaviest = words.max()
                    codebook = replace(codebook, heaviest_row=done + int(words.argmax()))
            if isinstance(content, Store):
                content.append(rows)
            else:
                content[done : done + len(rows)] = rows
            done += len(rows)
        return StoredTable(content, *shape), codebook

    def held_out(self, size: int) -> Iterator[tuple[NDArray[np.uint32], NDArray[Any]]]:
        """The rows to score, `size` at a time: keys and two more words, and their targets."""
        width = len(self._source.feature_names) + 2
        table = StoredTable(self._held_out, self._held_out.size // (4 * width), width)
        size = max(1, min(size, table.row_count))
        for rows in table.chunks(mapped_zeros(size * width, np.uint32).reshape(size, width)):
            numbers = rows[:, -2:].copy().view(np.float64)[:, 0]
            truth = self._targets.stored(numbers)
            if truth is None:
                raise FlashforestError(
                    f"{self._source.target_place}: the class {self._targets.stranger(numbers)!r} "
                    "is in the file of --test but not in the data, so the forest could not learn it"
                )
            yield rows, truth

    def _keeping_held_out(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Store the rows of held-out groups as the chunks go by."""
        for chunk in chunks:
            if (held := chunk.held_out) is not None and held.any():
                numbers = self._targets.numbers(chunk.target)[held]
                # A class that only those groups have is a class all the same, and counts as missed.
                self._targets.add(numbers)
                self._hold_out(keys_of(chunk.features[:, held]), numbers)
            yield chunk

    def _hold_out(self, keys: NDArray[np.uint32], numbers: NDArray[np.float64]) -> None:
        self._held_out.append(np.hstack([keys.T, numbers.view(np.uint32).reshape(-1, 2)]))

    def _released(self, parsed: deque[Batch]) -> Iterator[Batch]:
        while parsed:
            self._monitor.advance(len(parsed[0].target))
            yield parsed.popleft()

    def _batches(self, chunks: Iterable[Chunk]) -> Iterator[Batch]:
        """The rows to learn from, gathered: parsing takes so much memory that chunks are small."""
        width, has_weights = len(self._source.feature_names), self._source.has_weights
        size, filled = min(self._budget.batch_rows, self._source.most_rows + 1), 0

        def batch(count: int) -> Batch:
            weights = columns[-1, :count].view(np.float32) if has_weights else None
            return Batch(columns[:width, :count], numbers[:count], weights)

        for chunk in chunks:
            new, new_numbers = keys_of(chunk.features), self._targets.numbers(chunk.target)
            self._monitor.advance(len(new_numbers))
            if chunk.weights is not None:
                new = np.vstack([new, chunk.weights.view(np.uint32)])
            if (held := chunk.held_out) is not None:
                new, new_numbers = new[:, ~held], new_numbers[~held]
            while count := min(size - filled, len(new_numbers)):
                if not filled:
                    memory = mapped_zeros((len(new) + 2) * size, np.uint32)
                    numbers = memory[: 2 * size].view(np.float64)
                    columns = memory[2 * size :].reshape(len(new), size)
                columns[:, filled : filled + count] = new[:, :count]
                numbers[filled : filled + count] = new_numbers[:count]
                new, new_numbers = new[:, count:], new_numbers[count:]
                filled = (filled + count) % size
                if not filled:
                    yield batch(size)
        if filled:
            yield batch(filled)

    def _changed(self) -> FlashforestError:
        return FlashforestError(
            f"{self._source.target_place}: the data changed while it was being read; "
            "train on a copy that nothing is writing to"
        )
