"""`build` for a notebook: a model in hand and no manifest. Enter at `build` or `flash_size`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from flashforest.boards import find_board
from flashforest.building.budgets import generate_within_limits
from flashforest.building.generation import folder_files, generate_layout
from flashforest.building.output_folder import update_folder
from flashforest.building.placement import check_placement
from flashforest.project.manifest import entry_from
from flashforest.project.models import Model, model_of


def flash_size(model: Any, board: str = "generic", **settings: Any) -> int:
    """The estimate that `build` prints for a model file, an estimator or a `Forest`.

    `settings` are a model's keys in a manifest, such as `layout="code"`.
    """
    return generate_layout(_model(model, "model", board, settings)).size


def build(
    model: Any,
    out: str | os.PathLike[str],
    name: str = "model",
    board: str = "generic",
    **settings: Any,
) -> int:
    """Write the model's C into the folder `out`, and return its `flash_size`."""
    models = [_model(model, name, board, settings)]
    generated = generate_within_limits(models)
    check_placement(models, generated)
    update_folder(Path(out), folder_files(models, generated))
    return generated[name].size


def _model(model: Any, name: str, board: str, settings: dict[str, Any]) -> Model:
    source = model if isinstance(model, str | os.PathLike) else type(model).__name__
    entry = entry_from(name, {**settings, "source": source})
    return model_of(entry, find_board(board), Path(), model)
