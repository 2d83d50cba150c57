"""The one model type, with its checks and its file."""

from flashforest.forest.model import (
    WHOLE_HIGHEST,
    WHOLE_LOWEST,
    Forest,
    Label,
    Link,
    Member,
    Task,
    silent_floats,
)

__all__ = [
    "WHOLE_HIGHEST",
    "WHOLE_LOWEST",
    "Forest",
    "Label",
    "Link",
    "Member",
    "Task",
    "silent_floats",
]
