"""The data file: a row for each converter, subject and board. Enter at `read_results`."""

from __future__ import annotations

import csv
import io
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import get_type_hints

from flashforest.support.files import atomic_write

RESULTS = Path(__file__).with_suffix(".csv")

_PLACE = ("subject", "board", "model")


@dataclass(frozen=True)
class Result:
    """Cycles are modelled, for one prediction. Memory is in bytes."""

    #: The optimisation level of the faster build.
    level: str
    #: With memory that never waits.
    mean: float
    worst: int
    memory_share: float
    #: With a warm cache, set up in the board's usual way.
    warm: float
    warm_worst: int
    #: The mean with the board's last flash timing: on SAMD51, with the CMCC off.
    least_cached: float
    cold: float
    flash: int
    ram: int
    #: The rows whose cycles were counted, those whose answers were checked, and the wrong ones.
    traced: int
    judged: int
    differing: int = 0
    #: The flash of all the public functions together.
    all_flash: int = 0


#: For a subject, a board and `Subject.key`, each converter's result.
Kept = dict[tuple[str, str, str], dict[str, Result]]


def read_results(path: Path) -> Kept:
    kept: Kept = {}
    types = get_type_hints(Result)
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        result = Result(**{name: kind(row[name]) for name, kind in types.items()})
        kept.setdefault((row["subject"], row["board"], row["model"]), {})[row["converter"]] = result
    return kept


def write_results(path: Path, kept: Kept) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_PLACE, "converter", *(field.name for field in fields(Result))])
    for place, results in sorted(kept.items()):
        writer.writerows([*place, name, *astuple(results[name])] for name in sorted(results))
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())
