"""`west flashforest`: the command line, with a build's manifest, board and compiler filled in."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

from west.commands import WestCommand

DESCRIPTION = """\
Run a flashforest command: init, build, verify, report, pack, features, shrink
or train.

verify and report take the manifest, board and compiler of the last `west build`,
unless you name a manifest first. Other arguments are passed on as they are;
`west flashforest help report` lists them."""


class Flashforest(WestCommand):  # type: ignore[misc]
    def __init__(self) -> None:
        summary = "verify, report on or train the application's forests"
        super().__init__("flashforest", summary, DESCRIPTION, accepts_unknown_args=True)

    def do_add_parser(self, parser_adder: Any) -> Any:
        parser = parser_adder.add_parser(
            self.name,
            help=self.help,
            description=self.description,
            usage="west flashforest COMMAND [-d BUILD_DIR] [ARGUMENT ...]",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("-d", "--build-dir", type=Path, help="default: build, or this folder")
        return parser

    def do_run(self, options: argparse.Namespace, words: list[str]) -> None:
        launcher = [sys.executable, str(Path(__file__).resolve().with_name("launcher.py"))]
        command, *rest = words or ["help"]
        if command == "help":
            sys.exit(subprocess.call([*launcher, *rest, "--help"]))
        names_manifest = bool(rest) and not rest[0].startswith("-")
        settings = self._settings(options.build_dir)
        if command not in ("verify", "report") or names_manifest or settings is None:
            sys.exit(subprocess.call([*launcher, command, *rest]))

        def read(name: str) -> list[str]:
            return (settings / f"{name}.txt").read_text(encoding="utf-8").splitlines()

        project = [*read("project"), *read("compiler")]
        if any(word.partition("=")[0] == "--board" for word in rest):
            project = project[:1]  # The build's compiler and sizes are for the build's board.
        sys.exit(subprocess.call([*read("launcher"), command, *project, *rest]))

    def _settings(self, build: Path | None) -> Path | None:
        """The folder where flashforest.cmake left its settings. Sysbuild puts it one level down."""
        for folder in [build] if build else [Path("build"), Path()]:
            images = [folder, *sorted(folder.glob("*"))] if folder != Path() else [folder]
            for image in images:
                if (image / "flashforest" / "flashforest" / "compiler.txt").is_file():
                    return image / "flashforest" / "flashforest"
        if build:
            self.die(f"{build} is not a build with CONFIG_FLASHFOREST=y; run west build first")
        return None
