"""A folder on this machine, or at a URI of one of PyArrow's file systems."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from paracosm.engine.world import Name
from paracosm.grammar.diagnostics import ParacosmError

_URI = re.compile(r"[A-Za-z][\w+.-]+://")
_SECRETS = re.compile(r"(?<=://).*@|\?.*")


def reason_of(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else str(error)


class Folder:
    """Names are relative to it, with `/` between their parts. Methods raise OSError."""

    def __init__(self, place: Name) -> None:
        self.shown = os.fspath(place)
        self.place: Path | str = Path(place).absolute()
        self.system, self._root = fs.LocalFileSystem(), self.place.as_posix()
        if _URI.match(self.shown):
            self.place, self.shown = self.shown, _SECRETS.sub("", self.shown)
            try:
                self.system, self._root = fs.FileSystem.from_uri(self.place)
            except (pa.ArrowException, OSError) as error:
                problem = str(error).replace(self.place, self.shown)
                raise ParacosmError(f"can't use {self.shown}: {problem}") from None
            if self.is_local:
                self.place = Path(self._root)

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.place,)

    def __str__(self) -> str:
        return self.shown

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def path_of(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}".rstrip("/") or "/"

    def exists(self, name: str = "") -> bool:
        return bool(self.system.get_file_info(self.path_of(name)).type != fs.FileType.NotFound)

    def names(self, name: str = "") -> set[str]:
        found = self.system.get_file_info(fs.FileSelector(self.path_of(name), allow_not_found=True))
        return {each.base_name for each in found}

    def sizes(self, name: str) -> dict[str, int]:
        """Of all the files below a folder, by their names in it."""
        top = self.path_of(name)
        found = self.system.get_file_info(fs.FileSelector(top, allow_not_found=True, recursive=True))
        return {each.path[len(top) + 1 :]: each.size for each in found if each.is_file}

    def read(self, name: str) -> bytes:
        with self.system.open_input_stream(self.path_of(name), compression=None) as stream:
            return bytes(stream.read())

    def write(self, name: str, content: bytes) -> None:
        # Object stores have no folders to make, and making a bucket is not our business.
        if self.is_local:
            self.system.create_dir(self.path_of(name.rpartition("/")[0]))
        with self.system.open_output_stream(self.path_of(name), compression=None) as stream:
            stream.write(content)

    def move(self, name: str, target: str) -> None:
        if self.is_local:
            self.system.create_dir(self.path_of(target.rpartition("/")[0]))
        self.system.move(self.path_of(name), self.path_of(target))

    def remove(self, name: str = "") -> None:
        """A file, or a folder with all that it holds."""
        with suppress(FileNotFoundError):
            is_file = self.system.get_file_info(self.path_of(name)).is_file
            (self.system.delete_file if is_file else self.system.delete_dir)(self.path_of(name))
