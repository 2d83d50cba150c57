"""The C from samples to keys, around an inner forest that any layout makes. Enter at `generate`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from flashforest import layouts
from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.layouts.contract import Generated, Request
from flashforest.layouts.functions import functions_of
from flashforest.layouts.inner import nested
from flashforest.layouts.window.cuts import cut_tables
from flashforest.layouts.window.estimates import code_bytes, stack_bytes
from flashforest.layouts.window.keys import Keys, Ranking
from flashforest.layouts.window.rounds import ROUND, assembly_for, tuned_loops
from flashforest.layouts.window.stream import PUSH, Stream
from flashforest.window import spectrum

_TUNING_ROWS = 4000


def generate(layout: str, request: Request) -> Generated:
    if layout == "paper":
        raise FlashforestError("layout paper takes no window; use packed or code")
    # Compiled tests compare any int32 at once, and tests in a table are shortest on a byte. But the
    # type of a rank depends on the trees, which an update changes.
    front = FrontEnd(
        request, Ranking.WIDE if layout == "code" or request.updatable else Ranking.ALL
    )
    inner = nested(request, front.inner, layouts.generate(layout, front.inner))
    return replace(
        inner,
        files=inner.files | front.files(),
        flash=inner.flash | front.flash,
        stack=inner.stack + front.stack,
        used_features=front.keys.used_features,
    )


def for_blob(request: Request) -> tuple[Request, bytes]:
    """The inner forest that a blob holds, and its appendix: the cuts of the wide keys."""
    front = FrontEnd(request, Ranking.WIDE_TOGETHER)
    tables = (key.cuts.astype("<u8").tobytes() for key in front.keys.keys if key.cuts is not None)
    return front.inner, next(tables, b"")


def stream_bytes(request: Request) -> int:
    """The most RAM that one stream of a model with a window takes."""
    sums = Keys(request.forest, Ranking.WIDE, request.updatable).sums
    return Stream(sums, bool(tuned_loops(sums, request.board))).size


class FrontEnd:
    """The plan of everything that comes before the inner forest."""

    def __init__(self, request: Request, ranking: Ranking) -> None:
        assert request.window and request.window.input == request.input.value
        self.request, self.window = request, request.window
        #: The kinds of function that are called on the inner forest.
        self.calls = tuple(kind for kind in request.calls if kind != PUSH) or ("predict",)
        self.keys = Keys(request.forest, ranking, request.updatable)
        self.sums = self.keys.sums
        self.tuned = tuned_loops(self.sums, request.board)
        self.stream = Stream(self.sums, bool(self.tuned))
        if self.stream.size >= 2 ** (request.board.int_bits - 1):
            raise FlashforestError(
                f"a stream would take {self.stream.size:,} bytes, which is more than one "
                f"object may on {request.board.name}; use a shorter window or a longer step"
            )
        self.tables = cut_tables(self.keys.keys)
        groups = self.sums.groups
        #: What one window takes, for the bounds of loops: transforms, bins and square roots.
        self.transforms = sum(len(group.users) for group in groups if group.bands)
        self.bins = sum(2 * len(g.users) * len(bins) for g in groups for bins in g.bands.values())
        rooted = sum(not (group.signal.is_channel or group.signal.squared) for group in groups)
        self.roots = 2 * (self.window.length + 1) * rooted

    @cached_property
    def inner(self) -> Request:
        request, rows = self.request, self.request.rows
        flash, stack = request.flash_budget, request.stack_budget
        return replace(
            request,
            name=f"{request.name}_forest",
            forest=self.keys.forest,
            input=self.keys.input,
            calls=self.calls,
            rows=None if rows is None else self.keys.rows(rows[:: 1 + len(rows) // _TUNING_ROWS]),
            flash_budget=None if flash is None else max(flash - sum(self.flash.values()), 1),
            stack_budget=None if stack is None else max(stack - self.stack, 1),
        )

    @cached_property
    def flash(self) -> dict[str, int]:
        cuts = sum(table.size for table in self.tables.values())
        return {"cuts": cuts, "statistics": code_bytes(self)}

    @cached_property
    def stack(self) -> int:
        return stack_bytes(self)

    def files(self) -> dict[str, str]:
        values = {
            "request": self.request,
            "inner": self.inner,
            "functions": functions_of(self.request),
            "plan": self,
            "keys": self.keys,
            "sums": self.sums,
            "spectrum": spectrum,
            "stream": self.stream,
            "round": ROUND,
            "assembly": assembly_for(self.request.board),
        }
        parts = ["sums.h", "sums.c", "window.c", "stream.h", "stream.c"]
        parts += ["blob.h", "blob.c"] * self.request.updatable
        return {
            f"{self.request.name}-{part}": render(f"layouts/window/templates/{part}.j2", **values)
            for part in parts
        }
