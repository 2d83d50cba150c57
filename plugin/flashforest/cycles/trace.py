"""A trace: the blocks that ran and the data that they touched, in order.

An event is one integer, because millions are recorded from Python: the address, the size above
`SIZE_SHIFT`, and `BLOCK` set for a straight run of instructions. A block precedes its accesses.
"""

from __future__ import annotations

SIZE_SHIFT = 32
ADDRESS_MASK = (1 << SIZE_SHIFT) - 1
SIZE_MASK = 0xFFFF
BLOCK = 1 << 48
