"""Runs a command in a process of its own, and takes its CPU time and peak memory."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import NamedTuple

# A process starts with its parent's peak, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Run(NamedTuple):
    output: str
    seconds: float
    peak: int


def run(*words: object, **settings: str) -> Run:
    """`settings` are environment variables."""
    command = [sys.executable, "-S", "-c", _WATCHER, *map(str, words)]
    text = subprocess.check_output(command, text=True, env=os.environ | _ONE_THREAD | settings)
    output, _, last = text.rstrip().rpartition("\n")
    seconds, peak = last.split()
    return Run(output, float(seconds), int(peak))


def train(*words: object, **settings: str) -> Run:
    """`flashforest train WORDS`."""
    return run(sys.executable, "-m", "flashforest", "train", *words, **settings)
