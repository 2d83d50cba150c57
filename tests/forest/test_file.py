"""The `.forest` file keeps everything, in the same bytes, and trusts nothing that it reads."""

import dataclasses
import hashlib
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from flashforest import load
from flashforest.forest import Forest, Link, Task
from flashforest.forest.file import Streamed, write_forest
from flashforest.forest.window import Window
from support.bad_models import model_or_message, mutations, refusal

VERSION_1 = Path(__file__).with_name("saved") / "version-1.forest"
FOREST = Forest(
    task=Task.CLASSIFICATION,
    feature_names=("höhe", "gear"),
    roots=np.array([0, ~2], np.int32),
    feature=np.array([0, 1], np.int32),
    threshold=np.array([1.6, np.inf], np.float32),
    whole_threshold=np.array([1, 2**31 - 1]),
    nan_left=np.array([True, False]),
    left=np.array([~0, ~1], np.int32),
    right=np.array([1, ~2], np.int32),
    left_share=np.array([0.25, 0.5], np.float32),
    leaves=np.array([[1e-8, 0], [0, 3], [0.1, -0.2]]),
    base=np.array([0.5, 0]),
    divisor=2.0,
    link=Link.SOFTMAX,
    labels=("idle", 7),
    class_weights=(1.0, 2.0),
    cutoff=-5e-324,
    naming="unordered",
    categories=(("gear", "low", 1),),
)


def signed(body):
    return body + hashlib.sha256(body).digest()


def test_a_version_1_file_still_gives_every_field():
    found = load(VERSION_1)
    for field in dataclasses.fields(Forest):
        ours, expected = getattr(found, field.name), getattr(FOREST, field.name)
        if isinstance(expected, np.ndarray):
            np.testing.assert_array_equal(ours, expected, strict=True)
        else:
            assert ours == expected


def test_the_same_forest_gives_the_same_bytes_however_it_is_held(tmp_path):
    path = tmp_path / "m.forest"
    FOREST.save(path)
    assert path.read_bytes() == VERSION_1.read_bytes()
    other = dataclasses.replace(
        FOREST,
        leaves=np.asfortranarray(FOREST.leaves).astype(">f8"),
        left=FOREST.left[:0],
        divisor=2,
    )
    write_forest(other, path, {"left": Streamed(2, [FOREST.left[:1], FOREST.left[1:]])})
    assert path.read_bytes() == VERSION_1.read_bytes()


@pytest.mark.parametrize(
    "fields",
    [
        {"window": Window(("a", "b"), 8, 4)},
        {"double_threshold": np.array([1.6, np.inf]), "fine_features": (1,)},
        {
            "labels": (),
            "class_weights": (),
            "link": Link.LOGISTIC,
            "output_labels": ((0, 1), ("a", "b")),
        },
    ],
)
def test_version_2_keeps_what_version_1_cannot(fields, tmp_path):
    dataclasses.replace(FOREST, **fields).save(tmp_path / "m.forest")
    assert (tmp_path / "m.forest").read_bytes()[8] == 2
    found = load(tmp_path / "m.forest")
    assert all(np.all(getattr(found, name) == value) for name, value in fields.items())
    for body in mutations((tmp_path / "m.forest").read_bytes()[:-32], 200):
        (tmp_path / "fuzzed.forest").write_bytes(signed(body))
        model_or_message(tmp_path / "fuzzed.forest")


def test_mapped_arrays_are_written_in_little_memory(tmp_path):
    leaves = np.memmap(tmp_path / "leaves", np.float64, "w+", shape=(500_000, 2))
    leaves[-1] = 9
    tracemalloc.start()
    dataclasses.replace(FOREST, leaves=leaves).save(tmp_path / "m.forest")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < leaves.nbytes / 10
    assert load(tmp_path / "m.forest").leaves[-1].tolist() == leaves[-1].tolist() == [9, 9]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "m.forest"
    FOREST.save(path)
    with pytest.raises(AssertionError, match="left has the wrong size"):
        write_forest(FOREST, path, {"left": Streamed(2, [])})
    assert [*tmp_path.iterdir()] == [path] and path.read_bytes() == VERSION_1.read_bytes()


def with_header(old, new):
    content = VERSION_1.read_bytes()
    (size,) = struct.unpack_from("<I", content, 12)
    header = content[16 : 16 + size].replace(old, new)
    return signed(content[:12] + struct.pack("<I", len(header)) + header + content[16 + size : -32])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda good: good[:-1], "the checksum does not match"),
        (lambda good: good[:5], "cut off"),
        (lambda good: good[:-40] + b"\xff" + good[-39:], "the checksum does not match"),
        (lambda good: good.replace(b"\n", b"\r\n"), "not a .forest file"),
        (lambda good: good[:8] + b"\x03" + good[9:], "version 3 .forest file"),
        (lambda good: signed(good[:-32] + bytes(8)), "counts do not match"),
        (lambda _: with_header(b'"nodes":2', b'"nodes":1000000000'), "1,000,000,000 nodes"),
        (lambda _: with_header(b'"naming"', b'"extra":1,"naming"'), "'extra' is missing, unknown"),
    ],
)
def test_damage_is_named(content, message, tmp_path):
    (tmp_path / "m.forest").write_bytes(content(VERSION_1.read_bytes()))
    assert message in refusal(tmp_path / "m.forest")


def test_the_file_is_known_by_its_content_under_any_name(tmp_path):
    FOREST.save(tmp_path / "model.bin")
    assert load(tmp_path / "model.bin").labels == FOREST.labels


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([(Link.LOGISTIC, 1, 0.5), (Link.LOGISTIC, 2, 0.5)], "members do not match its scores"),
        ([(Link.LOGISTIC, 1, 0.5), (Link.LOGISTIC, 1, 0.6)], "not positive shares of 1"),
        ([(Link.LOGISTIC, 1, 0.5), (Link.MEAN, 1, 0.5)], "the mean link is not supported"),
        ([], "the mean link is not supported"),
    ],
)
def test_members_that_do_not_add_up_are_refused(members, message, tmp_path):
    plain = dataclasses.replace(FOREST, class_weights=(), cutoff=0, divisor=1, link=Link.MEAN)
    dataclasses.replace(plain, members=tuple(members)).save(tmp_path / "m.forest")
    assert message in refusal(tmp_path / "m.forest")


def test_a_cycle_is_refused(tmp_path):
    dataclasses.replace(FOREST, right=np.array([1, 0], np.int32)).save(tmp_path / "m.forest")
    assert "cycle" in refusal(tmp_path / "m.forest")


@pytest.mark.filterwarnings("error")
def test_fuzzed_files_with_good_checksums(tmp_path):
    outcomes = set()
    for body in mutations(VERSION_1.read_bytes()[:-32], 600):
        (tmp_path / "m.forest").write_bytes(signed(body))
        outcomes.add(model_or_message(tmp_path / "m.forest"))
    assert outcomes == {True, False}
