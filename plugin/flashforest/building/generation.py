"""Makes the text of a whole output folder around the layouts' files. Enter at `folder_files`."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING

from flashforest import __version__, layouts
from flashforest.building.header import header_files
from flashforest.building.output_folder import BANNER, update_folder
from flashforest.building.self_test import self_test_source
from flashforest.errors import FlashforestError
from flashforest.layouts.contract import Generated, Request

if TYPE_CHECKING:
    from flashforest.project.models import Model

RUNTIME = Path(__file__).parents[1] / "emit" / "runtime"

_COPY_BANNER = f"{BANNER}{__version__}: a copy of its runtime. Do not edit. */\n"
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([\w.-]+)"', re.MULTILINE)


def generate_layout(model: Model) -> Generated:
    """What the model's layout makes of it. A refusal points at the model in the manifest."""
    try:
        return layouts.generate(model.layout, model.request)
    except FlashforestError as error:
        raise model.entry.error(str(error)) from None


def folder_files(models: Sequence[Model], generated: dict[str, Generated]) -> dict[str, str]:
    """File name to text, given what `generate_layout` made of each model, by its name."""
    parts = {
        model: model_files(
            model.request, model.layout, generated[model.request.name], model.source.name
        )
        for model in models
    }
    _check_symbols(parts)
    return {name: text for files in parts.values() for name, text in files.items()}


def write_folder(request: Request, layout: str, folder: str | os.PathLike[str]) -> Generated:
    """Write a complete folder for one model that has no manifest."""
    generated = layouts.generate(layout, request)
    update_folder(Path(folder), model_files(request, layout, generated))
    return generated


def model_files(
    request: Request, layout: str, generated: Generated, source: str = ""
) -> dict[str, str]:
    """The layout's files, with the header, the helpers and the runtime that complete them."""
    files = generated.files | header_files(request, layout, generated, source, fingerprint(request))
    files[f"{request.name}-self-test.c"] = self_test_source(request)
    unread = list(files.values())
    while unread:
        for header in _INCLUDE.findall(unread.pop()):
            if header not in files and (RUNTIME / header).is_file():
                files[header] = _COPY_BANNER + (RUNTIME / header).read_text(encoding="utf-8")
                unread.append(files[header])
    return files


def fingerprint(request: Request) -> int:
    """32 bits that change with the model, its inputs and any window, or its tolerance."""
    forest = request.forest
    settings = (forest.task.value, forest.link.value, forest.feature_names, request.input.value)
    numbers = (forest.divisor, forest.cutoff, request.tolerance, *forest.class_weights)
    labels = [*map(str, forest.labels), *(f"{a}={b}={c}" for a, b, c in forest.categories)]
    labels += map(str, (*forest.output_labels, *forest.members))
    digest = hashlib.sha256(ascii((settings, labels, [float(n) for n in numbers])).encode())
    for whole in (forest.roots, forest.feature, forest.left, forest.right, forest.nan_left):
        digest.update(whole.astype("<i4").tobytes())
    if request.window:
        digest.update(ascii(request.window).encode())
    thresholds = (
        forest.threshold if request.input.is_float or request.window else forest.whole_threshold
    )
    for real in (thresholds, forest.leaves, forest.base):
        digest.update(real.astype("<f8").tobytes())
    return int.from_bytes(digest.digest()[:4], "big")


def _check_symbols(parts: dict[Model, dict[str, str]]) -> None:
    """Two models can share a C name only where one starts the other, as in `a` and `a_class`."""
    for short, long in permutations(parts, 2):
        prefix = long.request.name
        if not prefix.lower().startswith(f"{short.request.name.lower()}_"):
            continue
        pattern = rf"\b(?:{prefix}|{prefix.upper()})_\w+"
        ours, theirs = (set(re.findall(pattern, "".join(parts[m].values()))) for m in (long, short))
        if shared := ours & theirs:
            raise long.entry.error(
                f"this model and '{short.request.name}' both define {min(shared)}; rename one"
            )
