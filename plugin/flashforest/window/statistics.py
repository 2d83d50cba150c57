"""Every statistic, defined once. Enter at `STATISTICS`, or at `features_named`.

A statistic is an integer *key*, worked out from *totals* over the window, and then a division, a
scale and perhaps a square root. The device stops at the key: the rest moves into the thresholds.
Each formula runs on numpy arrays in `values`, and on C expressions in `layouts.window`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.forest.window import Window
from flashforest.support.wording import listing, printable, suggestion
from flashforest.window import spectrum

#: Takes an object with the window's length `n`, and each total by its name. A total's formula may
#: also read the sample `x`, and `last`: the sample before it, or for the first sample itself.
Formula = Callable[[Any], Any]


class Fold(Enum):
    ADD = "add"
    LEAST = "least"
    GREATEST = "greatest"


@dataclass(frozen=True)
class Total:
    of: Formula
    fold: Fold = Fold.ADD


TOTALS = {
    "sum": Total(lambda s: s.x),
    "squares": Total(lambda s: s.x * s.x),
    "least": Total(lambda s: s.x, Fold.LEAST),
    "greatest": Total(lambda s: s.x, Fold.GREATEST),
    "sizes": Total(lambda s: abs(s.x)),
    "changes": Total(lambda s: abs(s.x - s.last)),
    "zero_crossings": Total(lambda s: (s.x < 0) != (s.last < 0)),
    "mean_crossings": Total(lambda s: (s.n * s.x < s.sum) != (s.n * s.last < s.sum)),
}


@dataclass(frozen=True)
class Statistic:
    """Its value is `key * scale**degree / divisor(n)`, or with `root` the square root of that."""

    key: Formula
    divisor: Callable[[int], int] = lambda n: 1
    degree: int = 1
    root: bool = False
    #: Its value is one of the samples, which is the float64 `count * scale`.
    is_a_sample: bool = False

    @property
    def power(self) -> float:
        """The power of the samples' unit that its value is in."""
        return self.degree / (1 + self.root)


def _spread(s: Any) -> Any:
    return s.n * s.squares - s.sum * s.sum


STATISTICS = {
    "mean": Statistic(lambda s: s.sum, lambda n: n),
    "std": Statistic(_spread, lambda n: n * n, degree=2, root=True),
    "var": Statistic(_spread, lambda n: n * n, degree=2),
    "min": Statistic(lambda s: s.least, is_a_sample=True),
    "max": Statistic(lambda s: s.greatest, is_a_sample=True),
    "range": Statistic(lambda s: s.greatest - s.least),
    "rms": Statistic(lambda s: s.squares, lambda n: n, degree=2, root=True),
    "mean_abs": Statistic(lambda s: s.sizes, lambda n: n),
    "mean_abs_diff": Statistic(lambda s: s.changes, lambda n: max(n - 1, 1)),
    "zero_crossings": Statistic(lambda s: s.zero_crossings, degree=0),
    "mean_crossings": Statistic(lambda s: s.mean_crossings, degree=0),
}
BASIC = ("mean", "std", "var", "min", "max", "range", "rms")

#: These are taken from a magnitude's square, which makes them exact and spares a square root.
_OF_SQUARES = {
    "min": Statistic(lambda s: s.least, degree=2, root=True),
    "max": Statistic(lambda s: s.greatest, degree=2, root=True),
    "rms": Statistic(lambda s: s.sum, lambda n: n, degree=2, root=True),
}
#: The name of a statistic, and of the total that is its key.
BAND = re.compile(r"power_bins_([0-9]{1,9})_([0-9]{1,9})")
MAGNITUDE = "magnitude"
_MOST_IN_A_MAGNITUDE = 4
_ACCEPTED = [*STATISTICS, "power_bins_FIRST_LAST"]


@dataclass(frozen=True, order=True)
class Signal:
    """One channel; or the magnitude of several, rounded to a count, or its square."""

    channels: tuple[int, ...]
    squared: bool = False

    @property
    def is_channel(self) -> bool:
        return len(self.channels) == 1


@dataclass(frozen=True)
class Feature:
    name: str
    signal: Signal
    statistic: Statistic


def feature_names(signals: Sequence[str], statistics: Sequence[str]) -> list[str]:
    """Each statistic of each signal."""
    return [f"{signal}_{statistic}" for signal in signals for statistic in statistics]


def features_named(names: Sequence[str], window: Window) -> list[Feature]:
    """What each name means. One that is no statistic of the window's channels is refused."""
    return [_feature(name, window) for name in names]


def _feature(name: str, window: Window) -> Feature:
    band = BAND.search(name)
    endings = [*STATISTICS, *([band[0]] if band else [])]
    for ending in endings:
        owner = name.removesuffix(f"_{ending}")
        if owner != name and (channels := _channels(owner, name, window)):
            if ending not in STATISTICS:
                return Feature(name, Signal(channels), _band_power(ending, name, window.length))
            if len(channels) > 1 and ending in _OF_SQUARES:
                return Feature(name, Signal(channels, squared=True), _OF_SQUARES[ending])
            return Feature(name, Signal(channels), STATISTICS[ending])
    raise _refusal(name, _why_unknown(name, endings, window))


def _channels(signal: str, name: str, window: Window) -> tuple[int, ...]:
    """The channels in a signal's name, or none if it names no signal."""
    if signal in window.channels:
        return (window.channels.index(signal),)
    if not signal.startswith(f"{MAGNITUDE}_"):
        return ()
    readings = _readings(signal.removeprefix(MAGNITUDE), window.channels, _MOST_IN_A_MAGNITUDE)
    readings = [reading for reading in readings if 1 < len(reading) == len(set(reading))]
    if len(readings) > 1:
        raise _refusal(name, "could be the magnitude of more than one set of channels; rename one")
    channels = tuple(sorted(readings[0])) if readings else ()
    if len({window.scales[channel] for channel in channels}) > 1:
        raise _refusal(name, "is the magnitude of channels whose scales differ")
    return channels


def _readings(text: str, channels: Sequence[str], most: int) -> list[tuple[int, ...]]:
    """Each way to read the text as `_a_b_c`. A channel's own name may have an underscore."""
    if not text or not most:
        return [] if text else [()]
    return [
        (place, *rest)
        for place, channel in enumerate(channels)
        if text.startswith(f"_{channel}")
        for rest in _readings(text[len(channel) + 1 :], channels, most - 1)
    ]


def bins_of(band: str) -> range:
    """The bins of a total or a statistic whose name matches `BAND`."""
    first, last = band.split("_")[-2:]
    return range(int(first), int(last) + 1)


def _band_power(band: str, name: str, length: int) -> Statistic:
    bins = bins_of(band)
    if length > spectrum.MAX_LENGTH:
        raise _refusal(name, f"needs a window of at most {spectrum.MAX_LENGTH:,} samples")
    if not 1 <= bins.start < bins.stop <= length // 2 + 1:
        raise _refusal(name, f"needs bins from 1 to {length // 2}, half the length, in order")
    total = f"power_bins_{bins[0]}_{bins[-1]}"
    return Statistic(lambda s: getattr(s, total), lambda n: (n * spectrum.gain(n)) ** 2, degree=2)


def _why_unknown(name: str, endings: list[str], window: Window) -> str:
    for ending in endings:
        if name.endswith(f"_{ending}"):
            channel = name.removesuffix(f"_{ending}")
            return (
                f"is of {printable(channel)!r}, which is none of the window's channels, "
                f"{listing(list(window.channels))}, nor the magnitude of 2 to "
                f"{_MOST_IN_A_MAGNITUDE} of them, as in {MAGNITUDE}_x_y_z_{ending}"
            )
    hint = suggestion(name, feature_names(window.channels, list(STATISTICS)))
    return (
        f"is not CHANNEL_STATISTIC; the channels are {listing(list(window.channels))}, and the "
        f"statistics are {listing(_ACCEPTED, most=99)}" + f"; {hint}" * hint.endswith("?")
    )


def _refusal(name: str, cause: str) -> FlashforestError:
    return FlashforestError(f"the feature {printable(name)!r} {cause}")
