"""The stages of training, in order. Enter at `Training`."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from itertools import pairwise

from flashforest import limits
from flashforest.errors import FlashforestError, import_extra
from flashforest.forest import Task
from flashforest.scoring.score import Score
from flashforest.training import scores
from flashforest.training.budget import Budget, Plan
from flashforest.training.encoding import Codebook
from flashforest.training.grower import Grower
from flashforest.training.intake import Intake
from flashforest.training.kernels import is_compiled, load_kernels
from flashforest.training.monitor import Monitor
from flashforest.training.passes import Usage
from flashforest.training.scans import SharedScan
from flashforest.training.settings import Recipe, Resources
from flashforest.training.sources import Source
from flashforest.training.storage import Scratch, Store, StoredTable
from flashforest.training.stored_forest import StoredForest
from flashforest.training.trees import DeepTree, RankedTree, StoredTree
from flashforest.training.workspace import Workspace

#: What a split and a score of a leaf take in a `.forest` file.
_FILE_SPLIT_BYTES, _FILE_SCORE_BYTES = 29, 8


class Training:
    """Making one reads the data through and settles the task. Then call `grow`."""

    def __init__(
        self,
        source: Source,
        task: Task | None,
        recipe: Recipe,
        resources: Resources,
        monitor: Monitor | None = None,
    ) -> None:
        self._resources, self._monitor = resources, monitor or Monitor()
        self._recipe, feature_count = recipe, len(source.feature_names)
        recipe.features_tried(feature_count, True)  # A mistake is refused before a long read.
        leaves = min(recipe.max_leaves or 0, source.most_rows + 1)
        self.budget = Budget(resources, feature_count, recipe.trees, leaves)
        if not is_compiled():
            self._monitor.begin("Compiling the trainer, once for this machine", 0)
        load_kernels()
        self.scratch = Scratch(resources.scratch, resources.evicts)
        self.usage = Usage()
        self.intake = Intake(source, task, recipe, self.budget, self.scratch, self._monitor)
        self.codebook = self.intake.codebook

    def grow(self, for_a_file: bool = False) -> None:
        """Grow every tree. `for_a_file` gives up early on a forest that no file could hold."""
        joblib = import_extra("joblib", "train", "training")
        recipe, resources, codebook = self._recipe, self._resources, self.codebook
        tried = recipe.features_tried(codebook.feature_count, bool(codebook.labels))
        plan = self.budget.plan(codebook, joblib.effective_n_jobs(resources.jobs), tried)
        self._table, codebook = self.intake.stored(codebook, plan.resident)
        self._plan, self.codebook = plan, codebook
        scan = SharedScan(self._table, plan.chunk_rows)
        self._monitor.begin("Growing", recipe.trees)
        shared = scan, codebook, recipe, plan, self.scratch, self._monitor, for_a_file
        ends = [recipe.trees * job // plan.jobs for job in range(plan.jobs + 1)]
        jobs = (joblib.delayed(_grow_share)(range(*pair), *shared) for pair in pairwise(ends))
        try:
            results = joblib.Parallel(plan.jobs, prefer="threads", batch_size=1)(jobs)
        except BaseException:
            self._monitor.stopped = True
            raise
        self._grown = [tree for trees, _ in results for tree in trees]
        for _, usage in results:
            self.usage.add(usage)

    def forest(self) -> StoredForest:
        return StoredForest(self._grown, self.codebook, self.intake.description)

    def out_of_bag(self) -> Score | None:
        workspace = Workspace(self.codebook, self._recipe, self._plan)
        room = self._scoring_room
        return scores.out_of_bag_score(self.forest(), self._table, workspace, room, self._monitor)

    def held_out(self) -> Score | None:
        """The score on all the rows that the data held out."""
        forest, plain = self.forest(), self.codebook.of_keys()
        self._monitor.begin("Scoring", self.intake.held_out_count * len(forest.trees))
        rows = self.intake.held_out(scores.batch_size(forest, plain.row_words, self._scoring_room))
        return scores.score(forest, rows, Workspace(plain, self._recipe, self._plan), self._monitor)

    @property
    def _scoring_room(self) -> int:
        return self._plan.jobs * (self._plan.room + self._plan.cache) * 7 // 8

    def release_table(self) -> None:
        """Give back the memory or the disk that the rows take."""
        self._table = StoredTable(Store(self.scratch), 0, self.codebook.row_words)

    @property
    def spare_memory(self) -> int | None:
        """What the budget leaves beside the table and the trees. None if there is no budget."""
        stores = {tree.store for tree in self._grown}
        held = sum(min(store.size, self._plan.kept) for store in stores)
        return self.budget.spare(held + self._plan.resident * self._table.size)


def check_fits_a_file(trees: Sequence[StoredTree], share: float = 1.0) -> None:
    """Refuse a forest that could not be loaded, judging by a `share` of its trees."""
    splits = sum(tree.split_count for tree in trees) / share
    scores = sum(tree.leaf_count * (tree.class_count or 1) for tree in trees) / share
    size = _FILE_SPLIT_BYTES * splits + _FILE_SCORE_BYTES * scores
    if (
        splits > limits.MAX_NODES
        or scores > limits.MAX_LEAF_VALUES
        or size > limits.MAX_MODEL_BYTES
    ):
        raise FlashforestError(
            f"the forest would have about {splits:,.0f} splits in {size:,.0f} bytes, and a model "
            f"file is limited to {limits.MAX_NODES:,} and {limits.MAX_MODEL_BYTES:,}; "
            "make it smaller with --flash, --max-leaves, --max-depth or --trees"
        )


def _grow_share(
    numbers: range,
    scan: SharedScan,
    codebook: Codebook,
    recipe: Recipe,
    plan: Plan,
    scratch: Scratch,
    monitor: Monitor,
    for_a_file: bool,
) -> tuple[list[StoredTree], Usage]:
    """One job's trees."""
    grower = Grower(scan, codebook, recipe, plan, scratch, monitor)
    store = Store(scratch, plan.kept)
    finished: list[StoredTree] = []

    def new_tree(seed: int) -> DeepTree | RankedTree:
        if recipe.max_leaves:
            return RankedTree(seed, recipe.max_leaves, codebook, store)
        return DeepTree(seed, codebook, store)

    # Equal groups, since a last small one would make as many passes as the others.
    step = math.ceil(len(numbers) / math.ceil(len(numbers) / plan.trees_at_once))
    for start in range(0, len(numbers), step):
        seeds = [_seed(recipe.seed, number) for number in numbers[start : start + step]]
        for tree in grower.grow(seeds, new_tree):
            finished.append(tree.finish())
            # After 1, 2, 4... trees. Those to come may be smaller, so only a clear miss stops them.
            if for_a_file and len(finished).bit_count() == 1:
                check_fits_a_file(finished, 1.2 * len(finished) / recipe.trees)
    return finished, grower.usage


def _seed(forest_seed: int, tree: int) -> int:
    digest = hashlib.sha256(f"{forest_seed} {tree}".encode()).digest()
    return int.from_bytes(digest[:8], "little", signed=True)
