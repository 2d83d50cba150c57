"""R's randomForest and ranger, against R."""

import gzip
import struct

import numpy as np
import pytest

from flashforest import limits, load
from flashforest.forest.input_type import InputType
from flashforest.verifying.oracles import open_oracle
from readers.common import (
    assert_exact,
    assert_matches,
    library_of,
    rows_for,
)
from support.bad_models import assert_survives_damage, refusal

RANDOM_FORESTS = ["formula", "cutoff", "regression", "corr.bias", "matrix", "combined"]
RANGERS = ["ranger votes", "ranger partition", "ranger order"]
KEYS = {"ranger order": {"levels": "sorted"}}
HEADER = b"X\n" + struct.pack(">3i", 2, 0x40202, 0x20300)


@pytest.fixture
def rows(r_models):
    return np.fromfile(r_models / "rows.bin").reshape(-1, 5)


@pytest.mark.parametrize("name", [*RANDOM_FORESTS, "in a function", *RANGERS, "ranger whole"])
def test_codes_give_what_r_gives_for_the_data_frame(name, r_models, rows):
    forest = load(r_models / f"{name}.rds", **KEYS.get(name, {}))
    got = forest.predict_proba(rows) if forest.labels else forest.predict(rows)
    assert np.allclose(got.ravel(), np.fromfile(r_models / f"{name}.bin"), rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", [*RANDOM_FORESTS, *RANGERS, "ranger whole shares"])
def test_a_model_predicts_as_r_beside_thresholds(name, r_models, rows):
    forest, oracle = library_of(r_models / f"{name}.rds", **KEYS.get(name, {}))
    assert_matches(forest, oracle, rows_for(forest, rows))


def test_integer_inputs_predict_as_r(r_models, rows):
    assert_exact(*library_of(r_models / "cutoff.rds"), rows, [InputType.INT16])


def test_names_labels_and_levels_are_kept(r_models):
    forest = load(r_models / "formula.rds")
    assert forest.feature_names == ("a", "b", "colour", "site", "size")
    assert forest.labels == ("walk", "id le", 'say "é"')
    assert {("colour", "gréy", 3), ("site", "40", 40)} <= set(forest.categories)
    ranked = load(r_models / "ranger order.rds", levels="sorted")
    assert ranked.categories == forest.categories
    assert load(r_models / "matrix.rds").naming == "position"
    for name in ("cutoff", "ranger whole"):
        assert load(r_models / f"{name}.rds").labels == (3, 7, 42)


def test_nan_which_r_refuses_goes_right(r_models, rows):
    forest = load(r_models / "regression.rds")
    missing, highest = rows.copy(), rows.copy()
    missing[:, :2], highest[:, :2] = np.nan, np.inf
    assert np.array_equal(forest.predict(missing), forest.predict(highest))


def test_na_goes_where_the_installed_ranger_sends_it(r_models):
    """Before 0.17 ranger refuses NA, which then goes the way of a huge number."""
    missing = np.fromfile(r_models / "missing.bin").reshape(-1, 5)
    missing[np.isnan(missing)] = np.nan  # R's NA is a signalling NaN.
    for name in ("ranger NA", "ranger NA partition"):
        expected = np.fromfile(r_models / f"{name}.bin")
        assert np.allclose(load(r_models / f"{name}.rds").predict(missing), expected)


def test_a_formula_of_300_terms_is_read(r_models):
    assert len(load(r_models / "wide.rds").feature_names) == 299


def test_r_is_not_needed(r_models, monkeypatch):
    monkeypatch.setenv("PATH", "")
    path = r_models / "formula.rds"
    assert "R is not installed" in open_oracle(path, load(path)).description


def test_code_in_a_model_is_run_by_neither_reader_nor_oracle(r_models, rows):
    forest, oracle = library_of(r_models / "with code.rds")
    assert_matches(forest, oracle, rows[:, :2].astype(np.float32))
    assert not (r_models / "ran").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("computed", "I(a^2)"),
        ("unsupervised", "unsupervised"),
        ("no forest", "keep.forest=TRUE"),
        ("ranger no forest", "write.forest=TRUE"),
        ("ranger mode", "respect.unordered.factors"),
        ("survival", "Survival"),
        ("lm", "class lm"),
        ("workspace", "saveRDS()"),
        ("ascii", "ascii=TRUE"),
        ("cycle", "cycle"),
        ("sequence", "2,000,000,000"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(name, words, r_models):
    assert words in refusal(r_models / f"{name}.rds")


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"", "not a binary .rds"),
        (HEADER + struct.pack(">2i", 14, 10**9), "cut off"),
        (HEADER + struct.pack(">2i", 19, 10**9), "R objects"),
        (HEADER + struct.pack(">2i", 21, 10**9), "R objects"),
        (HEADER + struct.pack(">2i", 19, 1) * 10**5, "nested too deeply"),
    ],
    ids=["zeros", "numbers", "list", "byte code", "nesting"],
)
def test_a_false_claim_is_refused(start, words, tmp_path):
    (tmp_path / "bomb.rds").write_bytes(gzip.compress(start + bytes(2**20)))
    assert words in refusal(tmp_path / "bomb.rds")


def test_a_compressed_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 2**23)
    (tmp_path / "bomb.rds").write_bytes(gzip.compress(HEADER) + gzip.compress(bytes(2**20)) * 4096)
    assert "decompresses to more than the limit" in refusal(tmp_path / "bomb.rds")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "rounds"), [("small", 150), ("ranger small", 150), ("cutoff", 20), ("formula", 20)]
)
def test_fuzzed_files_give_a_model_or_one_message(name, rounds, r_models, tmp_path):
    content = (r_models / f"{name}.rds").read_bytes()
    assert_survives_damage(tmp_path / "model.rds", content, rounds)
