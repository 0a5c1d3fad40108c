"""Writes small datasets in today's format, with rollouts and their scores, for tests/test_released.py.

    python scripts/freeze_format.py WORLD.world tests/released/format-N

Run it once for each new format. A folder that has been released is never written again.
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paracosm
from paracosm.grammar.program import Tool

STAMPING = """
entity Parcel:
    key code: id "P-{4}"
    mark: text = ""

external tool seal(parcel: Parcel) -> text

tool stamp(parcel: Parcel, mark: text):
    parcel.mark = mark

data parcels:
    for number in range(9):
        create Parcel()

intent stamp_parcel:
    given parcel: Parcel
    given mark = seal(parcel)
    ask "Stamp {parcel} with its seal."
    solve:
        stamp(parcel, mark)
    goal stamped: parcel.mark == mark
"""


class Sealer:
    """In place of a model."""

    def reply(self, tool: Tool, request: str) -> str:
        return json.dumps(f"seal {zlib.crc32(request.encode())}")


def datasets(world: Path, folder: Path, scratch: Path) -> Iterator[paracosm.Dataset]:
    (scratch / "stamping.world").write_text(STAMPING)
    stamping = paracosm.load(scratch / "stamping.world", simulator=Sealer())
    paracosm.invent(1, scratch / "invented", seed=1)
    requests: dict[str, tuple[Any, dict[str, Any]]] = {
        "own": (world, {"tasks": 12, "size": 60}),
        "workflows": (["mail", "harbour"], {"tasks": 8, "size": 60, "kinds": "workflow", "planted": 0.5}),
        "articles": ("almanac", {"tasks": 5, "size": 30}),
        "environments": (scratch / "invented", {"tasks": 4, "size": 40, "environments": 2}),
        "simulated": (stamping, {"tasks": 2, "kinds": "action"}),
        "jobs": (world, {"tasks": 5, "size": 30, "kinds": "job"}),
        "composed": ("harbour", {"tasks": 2, "size": 40, "kinds": "job", "level": 2}),
        "setups": ("retail", {"tasks": 4, "size": 30, "kinds": "action", "hops": 1}),
        "conversations": ("retail", {"tasks": 5, "size": 30, "kinds": "conversation"}),
    }
    for name, (source, options) in requests.items():
        paracosm.generate(source, out=folder / name, **options)
        yield paracosm.open_dataset(folder / name)


def played(episode: paracosm.Episode, calls: list[paracosm.Call]) -> list[dict[str, Any]]:
    """The wording of a refusal is free to change."""
    results = [episode.call(call.name, call.arguments) for call in calls]
    return [
        {"name": call.name, "arguments": call.arguments, "reply": result.text if result.ok else None}
        for call, result in zip(calls, results, strict=True)
    ]


def record(task: paracosm.Task, other: paracosm.Task) -> dict[str, Any]:
    """Its solution, the solution less its last step, doing nothing, and another task's solution."""
    rollouts, solution = [], task.solution
    for calls in (solution, solution[:-2] + solution[-1:], [paracosm.Call("finish", {})], other.solution[-2:]):
        episode = task.start()
        replies, score = played(episode, calls), episode.score()
        rollouts.append({"calls": replies, "reward": score.reward, "rubric": score.rubric})
    tools = [tool["name"] for tool in task.tools]
    return {"id": task.id, "prompt": task.prompt, "system": task.system, "tools": tools, "rollouts": rollouts}


def main(world: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(world, folder)
    with tempfile.TemporaryDirectory() as scratch:
        for dataset in datasets(world, folder, Path(scratch)):
            records = [record(task, dataset[index - 1]) for index, task in enumerate(dataset)]
            assert dataset.path
            dataset.path.with_suffix(".jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    universe = paracosm.open_dataset(folder / "own")[0].universe
    universe.write(folder / "tables")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
