"""The commands that run one universe: `query` and `replay`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import paracosm
from paracosm.adapters import jsonlines
from paracosm.cli.parameters import Data, Size, Worlds, universe_of

if TYPE_CHECKING:
    from paracosm.engine.universe import Universe

_EXAMPLE = '{"id": "first", "calls": [{"name": "a_tool", "arguments": {}}]}'

Seed = Annotated[int, Option(help="The same seed gives the same universe.")]


def query(
    names: Worlds,
    expression: Annotated[str, Argument(metavar="EXPRESSION", help="Such as 'len(Person)'.")],
    data: Data = None,
    seed: Seed = 0,
    size: Size = None,
) -> None:
    """Print the value of an expression as JSON."""
    print(json.dumps(universe_of(paracosm.load(names), data, seed, size).query(expression)))


def replay(
    names: Worlds,
    episodes: Annotated[Path, Argument(metavar="EPISODES.jsonl", help="An episode on each line; - reads stdin.")],
    data: Data = None,
    seed: Seed = 0,
    size: Size = None,
) -> None:
    """Run recorded calls, each episode from a fresh state, and print a line of results for each."""
    universe = universe_of(paracosm.load(names), data, seed, size)
    place, number = "stdin" if str(episodes) == "-" else episodes, 0
    for number, line in _lines(episodes):
        try:
            print(_replay(universe, _episode(line), number))
        except paracosm.ParacosmError as error:
            raise paracosm.ParacosmError(f"{place}, line {number}: {error}") from None
    if not number:
        raise paracosm.ParacosmError(f"{place} is empty; put an episode on each line, as in {_EXAMPLE}")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
        yield from jsonlines.numbered(file)


def _episode(line: bytes) -> dict[str, Any]:
    episode = jsonlines.parsed(line, "episode")
    if not isinstance(episode, dict) or not isinstance(episode.get("calls"), list):
        raise paracosm.ParacosmError(f"an episode needs a list of `calls`, as in {_EXAMPLE}")
    for position, call in enumerate(episode["calls"], 1):
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            raise paracosm.ParacosmError(f"call {position} needs a `name`, as in {_EXAMPLE}")
    return episode


def _replay(universe: Universe, recorded: dict[str, Any], number: int) -> str:
    """A result's text is passed on as it is, so no amount is rounded on the way."""
    episode, outcomes = universe.start(recorded.get("user")), []
    for call in recorded["calls"]:
        result = episode.call(call["name"], call.get("arguments"))
        outcomes.append(
            f'{{"ok":true,"result":{result.text}}}'
            if result.ok
            else f'{{"ok":false,"error":{json.dumps(result.text)}}}'
        )
    return f'{{"id":{json.dumps(recorded.get("id", number))},"calls":[{",".join(outcomes)}]}}'
