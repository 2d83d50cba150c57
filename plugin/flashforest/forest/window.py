"""`Window`: how raw samples are cut up, for a model whose features are their statistics."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Any

from flashforest.errors import FlashforestError
from flashforest.support.wording import listing, printable

#: Up to here, every sum and every product of two fits 63 bits.
MAX_LENGTH = 16_384
MAX_STEP = 2**31 - 1
MAX_CHANNELS = 64
SAMPLE_TYPES = ("int8", "uint8", "int16", "uint16")
#: Within these, a squared scale is an ordinary float64.
_LEAST_SCALE, _GREATEST_SCALE = 1e-30, 1e30


@dataclass(frozen=True)
class Window:
    """It checks itself, and raises `FlashforestError`."""

    #: In the order that they have within each sample.
    channels: tuple[str, ...]
    #: Samples in a window, and from the start of one window to the start of the next.
    length: int
    step: int
    #: The type of the samples.
    input: str = "int16"
    #: What one count of each channel is, in the model's units. Empty means 1 for each.
    scales: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        _check_channels(self.channels)
        for key, most in (("length", MAX_LENGTH), ("step", MAX_STEP)):
            value = getattr(self, key)
            whole = isinstance(value, Integral) and not isinstance(value, bool)
            if not whole or not 1 <= value <= most:
                raise FlashforestError(
                    f"a window's {key} is a whole number from 1 to {most:,}, not {_shown(value)}"
                )
            object.__setattr__(self, key, int(value))
        if self.input not in SAMPLE_TYPES:
            raise FlashforestError(
                f"a window takes samples of {listing(list(SAMPLE_TYPES))}, whose sums are exact, "
                f"and not {_shown(self.input)}; pass the sensor's counts, and give their `scale`"
            )
        scales = self.scales or (1.0,) * len(self.channels)
        if len(scales) != len(self.channels):
            raise FlashforestError(
                f"there are {len(scales)} scales for {len(self.channels)} channels; "
                "give one for all, or one for each"
            )
        for scale in scales:
            if not isinstance(scale, Real) or not _LEAST_SCALE <= float(scale) <= _GREATEST_SCALE:
                raise FlashforestError(
                    f"a scale is a number from {_LEAST_SCALE} to {_GREATEST_SCALE}, "
                    f"not {_shown(scale)}"
                )
        object.__setattr__(self, "scales", tuple(map(float, scales)))

    @property
    def size(self) -> int:
        """The numbers in a whole window."""
        return self.length * len(self.channels)

    @classmethod
    def from_values(cls, values: Any) -> Window:
        """The window that a file describes, whatever the file holds."""
        keys = [field.name for field in fields(cls)]
        if not isinstance(values, dict) or not {"channels", "length"} <= set(values) <= set(keys):
            raise FlashforestError(f"a window has channels and a length, among {listing(keys)}")
        lists = {key: values.get(key, ()) for key in ("channels", "scales")}
        if not all(isinstance(each, list | tuple) for each in lists.values()):
            raise FlashforestError("a window's channels and scales are lists")
        tuples = {key: tuple(each) for key, each in lists.items()}
        return cls(**{"step": values["length"], **values, **tuples})

    def as_values(self) -> dict[str, Any]:
        """What `from_values` reads."""
        return asdict(self)

    def __str__(self) -> str:
        scales = dict.fromkeys(self.scales) if len(set(self.scales)) == 1 else self.scales
        channels = listing(list(map(printable, self.channels)))
        scaled = f"scaled by {listing(list(map(repr, scales)))}"
        return (
            f"{self.length:,} {self.input} samples of {channels}, every {self.step:,}, "
            f"{'unscaled' if set(scales) == {1} else scaled}"
        )


def _check_channels(channels: tuple[str, ...]) -> None:
    if not 1 <= len(channels) <= MAX_CHANNELS:
        raise FlashforestError(f"a window has 1 to {MAX_CHANNELS} channels, not {len(channels):,}")
    for channel in channels:
        if not isinstance(channel, str) or not channel:
            raise FlashforestError(f"a channel needs a name, not {_shown(channel)}")
        if channels.count(channel) > 1:
            raise FlashforestError(f"the channel {_shown(channel)} is listed twice")


def _shown(value: Any) -> str:
    return printable(repr(value), 40)
