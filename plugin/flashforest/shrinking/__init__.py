"""Makes the most accurate model that fits a size. Enter at `shrink`; see docs/shrinking.md.

A teacher answers rows that are mixed from the user's. A student, a sum of small trees, learns those
answers while it pays for every byte.
"""

from flashforest.shrinking.in_python import shrink

__all__ = ["shrink"]
