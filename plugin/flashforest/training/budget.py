"""Shares a memory budget out among reading, growing and scoring. Enter at `Budget`."""

from __future__ import annotations

import math
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flashforest.errors import FlashforestError, import_extra
from flashforest.support.sizes import format_size
from flashforest.training.encoding import Codebook
from flashforest.training.kernels.structs import BATCH_ROWS, NODE, ROUTE, TASK
from flashforest.training.settings import Resources
from flashforest.training.targets import USUAL_CLASSES

BLOCK_BYTES = 4096

_KIB = 1 << 10
#: What Python spends on a node that a pass serves, beside its record and its tasks.
_SEARCH_BYTES = 512
_NAME_BYTES = 256
#: Two routes, and their share of the arrays that list them.
_SPLIT_BYTES = 2 * ROUTE.itemsize + 24
#: Reordering into more parts than leave this much for each write takes two rounds instead.
_LEAST_WRITE = 2 * _KIB
#: With less, a second job that splits nodes on disk costs more in passes than it gains.
_LEAST_FOR_A_JOB = 3 << 20
#: One pass reorders the rows for at most this many trees, which bounds the disk that they take.
_MOST_SPILLED = 16


@dataclass(frozen=True)
class Plan:
    """The sizes of one job's arrays. None of them changes the forest."""

    jobs: int
    #: Whether the stored table stays in memory.
    resident: bool
    #: Whether a tree's first nodes are too large to load.
    splits_on_disk: bool
    #: Whether the rows of waiting nodes are written together.
    reorders: bool
    #: Whether each node on disk notes its blocks. It pays only with an optimisation off.
    marks_blocks: bool
    #: Bytes for loaded rows and for histograms.
    room: int
    #: Bytes of blocks kept between passes, when loading on demand is off.
    cache: int
    #: Bytes of finished trees that stay in memory.
    kept: int
    block_shift: int
    chunk_rows: int
    most_buckets: int
    nodes_at_once: int
    #: The trees that share passes, and those of them whose rows are reordered together.
    trees_at_once: int
    spilled_trees: int
    #: The splits that one round of passes makes in a tree, and the nodes that a pass serves.
    top_splits: int
    searches: int
    #: Bytes of those nodes' records that stay in memory.
    kept_records: int


class Budget:
    """Bytes that training may use.

    What reading frees may stay with the allocator, so its share is not handed out again. The large
    arrays are mapped, and do go back.
    """

    def __init__(
        self, resources: Resources, feature_count: int, trees: int, max_leaves: int
    ) -> None:
        self._resources, self._is_chosen = resources, resources.memory is not None
        self.total = _available_memory() // 2 if resources.memory is None else resources.memory
        self._feature_count, self._trees, self._max_leaves = feature_count, trees, max_leaves
        self.keep_names(0)

    def require(self, least: int) -> None:
        """Refuse a budget below `least`."""
        if not self._is_chosen:
            self.total = max(self.total, least)
        if self.total < least:
            raise FlashforestError(
                f"a memory budget of {format_size(self.total)} is too small for this data and "
                f"these settings; the least that would do is {math.ceil(least / _KIB)}KiB"
            )

    def keep_names(self, count: int) -> None:
        """Set aside what the names of levels and groups take."""
        self._name_bytes = _NAME_BYTES * max(0, count - 100)
        self.require(self._least(USUAL_CLASSES))

    @property
    def reading(self) -> int:
        """Bytes for one chunk of the input, while it is parsed and encoded."""
        return min(self.total // 8, 16 << 20)

    @property
    def batch_rows(self) -> int:
        """Parsed rows to gather before they are surveyed or encoded."""
        return max(1, min(self.reading // 4 // (self._feature_count + 10), 1 << 16))

    @property
    def kept_input(self) -> int:
        """Bytes of parsed input worth keeping, to save parsing it again."""
        return self.total // 2

    @property
    def dictionary_size(self) -> int:
        """Entries in each feature's dictionary."""
        return max(16, min(self.total // 64 // self._feature_count, 1 << 16))

    def spare(self, held: int) -> int | None:
        """What is left beside `held` bytes between the stages. None if no budget was set."""
        return self.total - held if self._is_chosen else None

    def plan(self, codebook: Codebook, jobs: int, tried: int) -> Plan:
        """For at most `jobs` jobs, which try `tried` features at each split."""
        least = self._least(max(codebook.class_count, USUAL_CLASSES))
        self.require(least)
        working = self.total - self.reading - min(self.total // 16, 512 * _KIB)
        working -= codebook.dictionary.nbytes + self._listing_bytes
        rows, row_bytes = codebook.row_count, codebook.row_bytes
        ranking = self._ranking_bytes(codebook.class_count)

        # A bag holds 63.2% of the rows, give or take a few times their square root.
        loaded_row = 4 * (codebook.data_words + 1 + (codebook.class_count == 0))
        bag = min(rows + 4, int(0.633 * rows + 4 * math.sqrt(rows)) + 4) * loaded_row

        jobs, buffers = self._jobs(
            min(jobs, self.total // least), working, bag, codebook.class_count
        )

        # What each job has for loaded rows, and whether the whole table stays in memory beside it.
        on_demand, reorders = self._resources.on_demand, self._resources.reorder
        spare = working - jobs * (buffers + ranking)
        resident = codebook.table_bytes + jobs * bag <= spare
        spare = (spare - resident * codebook.table_bytes) // jobs

        # A pass reads a chunk at a time, and may skip the blocks that have none of a node's rows.
        chunk_rows = max(1, min(buffers // 4, 384 * _KIB) // (2 * row_bytes + 12))
        block_rows = max(BLOCK_BYTES // row_bytes, rows * 32 // self.total, 1)
        block_shift = min(block_rows, chunk_rows).bit_length() - 1

        # The nodes that are too large to load.
        splits_on_disk = not resident and (bag > spare or not on_demand)
        marks_blocks = splits_on_disk and not (on_demand and reorders)
        record_bytes = NODE.itemsize + 8 + 8 * (self._feature_count + codebook.class_count)
        search_bytes = _SEARCH_BYTES + record_bytes + (tried + 1) * TASK.itemsize
        search_bytes += marks_blocks * (rows >> block_shift + 3)
        top_splits = max(4, spare // 2 // _LEAST_WRITE) if on_demand or reorders else 1
        together, searches, objects = 1, 2, 0
        if splits_on_disk:
            # Lopsided trees may want more than this, and then take a second round.
            top_splits = min(2 + 3 * bag // spare + (spare >> 18), top_splits)
            together, searches, objects = self._sharing(jobs, spare, top_splits, search_bytes)
        disk = shutil.disk_usage(self._resources.scratch or tempfile.gettempdir()).free
        spilled = (disk // 2 - codebook.table_bytes) // jobs // bag

        # The rest goes to loaded rows, to any cache of blocks, and last to finished trees.
        room = min(spare - objects, max(rows * (loaded_row + 4), least))
        cache = 0 if on_demand or resident else (spare - objects) // 2
        if cache and self._resources.whole_cache:
            cache = self.total
        else:
            room = min(room, spare - objects - cache)
        kept = max(0, spare - objects - cache - room)

        return Plan(
            jobs=jobs,
            resident=resident,
            splits_on_disk=splits_on_disk,
            reorders=reorders,
            marks_blocks=marks_blocks,
            room=room,
            cache=cache,
            kept=kept,
            block_shift=block_shift,
            chunk_rows=chunk_rows >> block_shift << block_shift,
            most_buckets=max(32, min(buffers // 4 // (8 * codebook.channels + 16), 1 << 13)),
            nodes_at_once=max(
                4, min(buffers // 6 // (NODE.itemsize + 8 * codebook.class_count), 16 * BATCH_ROWS)
            ),
            trees_at_once=together,
            spilled_trees=max(1, min(spilled, _MOST_SPILLED // jobs)),
            top_splits=top_splits,
            searches=searches,
            kept_records=0 if splits_on_disk else record_bytes,
        )

    def _jobs(self, most: int, working: int, bag: int, class_count: int) -> tuple[int, int]:
        """How many jobs share the `working` bytes best, and the bytes of each one's buffers."""
        ranking = self._ranking_bytes(class_count)

        def buffers_for(jobs: int) -> int:
            useful = 2560 * _KIB + self._column_bytes(class_count)
            return min((working // jobs - ranking) // 4, useful)

        most = max(1, min(most, self._trees))
        # A tree that is loaded whole grows about twice as fast, which can be worth a few jobs.
        whole_jobs = min(most, working // (bag + buffers_for(most) + ranking))
        disk_jobs = max(1, min(most, working // _LEAST_FOR_A_JOB))
        jobs = whole_jobs if disk_jobs <= 2 * whole_jobs else disk_jobs
        return jobs, buffers_for(jobs)

    def _sharing(
        self, jobs: int, spare: int, splits: int, search_bytes: int
    ) -> tuple[int, int, int]:
        """The trees that grow together, the nodes in a pass, and what they take from `spare`.

        Trees that grow together share their passes, which saves more reads than the room would.
        """
        # Their small arrays reuse what reading left with the allocator, but not in other threads.
        reused = self.reading * (jobs == 1)
        most, tree_bytes = reused + spare // 4, splits * _SPLIT_BYTES
        together, searches = 1, 2
        if self._resources.on_demand:
            together = most // (tree_bytes + 2 * search_bytes)
            together = max(1, min(together, -(-self._trees // jobs)))
            searches = (most - together * tree_bytes) // search_bytes
            searches = max(2, min(searches, together * splits // 2))
        objects = together * tree_bytes + searches * search_bytes
        return together, searches, min(max(0, objects - reused), spare // 3)

    def _ranking_bytes(self, class_count: int) -> int:
        """What it takes to choose a tree's best splits among those found so far."""
        return self._max_leaves * (2 * _KIB + 64 * class_count)

    @property
    def _listing_bytes(self) -> int:
        """What it takes to list the finished trees and the names, beyond the usual numbers."""
        return 3 * _KIB // 4 * max(0, self._trees - 150) + self._name_bytes

    def _column_bytes(self, class_count: int) -> int:
        """What the arrays with an entry for each feature or class take."""
        return 2 * _KIB * (self._feature_count + class_count)

    def _least(self, class_count: int) -> int:
        # Reading and the dictionaries take up to a quarter of any budget.
        fixed = self._listing_bytes + self._ranking_bytes(class_count)
        return 448 * _KIB + self._column_bytes(class_count) + 3 * fixed // 2


def peak_memory() -> int:
    """The most memory that this process has held."""
    with suppress(OSError):
        # On Linux, getrusage would include the peak of the process that started this one.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * _KIB
    if sys.platform == "win32":
        return int(_psutil().Process().memory_info().peak_wset)
    import resource

    unit = 1 if sys.platform == "darwin" else _KIB
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _available_memory() -> int:
    available = int(_psutil().virtual_memory().available)
    # In a container, the machine's free memory may be far above the limit.
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            allowed = int(Path("/sys/fs/cgroup", limit).read_text())
            available = min(available, allowed - _psutil().Process().memory_info().rss)
    if sys.platform == "linux":
        process = _psutil().Process()
        allowed = process.rlimit(_psutil().RLIMIT_AS)[0]
        if allowed > 0:
            available = min(available, (allowed - process.memory_info().vms) // 2)
    return available


def _psutil() -> Any:
    return import_extra("psutil", "train", "training")
