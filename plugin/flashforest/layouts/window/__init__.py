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
from flashforest.layouts.window.keys import Keys
from flashforest.layouts.window.sums import ROUND, Group
from flashforest.window import spectrum

_TUNING_ROWS = 4000


def generate(layout: str, request: Request) -> Generated:
    front = FrontEnd(layout, request)
    inner = nested(request, front.inner, layouts.generate(layout, front.inner))
    return replace(
        inner,
        files=inner.files | front.files(),
        flash=inner.flash | front.flash,
        stack=inner.stack + front.stack,
        used_features=front.keys.used_features,
    )


def stream_bytes(request: Request) -> int:
    """The most RAM that one stream of a model with a window takes."""
    return FrontEnd("packed", request).sums.stream_size


class FrontEnd:
    def __init__(self, layout: str, request: Request) -> None:
        assert request.window and request.window.input == request.input.value
        if request.updatable:
            raise FlashforestError("a model with a window cannot be updatable")
        if layout == "paper":
            raise FlashforestError("layout paper takes no window; use packed or code")
        self.request, self.window = request, request.window
        # Compiled tests compare any key at once; tests in a table are shortest on a byte.
        self.keys = Keys(request.forest, self.window, layout != "code", request.updatable)
        self.sums = self.keys.sums
        self.tables = cut_tables(self.keys.keys)
        groups = self.sums.groups
        self.transforms = sum(len(group.users) for group in groups if group.bands)
        self.bins = sum(2 * len(g.users) * len(bins) for g in groups for bins in g.bands.values())
        rooted = sum(not (group.signal.is_channel or group.signal.squared) for group in groups)
        self.magnitudes_taken = 2 * (self.window.length + 1) * rooted

    @cached_property
    def inner(self) -> Request:
        request, rows = self.request, self.request.rows
        flash, stack = request.flash_budget, request.stack_budget
        return replace(
            request,
            name=f"{request.name}_forest",
            forest=self.keys.forest,
            input=self.keys.input,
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

    def is_tuned(self, group: Group) -> bool:
        """An 8-bit core has too few registers to gain from it."""
        return (
            bool(group.quick) and self.request.board.int_bits > 16 and self.window.length >= ROUND
        )

    def files(self) -> dict[str, str]:
        values = {
            "request": self.request,
            "inner": self.inner,
            "functions": functions_of(self.request),
            "plan": self,
            "keys": self.keys,
            "sums": self.sums,
            "spectrum": spectrum,
            "round": ROUND,
        }
        parts = ["sums.h", "sums.c", "window.c", "stream.h", "stream.c"]
        return {
            f"{self.request.name}-{part}": render(f"layouts/window/templates/{part}.j2", **values)
            for part in parts
        }
