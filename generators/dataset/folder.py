"""A folder on this machine, or at a URI of one of PyArrow's file systems."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from paracosm.engine.files import atomic_write
from paracosm.engine.world import Name
from paracosm.generators.dataset.lease import leased
from paracosm.grammar.diagnostics import ParacosmError

_URI = re.compile(r"[A-Za-z][\w+.-]+://")
_SECRETS = re.compile(r"(?<=://).*@|\?.*")


def reason_of(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else str(error)


class Folder:
    """Names are relative to it, with `/` between their parts. Methods raise OSError."""

    def __init__(self, place: Name) -> None:
        self.shown = os.fspath(place)
        self._is_held: Callable[[], bool] | None = None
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
        try:
            self.system.move(self.path_of(name), self.path_of(target))
        except NotImplementedError:  # Azure, without a hierarchical namespace.
            self.system.copy_file(self.path_of(name), self.path_of(target))
            self.remove(name)

    def remove(self, name: str) -> None:
        """One file."""
        with suppress(FileNotFoundError):
            self.system.delete_file(self.path_of(name))

    def remove_if_empty(self, name: str) -> None:
        with suppress(OSError):
            if self.is_local:
                os.rmdir(self.path_of(name))
            elif not self.names(name):
                self.system.delete_dir(self.path_of(name))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuses if another run is writing here. Whoever has this very object may lock it again."""
        with ExitStack() as held:
            if self._is_held is None:
                if isinstance(self.place, Path):
                    held.enter_context(atomic_write.locked(self.place, is_folder=True))
                    self._is_held = lambda: True
                else:
                    self._is_held = held.enter_context(leased(self))
                held.callback(setattr, self, "_is_held", None)
            yield

    def require_locked(self) -> None:
        if not (self._is_held and self._is_held()):
            raise ParacosmError(f"another run has taken over {self}, so this one has stopped")
