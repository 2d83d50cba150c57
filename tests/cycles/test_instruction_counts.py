"""The instructions that the cycle model is given are those that Renode executes."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

import flashforest
from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator, trial
from flashforest.device.renode import Run, run_firmwares, runnable_flags
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import LAYOUTS
from flashforest.layouts.contract import Request
from support.assembly import BOARDS

ROWS = 12


@pytest.mark.parametrize("board_name", BOARDS)
def test_each_prediction_takes_as_many_instructions_as_in_renode(tmp_path, board_name):
    X, y = make_friedman1(200, 5, random_state=0)
    model = RandomForestRegressor(5, max_leaf_nodes=20, random_state=0).fit(X, y)
    board, rows = find_board(board_name), (X[:ROWS] - 0.1).astype(np.float32)
    request = Request("model", flashforest.load(model), board)
    compiler = find_compiler(board, flags=runnable_flags(board.flags))
    runs = []
    for layout in LAYOUTS:
        write_folder(request, layout, tmp_path / layout)
        built = trial.prepare(compiler, request, tmp_path / layout, rows, tmp_path / f"{layout}.o")
        runs.append(Run(built.executable, built.memory, traced="model_predict", traced_calls=ROWS))

    for run, outcome in zip(runs, run_firmwares(board, runs), strict=True):
        counted = emulator.measure(run.image.path, board, "model_predict", rows, np.float32)
        assert tuple(counted.instructions.tolist()) == outcome.instructions
        assert len(set(outcome.instructions)) > 1
