"""A world's bytecode as plain numbers, which another process can take over in place of compiling.

Routines call one another by offset. Only a few constants are addresses, of tables in the code or of the process's own
objects, and an image lists where those stand.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paracosm.engine import lexicon
from paracosm.engine.compiler import letter_case
from paracosm.engine.compiler.linker import LOCK, Code, Routine
from paracosm.engine.routines.definitions import Definition
from paracosm.engine.scoring import messages
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES
from paracosm.grammar.diagnostics import Source, Span
from paracosm.grammar.program import Program

Numbers = NDArray[np.int64]


class Image(NamedTuple):
    words: Numbers  # Each address has given way to its offset from what it points into.
    addresses: Numbers  # Rows of a word's position, and which of `_origins` it points into.
    routines: Numbers  # Rows of an offset and a length.
    spans: Numbers  # Rows of an instruction's offset, a source's number, a start and an end, in order.
    names: dict[str, int]  # For the routines that Python can ask for again, their rows.
    sources: list[tuple[str, str | None]]  # Each one's name, and its text unless it is a file of the world.


def _origins(code: Code) -> list[Callable[[], int]]:
    """Whatever the compiler takes the address of must be listed here."""
    return [
        lambda: code.base,
        lambda: code.external,
        lambda: messages.lexicon_table().buffer_info()[0],
        *(partial(lexicon.address, kind) for kind in ("given", "family", "word")),
        *(partial(letter_case.table_address, convert) for convert in letter_case.CONVERSIONS),
    ]


def has_address(numbers: Numbers) -> bool:
    """Whether any may point into this process's memory. Only Linux lists that, so elsewhere any may."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            bounds = [int(end, 16) for line in maps for end in line.split()[0].split(b"-")]
    except OSError:
        return True
    ends = np.array(sorted(end for end in bounds if end < 2**63), np.int64)
    return bool((ends.searchsorted(numbers[numbers >= 2**32], "right") % 2).any())


def _namer(program: Program) -> Callable[[Hashable], str | None]:
    """Names a routine's key in the same way in every process, if it is made of the program's declarations."""
    groups: list[Iterable[object]] = [program.all_intents.values(), program.jobs.values(), program.tools.values()]
    groups += [program.entities, [field for entity in program.entities for field in entity.fields]]
    numbers = {id(each): f"#{group}.{at}" for group, own in enumerate(groups) for at, each in enumerate(own)}

    def name_of(part: Hashable) -> str | None:
        if isinstance(part, tuple):
            names = [name for each in part if (name := name_of(each))]
            return f"({', '.join(names)})" if len(names) == len(part) else None
        if isinstance(part, Definition) and not part.plain.__closure__:
            return f"{part.plain.__module__}:{part.plain.__code__.co_firstlineno}"
        return repr(part) if part is None or isinstance(part, int | str) else numbers.get(id(part))

    return name_of


def image_of(code: Code, files: Sequence[Source]) -> Image | None:
    """Of code that was all compiled here. None if a constant seems to be an address that couldn't be set again."""
    with LOCK:
        content, tables, texts = code.placed()
        linked = {key: routine for key, routine in code.routines.copy().items() if routine.address}
        spans = sorted(code.spans.items())
    words = np.frombuffer(bytearray(content), np.int64)
    is_data = np.ones(len(words), bool)
    for routine in linked.values():
        is_data[routine.offset // 8 : (routine.offset + HEADER_BYTES + routine.length * INSTRUCTION_BYTES + 7) // 8] = 0
    data, origins = np.flatnonzero(is_data), [origin() for origin in _origins(code)]
    addresses = []
    for number, targets in enumerate([[code.base + at for at in tables], *([each] for each in origins[1:])]):
        found = data[np.isin(words[data], targets)]
        words[found] -= origins[number]
        addresses.append(np.stack([found, np.full(len(found), number)], axis=1))
    if has_address(np.setdiff1d(words[data], texts)):
        return None
    sources = {source: at for at, source in enumerate(dict.fromkeys([*files, *(span.source for _, span in spans)]))}
    name_of = _namer(code.layout.program)
    return Image(
        words,
        np.concatenate(addresses),
        np.array([(routine.offset, routine.length) for routine in linked.values()], np.int64),
        np.array([(offset, sources[span.source], span.start, span.end) for offset, span in spans], np.int64),
        {name: at for at, key in enumerate(linked) if (name := name_of(key))},
        [(source.name, None if at < len(files) else source.text) for source, at in sources.items()],
    )


def restore(code: Code, files: Sequence[Source], image: Image) -> bool:
    """False, with nothing changed, if the code already holds something else."""
    words, (positions, origins) = image.words.copy(), image.addresses.reshape(-1, 2).T
    for number in np.unique(origins).tolist():
        words[positions[origins == number]] += _origins(code)[number]()
    routines = [Routine("", 0, _never, offset, length) for offset, length in image.routines.reshape(-1, 2).tolist()]
    name_of = _namer(code.layout.program)

    def find(key: Hashable) -> Routine | None:
        return routines[image.names[name]] if (name := name_of(key)) in image.names else None

    with LOCK:
        if not code.adopt(words.tobytes(), routines, find):
            return False
        sources = [files[at] if text is None else Source(name, text) for at, (name, text) in enumerate(image.sources)]
        code.spans = _Spans(image.spans.reshape(-1, 4), sources)
    return True


def _never(*_: object) -> None:
    raise AssertionError("a restored routine is never compiled")


class _Spans(dict[int, Span]):
    """Few are ever asked for, so those of an image stay numbers until then."""

    def __init__(self, rows: Numbers, sources: Sequence[Source]) -> None:
        self._rows, self._offsets, self._sources = rows, rows[:, 0].copy(), sources

    def get(self, offset: int, default: Any = None) -> Any:
        if offset not in self and (at := self._offsets.searchsorted(offset)) < len(self._rows):
            found, source, start, end = self._rows[at].tolist()
            self[found] = Span(self._sources[source], start, end)
        return super().get(offset, default)
