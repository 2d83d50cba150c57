import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import flashforest
from flashforest import FlashforestError, RafioClassifier, RafioRegressor
from support.cli import succeed
from support.training import awkward_table, write_csv


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [RafioClassifier, RafioRegressor])
def test_scikit_learns_checks_pass(kind):
    # No forest passes this one, since the bootstrap draws repeated rows apart.
    known = {"check_sample_weight_equivalence_on_dense_data": "the bootstrap"}
    results = check_estimator(kind(n_estimators=5), expected_failed_checks=known)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(("kind", "classes"), [(RafioClassifier, 3), (RafioRegressor, 0)])
def test_an_estimator_saves_the_file_that_the_command_writes(kind, classes, tmp_path):
    X, y = awkward_table(0, 400, classes)
    y = np.array(["walk", "idle", "é */"])[y] if classes else y
    frame = pd.DataFrame(X, columns=[f"x{index}" for index in range(10)])
    model = kind(7, max_leaf_nodes=9, random_state=3, memory="1MiB").fit(frame, y)
    flashforest.load(model).save(tmp_path / "estimator.forest")
    csv, out = write_csv(tmp_path / "rows.csv", X, y), tmp_path / "command.forest"
    succeed("train", csv, "--target", "y", "--out", out, "--trees=7", "--max-leaves=9", "--seed=3")
    assert out.read_bytes() == (tmp_path / "estimator.forest").read_bytes()
    assert np.array_equal(flashforest.load(out).predict(X), model.predict(frame))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))


def test_text_columns_and_weights_mean_the_same_as_to_the_command(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.random(500, np.float32), "w": random.integers(0, 5, 500)})
    frame["floor"] = random.choice(np.array(["tile", "rug", "oak", None], object), 500)
    frame["y"] = np.where((frame.floor == "rug") & (frame.x > 0.7), "fall", "walk")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    X = frame[["x", "floor"]].astype({"floor": "category"})
    model = RafioClassifier(9, class_weight={"fall": 8}, random_state=0).fit(X, frame.y, frame.w)
    model.forest_.save(tmp_path / "estimator.forest")
    options = "--target=y", "--weight=w", "--class-weight=fall=8", "--trees=9", "--memory=2MiB"
    succeed("train", tmp_path / "rows.csv", *options, "--out", tmp_path / "command.forest")
    assert len({path.read_bytes() for path in tmp_path.glob("*.forest")}) == 1
    assert model.score(X, frame.y) > 0.97
    assert np.array_equal(model.predict(X), model.forest_.predict(X))


@pytest.mark.parametrize("labels", [[3, 7, 42], [False, True], [-1.0, 1.0], ["10", "9"], [5]])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    y = np.repeat(labels, 20)
    X = np.arange(len(y))[:, None] // 20
    model = RafioClassifier(5, oob_score=True, random_state=0).fit(X, y)
    model.forest_.save(tmp_path / "model.forest")
    for predicted in (model.predict(X), flashforest.load(tmp_path / "model.forest").predict(X)):
        assert (predicted.dtype, predicted.tolist()) == (y.dtype, y.tolist())
    assert model.oob_score_ == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_estimators": 0}, "the number of trees cannot be 0"),
        ({"max_leaf_nodes": 1}, "the number of leaves cannot be 1"),
        ({"max_features": 3}, "give a count from 1 to 2"),
        ({"memory": "lots"}, "'lots' is not a size"),
        ({"memory": 1000}, "the least that would do is"),
        ({"oob_score": True, "bootstrap": False}, "oob_score needs bootstrap"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        RafioRegressor(**settings).fit([[0, 1], [1, 0]], [0.5, 1.5])


def test_a_value_that_the_device_cannot_hold_is_named():
    with pytest.raises(FlashforestError, match=r"X\[1, 0\]: 1e\+39 is beyond the range of float32"):
        RafioRegressor().fit([[0, 1], [1e39, 0]], [0.5, 1.5])
