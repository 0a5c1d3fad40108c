"""Which files of a folder are as `write` left them. Only those may be replaced, and they are read word for word."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits
from paracosm.engine.datafiles.decoding import read_text
from paracosm.engine.datafiles.text_cells import TOTAL
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

RECORD = ".checksums.json"
_KEY = "written_by_paracosm"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.name}:{hashlib.file_digest(file, 'sha256').hexdigest()}"


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.digests = set(json.loads(read_text(folder / RECORD, limits.MAX_FILE_BYTES))[_KEY])
        except (ParacosmError, ValueError, LookupError, TypeError, RecursionError):
            self.digests = set()

    def is_ours(self, path: Path) -> bool:
        return bool(self.digests) and (path.name == RECORD or _digest(path) in self.digests)

    def save(self, draft: Path, names: Sequence[str]) -> None:
        """It also lists the files that are being replaced, in case the run ends before all of them are."""
        digests = {_digest(draft / name) for name in names}
        old = (self.folder / name for name in names)
        digests |= self.digests.intersection(_digest(path) for path in old if path.is_file())
        (draft / RECORD).write_text(json.dumps({_KEY: sorted(digests)}, indent=2) + "\n", encoding="utf-8")


def is_verbatim(path: Path, entity: Entity, options: Mapping[str, Any]) -> bool:
    """For a CSV file. Without the record, which 0.1.0 didn't write and a copy may lack, its form tells."""
    record = Record(path.parent)
    try:
        if path.name != f"{entity}.csv" or path.stat().st_size > limits.MAX_FILE_BYTES:
            return False
        if record.digests:
            return record.is_ours(path)
        if not options.keys() >= set(FACTS) or options.keys() & {"missing", "quoting"}:
            return False
        content = path.read_bytes()
    except OSError:  # Reading the table reports it.
        return False
    header = ",".join(field.name for field in entity.stored)
    has_header = content.startswith((f"\ufeff{header}\r\n".encode(), f"\ufeff#,{header}\r\n".encode()))
    return has_header and not re.search(rf"\r\n{TOTAL},".encode(), content)
