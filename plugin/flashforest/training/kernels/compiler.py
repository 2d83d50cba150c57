"""Prints the kernels as one object file, in a last line of hex. `load_kernels` runs `main`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba

from flashforest.training.kernels import PREFIX, target_machine
from flashforest.training.kernels.entries import ENTRIES
from flashforest.training.kernels.native import OPTIONS


def main() -> None:
    module, *others = map(_module_of, ENTRIES)
    for other in others:
        module.link_in(other)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(PREFIX):
            value.linkage = "internal"

    machine = target_machine()
    # The second round sees that no kernel can raise, and drops the code that would tell Python.
    for _ in range(2):
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
    # numba's run-time library will not be there when this code is linked.
    needed = [each.name for each in module.functions if each.is_declaration]
    assert all(name.startswith("llvm.") for name in needed), needed
    print("\n" + machine.emit_object(module).hex())


def _module_of(entry: Callable[..., Any]) -> Any:
    """An entry's code, as a C function with the entry's name."""
    signature = numba.int64(*[numba.int64] * entry.__code__.co_argcount)
    compiled = numba.cfunc(signature, **OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = PREFIX + entry.__name__
    return module
