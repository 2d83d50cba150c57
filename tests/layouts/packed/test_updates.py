"""Blobs of version 2, in firmware that was built for another model, under ASan and UBSan."""

import random
import re
import struct
import zlib
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import flashforest
from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.probes import probe_rows
from flashforest.forest import Task
from flashforest.layouts.blobs import pack_blob
from flashforest.layouts.contract import Request
from flashforest.layouts.job import Job
from flashforest.layouts.packed.blob import Kind
from flashforest.layouts.packed.firmware import firmware_for
from layouts.checks import assert_exact
from layouts.packed.firmwares import (
    CORRUPT,
    CUT_OFF,
    FIRMWARES,
    FLAGS,
    FOLLOW_BITS,
    HEADER,
    HERE,
    INDEX_BYTES,
    ITEM_BYTES,
    LEAVES,
    MALFORMED,
    NODES,
    OK,
    OTHER_CLASSES,
    OTHER_VERSION,
    SHIFT,
    SIZES,
    blob_of,
    request_of,
    requests_for,
)
from support.host import SANITIZERS, WARNINGS, run, sources


def blobs_for(firmware):
    return list(map(blob_of, requests_for(firmware)))


def one_of_each_form(firmware):
    """The smallest model for each way of walking that the firmware's models reach."""
    forms = {}
    for request in sorted(requests_for(firmware), key=lambda each: len(blob_of(each))):
        blob = blob_of(request)
        fields = (NODES, LEAVES, FLAGS, ITEM_BYTES, INDEX_BYTES, FOLLOW_BITS, SHIFT)
        forms.setdefault((*(blob[at] for at in fields), front_count(blob) > 0), request)
    return list(forms.values())


def front_count(blob):
    return struct.unpack_from("<I", blob, SIZES + 12)[0]


def harness_flags(request):
    task, forest = request.forest.task, request.forest
    outputs = len(forest.labels) if task is Task.CLASSIFICATION else forest.score_count
    role = {Task.CLASSIFICATION: "CLASSIFIER", Task.ANOMALY: "DETECTOR"}.get(task, "REGRESSOR")
    return f"-DINPUT={request.input.c_type}", f"-DOUTPUTS={outputs}", f"-D{role}"


def harness(request, folder, *flags):
    write_folder(request, "packed", folder / "out")
    (folder / "out" / "model-self-test.c").unlink()
    run(
        *("gcc", "-std=c99", *WARNINGS, *SANITIZERS, *flags, "-I", folder / "out"),
        *(HERE / "blob_harness.c", *sources(folder / "out"), "-o", folder / "harness"),
    )
    return folder / "harness"


def outcomes(program, blobs, rows):
    """Each blob's status, and its results on the rows."""
    stream = struct.pack("<I", len(rows)) + rows.tobytes()
    stream += b"".join(struct.pack("<I", len(blob)) + blob for blob in blobs)
    table = np.frombuffer(run(program, stdin=stream)).reshape(len(blobs), -1)
    return table[:, 0], table[:, 1:].reshape(len(blobs), len(rows), -1)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives the `outcomes` of blobs in a firmware."""

    @cache
    def program(firmware):
        request = request_of(firmware, 0, 0)
        return harness(request, tmp_path_factory.mktemp("firmware"), *harness_flags(request))

    return lambda firmware, blobs, rows: outcomes(program(firmware), blobs, rows)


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
    assert reached >= offered
    assert {blob[LEAVES] for firmware in FIRMWARES for blob in blobs_for(firmware)} == set(Kind)
    blobs = [blob for firmware in FIRMWARES for blob in blobs_for(firmware)]
    assert {min(2, front_count(blob)) for blob in blobs} == {0, 1, 2}
    assert {blob[SHIFT] for blob in blobs if blob[INDEX_BYTES]} == {8, 9}


def mutated(good, chance, start=0):
    """A few bytes are changed after `start`, more often in the header that begins there."""
    blob = bytearray(good)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(start + NODES, chance.choice([start + HEADER, len(blob), len(blob)]))
        near = blob[at] + chance.choice([-1, 1]), blob[at] ^ 1 << chance.randrange(8)
        blob[at] = chance.choice([0, 0xFF, *near, *near]) % 256
    return blob


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_seeded_fuzzing_with_right_checksums(firmware, load):
    chance, good = random.Random(0), list(map(blob_of, one_of_each_form(firmware)))
    chosen = chance.choices(good, [len(blob) ** -0.5 for blob in good], k=2500)
    blobs = [sealed(mutated(blob, chance)) for blob in chosen]
    request = requests_for(firmware)[0]
    found = Counter(load(firmware, blobs, probe_rows(request.forest, request.input, 6))[0].tolist())
    assert found.keys() == {OK, MALFORMED}
    assert min(found.values()) > 300


def test_seeded_fuzzing_of_a_chain_of_outputs(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    y = np.c_[X[:, 0] > X[:, 1], np.digitize(X[:, 2], [-0.5, 0.5]), X[:, 3] > 0]
    model = RandomForestClassifier(4, max_depth=3, random_state=0).fit(X, y)
    request = Request("model", flashforest.load(model), find_board("generic"), updatable=True)
    good, chance = blob_of(request), random.Random(0)
    starts = [match.start() for match in re.finditer(b"FFOR", good)]
    assert len(starts) == 3

    def chain():
        # Starting early reaches the count of outputs that comes before a blob, and its first words.
        blob = mutated(good, chance, max(0, chance.choice(starts) - chance.choice([0, 32])))
        for start in reversed(starts):
            blob[start + 8 : start + 12] = struct.pack("<I", zlib.crc32(blob[start + 12 :]))
        return bytes(blob)

    program = harness(request, tmp_path, "-DINPUT=float", "-DOUTPUTS=7", "-DCHAINED=3")
    statuses, results = outcomes(program, [good, *(chain() for _ in range(2500))], X[:6])
    assert (results[0, :, :3] == model.predict(X[:6])).all()
    assert np.isin(results[:, :, :3], (0, 1, 2)).all() and results[:, :, (0, 2)].max() == 1
    found = Counter(statuses.tolist())
    assert min(found[OK], found[MALFORMED]) > 300
    assert min(found[CUT_OFF], found[OTHER_CLASSES]) > 0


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


@pytest.mark.parametrize("board", ["samd21", "samd51", "rp2350-riscv"])
@pytest.mark.parametrize("firmware", ["three classes", "a value"])
def test_on_a_core_every_form_is_exact(firmware, board, tmp_path):
    requests, board = one_of_each_form(firmware), find_board(board)
    write_folder(replace(requests[0], board=board), "packed", tmp_path / "out")
    (tmp_path / "out" / "model-self-test.c").unlink()
    result, returns = ("float", np.float32) if firmware == "a value" else ("int32_t", np.int32)
    functions = (
        f"""{result} loaded{number}(const float *row) {{
            static const uint32_t words[] = {{{words_of(blob_of(request))}}};
            if (!model.fingerprint && model_blob_check(&model, words, sizeof words)) return -9;
            return model_blob_predict(&model, row);
        }}"""
        for number, request in enumerate(requests)
    )
    (tmp_path / "out" / "loaded.c").write_text(
        "\n".join(['#include "model-blob.h"', "static model_blob model;", *functions, ""])
    )
    symbols = [f"loaded{number}" for number in range(len(requests))]
    compiler = find_compiler(board, extra=("-std=c99", *WARNINGS))
    image = compiler.build(tmp_path / "out", symbols, tmp_path)
    for symbol, request in zip(symbols, requests, strict=True):
        rows = probe_rows(request.forest, request.input, 30)
        results = emulator.results(image.path, board, symbol, rows, returns)
        assert_exact(request, rows, {"predict": results})


@pytest.mark.parametrize("level", ["-O0", "-Og"])
@pytest.mark.parametrize("board", ["cortex-m0", "cortex-m4"])
def test_a_debug_build_finds_registers_for_the_assembly(board, level, tmp_path):
    request = replace(request_of("three classes", 1, 1), board=find_board(board))
    write_folder(request, "packed", tmp_path / "out")
    compiler = find_compiler(request.board, level=level, extra=("-fno-omit-frame-pointer",))
    assert compiler.build(tmp_path / "out", Job(request).blob_symbols, tmp_path).flash


@pytest.mark.parametrize(
    "model", [("three classes", 1, 3), ("a value", 0, 2), ("two classes", 8, 2)]
)
def test_a_blob_is_little_larger_than_its_model_built_in(model, tmp_path):
    request = replace(request_of(*model), board=find_board("samd51"), updatable=False)
    write_folder(request, "packed", tmp_path / "out")
    image = find_compiler(request.board).build(tmp_path / "out", ["model_predict"], tmp_path)
    assert len(blob_of(request_of(*model))) <= 1.25 * image.flash


def test_on_avr_a_blob_in_ram_is_exact(tmp_path):
    request = replace(request_of("two classes", 1, 0), board=find_board("avr"))
    rows = probe_rows(request.forest, request.input, 10)
    write_folder(request, "packed", tmp_path / "out")
    blob = blob_of(request_of("two classes", 4, 3))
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
    assert_exact(request_of("two classes", 4, 3), rows, {"predict": results})
