"""The progress bar of the commands that take minutes."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flashforest.errors import import_extra

#: Takes a stage's name, how much of it is done, and how much there is. No name clears the bar.
Listener = Callable[[str, float, float], None]

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def progress_bar() -> Iterator[Listener]:
    """Shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    # Some terminals report no size, and tqdm would then draw nothing.
    columns = shutil.get_terminal_size().columns or 80
    tqdm = import_extra("tqdm", "train", "training").tqdm
    with tqdm(total=1, ncols=columns - 1, nrows=24, miniters=0, bar_format=" ", leave=False) as bar:

        def show(stage: str, done: float, total: float) -> None:
            if stage != bar.desc:
                bar.desc, bar.bar_format = stage, _BAR if total else "{desc}"
                bar.reset()
                sys.stderr.write("\r")
            elif total:
                bar.update(min(done / total, 0.99) - bar.n)

        yield show
