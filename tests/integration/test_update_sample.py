"""samples/update, as its README runs it."""

import re
import sys
from pathlib import Path

from support.host import run

SAMPLE = Path(__file__).parents[2] / "samples" / "update"


def test_the_firmware_switches_only_to_the_good_download():
    printed = run(sys.executable, SAMPLE / "run.py", "samd21").decode()
    new = re.search(r"fingerprint (0x\w+)", printed)[1]
    old = re.search(r"built in: model (0x\w+)", printed)[1]
    assert old != new
    quoted = re.search(r"^built in: .*?(?=```)", (SAMPLE / "README.md").read_text(), re.M | re.S)[0]
    assert printed.endswith(quoted)
    assert quoted.splitlines() == [
        f"built in: model {old} gets 4 of 7 right",
        f"slot 0 refused with code 5: model {old} gets 4 of 7 right",
        f"slot 1 accepted: model {new} gets 5 of 7 right",
        f"slot 2 refused with code 5: model {new} gets 5 of 7 right",
    ]
