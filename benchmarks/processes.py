"""Runs a command in a process of its own, and takes its time and peak memory. Enter at `run`."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

FLASHFOREST = (sys.executable, "-m", "flashforest")

# A process starts with its parent's peak, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
elapsed, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(used.ru_utime + used.ru_stime, elapsed, peak)
"""
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Run(NamedTuple):
    output: str
    #: CPU time, that of child processes included.
    seconds: float
    elapsed: float
    #: Bytes, of the largest process.
    peak: int


def run(*words: object, folder: Path | None = None, **variables: str) -> Run:
    """`variables` are added to the environment."""
    command = [sys.executable, "-S", "-c", _WATCHER, *map(str, words)]
    environment = os.environ | _ONE_THREAD | variables
    text = subprocess.check_output(command, text=True, cwd=folder, env=environment)
    output, _, last = text.rstrip().rpartition("\n")
    seconds, elapsed, peak = last.split()
    return Run(output, float(seconds), float(elapsed), int(peak))


def train(*words: object, **variables: str) -> Run:
    """`flashforest train WORDS`."""
    return run(*FLASHFOREST, "train", *words, folder=None, **variables)
