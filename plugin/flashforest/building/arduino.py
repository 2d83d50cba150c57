"""Writes the models as a library for the Arduino IDE. Enter at `write_library`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from flashforest.building.output_folder import update_folder
from flashforest.emit.templating import render
from flashforest.errors import FlashforestError
from flashforest.layouts.functions import functions_of
from flashforest.project.models import Model

_LIBRARY_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")


def write_library(folder: Path, models: Sequence[Model], sources: dict[str, str]) -> None:
    """`sources` are what `build` would otherwise write. The library is named after its folder."""
    name = folder.resolve().name
    if not _LIBRARY_NAME.fullmatch(name):
        raise FlashforestError(
            f"{folder}: the Arduino IDE takes a library's name from its folder, and allows only "
            "letters, digits, _, . and -; choose another --out"
        )
    requests = [model.request for model in models]
    predicts = [functions_of(request)[0] for request in requests]
    properties = render("building/templates/arduino.properties.j2", name=name, requests=requests)
    sketch = render(
        "building/templates/arduino.ino.j2", models=list(zip(requests, predicts, strict=True))
    )
    # First, since it refuses a folder that holds another's library.
    update_folder(folder, {"library.properties": properties})
    update_folder(folder / "src", sources)
    update_folder(folder / "examples" / "Predict", {"Predict.ino": sketch})
