"""Prints the kernels as one object file, in a last line of hex. `load_kernels` runs `main`."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir

from flashforest.training.kernels import PREFIX, target_machine
from flashforest.training.kernels.entries import ENTRIES
from flashforest.training.kernels.native import OPTIONS


def main() -> None:
    gc.disable()
    module, *others = map(_module_of, ENTRIES)
    for other in others:
        module.link_in(other)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(PREFIX):
            value.linkage = "internal"

    machine = target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    # numba's run-time library will not be there when this code is linked.
    needed = [each.name for each in module.functions if each.is_declaration]
    assert all(name.startswith("llvm.") for name in needed), needed
    print("\n" + machine.emit_object(module).hex())


def _module_of(entry: Callable[..., Any]) -> Any:
    """An entry's code, behind a C function that, unlike numba's own, never calls Python."""
    count = entry.__code__.co_argcount
    compiled = numba.njit((numba.int64,) * count, **OPTIONS)(entry)
    [result] = compiled.overloads.values()
    module = llvm.parse_assembly(result.library.get_llvm_str())

    outer, number = ir.Module(), ir.IntType(64)
    outer.triple, outer.data_layout = module.triple, module.data_layout
    inner = result.target_context.declare_function(outer, result.fndesc)
    wrapper = ir.Function(outer, ir.FunctionType(number, [number] * count), PREFIX + entry.__name__)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    _, value = result.target_context.call_conv.call_function(
        builder, inner, result.signature.return_type, result.signature.args, wrapper.args
    )
    builder.ret(value if value.type == number else number(0))
    module.link_in(llvm.parse_assembly(str(outer)))
    return module
