"""One job's arrays, and the kernels that work on them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flashforest import limits
from flashforest.training.budget import Plan
from flashforest.training.encoding import Codebook
from flashforest.training.kernels import load_kernels
from flashforest.training.kernels.structs import (
    BATCH_ROWS,
    NODE,
    PADDING,
    PENDING,
    SPANS,
    STACK_DEPTH,
    TASK,
    WORK,
)
from flashforest.training.settings import Recipe
from flashforest.training.storage import address

#: Nodes in the order they were made, and the weight of each class in each.
Nodes = tuple[NDArray[Any], NDArray[np.int64]]

#: Each closer look narrows a range of 32-bit codes at least fourfold.
_CLOSER_LOOKS = 16


class Workspace:
    def __init__(self, codebook: Codebook, recipe: Recipe, plan: Plan) -> None:
        self.kernels, self._codebook = load_kernels(), codebook
        features, classes = codebook.feature_count, codebook.class_count
        tried = recipe.features_tried(features, classes > 0)
        self.max_leaves = min(recipe.max_leaves or 0, codebook.row_count + 1)
        chunk_rows = self.chunk_rows = plan.chunk_rows

        def scratch(count: int, dtype: Any) -> NDArray[Any]:
            return np.empty(count + PADDING, dtype)

        self._arrays: dict[str, NDArray[Any]] = {
            "fields": codebook.fields,
            "dictionary": codebook.dictionary,
            "words": scratch(chunk_rows * (codebook.data_words + 1), np.uint32),
            "amounts": scratch(chunk_rows, np.uint32),
            "items": scratch(max(chunk_rows, BATCH_ROWS), np.uint32),
            "weights": scratch(max(chunk_rows, BATCH_ROWS), np.uint32),
            "cells": scratch(plan.most_buckets * max(codebook.channels, 2), np.int64),
            "sizes": scratch(plan.most_buckets, np.float64),
            "squares": scratch(plan.most_buckets, np.float64),
            "codes": scratch(BATCH_ROWS, np.uint32),
            "places": scratch(BATCH_ROWS, np.uint32),
            "present": scratch(classes, np.int64),
            "running": scratch(classes, np.int64),
            "deck": np.arange(features, dtype=np.int32),
            "draws": scratch(features, np.int32),
            "varying": scratch(codebook.row_words, np.int64),
            "tasks": np.empty((2 * tried + _CLOSER_LOOKS) * (SPANS + 1), TASK),
            "stack": np.empty(STACK_DEPTH, PENDING),
            "heap": scratch(self.max_leaves, PENDING),
            "nodes": np.empty(plan.nodes_at_once, NODE),
            "totals": scratch(plan.nodes_at_once * classes, np.int64),
        }
        self._record = np.zeros(1, WORK)
        self.address = address(self._record)
        self._addresses = {name: address(array) for name, array in self._arrays.items()}
        self.set(**self._addresses)
        self.set(
            feature_count=features,
            class_count=classes,
            tried=tried,
            skip_constants=recipe.skip_constant_features,
            bootstrap=recipe.bootstrap,
            max_depth=min(recipe.max_depth or limits.MAX_DEPTH, limits.MAX_DEPTH - 1),
            row_count=codebook.row_count,
            row_words=codebook.row_words,
            heaviest_row=codebook.heaviest_row,
            block_shift=plan.block_shift,
            most_buckets=plan.most_buckets,
            loads_ranges=not plan.cache,
            heap=self._addresses["heap"] if recipe.max_leaves else 0,
        )
        self.face_chunks()

    def set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._record[name] = value

    def face_chunks(self) -> None:
        """Have the kernels work on one chunk of the table at a time."""
        own = ("words", "amounts", "items", "weights")
        self.set(**{name: self._addresses[name] for name in own})
        self.set(stride=self.chunk_rows, columns=self._codebook.data_words + 1)

    def tasks(self, count: int) -> NDArray[Any]:
        """The tasks that a kernel has just listed."""
        return self._arrays["tasks"][:count].copy()

    def grow(
        self,
        columns: NDArray[np.uint32],
        row_count: int,
        seed: int,
        depth: int,
        slot: int,
        splits_before: int,
    ) -> Iterator[Nodes]:
        """The subtree of loaded rows, in runs of nodes that each last until the next is asked for.

        A regression's last column is scratch.
        """
        self.set(
            words=address(columns),
            amounts=address(columns[-1]),
            stride=columns.shape[1],
            stack_count=1,
            heap_count=0,
            split_count=splits_before,
            splits_left=max(0, self.max_leaves - 1 - depth),
        )
        self._arrays["stack"][0] = (0, 0, row_count, depth, seed, slot, 0.0)
        nodes, classes = self._arrays["nodes"], self._codebook.class_count
        while made := self.kernels.grow(self.address, len(nodes)):
            yield nodes[:made], self._arrays["totals"][: made * classes].reshape(made, classes)
        self.face_chunks()
