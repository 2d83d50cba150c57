"""`flashforest pack` and the C runtime, which runs under ASan and UBSan."""

import random
import re
import struct
import zlib
from collections import Counter
from dataclasses import replace
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import flashforest
from flashforest.building.generation import fingerprint, write_folder
from flashforest.forest import Task
from flashforest.forest.input_type import InputType
from flashforest.forest.thresholds import Precision
from flashforest.layouts.blobs import pack_blob
from flashforest.readers.assemble import assemble
from flashforest.readers.ensemble import Ensemble, Tree
from layouts.paper.models import KINDS, classifier, fitted, regressor, request_for
from support.cli import refusal, succeed
from support.host import SANITIZERS, WARNINGS, run, sources

HERE = Path(__file__).parent
# As in blob_harness.c.
ROWS = [[-60, 10, 35, 0], [5, -70, 20, 90], [80, 45, -15, -30], [np.nan, np.nan, np.inf, -np.inf]]
Status = IntEnum(
    "Status",
    "OK BAD_ADDRESS CUT_OFF NOT_A_BLOB OTHER_VERSION CORRUPT "
    "OTHER_FEATURES OTHER_CLASSES MALFORMED",
    start=0,
)
VERSION, FLAGS, TREES, NODES, SHARE_ROWS, DIVISOR, FIRST_NODE = 4, 28, 32, 36, 40, 44, 48

# Firmware in the field reads these bytes, so they never change. Its classes are 3, 7 and 42.
SPECIFICATION = (HERE.parents[2] / "docs" / "blob-format.md").read_text(encoding="utf-8")
SPECIFICATION = SPECIFICATION[: SPECIFICATION.index("## Version 2")]
VERSION_1 = "".join(re.findall(r"^(?:[0-9a-f]{8} )+", SPECIFICATION, re.MULTILINE))


class Outcome(NamedTuple):
    status: Status
    fingerprint: int
    results: list[float]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives blobs to a firmware built for the classifier, or for the regressor."""

    @cache
    def firmware(votes):
        folder = tmp_path_factory.mktemp("firmware")
        write_folder(request_for(classifier() if votes else regressor()), "paper", folder / "out")
        run(
            *("gcc", "-std=c99", "-O2", *WARNINGS, *SANITIZERS, *["-DCLASSIFIER"] * votes),
            *("-I", folder / "out", HERE / "blob_harness.c", *sources(folder / "out")),
            *("-o", folder / "harness"),
        )
        return folder / "harness"

    def outcomes(blobs, votes=True):
        stream = b"".join(struct.pack("<I", len(blob)) + blob for blob in blobs)
        lines = [line.split() for line in run(firmware(votes), stdin=stream).strip().splitlines()]
        assert len(lines) == len(blobs)
        return [Outcome(Status(int(s)), int(f), list(map(float, rest))) for s, f, *rest in lines]

    return outcomes


def blob_of(model, input_type=InputType.FLOAT32):
    return pack_blob("paper", request_for(model, input_type), 1234)


def sealed(blob):
    """The bytes with a right size and checksum."""
    rest = struct.pack("<I", len(blob)) + blob[16:]
    return bytes(blob[:8]) + struct.pack("<I", zlib.crc32(rest)) + rest


def with_word(blob, offset, value, form="<I"):
    changed = bytearray(blob)
    struct.pack_into(form, changed, offset, value)
    return sealed(changed)


def manifest_for(folder, **models):
    lines = ["version: 1", "models:"]
    for name, model in models.items():
        flashforest.load(model).save(folder / f"{name}.forest")
        lines.append(f"  {name}: {{source: {name}.forest, layout: paper}}")
    (folder / "forest.yml").write_text("\n".join(lines))
    return folder / "forest.yml"


@pytest.mark.parametrize("kind", KINDS)
def test_a_packed_model_takes_over_with_the_librarys_answers(kind, load, tmp_path):
    model = fitted(kind)
    printed = succeed("pack", manifest_for(tmp_path, m=model), "--out", tmp_path / "new" / "m.bin")
    blob = (tmp_path / "new" / "m.bin").read_bytes()
    for outcome in load([blob, blob + b"\xff" * 99], votes="sum" not in kind):
        assert outcome.status is Status.OK
        assert f"{len(blob):,} bytes, fingerprint 0x{outcome.fingerprint:08X}" in printed
        assert outcome.fingerprint == fingerprint(request_for(model))
        assert outcome.results[:3] == pytest.approx(model.predict(ROWS[:3]), rel=1e-5)
        assert outcome.results == pytest.approx(flashforest.load(model).predict(ROWS), rel=1e-5)


def test_version_1_stays_readable(load):
    assert load([bytes.fromhex(VERSION_1)]) == [(Status.OK, 0x11223344, [3, 42, 42, 3])]


def test_version_1_is_still_what_pack_writes():
    shares = [[0, 0, 0], [1, 0, 0], [0, 0, 1]]
    stump = Tree(0, 0.5, [1, -1, -1], [2, -1, -1], shares, nan_left=True)
    ensemble = Ensemble(
        [stump, Tree(0, 0, [-1], [-1], [[0.25, 0.5, 0.25]])],
        task=Task.CLASSIFICATION,
        precision=Precision.FLOAT32,
        features=4,
        divisor=2,
        labels=(3, 7, 42),
    )
    assert pack_blob("paper", request_for(assemble(ensemble)), 0x11223344) == bytes.fromhex(
        VERSION_1
    )


def test_every_cut_and_every_flipped_bit_keeps_the_old_model(load):
    blob = blob_of(classifier(max_depth=2, seed=1))
    cut = [blob[:size] for size in range(len(blob))]
    half_written = [
        part.ljust(len(blob), erased) for part in cut[:-8] for erased in (b"\xff", b"\0")
    ]
    flipped = [
        (int.from_bytes(blob, "little") ^ 1 << bit).to_bytes(len(blob), "little")
        for bit in range(8 * len(blob))
    ]
    assert {outcome.status for outcome in load(cut)} == {Status.CUT_OFF}
    old = (
        fingerprint(request_for(classifier())),
        flashforest.load(classifier()).predict(ROWS).tolist(),
    )
    for outcome in load([each for each in half_written + flipped if each != blob]):
        assert outcome.status is not Status.OK
        assert outcome[1:] == old


def test_each_fault_has_its_own_code(load):
    forest = flashforest.load(classifier())
    good = blob_of(forest)
    cases = [
        (Status.NOT_A_BLOB, b"\xff" * 100),
        (Status.OTHER_VERSION, with_word(good, VERSION, 2)),
        (Status.CORRUPT, good[:-1] + bytes([good[-1] ^ 1])),
        (Status.OTHER_FEATURES, blob_of(forest.with_feature_order(["f1", "f0", "f2", "f3"]))),
        (Status.OTHER_FEATURES, blob_of(forest, InputType.INT16)),
        (Status.OTHER_FEATURES, blob_of(replace(forest, categories=(("f0", "red", 1),)))),
        (Status.OTHER_CLASSES, blob_of(classifier(labels=(3, 7, 43)))),
        (Status.OTHER_CLASSES, blob_of(regressor())),
        (Status.OK, blob_of(classifier(labels=(3.0, 7.0, 42.0)))),
    ]
    expected, blobs = zip(*cases, strict=True)
    assert tuple(outcome.status for outcome in load(blobs)) == expected


def test_a_right_checksum_does_not_save_a_wrong_forest(load):
    good = blob_of(classifier(max_depth=2))
    trees, nodes = struct.unpack_from("<II", good, TREES)
    last = FIRST_NODE + 12 * (nodes - 1)
    blobs = [
        with_word(good, FLAGS, 8 | 3),
        with_word(good, TREES, 0),
        with_word(good, TREES, nodes + 1),
        with_word(good, NODES, nodes + 2**30),  # The array's size wraps round to what it was.
        with_word(good, SHARE_ROWS, struct.unpack_from("<I", good, SHARE_ROWS)[0] + 2**30),
        with_word(good, DIVISOR, 0),
        with_word(good, FIRST_NODE, 0, "<H"),  # A root is its own child.
        with_word(good, FIRST_NODE, nodes, "<H"),
        with_word(good, FIRST_NODE + 12, trees, "<H"),  # Two trees share a node.
        with_word(good, FIRST_NODE + 8, 4),  # A fifth feature.
        with_word(good, last, 999, "<H"),  # A leaf beyond the table.
        sealed(good + bytes(4)),
    ]
    assert [outcome.status for outcome in load(blobs)] == [Status.MALFORMED] * len(blobs)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_seeded_fuzzing_with_right_checksums(kind, load):
    chance, good = random.Random(0), blob_of(fitted(kind))
    nodes = struct.unpack_from("<I", good, NODES)[0]
    blobs = []
    for _ in range(3000):
        blob = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            end = FIRST_NODE if chance.random() < 0.2 else len(blob)
            values = (0, 0xFFFF, 1 << chance.randrange(16), chance.randrange(nodes + 2))
            struct.pack_into("<H", blob, chance.randrange(FLAGS, end, 2), chance.choice(values))
        blobs.append(sealed(blob[: chance.choice([None] * 9 + [chance.randrange(48, len(blob))])]))
    found = Counter(outcome.status for outcome in load(blobs, votes="sum" not in kind))
    assert found.keys() == {Status.OK, Status.MALFORMED}
    assert min(found.values()) > 300


def test_pack_needs_to_know_which_model(tmp_path):
    manifest = manifest_for(tmp_path, a=classifier(), b=regressor())
    out = tmp_path / "m.bin"
    assert "several models; give --model one of a, b" in refusal("pack", manifest, "--out", out)
    assert "no model 'c'" in refusal("pack", manifest, "--out", out, "--model", "c")
    assert succeed("pack", manifest, "--out", out, "--model", "b").startswith("b: ")


def test_a_refused_pack_changes_no_file(tmp_path):
    manifest = manifest_for(tmp_path, m=regressor(lambda rows: rows[:, :2]))
    (tmp_path / "m.bin").write_bytes(b"the last good blob")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "several regression outputs" in refusal("pack", manifest, "--out", tmp_path / "m.bin")
    assert "this is an input" in refusal("pack", manifest, "--out", tmp_path / "m.forest")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_two_models_load_blobs_from_cpp(tmp_path):
    manifest = manifest_for(tmp_path, a=classifier(), b=regressor())
    succeed("build", manifest, "--board", "generic", "--out", tmp_path / "out")
    (tmp_path / "main.cpp").write_text(
        '#include "a-blob.h"\n#include "b-blob.h"\n'
        "int main() { a_blob a; b_blob b; b_blob_use_built_in(&b);\n"
        "return a_blob_check(&a, 0, 0) != FLASHFOREST_BLOB_BAD_ADDRESS; }\n"
    )
    program = tmp_path / "main"
    run(
        "gcc",
        *WARNINGS,
        "-I",
        tmp_path / "out",
        f"{program}.cpp",
        *sources(tmp_path / "out"),
        "-o",
        program,
    )
    run(program)
