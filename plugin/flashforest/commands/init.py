"""`flashforest init`: write a manifest for a model file."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from flashforest.commands.options import DEFAULT_MANIFEST
from flashforest.emit.c_names import c_word, model_name_fault
from flashforest.errors import FlashforestError
from flashforest.forest.reading import KeyNeeded
from flashforest.support.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the trained model's file")
    parser.add_argument("--name", help="the prefix of the C functions; default: from the file")
    parser.add_argument(
        "--manifest",
        type=Path,
        default=DEFAULT_MANIFEST,
        metavar="FILE",
        help="the file to write; default: %(default)s",
    )


def run(options: argparse.Namespace) -> int:
    import yaml

    from flashforest.emit.templating import render
    from flashforest.readers import load

    manifest: Path = options.manifest
    name = _name_for(options.model) if options.name is None else _checked(options.name)
    try:
        forest, doubt = load(options.model), None
    except KeyNeeded as error:
        forest, doubt = None, error
    naming = forest.naming if forest else "model"
    settings: dict[str, object] = {"source": _path_from(manifest, options.model)}
    if forest and naming == "unordered":
        settings["features"] = list(forest.feature_names)
    style = None if "features" in settings else False
    entry = yaml.safe_dump(
        {name: settings}, sort_keys=False, allow_unicode=True, default_flow_style=style, width=96
    )
    entry = "".join(f"  {line}\n" for line in entry.rstrip("\n").split("\n"))
    if doubt:
        entry += "".join(f"    # {doubt.key}: {printable(each, 400)}\n" for each in doubt.choices)
    text = render("commands/templates/forest.yml.j2", entry=entry, forest=forest, naming=naming)
    try:
        with manifest.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        raise FlashforestError(
            f"{manifest} already exists and is left as it is; to add this model, "
            f"put these lines under its 'models:'\n{entry.rstrip()}"
        ) from None
    print(f"Wrote {manifest}. Include {name}.h and call {name}_predict().")
    if naming == "unordered":
        print("This file records no order for its features: check the one in `features`.")
    if doubt:
        print(f"It will not build until you choose one `{doubt.key}` line in it. {doubt}")
    elif forest and forest.fine_features:
        print("Some features are finer than float32: set `input: int32`, and `scale` for decimals.")
    return 0


def _name_for(model: Path) -> str:
    name = c_word(model.stem.removesuffix(".forest")).lower()[:48].rstrip("_")
    return f"model_{name}" if name[0].isdigit() or model_name_fault(name) else name


def _checked(name: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise FlashforestError(
            f"--name: {name!r} is not a C name; use a letter, then letters, digits and underscores"
        )
    if fault := model_name_fault(name):
        raise FlashforestError(f"--name: {fault}")
    return name


def _path_from(manifest: Path, model: Path) -> str:
    home = manifest.parent.resolve()
    # `..` after a linked folder leads elsewhere, so take the real path if the plain one fails.
    for target in (model.absolute(), model.resolve()):
        if target.drive == home.drive:
            relative = Path(os.path.relpath(target, home))
            if (home / relative).resolve() == model.resolve():
                return relative.as_posix()
    return model.resolve().as_posix()
