"""No change moves flash, stack or cycles unseen."""

import pytest

from baseline.figures import BOARDS, committed, differences, measured
from flashforest.layouts import LAYOUTS


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_figures_are_the_committed_ones(layout, board):
    before = [row for row in committed(layout) if row["board"] == board]
    moved = "\n".join(differences(before, measured(layout, board)))
    assert not moved, f"If this is meant, run python tests/baseline/figures.py {layout}\n{moved}"


def test_a_worse_figure_is_named():
    row = committed("packed")[0]
    (line,) = differences([row], [row | {"flash": "99999"}])
    assert line.endswith(f"flash {row['flash']} -> 99999, WORSE")
