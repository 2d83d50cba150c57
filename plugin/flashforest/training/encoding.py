"""Packs each row into a few words of order-keeping codes, in two passes and a fixed memory.

A float32's key is its bits, arranged to sort as the values do. A feature's code is the rank of
the key's high bits among those that occur, followed by its low bits as they are. With few
distinct values there are no low bits, and the code is a plain rank. With more than the dictionary
holds, fewer bits are ranked, so no column ever needs sorting as a whole. Splits depend only on
the order of codes, so the size of the dictionary never changes the forest.

A stored row is its codes, with the class among them, then any regression target, then any weight,
and last its number.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest.forest import Label
from flashforest.training.kernels import load_kernels
from flashforest.training.kernels.structs import FIELD, MISSING_KEY
from flashforest.training.storage import address

#: Smaller targets count as zero, so that no range of them overflows when it divides.
_TINIEST_TARGET = 1e-150


def keys_of(values: NDArray[Any]) -> NDArray[np.uint32]:
    """Keys in the order of the values. Both zeros share one, and NaN has the highest."""
    floats = np.add(values, np.float32(0), dtype=np.float32, order="C")
    missing = np.isnan(floats)
    bits = floats.view(np.int32)
    bits ^= bits >> 31 | np.int32(-(2**31))
    keys: NDArray[np.uint32] = bits.view(np.uint32)
    keys[missing] = MISSING_KEY
    return keys


def values_of(keys: NDArray[np.uint32]) -> NDArray[np.float32]:
    bits = keys.view(np.int32)
    return (bits ^ (~bits >> 31 | np.int32(-(2**31)))).view(np.float32)


def _distinct(ordered: NDArray[Any]) -> NDArray[np.uint32]:
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return ordered[is_new]


@dataclass(frozen=True, eq=False)
class Codebook:
    """How one table is stored."""

    #: One for each feature, and a last one for the class.
    fields: NDArray[Any]
    dictionary: NDArray[np.uint32]
    labels: tuple[Label, ...]
    row_count: int
    code_words: int
    #: The number of the row that weighs most, or -1 if rows have no weights.
    heaviest_row: int = -1

    def of_keys(self) -> Codebook:
        """One for held-out rows, which may have values that this one lacks.

        Such a row is each feature's whole key, and then two words for the target.
        """
        fields = np.zeros_like(self.fields)
        fields["word"] = np.arange(len(fields))
        fields[["mask", "has_missing", "plain_bits"]] = (MISSING_KEY, 1, 32)
        words = self.feature_count + 1 - len(self.target_words)
        return Codebook(fields, np.zeros(1, np.uint32), self.labels, self.row_count, words)

    @property
    def feature_count(self) -> int:
        return len(self.fields) - 1

    @property
    def class_count(self) -> int:
        """0 for a regression."""
        return len(self.labels)

    @property
    def score_count(self) -> int:
        """The numbers in a leaf."""
        return self.class_count or 1

    @property
    def channels(self) -> int:
        """The cells in a bucket. A regression has a sum and a weight on each side of its mean."""
        return self.class_count or 4

    @property
    def target_words(self) -> list[int]:
        return [] if self.labels else [self.code_words, self.code_words + 1]

    @property
    def data_words(self) -> int:
        """The words of a stored row that a subtree is grown from."""
        return self.code_words + len(self.target_words)

    @property
    def row_words(self) -> int:
        return self.data_words + (self.heaviest_row >= 0) + 1

    @property
    def highest_codes(self) -> NDArray[np.int64]:
        fields = self.fields[:-1]
        count = fields["size"].astype(np.int64) << fields["plain_bits"]
        return np.where(fields["has_missing"], fields["mask"], count - 1)

    @property
    def row_bytes(self) -> int:
        return 4 * self.row_words

    @property
    def table_bytes(self) -> int:
        return self.row_count * self.row_bytes

    def encode(
        self, keys: NDArray[np.uint32], target: NDArray[Any], first_row: int
    ) -> NDArray[np.uint32] | None:
        """Stored rows from one row of keys for each feature, and class numbers or amounts.

        None if a value was not surveyed.
        """
        rows = np.zeros((len(target), self.row_words), np.uint32)
        rows[:, -1] = np.arange(first_row, first_row + len(rows))
        if self.labels:
            field = self.fields[-1]
            rows[:, field["word"]] = target << int(field["shift"])
        else:
            values = np.where(abs(target) < _TINIEST_TARGET, 0.0, target).astype("<f8")
            rows[:, self.target_words] = values.view("<u4").reshape(-1, 2)
        unknown = load_kernels().pack(
            address(self.fields),
            len(keys),
            address(self.dictionary),
            address(keys),
            keys.strides[0],
            len(rows),
            address(rows),
            self.row_words,
        )
        return None if unknown else rows

    def targets(self, rows: NDArray[np.uint32]) -> NDArray[Any]:
        """The class numbers or the amounts in stored rows."""
        if not self.labels:
            return rows[:, self.target_words].copy(order="C").view("<f8")[:, 0]
        field = self.fields[-1]
        return rows[:, int(field["word"])] >> int(field["shift"]) & int(field["mask"])


class FeatureSurvey:
    """Collects the features' dictionaries, each of at most `size` entries."""

    def __init__(self, feature_count: int, size: int) -> None:
        self._size = size
        self._known = [np.empty(0, np.uint32)] * feature_count
        self._plain_bits = [0] * feature_count
        self._has_missing = np.zeros(feature_count, bool)
        self.row_count = 0

    def add(self, keys: NDArray[np.uint32]) -> None:
        self.row_count += keys.shape[1]
        for feature, column in enumerate(keys):
            found = _distinct(np.sort(column))
            if found[-1] == MISSING_KEY:
                self._has_missing[feature], found = True, found[:-1]
            known = np.concatenate([self._known[feature], found >> self._plain_bits[feature]])
            known.sort()
            known = _distinct(known)
            while len(known) > self._size:
                known = _distinct(known >> 1)
                self._plain_bits[feature] += 1
            self._known[feature] = known

    def codebook(self, labels: tuple[Label, ...]) -> Codebook:
        sizes = [len(known) for known in self._known]
        code_counts = [
            (size << plain) + bool(missing)
            for size, plain, missing in zip(sizes, self._plain_bits, self._has_missing, strict=True)
        ]
        widths = [min(max(count - 1, 0).bit_length(), 32) for count in [*code_counts, len(labels)]]
        fields = np.zeros(len(widths), FIELD)
        fields["mask"] = [(1 << width) - 1 for width in widths]
        fields["size"][:-1], fields["first"][1:] = sizes, np.cumsum(sizes)
        fields["plain_bits"][:-1], fields["has_missing"][:-1] = self._plain_bits, self._has_missing

        # Widest first, each into the fullest word that has room for it.
        words_with_room: list[list[int]] = [[] for _ in range(33)]
        word_count = 0
        for index in sorted(range(len(widths)), key=lambda index: -widths[index]):
            needed = max(widths[index], 1)
            free = next((bits for bits in range(needed, 33) if words_with_room[bits]), 0)
            if not free:
                free = 32
                words_with_room[32].append(word_count)
                word_count += 1
            word = words_with_room[free].pop()
            fields["word"][index], fields["shift"][index] = word, 32 - free
            words_with_room[free - widths[index]].append(word)
        # The spare entry gives a column of nothing but NaN something to point at.
        dictionary = np.concatenate([*self._known, np.zeros(1, np.uint32)])
        return Codebook(fields, dictionary, labels, self.row_count, word_count)
