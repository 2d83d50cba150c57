"""Each path of layout `code`, through real compilers, against scikit-learn."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from unicorn.arm_const import UC_ARM_REG_FPSCR

from flashforest import load
from flashforest.boards import find_board
from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.cycle_bound import cycle_bound
from flashforest.device.machine import Machine
from flashforest.device.notes import LISTING_FLAG
from flashforest.device.toolchain import find_compiler
from flashforest.layouts import plan
from flashforest.layouts.code.passes import PASSES
from flashforest.layouts.contract import Request
from flashforest.layouts.functions import functions_of
from flashforest.rewrites.passes import Passes
from layouts.cases import number_of
from layouts.checks import assert_estimates_hold, check_on_core, check_on_host
from layouts.code.forms import FORMS, request_for, taking
from support.host import build_on_host

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

_TARGETS = ("samd21", "samd51", "rv32imc")


@pytest.mark.parametrize("board", _TARGETS)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_exact_in_each_assembly_and_near_its_estimate(form, board, tmp_path):
    request, estimator, rows = taking(form, board)
    generated, image = check_on_core(request, "code", rows, tmp_path, oracle=estimator)
    assert_estimates_hold(request, generated, image)
    assert generated.size <= 1.1 * image.flash


@pytest.mark.parametrize("form", FORMS)
def test_the_twin_in_c_is_exact(form, tmp_path):
    request, estimator, rows = taking(form, _TARGETS[number_of(form) % len(_TARGETS)])
    check_on_host(request, "code", rows, tmp_path, oracle=estimator, flags=("-O0",), sanitize=True)


@pytest.mark.parametrize("form", ["scans", "coarse leads", "doubts", "cold votes"])
def test_votes_on_avr_are_exact_in_words_of_16_bits(form, tmp_path):
    request, estimator, rows = taking(form, "avr")
    assert plan("code", request).walk.operands.word_bits == 16
    generated, image = check_on_core(request, "code", rows[::3], tmp_path, oracle=estimator)
    assert_estimates_hold(request, generated, image)


@pytest.mark.parametrize("name", [each.__name__ for each in PASSES])
def test_a_pass_can_be_left_out_and_the_others_dumped(name, tmp_path):
    form = {
        "add_front": "front", "coarsen_votes": "coarse majority", "pack_cold_trees": "cold values",
        "stop_early": "cutoffs", "rank_features": "ranks", "guard_tests": "guards",
    }.get(name, "ranks")  # fmt: skip
    request, estimator, rows = taking(form, "samd51")
    ran = []
    without = replace(request, passes=Passes(frozenset([name]), lambda name, _: ran.append(name)))
    generated, _ = check_on_core(without, "code", rows, tmp_path, oracle=estimator)
    assert generated.size != plan("code", request).size
    names = [each.__name__ for each in PASSES]
    assert list(dict.fromkeys(filter(names.__contains__, ran))) == [n for n in names if n != name]


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_tie_of_fractional_votes_gives_the_first_class(seed, tmp_path):
    random = np.random.default_rng(seed)
    X, y = random.integers(4, size=(2400, 5)).astype(np.float32), random.integers(3, size=2400)
    size = 40 * 3**seed
    model = RandomForestClassifier(4, min_samples_leaf=2, random_state=0).fit(X[:size], y[:size])
    shares = model.predict_proba(X)
    highest = shares > shares.max(axis=1, keepdims=True) - 1e-12
    assert (highest.sum(axis=1) > 1).sum() > 20
    request = Request("model", load(model), find_board("samd51"), rows=X[:size])
    built = build_on_host(request, "code", tmp_path / "generated")
    assert np.array_equal(built.predict(X), highest.argmax(axis=1))


@pytest.mark.parametrize("flags", [0, 0xF000_009F])
def test_the_look_for_nan_leaves_the_flags_of_the_fpu_as_they_were(flags, tmp_path):
    request, _, rows = taking("scans", "samd51")
    assert plan("code", request).walk.operands.scans_in_pairs
    machine = Machine(linked(request, tmp_path).path, request.board, rows[0].nbytes, 0)
    # The first use of the FPU resets its flags.
    machine.call("model_predict", rows[0].tobytes(), 100_000)
    rows = np.array([rows[0], rows[0] * np.nan])
    for row, expected in zip(rows, request.forest.predict(rows), strict=True):
        machine.cpu.reg_write(UC_ARM_REG_FPSCR, flags)
        machine.call("model_predict", row.tobytes(), 100_000)
        assert machine.returned(np.dtype(np.int32)) == np.int32(expected).tobytes()
        assert machine.cpu.reg_read(UC_ARM_REG_FPSCR) == flags


def test_votes_are_not_coarse_for_firmware_that_never_calls_predict():
    request = taking("coarse majority", "samd51")[0]
    planned = plan("code", replace(request, calls=("classify",)))
    assert not planned.walk.coarse and planned.exact is None


def linked(request, folder, *flags):
    write_folder(request, "code", folder / "generated")
    compiler = find_compiler(request.board, extra=flags)
    symbols = [function.symbol for function in functions_of(request)]
    return compiler.link(compiler.compile(folder / "generated", folder), symbols, folder / "a.elf")


@pytest.mark.parametrize("form", ["front before coarse votes", "cutoffs", "cold votes"])
def test_every_loop_states_a_bound_that_no_row_passes(form, tmp_path):
    request, _, rows = taking(form, _TARGETS[number_of(form) % 2])
    image = linked(request, tmp_path, LISTING_FLAG)
    for function in functions_of(request)[:2]:
        run = emulator.measure(image.path, request.board, function, rows[-60:])
        assert run.cycles.max() <= cycle_bound(image, function.symbol, request.board)


def test_the_macro_gives_plain_c_with_each_test_named(tmp_path):
    request = request_for("regression", "samd51")
    image = linked(request, tmp_path, "-DFLASHFOREST_NO_ASSEMBLY")
    assert image.flash > 5000
    assert (tmp_path / "model-walk.S.o").stat().st_size < 1000
    text = (tmp_path / "generated" / "model-walk-portable.c").read_text()
    forest = request.forest
    root = forest.roots[0]
    name, threshold = forest.feature_names[forest.feature[root]], forest.threshold[root]
    assert f"/* {name} <= {threshold!s} */" in text or f"/* {name} > {threshold!s} */" in text
    assert all(f"/* Tree {tree} */" in text for tree in range(len(forest.roots)))


@pytest.mark.parametrize("form", ["front", "doubts", "cold margins"])
def test_cppcheck_finds_nothing(form, tmp_path):
    write_folder(taking(form, "samd51")[0], "code", tmp_path)
    checks = ["--enable=warning,style,performance,portability", "--error-exitcode=1", "-q"]
    macros = ["--std=c99", "-DFLASHFOREST_NO_ASSEMBLY"]
    files = [tmp_path / "model-code.c", tmp_path / "model-walk-portable.c"]
    done = subprocess.run(
        [shutil.which("cppcheck"), *checks, *macros, *files], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
