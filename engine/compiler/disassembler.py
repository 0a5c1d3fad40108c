"""Prints bytecode, with the source line that each part came from."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES, Op

_OPS = list(Op)


def disassemble(code: Code, *first: Routine) -> str:
    """Routines and all that they call."""
    for routine in first:
        code.link(routine)
    by_offset = {routine.offset: routine for routine in code.routines.values() if routine.address}
    routines = [*first]
    return "\n\n".join("\n".join(_lines(code, routine, by_offset, routines)) for routine in routines)


def _lines(code: Code, routine: Routine, by_offset: dict[int, Routine], routines: list[Routine]) -> Iterator[str]:
    yield f"{routine.name}:"
    shown = None
    first, count = struct.unpack_from("2i", code.region, routine.offset + 8)
    constants = dict(enumerate(struct.unpack_from(f"{count}q", code.region, routine.offset - 8 * count), first))
    for at in range(routine.length):
        offset = routine.offset + HEADER_BYTES + at * INSTRUCTION_BYTES
        span = code.spans.get(offset)
        if span and (place := f"{span.source.name}:{span.line}") != shown:
            shown = place
            yield f"       # {place}"
        number, *operands = struct.unpack_from("5i", code.region, offset)
        op, words = _OPS[number], []
        for position, (kind, operand) in enumerate(zip(op.operands, operands, strict=False)):
            if kind == "f" and by_offset[operand] not in routines:
                routines.append(by_offset[operand])
            match kind:
                case "r":
                    words.append(f"#{constants[operand]}" if operand in constants else f"r{operand}")
                case "j":
                    words.append(f"-> {at + 1 + operand // INSTRUCTION_BYTES}")
                case "f":
                    words.append(f"<{by_offset[operand].name}>")
                case "c":
                    words.append(f"[{code.layout.owners.get(operand, operand)}]")
                case "s":
                    words.append(repr(code.region[operand : operand + operands[position + 1]].decode()))
                case _:
                    words.append(str(operand))
        yield f"{at:5}  {op.name:<13} {', '.join(words)}".rstrip()
