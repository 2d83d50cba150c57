"""Pickle, joblib and skops files are data: any of them gives a model or one message, quickly."""

import gzip
import io
import json
import pickle
import re
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from flashforest import limits, load
from flashforest.verifying.oracles import Absence, open_oracle
from support.bad_models import model_or_message, mutations, refusal
from support.scikit import table

X, VALUE, THREE = table(60)
FEW = {"n_estimators": 2, "random_state": 0}


def forest_model():
    labels = np.array(["a", "b", "c"], object)[THREE]
    return ensemble.RandomForestClassifier(max_depth=2, **FEW).fit(X, labels)


def fuzzed_models():
    boosting = ensemble.GradientBoostingClassifier(max_depth=1, **FEW)
    histogram = ensemble.HistGradientBoostingRegressor(
        max_iter=1, max_bins=4, categorical_features=[1], min_samples_leaf=2, max_depth=2
    )
    return {
        "forest": forest_model(),
        "boosting": make_pipeline(MinMaxScaler(clip=True), boosting).fit(X, THREE == 1),
        "histogram": histogram.fit(np.c_[X[:, 0], THREE], VALUE),
        "isolation": ensemble.IsolationForest(max_samples=4, max_features=2, **FEW).fit(X),
    }


class Touch:
    """Creates a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("m.pkl", {"protocol": protocol}) for protocol in range(6)),
        *(("m.joblib", {"protocol": protocol}) for protocol in (2, 3, 4, 5)),
        *(("m.joblib", {"compress": (method, 3)}) for method in ("zlib", "lzma")),
        *((f"m.joblib.{suffix}", {}) for suffix in ("z", "gz", "bz2", "xz")),
        ("model.sav", {}),
        ("M.JOBLIB", {}),
    ],
    ids=str,
)
def test_every_way_of_saving(name, options, tmp_path):
    model, path = forest_model(), tmp_path / name
    if name == "m.pkl":
        path.write_bytes(pickle.dumps(model, **options))
    else:
        joblib.dump(model, path, **options)
    assert (load(path).predict_proba(X) == model.predict_proba(X)).all()
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut off" in refusal(path)


def test_reading_imports_neither_scikit_learn_nor_joblib(tmp_path):
    joblib.dump(forest_model(), tmp_path / "m.joblib", compress=3)
    skops.io.dump(forest_model(), tmp_path / "m.skops", compression=zipfile.ZIP_DEFLATED)
    script = "import sys, flashforest; [*map(flashforest.load, sys.argv[1:])]; print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, *tmp_path.iterdir()], text=True
    )
    assert not {"sklearn", "joblib", "scipy", "pandas", "skops"} & set(modules.split())


@pytest.mark.parametrize("dump", [pickle.dump, joblib.dump])
@pytest.mark.parametrize("place", ["top", "attribute", "array", "label"])
def test_nothing_in_a_pickle_runs(dump, place, tmp_path):
    marker, path, model = tmp_path / "ran", tmp_path / "m.joblib", forest_model()
    if place == "label":
        model.classes_[0] = Touch(marker)
    else:
        model.extra = np.array([Touch(marker)]) if place == "array" else Touch(marker)
    with path.open("wb") as file:
        dump(Touch(marker) if place == "top" else model, file)
    if place in ("top", "label"):
        assert re.search("touch|getattr", refusal(path))  # Python 3.10 pickles a method by getattr
    else:
        rows = X.astype(np.float32)
        assert (open_oracle(path, load(path)).predict(rows) == model.predict(X)).all()
    assert not marker.exists()
    joblib.load(path)
    assert marker.exists()


def doubling(times):
    """Opcodes for a tuple that holds the one before it twice: small to store, vast to walk."""
    return b"N" + b"\x94" + b"".join(b"h%c\x86\x94" % index for index in range(times))


def joblib_with_shape(shape):
    file = io.BytesIO()
    joblib.dump(np.zeros(0x1234), file, protocol=2)
    return file.getvalue().replace(b"M\x34\x12", pickle.dumps(shape, 2)[2:-1])


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), id="huge bytes"),
        pytest.param(b"\x80\x05\x96" + (2**31).to_bytes(8, "little"), id="huge bytearray"),
        pytest.param(b"\x80\x04Nr\xff\xff\xff\x7f.", id="huge memo"),
        pytest.param(joblib_with_shape(10**9), id="huge array"),
        pytest.param(joblib_with_shape(-1), id="negative array"),
        pytest.param(b"\x80\x04}" + doubling(200) + b"Ns.", id="vast key"),
        pytest.param(b"\x80\x04\x8f(" + doubling(200) + b"\x90.", id="vast set member"),
        pytest.param(b"\x80\x04}N" + b"\x85" * 30_000 + b"Ns.", id="deep key"),
        pytest.param(zlib.compress(bytes(30 << 20)), id="compressed zeros"),
    ],
)
def test_claims_cost_no_memory(content, tmp_path):
    (tmp_path / "m.pkl").write_bytes(content)
    tracemalloc.start()
    try:
        refusal(tmp_path / "m.pkl")
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_bombs_meet_their_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "MAX_PARSE_STEPS", 1000)
    for compress in (zlib.compress, gzip.compress):
        (tmp_path / "m.pkl").write_bytes(compress(bytes(3 << 20)))
        assert "decompresses to more than the limit" in refusal(tmp_path / "m.pkl")
    (tmp_path / "m.pkl").write_bytes(b"]" * 2000)
    assert "limit of 1,000 steps" in refusal(tmp_path / "m.pkl")
    for schema, message in ((bytes(3 << 20), "decompresses"), (b"[" * 2000, "1,000 values")):
        write_zip(tmp_path / "m.skops", {"schema.json": schema}, zipfile.ZIP_DEFLATED)
        assert message in refusal(tmp_path / "m.skops")
    for name, content in (("m.json", b"[]," * 2000), ("m.ubj", b"{i\1a[" + b"Z" * 2000)):
        (tmp_path / name).write_bytes(content)
        assert "limit" in refusal(tmp_path / name)


def test_only_compression_is_held_to_the_lower_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 100)
    joblib.dump(forest_model(), tmp_path / "m.joblib")
    skops.io.dump(forest_model(), tmp_path / "m.skops")
    assert [len(load(path).roots) for path in tmp_path.iterdir()] == [2, 2]


def test_a_pipeline_that_holds_itself(tmp_path):
    pipeline = make_pipeline(forest_model())
    pipeline.steps.insert(0, ("again", pipeline))
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(pipeline))
    assert "limit of 100 steps" in refusal(tmp_path / "m.pkl")


def test_one_tree_listed_endlessly_is_counted_before_it_is_copied(tmp_path):
    model = ensemble.RandomForestRegressor(1).fit(*table(2000)[:2])
    model.estimators_ *= 10_000
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    assert "nodes; the limit is 20,000,000" in refusal(tmp_path / "m.pkl")


def test_damage_that_only_the_library_notices_is_no_pass(tmp_path):
    model = forest_model()
    model[0].n_classes_ = "three"
    joblib.dump(model, tmp_path / "m.joblib")
    oracle = open_oracle(tmp_path / "m.joblib", load(tmp_path / "m.joblib"))
    assert oracle.absence is Absence.CANNOT_LOAD


def write_zip(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def skops_members(model):
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(model))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_newer_skops_file(tmp_path):
    members = skops_members(forest_model())
    members["schema.json"] = json.dumps(json.loads(members["schema.json"]) | {"protocol": 99})
    write_zip(tmp_path / "m.skops", members)
    assert "skops protocol 99" in refusal(tmp_path / "m.skops")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dump", [pickle.dump, joblib.dump])
def test_fuzzed_pickles(dump, tmp_path):
    path, outcomes = tmp_path / "m.pkl", set()
    for model in fuzzed_models().values():
        file = io.BytesIO()
        dump(model, file)
        for content in mutations(file.getvalue(), 150):
            path.write_bytes(content)
            outcomes.add(model_or_message(path))
    assert outcomes == {True, False}


@pytest.mark.filterwarnings("error")
def test_fuzzed_skops(tmp_path):
    path, outcomes, model = tmp_path / "m.skops", set(), forest_model()
    for content in mutations(skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED), 150):
        path.write_bytes(content)
        outcomes.add(model_or_message(path))
    members = skops_members(model)
    for seed, name in enumerate(members):
        for content in mutations(members[name], 100 if name == "schema.json" else 10, seed):
            write_zip(path, members | {name: content})
            outcomes.add(model_or_message(path))
    assert outcomes == {True, False}
