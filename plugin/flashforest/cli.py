"""The command line. Each command is a module in `commands` with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from flashforest import __version__
from flashforest.errors import FlashforestError, MissingExtra

COMMANDS = {
    "init": "write a manifest for a model file",
    "build": "generate C for the models in a manifest",
    "verify": "run the models in Renode and compare them with the training library",
    "report": "compare flash, stack and modelled cycles across layouts and boards",
    "pack": "write a model as a blob that firmware loads at run time",
    "features": "turn recordings of samples into a table of features to train on",
    "shrink": "make the most accurate model that fits in a size",
    "train": "train a forest, on data larger than memory if need be",
}


def main(
    arguments: Sequence[str] | None = None, on_missing_extra: Callable[[str], int] | None = None
) -> int:
    """Run one command and return its exit status.

    A caller that can install extras gives `on_missing_extra`, which then supplies the status.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A build system's pipe may lack the letters of a user's file or feature names.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        prog="flashforest", description="Exact, small and fast decision forests for firmware."
    )
    parser.add_argument("--version", action="version", version=f"flashforest {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"flashforest.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(words)
    try:
        return int(options.run(options))
    except FlashforestError as error:
        if on_missing_extra and (extra := _missing_extra(error)):
            return on_missing_extra(extra)
        message = str(error)
    except MemoryError:
        message = "there is not enough memory for this command"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        return 130
    print(f"flashforest: {message}", file=sys.stderr)
    return 1


def _missing_extra(error: BaseException | None) -> str:
    """Readers wrap an error to put the file's name in front."""
    if isinstance(error, MissingExtra):
        return error.extra
    return _missing_extra(error.__context__) if error else ""
