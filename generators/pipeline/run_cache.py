"""Keeps what preparing a run gives, so that the next run of the same world needs no trials and no compiling.

An entry holds JSON and arrays of numbers, never a pickle: the services that preparation added, the trials' results by
name, and the bytecode. A run on a user's own tables, or with functions of theirs, is never kept.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterable
from dataclasses import asdict, astuple
from functools import cache
from pathlib import Path
from typing import Any

import lark
import numpy as np
import pyarrow as pa

from paracosm.engine.compiler import code_image
from paracosm.engine.files import cache_files
from paracosm.engine.plan import Kind
from paracosm.engine.world import World
from paracosm.generators.conversations.maker import Requests
from paracosm.generators.dataset.writer import versions
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.options import Options
from paracosm.generators.pipeline.quotas import QuotaPlan
from paracosm.generators.pipeline.shards import Run
from paracosm.generators.quota import Quota
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.grammar import loader

_PACKAGE = Path(__file__).parents[2]
_UNTRIED = {"tasks", "seed", "split", "universes"}  # No trial depends on these options.
_ARRAYS = ("words", "addresses", "routines", "spans")


def _source_files() -> dict[str, int]:
    """With the time at which each was last changed."""
    found: dict[str, int] = {}
    for part in ("grammar", "engine", "generators"):
        for folder, folders, names in os.walk(_PACKAGE / part):
            folders[:] = sorted({*folders} - {"__pycache__"})
            found |= {path: os.stat(path).st_mtime_ns for path in (f"{folder}/{name}" for name in sorted(names))}
    return found


@cache
def _source() -> tuple[str, dict[str, int]]:
    """A hash of the package, and the files that it was taken from."""
    digest, files = hashlib.sha256(), _source_files()
    for path in files:
        with open(path, "rb") as file:
            content = file.read()
        digest.update(f"{os.path.basename(path)} {len(content)} ".encode() + content)
    return digest.hexdigest(), files


def key_of(world: World, options: Options) -> str | None:
    """A hash of all that preparation depends on, or None if this run can't be kept."""
    if not cache_files.room() or world.externals.given or world.omitted or options.events:
        return None
    try:
        package = _source()[0], sys.version, sys.byteorder, versions(), lark.__version__, np.__version__
    except OSError:
        return None
    files = [(name, source.name, source.text) for name, source in world.sources.items()]
    asked = options.model_dump_json(exclude=_UNTRIED)
    return hashlib.sha256(json.dumps([package, files, world.requested, asked]).encode()).hexdigest()


def keep(key: str, asked: World, run: Run) -> None:
    """`run` was prepared from `asked`. Whatever it has compiled since is kept too."""
    world, code = run.world, run.world.code
    try:
        if code.is_adopted or _source_files() != _source()[1]:  # Routines are read late, so an edit may be in the code.
            return
    except OSError:
        return
    image = code_image.image_of(code, [*world.sources.values()])
    tables, setting = {code.base + offset for offset in code.placed()[1]}, asdict(run.setting)
    addresses = [name for name, value in setting.items() if value in tables]
    setting |= {name: setting[name] - code.base for name in addresses}
    if image is None or code_image.has_address(np.array([*setting.values()], np.int64)):
        return
    arrays = [getattr(image, name) for name in _ARRAYS]
    entry = {
        "world": None if world is asked else [_added(asked, world), world.requested],
        "shares": [*run.plan.shares.items()],
        "intents": [(quota, _names(intents)) for quota, intents in run.intents.items()],
        "jobs": [(quota, _names(jobs)) for quota, jobs in run.jobs.items()],
        "requests": [_names(run.requests.allowed), _names(run.requests.forbidden)],
        "setting": setting,
        "addresses": addresses,
        "held_out": astuple(run.held_out),
        "losses": run.losses,
        "image": [image.names, image.sources, [array.size for array in arrays]],
    }
    text = json.dumps(entry).encode()
    content = b"".join([text, b" " * (-(len(text) + 1) % 8), b"\n", *(array.tobytes() for array in arrays)])
    cache_files.write(key, len(content).to_bytes(8, "little") + pa.compress(content, "zstd", asbytes=True))


def _added(asked: World, world: World) -> dict[str, str | None]:
    return {name: None if asked.texts.get(name) == text else text for name, text in world.texts.items()}


def _names(declared: Iterable[Any]) -> list[str]:
    return [each.name for each in declared]


def _quota(members: list[Any]) -> Quota:
    return Quota(Kind(members[0]), *members[1:])


def kept_run(key: str, asked: World, options: Options) -> Run | None:
    """None too if the world is the one asked for, and has already compiled something."""
    if (stored := cache_files.read(key)) is None:
        return None
    content = pa.decompress(stored[8:], int.from_bytes(stored[:8], "little"), "zstd", asbytes=True)
    entry = json.loads(content[: (start := content.index(b"\n") + 1)])
    names, sources, sizes = entry["image"]
    words, addresses, routines, spans = np.split(np.frombuffer(content, np.int64, offset=start), np.cumsum(sizes)[:-1])
    world = asked
    if entry["world"]:
        added, requested = entry["world"]
        texts = {name: asked.texts[name] if text is None else text for name, text in added.items()}
        world = World(loader.load_texts(texts, requested), None)
    image = code_image.Image(words, addresses, routines, spans, names, sources)
    if not code_image.restore(world.code, [*world.sources.values()], image):
        return None
    intents, jobs, setting = world.program.intents, world.program.jobs, entry["setting"]
    return Run(
        world,
        options,
        QuotaPlan.of(options, {_quota(quota): share for quota, share in entry["shares"]}, 0),
        {_quota(quota): [intents[name] for name in own] for quota, own in entry["intents"]},
        {_quota(quota): [jobs[name] for name in own] for quota, own in entry["jobs"]},
        RunSettings(**setting | {name: world.code.base + setting[name] for name in entry["addresses"]}),
        HeldOut(*entry["held_out"]),
        requests=Requests(*([intents[name] for name in own] for own in entry["requests"])),
        losses=tuple(entry["losses"]),
    )
