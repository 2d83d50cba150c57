"""The guide runs as printed, from its recordings to its update, with real `pio` and Renode."""

import os
import re
import shutil
import sys
from pathlib import Path

from integration.projects import ROOT, needs, run, write_files

GUIDE = ROOT / "docs" / "guide.md"


def as_pattern(shown):
    """Tuning moves sizes and fingerprints, and a score may be any of 90% or more."""
    pattern = ""
    for word in shown.split():
        if re.fullmatch(r"\d+\.\d\d%,?", word):
            pattern += r" *(9\d|100)\.\d\d%,?"
        elif re.fullmatch(r"0x\w+,|[\d,.]+%?", word) and word != "0":
            pattern += r" *\d[\w,.%]*"
        else:
            pattern += f" *{re.escape(word)}"
    return pattern


@needs("arm-none-eabi-gcc", "renode")
def test_each_command_prints_what_the_guide_shows(tmp_path):
    """A block whose first line is a comment with a file's name is saved as that file."""
    folder, core = tmp_path / "my pump", tmp_path / "core"
    folder.mkdir()
    (tmp_path / "flashforest").symlink_to(ROOT)
    shutil.copytree(ROOT / "scripts" / "tool-scons", core / "packages" / "tool-scons")
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PLATFORMIO_CORE_DIR": core,
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
        "XDG_CONFIG_HOME": tmp_path,  # Renode keeps its settings and history there.
    }
    printed = ""
    blocks = re.findall(r"^```\w+\n(.*?)^```", GUIDE.read_text(encoding="utf-8"), re.M | re.S)
    for text in blocks:
        if file := re.match(r"(?:#|/\*) ([\w/]+\.\w+)", text):
            write_files(folder, {file[1]: text})
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
            output = run("sh", "-c", command, cwd=folder, **variables)
            assert "warning:" not in output
            for line in shown.splitlines():
                assert re.search(f"^{as_pattern(line)}$", output, re.M), f"{line}\n\n{output}"
            printed += output
    before, after = (
        re.findall(r"^State: (\w+)$", part, re.M) for part in printed.split("Using the update")
    )
    assert after == ["healthy", "unbalanced", "worn", "healthy"]
    # Either fault is the wrong answer for the large pump.
    assert before in ([*after[:3], "unbalanced"], [*after[:3], "worn"])
