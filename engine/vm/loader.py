"""The compiled machine: one object file, built once and then loaded without importing Numba.

Numba's own cache would cost every process most of a second, and it misses edits to helpers in other files.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from paracosm.grammar.diagnostics import ParacosmError

PREFIX = "paracosm_"
_HERE = Path(__file__).parent
_WORD, _BYTES = ctypes.c_int64, ctypes.c_char_p
_lock = threading.Lock()


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = llvm.get_host_cpu_features().flatten()
    return target.create_target_machine(llvm.get_host_cpu_name(), features, 3, codemodel="jitdefault", jit=True)


class Library:
    """The machine's entry points. ctypes releases the GIL while one runs."""

    def __init__(self, object_file: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        self.execute: int = self._address("execute")
        self.transact = self._function("transact", _WORD, _WORD, _WORD, _BYTES, _WORD)
        self.transact_many = self._function("transact_many", _WORD, _BYTES, _WORD, _WORD, _BYTES, _WORD)
        self.copy_journal = self._function("copy_journal", _WORD, _WORD, _WORD, _WORD)
        self.seal_constant = self._function("seal_constant", _WORD, _WORD, _WORD)
        self._engine.detach()  # Never freed: a thread may still be running the machine when Python shuts down.

    def _address(self, name: str) -> int:
        address: int = self._engine.get_function_address(PREFIX + name)
        return address

    def _function(self, name: str, *parameters: Any) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(_WORD, *parameters)(self._address(name))


def _file_name() -> str:
    """It changes with the sources, the compiler and the processor."""
    host = (llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features())
    digest = hashlib.sha256(repr(host).encode())
    for path in [*sorted(_HERE.glob("*.py")), _HERE.parent / "limits.py"]:
        digest.update(path.read_bytes())
    return f"machine-{digest.hexdigest()[:20]}.o"


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("PARACOSM_CACHE"):
        yield Path(chosen)
        return
    yield _HERE / "__pycache__"
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "paracosm"


def _compile() -> bytes:
    print("paracosm: compiling the machine. This happens once and takes about 20 s.", file=sys.stderr, flush=True)
    # In a process of its own, so that Numba's settings and memory stay out of this one.
    command = [sys.executable, "-m", "paracosm.engine.vm.build"]
    built = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    if built.returncode:
        raise ParacosmError(f"the machine could not be compiled:\n{built.stderr.decode(errors='replace')[-3000:]}")
    return built.stdout


def _sealed(content: bytes) -> bytes:
    return content + hashlib.sha256(content).digest()


@cache
def _load() -> Library:
    name = _file_name()
    for folder in _folders():
        try:
            kept = (folder / name).read_bytes()
        except OSError:
            continue
        if kept == _sealed(kept[:-32]):
            return Library(kept[:-32])
    content = _compile()
    for folder in _folders():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(_sealed(content))
            os.chmod(file.name, 0o644)
            os.replace(file.name, folder / name)
            break
        except OSError:
            continue
    return Library(content)


@cache
def library() -> Library:
    with _lock:
        return _load()
