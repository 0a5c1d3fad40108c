"""Assembles the templates, once, into the table from which the translator copies.

The table starts with the offset of each template's first `Line`, and one more for the end. LLVM assembles each line
with a marker in place of its operand, which shows where the translator must write the real one.
"""

from __future__ import annotations

import array
import re
from itertools import accumulate
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from paracosm.engine.vm.opcodes import ENTRANCE_BYTES, Blank, Op, Part
from paracosm.engine.vm.structs import COLUMN_BYTES, LINE_BYTES, Column, Encoding, Line, Machine
from paracosm.engine.vm.templates import BIAS, JUMP_BYTES, templates

_BYTE, _HALF = b"\x5a", b"\x5d\x5c\x5b\x5a"
_NUMBER = re.compile(r"\{(?:(\d+)\*)?(\w+)([+-]\d+)?\}")
_BIT = re.compile(r"bit\((\w)\)")
_LABEL = re.compile(r"\b(slow|next|jump|stop|leave)\b")
_START = "lines start here"


class _Source(NamedTuple):
    """A line with `#` for its blank, and the markers to try there."""

    text: str
    markers: tuple[bytes, ...] = (b"",)
    blank: Blank = Blank.A
    scale: int = 0
    addend: int = 0

    def spelled(self, marker: bytes) -> str:
        return self.text.replace("#", str(int.from_bytes(marker, "little")))


def _parsed(text: str) -> _Source:
    text = re.sub(r"\br\[(\w)\]", rf"qword ptr [rbx+{{8*\1-{BIAS}}}]", text)
    text = re.sub(r"\bm\.(\w+)", lambda field: f"qword ptr [rbp+{getattr(Machine, field[1]).offset}-{BIAS}]", text)
    text = re.sub(
        r"column\[(\w)\]\.(\w+)",
        lambda field: f"qword ptr [r14+{{{COLUMN_BYTES}*{field[1]}+{getattr(Column, field[2]).offset}}}]",
        text,
    )
    if found := _LABEL.search(text):
        return _Source(_LABEL.sub("END+#", text), (_HALF,), Blank[found[1].upper()], 1)
    if found := _BIT.search(text):
        return _Source(_BIT.sub("#", text), (_BYTE,), Blank[found[1].upper()], 1)
    if found := _NUMBER.search(text):
        scale, addend = int(found[1] or 1), int(found[3] or 0)
        return _Source(_NUMBER.sub("#", text, 1), (_HALF, _BYTE), Blank[found[2].upper()], scale, addend)
    return _Source(text)


def _assembled(lines: list[str], target: Any) -> dict[str, bytes]:
    """Each line is put after a byte that has its size."""
    program = [".intel_syntax noprefix", ".text", f'.ascii "{_START}"']
    for at, line in enumerate(lines):
        program += [f".byte .Lend{at}-.Lstart{at}", f".Lstart{at}:", line.replace("END", f".Lend{at}"), f".Lend{at}:"]
    llvm.initialize_native_asmparser()
    module = llvm.parse_assembly(
        "\n".join(f'module asm "{line}"' for line in (x.replace('"', r"\22") for x in program))
    )
    module.triple = llvm.get_process_triple()
    rest = target.emit_object(module).partition(_START.encode())[2]
    codes = {}
    for line in lines:
        codes[line], rest = rest[1 : 1 + rest[0]], rest[1 + rest[0] :]
    return codes


def _encoding(code: bytes, marker: bytes) -> Encoding:
    return Encoding(*array.array("q", code.ljust(16, b"\0")), len(code), code.rindex(marker), len(marker))


def _encodings(source: _Source, codes: dict[str, bytes]) -> tuple[Encoding, Encoding]:
    """For any value, and for one that fits in a byte."""
    forms = [_encoding(codes[source.spelled(marker)], marker) for marker in source.markers]
    return forms[0], min(forms, key=lambda form: form.size)


def template_table(target: Any) -> bytes:
    sources = [[_parsed(line.strip()) for line in re.split("[;\n]", text) if line.strip()] for text in templates()]
    spellings = {source.spelled(marker) for template in sources for source in template for marker in source.markers}
    codes = _assembled(sorted(spellings), target)
    sizes = [sum(_encodings(source, codes)[0].size for source in template) for template in sources]
    assert sizes[2 * Op.JUMP] == JUMP_BYTES and sizes[Part.ENTRANCE] <= ENTRANCE_BYTES
    starts = accumulate((LINE_BYTES * len(template) for template in sources), initial=8 * (len(sources) + 1))
    lines = [
        b"".join(map(bytes, (Line(source.blank, source.scale, source.addend), *_encodings(source, codes))))
        for template in sources
        for source in template
    ]
    return array.array("q", starts).tobytes() + b"".join(lines)
