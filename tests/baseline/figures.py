"""Flash, stack and modelled cycles of `predict`, as committed and as they are now.

`python tests/baseline/figures.py [LAYOUT...]` refreshes the files and prints the difference.
"""

import csv
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from baseline.subjects import SUBJECTS, request_for  # noqa: E402
from flashforest.boards import find_board  # noqa: E402
from flashforest.building.generation import write_folder  # noqa: E402
from flashforest.device import emulator  # noqa: E402
from flashforest.device.stack import stack_bound  # noqa: E402
from flashforest.device.toolchain import find_compiler  # noqa: E402
from flashforest.errors import FlashforestError  # noqa: E402
from flashforest.layouts import LAYOUTS  # noqa: E402
from flashforest.layouts.functions import functions_of  # noqa: E402

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
_LINKED = ("flash", "stack", "cycles")
_TRACED_ROWS = 20


def measured(layout, board_name):
    """A row for each model that the layout takes."""
    board = find_board(board_name)
    compiler = find_compiler(board)
    for name in SUBJECTS:
        request = request_for(name, board)
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            try:
                generated = write_folder(request, layout, work / "source")
            except FlashforestError:
                continue
            for helper in ("self-test", "classes"):
                (work / "source" / f"model-{helper}.c").unlink(missing_ok=True)
            predict = functions_of(request)[0]
            objects = compiler.compile(work / "source", work)
            image = compiler.link(objects, [predict.symbol], work / "predict.elf")
            rows = request.rows[:_TRACED_ROWS]
            run = emulator.measure(image.path, board, predict.symbol, rows, predict.dtype)
            yield {
                "model": name,
                "board": board_name,
                "estimate": str(sum(generated.flash.values())),
                "flash": str(image.flash),
                "stack": str(stack_bound(image, predict.symbol, board.instruction_set)),
                "cycles": f"{run.cycles.mean():.1f}",
                "compiler": compiler.description,
            }


def committed(layout):
    path = HERE / f"{layout}.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def differences(before, after):
    """A line for each figure that moved. Under another compiler, only estimates can be compared."""
    old, new = ({(row["model"], row["board"]): row for row in rows} for rows in (before, after))
    for case in sorted(old.keys() ^ new.keys()):
        yield f"{' on '.join(case)}: {'is new' if case in new else 'is gone'}"
    for case in sorted(old.keys() & new.keys()):
        same_compiler = old[case]["compiler"] == new[case]["compiler"]
        for figure in ("estimate", *(_LINKED if same_compiler else ())):
            was, now = float(old[case][figure]), float(new[case][figure])
            if was != now:
                verdict = "WORSE" if now > was else "better"
                yield f"{' on '.join(case)}: {figure} {was:g} -> {now:g}, {verdict}"


def refresh(layout):
    rows = [row for board in BOARDS for row in measured(layout, board)]
    for line in differences(committed(layout), rows):
        print(f"{layout}: {line}")
    with (HERE / f"{layout}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or LAYOUTS:
        refresh(chosen)
