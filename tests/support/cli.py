"""Runs the command line in this process, which saves starting Python and importing numpy."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from flashforest.cli import main


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


def run(*words: object) -> Result:
    """Run `flashforest WORDS`."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def succeed(*words: object) -> str:
    """The standard output of a command that must succeed."""
    result = run(*words)
    assert result.status == 0, result.err
    return result.out


def refusal(*words: object) -> str:
    """The one message of a command that must fail."""
    result = run(*words)
    assert result.status != 0, result.out
    assert ("\n" + result.err).count("\nflashforest: ") == 1, result.err
    return result.err.removeprefix("flashforest: ").rstrip("\n")
