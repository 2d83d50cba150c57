import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def r_models(tmp_path_factory):
    """The folder of models that train.R writes."""
    folder = tmp_path_factory.mktemp("r")
    command = ["Rscript", "--no-init-file", Path(__file__).with_name("train.R")]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder
