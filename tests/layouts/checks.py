"""Builds a request with real compilers and holds the result to what "exact" means."""

from flashforest.building.generation import write_folder
from flashforest.device import emulator
from flashforest.device.stack import stack_bound
from flashforest.device.toolchain import find_compiler
from flashforest.exactness.judge import Answers, judge
from flashforest.layouts.functions import functions_of
from support.host import WARNINGS, build_on_host

BOARDS = ("samd21", "samd51", "rp2350-arm", "rp2350-riscv")
EVERY_CALL = ("predict", "classify", "predict_proba", "score")


def assert_exact(request, rows, answers, oracle=None):
    verdict = judge(request.forest, rows, Answers(**answers), oracle, request.tolerance)
    assert not len(verdict.mismatches), str(verdict)


def check_on_host(request, layout, rows, folder, oracle=None, **options):
    model = build_on_host(request, layout, folder / "generated", **options)
    answers = {each.kind: getattr(model, each.kind)(rows) for each in functions_of(request)}
    assert_exact(request, rows, answers, oracle)


def check_on_core(request, layout, rows, folder, oracle=None, program=None, **options):
    """Returns what the layout says of itself, and the linked image of `request.calls`."""
    board, name = request.board, request.name
    generated = write_folder(request, layout, folder / "generated")
    for helper in ("self-test", "classes"):
        (folder / "generated" / f"{name}-{helper}.c").unlink(missing_ok=True)
    strict = ("-std=c99", *WARNINGS, "-Wa,--fatal-warnings" if not program else "-Wno-long-long")
    compiler = find_compiler(board, program, extra=strict, **options)
    objects = compiler.compile(folder / "generated", folder / "objects")
    functions, answers = functions_of(request), {}
    image = compiler.link(objects, [each.symbol for each in functions], folder / "all.elf")
    for function in functions:
        answers[function.kind] = emulator.results(image.path, board, function, rows)
        # Only a traced run sees an unaligned access.
        emulator.measure(image.path, board, function, rows[-3:])
    assert_exact(request, rows, answers, oracle)
    called = [each.symbol for each in functions if each.kind in request.calls]
    return generated, compiler.link(objects, called, folder / "called.elf")


def assert_estimates_hold(request, generated, image):
    assert image.flash <= generated.size
    for kind in set(request.calls) & {each.kind for each in functions_of(request)}:
        stack = stack_bound(image, f"{request.name}_{kind}", request.board.instruction_set)
        assert stack <= generated.stack
