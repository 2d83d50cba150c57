"""The power in frequency bands, by a Hartley transform in integers. Enter at `halved`.

The Hartley transform is real, so it works in place in one int32 for each sample, and
`H[k]**2 + H[n - k]**2` is twice the squared size of the Fourier bin k. The window is halved for as
long as its length is even, and the odd blocks that remain are summed directly. So any length works.
`layouts/window/templates/spectrum.j2` takes the same steps.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_LENGTH = 4096
#: A sine or a cosine of 1 is 2**TURN_BITS.
TURN_BITS = 14
#: Samples differ by less than 2**17, and no value on the way is above twice their sum.
_LENGTH_BITS = 12
#: By Parseval's theorem no band has more, and this leaves room for rounding.
MOST_POWER = 2**59


def gain(length: int) -> int:
    """What samples are multiplied by first, so that rounding takes little from them."""
    return 1 << _LENGTH_BITS - (length - 1).bit_length()


def odd_part(length: int) -> int:
    return length // (length & -length)


def turns(length: int) -> NDArray[np.int64]:
    """The cosine and sine of each step round the circle, up to a quarter of it."""
    angles = 2 * np.pi * np.arange(length // 4 + 1) / length
    return _fixed(np.stack([np.cos(angles), np.sin(angles)], axis=1))


def waves(length: int) -> NDArray[np.int64]:
    """The cosine plus the sine of each step round the circle, for the odd blocks."""
    angles = 2 * np.pi * np.arange(odd_part(length)) / odd_part(length)
    return _fixed(np.cos(angles) + np.sin(angles))


def halved(samples: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each row, its odd blocks. The bin k comes from block k modulo their number."""
    length = samples.shape[1]
    blocks = ((samples - samples[:, :1]) * gain(length))[:, None, :]
    while blocks.shape[2] % 2 == 0:
        low, high = np.split(blocks, 2, axis=2)
        half, odd = low.shape[2], low - high
        steps = np.arange(1, half // 2 + 1)
        cosine, sine = turns(length)[steps * blocks.shape[1]].T
        near, far = odd[:, :, steps], odd[:, :, half - steps]
        odd[:, :, half - steps] = _rounded(near * sine - far * cosine)
        odd[:, :, steps] = _rounded(near * cosine + far * sine)
        blocks = np.concatenate([low + high, odd], axis=1)
    return np.asarray(blocks)


def power(blocks: NDArray[np.int64], bins: range) -> NDArray[np.int64]:
    """A column with each row's one-sided power in `bins`, times `(length * gain)**2`."""
    count, residues, size = blocks.shape
    length, total = residues * size, np.zeros((count, 1), np.int64)
    turn, block = np.divmod(sorted({*bins, *(length - each for each in bins)}), residues)
    wave, steps = waves(length), np.arange(size)
    for each in np.unique(turn):
        values = _rounded(blocks[:, block[turn == each]] @ wave[steps * each % size])
        total += (values * values).sum(axis=1, keepdims=True)
    return total


def _fixed(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(np.rint(values * 2**TURN_BITS), np.int64)


def _rounded(products: NDArray[np.int64]) -> NDArray[np.int64]:
    return (products + (1 << TURN_BITS - 1)) >> TURN_BITS
