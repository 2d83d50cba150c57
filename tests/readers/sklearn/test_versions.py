"""Files from other scikit-learns give the answers that those versions gave. See saved/make.py."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from packaging.version import Version

from flashforest import load
from flashforest.verifying.oracles import Absence, open_oracle
from support.scikit import TREES_HAVE_CATEGORIES

ARCHIVES = sorted(Path(__file__).with_name("saved").glob("*.zip"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_predictions_are_those_of_the_version_that_saved_the_model(archive, tmp_path):
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    rows = np.array(answers["rows"], np.float32)
    for name, methods in answers["of"].items():
        forest = load(tmp_path / name)
        oracle = open_oracle(tmp_path / name, forest)
        unanswerable = name.startswith("certain") and sklearn.__version__ != archive.stem
        unanswerable |= name.startswith("category") and not TREES_HAVE_CATEGORIES
        if name.startswith("adaboost"):
            saved_by, installed = Version(archive.stem), Version(sklearn.__version__)
            is_real = "samme" not in name and saved_by < Version("1.6")
            unanswerable = installed >= Version("1.6") if is_real else saved_by < Version("1.3.1")
        assert oracle.absence is (Absence.CANNOT_LOAD if unanswerable else None), oracle.description
        accepted = oracle.accepts(rows)
        assert accepted[np.isfinite(rows).all(axis=1)].all()
        # Where only some voters take NaN, each follows its own rule.
        defined = np.isfinite(rows).all(axis=1) if name.startswith("voting") else slice(None)
        for method, listed in methods.items():
            expected = np.array(listed)
            for source, chosen in ((forest, defined), (oracle, accepted)):
                found = getattr(source, method)(rows[chosen])
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(found, expected[chosen], 1e-9, 1e-14, err_msg=name)
                else:
                    assert found.tolist() == expected[chosen].tolist(), name
