"""Blobs of version 2, in firmware that was built for another model, under ASan and UBSan."""

import random
import re
import struct
import zlib
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Link, Task
from flashforest.forest.input_type import InputType
from flashforest.layouts import plan
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.contract import Request
from flashforest.layouts.packed.blob import Kind
from flashforest.layouts.packed.firmware import firmware_for
from layouts.checks import assert_exact
from layouts.forests import anomalies, few_bits, margins, values, votes
from support.cli import refusal, succeed
from support.host import SANITIZERS, WARNINGS, run, sources

HERE = Path(__file__).parent
OK, OTHER_VERSION, CORRUPT, MALFORMED = 0, 4, 5, 8
NODES, LEAVES, SIZES, HEADER = 28, 29, 84, 128


def _classifiers(classes):
    voted, boosted = partial(votes, classes=classes), partial(margins, classes=classes)
    return [
        voted,
        partial(voted, impure=0.8, mixed=5, rows=60),
        partial(voted, impure=0.5, odd=1),
        partial(voted, impure=0.8, rows=3),
        partial(voted, weighted=True),
        boosted,
        partial(boosted, size=300),
        partial(boosted, link=Link.LOGISTIC),
        partial(few_bits, make=boosted),
        partial(few_bits, make=boosted, levels=900, fine_base=True),
    ]


def _regressors(outputs):
    plain = partial(values, outputs=outputs)
    return [
        partial(plain, mean=5),
        partial(plain, decades=8),
        partial(plain, link=Link.EXP),
        partial(plain, link=Link.IDENTITY, size=1e-6),
        partial(few_bits, make=plain, levels=200),
    ]


#: Each firmware's input, its count of features, and the kinds of model that it should take.
FIRMWARES = {
    "three classes": ("float32", 70, _classifiers(3)),
    "two classes": ("int16", 6, _classifiers(2)),
    "forty classes": ("uint8", 6, _classifiers(40)[:6]),
    "a value": ("float32", 6, _regressors(1)),
    "three values": ("int32", 6, _regressors(3)),
    "anomalies": ("float32", 6, [anomalies]),
}
_SHAPES = (
    {"count": 5, "features": 6},
    {"count": 14, "splits": 12, "features": 6, "thresholds": 500},
    {"count": 60, "splits": 24, "features": 2, "thresholds": 12, "nan": 0},
    {"count": 40, "splits": 20, "features": 3, "thresholds": 16, "cut": 16},
    {"count": 3, "splits": 500, "features": 70, "thresholds": 3, "nan": 0},
    {"count": 3, "splits": 300, "features": 6, "thresholds": 9000, "nan": 0},
    {"count": 4, "splits": 0},
    {"count": 2, "splits": 8, "features": 6},
)


@cache
def requests_for(firmware, board="generic"):
    """Models of every kind and of several shapes, all with the firmware's features."""
    input_type, features, kinds = FIRMWARES[firmware]
    made = []
    for number, make in enumerate(kinds):
        for turn, shape in enumerate(_SHAPES):
            shape = shape | {"features": min(shape.get("features", 5), features)}
            forest = make(np.random.default_rng([number, turn]), **shape)
            forest = replace(forest, feature_names=tuple(f"f{n}" for n in range(features)))
            made.append(Request("model", forest, find_board(board), InputType(input_type)))
    return [replace(request, updatable=True) for request in made]


@cache
def blobs_for(firmware):
    return [pack_blob("packed", request, 1234) for request in requests_for(firmware)]


def harness_flags(request):
    task, forest = request.forest.task, request.forest
    outputs = len(forest.labels) if task is Task.CLASSIFICATION else forest.score_count
    role = {Task.CLASSIFICATION: "CLASSIFIER", Task.ANOMALY: "DETECTOR"}.get(task, "REGRESSOR")
    return f"-DINPUT={request.input.c_type}", f"-DOUTPUTS={outputs}", f"-D{role}"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives blobs to a firmware, and returns each one's status and its results on the rows."""

    @cache
    def program(firmware):
        folder, request = tmp_path_factory.mktemp("firmware"), requests_for(firmware)[0]
        write_folder(request, "packed", folder / "out")
        (folder / "out" / "model-self-test.c").unlink()
        run(
            *("gcc", "-std=c99", *WARNINGS, *SANITIZERS, *harness_flags(request)),
            *("-I", folder / "out", HERE / "blob_harness.c", *sources(folder / "out")),
            *("-o", folder / "harness"),
        )
        return folder / "harness"

    def outcomes(firmware, blobs, rows):
        stream = struct.pack("<I", len(rows)) + rows.tobytes()
        stream += b"".join(struct.pack("<I", len(blob)) + blob for blob in blobs)
        table = np.frombuffer(run(program(firmware), stdin=stream)).reshape(len(blobs), -1)
        return table[:, 0], table[:, 1:].reshape(len(blobs), len(rows), -1)

    return outcomes


def answers_of(request, results):
    if request.forest.task is Task.REGRESSION:
        return {"predict": results}
    if request.forest.task is Task.ANOMALY:
        return {"predict": results[:, 0], "score": results[:, 1]}
    return {"predict": results[:, 0], "classify": results[:, 1:3], "predict_proba": results[:, 3:]}


def sealed(blob):
    rest = struct.pack("<I", len(blob)) + blob[16:]
    return bytes(blob[:8]) + struct.pack("<I", zlib.crc32(rest)) + rest


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_any_model_with_the_same_features_and_results_takes_over(firmware, load):
    for request, blob in zip(requests_for(firmware), blobs_for(firmware), strict=True):
        rows = probe_rows(request.forest, request.input, 120)
        [status], [results] = load(firmware, [blob], rows)
        assert status == OK
        assert_exact(request, rows, answers_of(request, results))


def test_those_models_reach_every_kind_of_node_and_leaf():
    reached = {blob[NODES] for firmware in FIRMWARES for blob in blobs_for(firmware)}
    offered = {w.code for each in FIRMWARES for w in firmware_for(requests_for(each)[0]).walks}
    assert reached >= offered - {28}  # which is 20 with a long selector
    assert {blob[LEAVES] for firmware in FIRMWARES for blob in blobs_for(firmware)} == set(Kind)
    fronts = {
        min(2, struct.unpack_from("<I", blob, SIZES + 12)[0])
        for firmware in FIRMWARES
        for blob in blobs_for(firmware)
    }
    assert fronts == {0, 1, 2}


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_seeded_fuzzing_with_right_checksums(firmware, load):
    chance, blobs = random.Random(0), []
    good = [blob for blob in blobs_for(firmware) if len(blob) < 6000]
    for _ in range(2500):
        blob = bytearray(chance.choice(good))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(NODES, chance.choice([HEADER, len(blob), len(blob)]))
            near = blob[at] + chance.choice([-1, 1]), blob[at] ^ 1 << chance.randrange(8)
            blob[at] = chance.choice([0, 0xFF, *near, *near]) % 256
        blobs.append(sealed(blob))
    request = requests_for(firmware)[0]
    found = Counter(load(firmware, blobs, probe_rows(request.forest, request.input, 6))[0].tolist())
    assert found.keys() == {OK, MALFORMED}
    assert min(found.values()) > 300


def test_a_bad_download_keeps_the_model_that_is_built_in(load):
    request, good = requests_for("a value")[0], blobs_for("a value")[1]
    rows = probe_rows(request.forest, request.input, 20)
    old = pack_blob("paper", request, 1)
    statuses, results = load("a value", [good[:-1] + b"\x01", old], rows)
    assert statuses.tolist() == [CORRUPT, OTHER_VERSION]
    assert_exact(request, rows, answers_of(request, results[0]))


def test_a_list_may_not_enter_one_tree_twice(load):
    request, good = requests_for("a value")[2], blobs_for("a value")[2]
    sizes = struct.unpack_from("<11I", good, SIZES)
    assert sizes[5]
    first_entry, blob = HEADER + 4 * sum(sizes[:5]) + 8, bytearray(good)
    blob[first_entry + 4 : first_entry + 8] = blob[first_entry : first_entry + 4]
    rows = probe_rows(request.forest, request.input, 1)
    assert load("a value", [good, sealed(blob)], rows)[0].tolist() == [OK, MALFORMED]


def test_the_specifications_example_is_still_what_pack_writes(load):
    text = (HERE.parents[2] / "docs" / "blob-format.md").read_text(encoding="utf-8")
    example = text[text.index("## Version 2") :]
    blob = bytes.fromhex("".join(re.findall(r"^(?:[0-9a-f]{8} )+", example, re.MULTILINE)))
    assert blob == pack_blob("packed", stump(), 0x11223344)
    rows = np.array([[0.5, 0, 0, 0, 0, 0], [0.6, 0, 0, 0, 0, 0]], np.float32)
    statuses, results = load("a value", [blob], rows)
    assert (statuses.tolist(), results.ravel().tolist()) == ([OK], [1.5, 4])


def stump():
    request, one = requests_for("a value")[0], np.ones(1, np.int32)
    forest = replace(
        request.forest, roots=0 * one, feature=0 * one, threshold=np.float32([0.5]),
        whole_threshold=np.int64([0]), nan_left=one == 0, left=-one, right=-2 * one,
        left_share=np.float32([0.5]), leaves=np.array([[1.5], [4.0]]), divisor=1.0,
    )  # fmt: skip
    return replace(request, forest=forest)


def words_of(blob):
    return ", ".join(f"{word}ul" for word in np.frombuffer(blob, "<u4"))


def measured_on_core(request, rows, folder):
    """The linked size and a run of the model built in, and the same of its blob."""
    blob = pack_blob("packed", replace(request, board=find_board("generic")), 1)
    write_folder(request, "packed", folder / "out")
    (folder / "out" / "model-self-test.c").unlink()
    returns = np.float32 if request.forest.task is Task.REGRESSION else np.int32
    result = "float" if returns is np.float32 else "int32_t"
    (folder / "out" / "loaded.c").write_text(f"""
        #include "model-blob.h"
        static const uint32_t words[] = {{{words_of(blob)}}};
        static model_blob model;
        {result} loaded(const {request.input.c_type} *row) {{
            if (!model.fingerprint && model_blob_check(&model, words, sizeof words)) return -9;
            return model_blob_predict(&model, row);
        }}
        {result} built_in(const {request.input.c_type} *row) {{ return model_predict(row); }}
    """)
    compiler = find_compiler(request.board, extra=("-std=c99", *WARNINGS))
    objects, runs = compiler.compile(folder / "out", folder), []
    for symbol in ("built_in", "loaded"):
        image = compiler.link(objects, [symbol], folder / f"{symbol}.elf")
        runs.append(emulator.measure(image.path, request.board, symbol, rows, returns))
    built_in = compiler.link(objects, ["model_predict"], folder / "alone.elf").flash
    return (built_in, runs[0]), (len(blob), runs[1])


@pytest.mark.parametrize(
    ("firmware", "number", "board"),
    [
        ("three classes", 11, "samd21"),
        ("a value", 2, "samd51"),
        ("two classes", 66, "rp2350-riscv"),
    ],
)
def test_on_a_core_a_blob_is_exact_and_little_larger(firmware, number, board, tmp_path):
    request = requests_for(firmware, board)[number]
    rows = probe_rows(request.forest, request.input, 30)
    (built_in, _), (size, loaded) = measured_on_core(request, rows, tmp_path)
    assert_exact(request, rows, {"predict": loaded.results})
    assert size <= 1.25 * built_in


def test_on_avr_a_blob_in_ram_is_exact(tmp_path):
    request = requests_for("two classes", "avr")[8]
    rows = probe_rows(request.forest, request.input, 10)
    write_folder(request, "packed", tmp_path / "out")
    blob = pack_blob("packed", requests_for("two classes")[64], 1)
    (tmp_path / "out" / "loaded.c").write_text(f"""
        #include "model-blob.h"
        int32_t loaded(const int16_t *row) {{
            static const uint32_t words[] __attribute__((aligned(4))) = {{{words_of(blob)}}};
            model_blob model;
            if (model_blob_check(&model, words, sizeof words)) return -9;
            return model_blob_predict(&model, row);
        }}
    """)
    image = find_compiler(request.board, extra=("-std=c99", *WARNINGS)).build(
        tmp_path / "out", ["loaded"], tmp_path
    )
    results = emulator.results(image.path, request.board, "loaded", rows)
    assert_exact(requests_for("two classes")[64], rows, {"predict": results})


def manifest_for(folder, name, request, **keys):
    request.forest.save(folder / f"{name}.forest")
    settings = "".join(f", {key}: {value}" for key, value in keys.items())
    (folder / f"{name}.yml").write_text(
        f"version: 1\nmodels:\n  model: {{source: {name}.forest{settings}}}\n"
    )
    return folder / f"{name}.yml"


def test_pack_says_whether_the_firmware_could_take_the_blob(tmp_path):
    first, boosted = requests_for("three classes")[0], requests_for("three classes")[41]
    out = tmp_path / "model.bin"
    new = manifest_for(tmp_path, "new", boosted)

    def against(request, **keys):
        return (
            "pack",
            new,
            "--out",
            out,
            "--firmware",
            manifest_for(tmp_path, "old", request, **keys),
        )

    names = ("g0", *first.forest.feature_names[1:])
    renamed = replace(first, forest=replace(first.forest, feature_names=names))
    relabelled = replace(first, forest=replace(first.forest, labels=(0, 1, 7)))
    assert "takes no blob" in refusal(*against(first))
    assert "cannot hold a boosted model" in refusal(*against(first, layout="paper"))
    assert "'f0' where the firmware has 'g0'" in refusal(*against(renamed, updatable="true"))
    assert "'2' where the firmware has '7'" in refusal(*against(relabelled, updatable="true"))
    assert "budget of 512" in refusal(*against(first, updatable="true", budget="{flash: 512}"))
    assert not out.exists()
    succeed(*against(first, updatable="true"))
    assert out.read_bytes()[28:] == pack_blob("packed", boosted, 0)[28:]


@pytest.mark.parametrize("keys", [{"updatable": "true"}, {"layout": "paper"}])
def test_pack_holds_the_budget(keys, tmp_path):
    request, out = requests_for("a value")[2], tmp_path / "model.bin"
    budget = f"{{flash: {plan('packed', request).size // 2}}}"
    manifest = manifest_for(tmp_path, "new", request, budget=budget, **keys)
    assert "more than the budget" in refusal("pack", manifest, "--out", out)
    assert not out.exists()
