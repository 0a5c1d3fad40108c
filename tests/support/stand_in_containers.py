"""Builds and runs a Dockerfile without a container engine, in Linux's namespaces.

A container is a folder of its own as `/`, in which this machine's programs and Python stand in for the base image. So
`FROM` and `RUN pip install` are left out, and everything else runs as written, at the paths that it names.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import llvmlite
import pytest

from paracosm.engine.vm import loader

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/sbin", "/usr")
_MOUNTED = [
    each for each in (*_SYSTEM, sys.base_prefix, sys.prefix, Path(llvmlite.__file__).parents[1]) if os.path.exists(each)
]
_ENTER = """
root=$1 hosts=$2; shift 2
while [ "$1" != -- ]; do mkdir -p "$root$1" && mount --rbind "$1" "$root$1" || exit 125; shift; done; shift
mount --bind "$hosts" "$root/etc/hosts" && exec chroot "$root" "$@"
"""
# It brings loopback up (SIOCSIFFLAGS, IFF_UP), and lasts until its input is closed.
_KEEPER = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
print("up", flush=True)
sys.stdin.read()
"""


class Container:
    def __init__(self, engine, root):
        self.engine, self.root, self.command = engine, root, []
        path = [str(Path(sys.executable).parent), "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
        self.environment = {"PATH": os.pathsep.join(path), "PARACOSM_CACHE": str(engine.machines)}

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def start(self, *command, **environment):
        """The mounts are in a namespace of its own, so they end with it."""
        network = ["nsenter", f"--target={self.engine.keeper}", "--user", "--net", "--preserve-credentials"]
        enter = ["unshare", "--mount", "sh", "-c", _ENTER, "sh", self.root, self.engine.hosts]
        whole = [*network, *enter, *_MOUNTED, self.engine.machines, "--", *command]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(whole, env=self.environment | environment, text=True, **pipes)

    def run(self, *command, status=0, **environment):
        with self.start(*command, **environment) as process:
            printed, _ = process.communicate(timeout=300)
        assert process.returncode == status, printed
        return printed


class Engine:
    def __init__(self, home, keeper, names):
        self.home, self.keeper, self.hosts, self.machines = home, keeper, home / "hosts", home / "machines"
        self.hosts.write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
        self.machines.mkdir()
        loader.library()  # An image finds this process's machine, in place of compiling the same again.
        for path in (path for folder in loader.cache_folders() for path in folder.glob(loader._file_name())):
            shutil.copy(path, self.machines)
        (home / "layers").mkdir()

    def create(self, context, root):
        """Layers are kept, as Docker keeps them."""
        below, key = self.home / "layers/base", hashlib.sha256()
        (below / "tmp").mkdir(parents=True, exist_ok=True)
        container = Container(self, below)
        for line in (context / "Dockerfile").read_text().splitlines():
            word, _, rest = line.partition(" ")
            key.update(line.encode() + ((context / rest.split()[0]).read_bytes() if word == "COPY" else b""))
            if word == "ENV":
                container.environment.update([rest.split("=")])
            elif word == "CMD":
                container.command = json.loads(rest)
            elif word != "FROM" and not line.startswith("RUN pip install "):
                container.root = self.home / "layers" / key.hexdigest()
                if not container.root.exists():
                    subprocess.run(["cp", "-al", below, container.root], check=True)
                    _build(container, context, word, rest)
                below = container.root
        subprocess.run(["cp", "-al", below, root], check=True)
        container.root = root
        return container


def _build(container, context, word, rest):
    if word == "COPY":
        source, target = rest.split()
        container.path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(context / source, container.path(target))
    else:
        container.run("sh", "-c", {"RUN": rest, "WORKDIR": f"mkdir -p {rest}"}[word])


@contextmanager
def engine(home, names):
    """Its containers share a network that has only loopback, for which `names` stand."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("stand-ins for containers need Linux's unshare and nsenter")
    command = ["unshare", "--user", "--net", "--map-root-user", sys.executable, "-Ic", _KEEPER]
    with subprocess.Popen(
        command, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    ) as keeper:
        if not keeper.stdout.readline():
            pytest.skip(f"namespaces can't be made here: {keeper.stderr.read().strip()}")
        yield Engine(home, keeper.pid, names)
