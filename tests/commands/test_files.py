"""Files that are written whole, and names that a console cannot show."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from flashforest.support.files import atomic_write

KILLED = """
import os, signal
from flashforest.support.files import atomic_write
with atomic_write("m[1].bin") as file:
    file.write(b"half")
    os.kill(os.getpid(), signal.SIGTERM)
"""


def test_a_killed_writer_keeps_the_old_file_and_its_draft_is_cleared_later(project):
    target = Path("m[1].bin")
    target.write_bytes(b"old")
    assert abs(subprocess.run([sys.executable, "-c", KILLED]).returncode) == signal.SIGTERM
    assert target.read_bytes() == b"old"
    [draft] = set(Path().iterdir()) - {target}
    with atomic_write(target) as file:
        file.write(b"new")
    assert draft.exists()
    os.utime(draft, (1, 1))
    with atomic_write(target) as file:
        file.write(b"newer")
    assert project.content(".") == {target.name: b"newer"}


def test_a_name_that_the_console_cannot_show_is_escaped(project):
    project.classifier()
    project.manifest("layout: paper")
    command = [sys.executable, "-m", "flashforest", "pack", "--out", "é.bin"]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert printed.rstrip().endswith(b"in \\xe9.bin")
