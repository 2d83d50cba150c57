"""Makes the most accurate model that fits a size. Enter at `shrink`; see docs/shrinking.md.

`shrinker` runs two stages:

1. `lesson` makes many practice rows from the user's (`mixing`), has strong learners answer them
   (`teacher`, `original`), and turns their values into bins between candidate tests (`cuts`).
2. `schedule` takes a `student`, a sum of small `trees`, to the size. The student lowers its loss
   plus a price for each byte (`sizing`), with the compiled loops of `losses` and `splits`. Near the
   end its leaves come to share a few values (`codebook`), and `export` makes it a `Forest`.

A *toll* is the price of the bytes that one more use of a test would add. A *sweep* visits each tree
once. A *trial* is the same work with less effort, which gives a score or a point of the `curve`.
"""

from flashforest.shrinking.in_python import shrink

__all__ = ["shrink"]
