"""Compiles the machine with Numba, and prints it as one object file, in hexadecimal."""

from __future__ import annotations

import sys

import llvmlite.binding as llvm
import numba
from llvmlite import ir

from paracosm.engine.vm import entry_points
from paracosm.engine.vm.instructions import step
from paracosm.engine.vm.interpreter import execute
from paracosm.engine.vm.intrinsics import OPTIONS, STEP
from paracosm.engine.vm.loader import OUTPUT_MARK, PREFIX, has_templates, target_machine
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.template_table import template_table
from paracosm.engine.vm.translator import translate

_ENTRY_POINTS = (
    step,
    execute,
    translate,
    entry_points.transact,
    entry_points.transact_many,
    entry_points.copy_journal,
    entry_points.seal_constant,
)


def _tables() -> ir.Module:
    """`steps` has a function for each operation, which is `step` with that constant; and `templates` is their table."""
    module, word = ir.Module(), STEP.return_type
    general = ir.Function(module, ir.FunctionType(word, [word] * 7), PREFIX + "step")
    functions = [ir.Function(module, STEP, f"step_{op.name}") for op in Op]
    for op, function in zip(Op, functions, strict=True):
        builder = ir.IRBuilder(function.append_basic_block())
        arguments = [word(int(op)), *(builder.sext(argument, word) for argument in function.args)]
        builder.ret(builder.call(general, arguments))
    contents = {"steps": ir.Constant.literal_array(functions)}
    if has_templates():
        contents["templates"] = ir.Constant.literal_array(
            [word(number) for number in memoryview(template_table(target_machine())).cast("q")]
        )
    for name, content in contents.items():
        ir.GlobalVariable(module, content.type, PREFIX + name).initializer = content
    return module


def build() -> bytes:
    module = llvm.parse_assembly("")
    module.triple = llvm.get_process_triple()
    for function in _ENTRY_POINTS:
        compiled = numba.cfunc(numba.int64(*[numba.int64] * function.__code__.co_argcount), **OPTIONS)(function)
        # Numba forbids inlining a function into its C wrapper, and constants must reach `step` itself.
        part = llvm.parse_assembly(compiled.inspect_llvm().replace("{ noinline }", "{ alwaysinline }"))
        part.get_function(compiled.native_name).name = PREFIX + function.__name__
        part.get_function(compiled.native_name.removeprefix("cfunc.")).add_function_attribute("alwaysinline")
        module.link_in(part)
    module.link_in(llvm.parse_assembly(str(_tables())))
    general = module.get_function(PREFIX + "step")
    general.name = "step"
    general.add_function_attribute("alwaysinline")
    for each in module.functions:
        if not each.is_declaration and not each.name.startswith(PREFIX):
            each.linkage = "internal"
            if not any(b"alwaysinline" in attribute for attribute in each.attributes):
                each.add_function_attribute("noinline")
    machine = target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False  # Most loops turn a few times.
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    # Code that could raise would call into Numba's runtime, which is not there when the machine runs.
    needed = [f.name for f in module.functions if f.is_declaration and f.name.startswith(("numba", "NRT", "Py"))]
    if needed:
        sys.exit(f"the kernel must not raise or allocate, but it calls {', '.join(needed)}")
    content: bytes = machine.emit_object(module)
    return content


if __name__ == "__main__":
    print(OUTPUT_MARK, build().hex())
