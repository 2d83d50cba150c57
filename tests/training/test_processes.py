"""What only a real process shows: its peak memory, and what a failure or a signal leaves."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest
from benchmarks.processes import train

import flashforest
from flashforest.support.sizes import parse_size
from flashforest.training import kernels
from support.cli import refusal, succeed
from support.training import awkward_table, write_csv

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

MIB = 1 << 20
#: The floor itself moves this much from run to run.
JITTER = MIB


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    kernels.load_kernels()
    folder = tmp_path_factory.mktemp("data")
    X, y = awkward_table(0, 400_000, 5)
    np.save(folder / "large.npy", np.column_stack([X, y]).astype(np.float32))
    write_csv(folder / "large.csv", X[:60_000], np.array(list("abcde"))[y[:60_000]])
    write_csv(folder / "tiny.csv", X[:10], y[:10])
    return folder


@pytest.fixture(scope="module")
def floor(data):
    return train(data / "tiny.csv", "--target=y", "--memory=1MiB", "--out", data / "m.forest").peak


def command(data, out, *options):
    words = data / "large.npy", "--target=-1", "--memory=4MiB", "--out", out, *options
    return [sys.executable, "-m", "flashforest", "train", *map(str, words)]


@pytest.mark.parametrize(
    ("name", "memory", "options"),
    [
        ("large.npy", 4 * MIB, ["--target=-1", "--trees=3", "--jobs=1"]),
        ("large.npy", 12 * MIB, ["--target=0", "--trees=2", "--jobs=2"]),
        ("large.npy", 6 * MIB, ["--target=-1", "--trees=6", "--max-leaves=300"]),
        ("large.csv", 2 * MIB, ["--target=y", "--trees=3"]),
    ],
)
def test_the_budget_bounds_the_peak(name, memory, options, data, floor, tmp_path):
    done = train(data / name, *options, "--memory", memory, "--out", tmp_path / "m.forest")
    assert done.peak - floor <= memory + JITTER
    reported = parse_size(re.search(r"Peak memory: ([\d.]+ MiB)", done.output)[1])
    assert reported == pytest.approx(done.peak, abs=JITTER)
    assert floor < 150 * MIB


def test_the_least_budget_is_named_and_works(data, tmp_path):
    words = "train", data / "large.csv", "--target=y", "--trees=1", "--out", tmp_path / "m.forest"
    least = re.search(r"the least that would do is (\d+)KiB", refusal(*words, "--memory=1KiB"))[1]
    assert "too small" in refusal(*words, f"--memory={int(least) - 1}KiB")
    succeed(*words, f"--memory={least}KiB")


@pytest.mark.parametrize(
    ("options", "named"), [([], "temporary file"), (["--memory=1GiB"], "m.forest")]
)
def test_a_full_disk_gets_one_message_and_the_last_model_stays(options, named, data, tmp_path):
    import resource

    out = tmp_path / "m.forest"
    out.write_bytes(b"the last model")
    done = subprocess.run(
        command(data, out, "--trees=1", *options),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert re.fullmatch(f"flashforest: .*{named}.*File too large\n", done.stderr)
    assert (list(tmp_path.iterdir()), out.read_bytes()) == ([out], b"the last model")


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_too_little_memory_gets_one_message(error, data, tmp_path, monkeypatch):
    monkeypatch.setattr("mmap.mmap", Mock(side_effect=error))
    message = refusal("train", data / "tiny.csv", "--target=y", "--out", tmp_path / "m.forest")
    assert message.startswith("the system has too little memory; give a smaller --memory")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_nothing_behind(name, data, tmp_path):
    import pty

    number, out = getattr(signal, name), tmp_path / "m.forest"
    before = (data / "large.npy").read_bytes()
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command(data, out, "--jobs=2", "--trees=50"),
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Growing:" not in shown:
            shown += os.read(screen, 4096)
        time.sleep(0.1)
        process.send_signal(number)
        assert process.wait(60) == (-number if name == "SIGKILL" else 128 + number)
    os.close(screen)
    assert re.search(rb"Reading: +\d+%\|", shown)
    assert not list(tmp_path.iterdir())
    assert (data / "large.npy").read_bytes() == before
    succeed("train", data / "tiny.csv", "--target=y", "--trees=2", "--memory=1MiB", "--out", out)
    assert len(flashforest.load(out).roots) == 2


def test_damaged_kernels_are_never_run(monkeypatch, tmp_path):
    kernels.load_kernels()
    kept = next(path for path in kernels._cache_paths() if path.exists())
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (tmp_path / kept.name).write_bytes(kept.read_bytes())
    assert kernels.is_compiled()
    (tmp_path / kept.name).write_bytes(kept.read_bytes()[:-100])
    assert not kernels.is_compiled()
