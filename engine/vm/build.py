"""Compiles the machine with Numba, and prints it as one object file, in hexadecimal."""

from __future__ import annotations

import sys

import llvmlite.binding as llvm
import numba

from paracosm.engine.vm import entry_points
from paracosm.engine.vm.interpreter import execute
from paracosm.engine.vm.intrinsics import OPTIONS
from paracosm.engine.vm.loader import OUTPUT_MARK, PREFIX, target_machine

_ENTRY_POINTS = (
    execute,
    entry_points.transact,
    entry_points.transact_many,
    entry_points.copy_journal,
    entry_points.seal_constant,
)


def build() -> bytes:
    module = llvm.parse_assembly("")
    module.triple = llvm.get_process_triple()
    for function in _ENTRY_POINTS:
        compiled = numba.cfunc(numba.int64(*[numba.int64] * function.__code__.co_argcount), **OPTIONS)(function)
        part = llvm.parse_assembly(compiled.inspect_llvm())
        part.get_function(compiled.native_name).name = PREFIX + function.__name__
        for each in part.functions:
            if compiled.native_name == f"cfunc.{each.name}":
                each.add_function_attribute("alwaysinline")  # Or each call of a routine would be two native calls.
        module.link_in(part)
    for each in module.functions:
        if not each.is_declaration and not each.name.startswith(PREFIX):
            each.linkage = "internal"
    machine = target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    # Code that could raise would call into Numba's runtime, which is not there when the machine runs.
    needed = [f.name for f in module.functions if f.is_declaration and f.name.startswith(("numba", "NRT", "Py"))]
    if needed:
        sys.exit(f"the kernel must not raise or allocate, but it calls {', '.join(needed)}")
    content: bytes = machine.emit_object(module)
    return content


if __name__ == "__main__":
    print(OUTPUT_MARK, build().hex())
