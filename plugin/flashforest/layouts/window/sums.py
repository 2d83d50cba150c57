"""The totals that the device keeps for a set of features, and their C. Enter at `Sums`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from flashforest.forest.window import Window
from flashforest.layouts.window.expressions import (
    Expression,
    arithmetic_type,
    literal,
    size_of,
    storage_type,
)
from flashforest.window import spectrum
from flashforest.window.statistics import TOTALS, Feature, Fold, Signal, bins_of


class Operands:
    """What a formula is given in order to write C: each total of a signal, as `prefix` + name."""

    def __init__(self, signal: Signal, window: Window, prefix: str = "sums->") -> None:
        bounds = np.iinfo(window.input)
        low, high = int(bounds.min), int(bounds.max)
        channels = [Expression(f"at[{c}]", low, high, f"{window.input}_t") for c in signal.channels]
        #: A magnitude's square, in the sample at `at`.
        self.square: Expression = reduce(add, (channel * channel for channel in channels))
        if not signal.is_channel:
            low, high = 0, self.square.high if signal.squared else math.isqrt(self.square.high) + 1
        self.n = literal(window.length)
        self.x = Expression("x", low, high, arithmetic_type(low, high))
        self.last = Expression("last", low, high, self.x.type, frozenset({"last"}))
        self._prefix = prefix

    def __getattr__(self, name: str) -> Expression:
        if name not in TOTALS:
            return Expression(
                self._prefix + name, 0, spectrum.MOST_POWER, "int64_t", frozenset({name})
            )
        term = TOTALS[name].of(self)
        low, high, c_type = term.low, term.high, storage_type(term.low, term.high)
        if TOTALS[name].fold is Fold.ADD:
            low, high = low * self.n.high, high * self.n.high
            c_type = arithmetic_type(low, high)
        return Expression(self._prefix + name, low, high, c_type, term.reads | {name})


@dataclass(frozen=True)
class Member:
    """One total, in a C struct."""

    name: str
    type: str
    fold: Fold = Fold.ADD
    #: What it folds in for the sample `x`, in its own type.
    term: str = ""
    #: Whether the term reads the sample before.
    pairs: bool = False


@dataclass(eq=False)
class Group:
    """Signals that need the same totals, and so share a struct and its functions."""

    number: int
    signal: Signal
    operands: Operands
    names: frozenset[str]
    #: The member of the model's sums for each signal.
    users: dict[Signal, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        #: Those that grow sample by sample, and those that first need the running ones complete.
        self.running: list[Member] = []
        self.later: list[Member] = []
        for name in (name for name in TOTALS if name in self.names):
            term, c_type = TOTALS[name].of(self.operands), getattr(self.operands, name).type
            member = Member(
                name, c_type, TOTALS[name].fold, term.as_type(c_type), "last" in term.reads
            )
            (self.later if term.reads - {"last"} else self.running).append(member)
        self.bands = {name: bins_of(name) for name in sorted(self.names - {*TOTALS, "last"})}
        self.pairs = any(member.pairs for member in self.running)
        self.x = self.operands.x
        self.sample_type = storage_type(self.x.low, self.x.high)

    @property
    def members(self) -> list[Member]:
        """Widest first, so that only the end is padded."""
        ends = [Member(name, self.sample_type) for name in ("first", "last") if self.pairs]
        bands = [Member(name, "int64_t") for name in self.bands]
        members = [*self.running, *self.later, *bands, *ends]
        return sorted(members, key=lambda member: -size_of(member.type))

    @property
    def needs_samples(self) -> bool:
        return bool(self.later or self.bands)

    @property
    def size(self) -> int:
        """The struct's bytes, at most."""
        return padded(sum(size_of(member.type) for member in self.members))


class Sums:
    def __init__(self, features: Sequence[Feature], window: Window) -> None:
        self.window = window
        needs: dict[Signal, frozenset[str]] = {}
        for feature in features:
            reads = feature.statistic.key(Operands(feature.signal, window)).reads
            needs[feature.signal] = needs.get(feature.signal, frozenset()) | reads
        groups: dict[object, Group] = {}
        self._members = {signal: f"signal{place}" for place, signal in enumerate(sorted(needs))}
        for signal, member in self._members.items():
            kind = (signal.is_channel or signal, needs[signal])
            if kind not in groups:
                groups[kind] = Group(len(groups), signal, Operands(signal, window), needs[signal])
            groups[kind].users[signal] = member
        self.groups = list(groups.values())
        #: Those that any signal reads.
        self.channels = sorted({channel for signal in needs for channel in signal.channels})
        self.size = sum(group.size * len(group.users) for group in self.groups)

    def key(self, feature: Feature) -> Expression:
        """The feature's key, from a pointer `sums` to the model's sums."""
        prefix = f"sums->{self._members[feature.signal]}."
        key: Expression = feature.statistic.key(Operands(feature.signal, self.window, prefix))
        return key


def padded(size: int) -> int:
    """The most bytes that a struct with members of this size takes."""
    return size + -size % 8
