"""All that the kernel needs from Numba and LLVM: how its functions are compiled, and access to memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import int64, types
from numba.core import cgutils
from numba.extending import intrinsic

from paracosm.engine.vm import structs

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy"}
_HELPER = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_I32, _I64 = ir.IntType(32), ir.IntType(64)
STEP = ir.FunctionType(_I64, [_I64, _I64, _I32, _I32, _I32, _I32])  # The machine, the frame and the operands.


def inline(function: FunctionT) -> FunctionT:
    compiled: FunctionT = numba.njit(forceinline=True, **_HELPER)(function)
    return _without_literals(compiled)


def helper(function: FunctionT) -> FunctionT:
    """It stays a call, so that a rare path doesn't weigh on the common one."""
    compiled: FunctionT = numba.njit(**_HELPER)(function)
    return _without_literals(compiled)


def _without_literals(dispatcher: FunctionT) -> FunctionT:
    """Numba would compile a helper again for each constant that it is called with."""
    template = dispatcher.get_call_template  # type: ignore[attr-defined]

    def general(arguments: Any, keywords: Any) -> Any:
        plain = [
            int64 if isinstance(each, types.Integer | types.EnumMember) else types.unliteral(each) for each in arguments
        ]
        return template(plain, keywords)

    dispatcher.get_call_template = general  # type: ignore[attr-defined]
    return dispatcher


def _on_integers(count: int, result: Any, build: Callable[..., Any]) -> Any:
    """An operation that `build(builder, *values)` writes in LLVM."""

    def typed(*_: Any) -> Any:
        return result(*[int64] * count), lambda context, builder, signature, values: build(builder, *values)

    # Numba reads the number of arguments off the signature.
    shapes: list[Callable[..., Any]] = [
        lambda context, a: typed(),
        lambda context, a, b: typed(),
        lambda context, a, b, c: typed(),
        lambda context, a, b, c, d: typed(),
        lambda context, a, b, c, d, e, f, g: typed(),
    ]
    return intrinsic(next(shape for shape in shapes if shape.__code__.co_argcount == 1 + count))


def _pointer_to(element: Any, bits: int) -> Any:
    return _on_integers(
        1, types.CPointer(element), lambda b, address: b.inttoptr(address, ir.IntType(bits).as_pointer())
    )


def _view_of(structure: type[ctypes.Structure]) -> Any:
    """The kernel's way to see a ctypes structure at an address."""
    record = numba.from_dtype(np.dtype(structure))
    pointer = ir.ArrayType(ir.IntType(8), record.size).as_pointer()
    return _on_integers(1, record, lambda builder, address: builder.inttoptr(address, pointer))


@intrinsic  # type: ignore[untyped-decorator]
def address_of(context: Any, record: Any) -> Any:
    return int64(record), lambda context, builder, signature, values: builder.ptrtoint(values[0], _I64)


def _copy(builder: Any, target: Any, source: Any, count: Any) -> Any:
    ends = [builder.inttoptr(address, cgutils.voidptr_t) for address in (target, source)]
    cgutils.raw_memmove(builder, *ends, count, 1)
    return count


def _call(builder: Any, function: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(_I64, [_I64] * len(arguments))
    return builder.call(builder.inttoptr(function, signature.as_pointer()), arguments)


def _call_step(builder: Any, function: Any, machine: Any, frame: Any, *operands: Any) -> Any:
    narrowed = [builder.trunc(operand, _I32) for operand in operands]
    return builder.call(builder.inttoptr(function, STEP.as_pointer()), [machine, frame, *narrowed])


def _opaque(builder: Any, value: Any) -> Any:
    return builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [value], side_effect=True)


def _places_of(builder: Any, address: Any, byte: Any) -> Any:
    lanes = ir.VectorType(ir.IntType(8), 16)
    found = builder.or_(builder.load(builder.inttoptr(address, lanes.as_pointer()), align=1), lanes([32] * 16))
    byte = builder.or_(byte, _I64(32))
    first = builder.insert_element(lanes(None), builder.trunc(byte, lanes.element), _I32(0))
    wanted = builder.shuffle_vector(first, first, ir.VectorType(_I32, 16)(None))
    return builder.zext(builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(16)), _I64)


def _overflows(operation: str) -> Any:
    return _on_integers(
        2, types.boolean, lambda b, x, y: b.extract_value(getattr(b, f"{operation}_with_overflow")(x, y), 1)
    )


words = _pointer_to(int64, 64)
halves = _pointer_to(types.int32, 32)
octets = _pointer_to(types.int8, 8)  # Signed, so every byte of a multi-byte character is negative.
copy_bytes = _on_integers(3, int64, _copy)
# Calls through an address keep LLVM from compiling the callee into each caller again.
call_address = _on_integers(4, int64, _call)
call_step = _on_integers(7, int64, _call_step)
# Keeps a branch a branch. As a conditional move, it would make every later instruction wait for the comparison.
jump = _on_integers(1, int64, _opaque)
add_overflows = _overflows("sadd")
subtract_overflows = _overflows("ssub")
multiply_overflows = _overflows("smul")
wrapping_add = _on_integers(2, int64, lambda builder, x, y: builder.add(x, y))
wrapping_multiply = _on_integers(2, int64, lambda builder, x, y: builder.mul(x, y))
shift_right = _on_integers(2, int64, lambda builder, x, y: builder.lshr(x, y))
below = _on_integers(2, types.boolean, lambda builder, x, y: builder.icmp_unsigned("<", x, y))  # 0 <= x < y
quotient = _on_integers(2, int64, lambda builder, x, y: builder.udiv(x, y))  # Of numbers that aren't negative.
remainder = _on_integers(2, int64, lambda builder, x, y: builder.urem(x, y))
# A bit for each of the 16 bytes at an address that may be this byte, in either letter case.
places_of = _on_integers(2, int64, _places_of)
lowest_bit = _on_integers(1, int64, lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))
machine_at = _view_of(structs.Machine)
column_at = _view_of(structs.Column)
universe_at = _view_of(structs.Universe)
episode_at = _view_of(structs.Episode)
entry_at = _view_of(structs.Entry)
line_at = _view_of(structs.Line)
encoding_at = _view_of(structs.Encoding)
