"""`paracosm play`: solve a task by hand."""

from __future__ import annotations

import io
import shlex
import sys
from contextlib import suppress
from typing import Any

from paracosm.cli.output import compact, counted, say, show_outcome, show_request
from paracosm.cli.parameters import Folder, Index, Simulate, SimulateCache, SimulateModel, simulator_of, task_at

_HELP = """Call a tool with its values in order, by name, or as JSON:
  tool first "second value"      tool name=value      tool {"name": "value"}
End with one of:
  finish      finish ANSWER      :decline POLICY ROW
Also: :tools  :reset  :solution  :quit"""


def play(
    folder: Folder,
    index: Index = 0,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
) -> None:
    """Solve a task by hand, with the tools that an agent gets."""
    with suppress(ImportError):
        import readline  # noqa: F401  It gives `input` a history, where the platform has it.
    task = task_at(folder, index, simulator_of(simulate, simulate_model, simulate_cache))
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    episode, tools = task.start(), {tool["name"]: tool for tool in task.tools}
    show_request(task, index)
    _list_tools(tools)
    while not episode.finished and not episode.truncated:
        try:
            name, _, rest = input("\n> ").strip().partition(" ")
        except EOFError:
            break
        if name == ":quit":
            break
        if name == ":reset":
            episode.reset()
            say("Back at the start.")
        elif name == ":solution":
            say("\n".join(f"{call.name} {compact(call.arguments)}" for call in task.solution))
        elif name == ":decline" and len(words := rest.split(maxsplit=1)) == 2:
            say(episode.call("finish", {"declined": [{"policy": words[0], "row": words[1]}]}).text)
        elif name.startswith(":") or name in ("help", "?"):
            _list_tools(tools)
        elif name:
            try:
                result = episode.call(name, _arguments(rest.strip(), tools[name]) if name in tools else None)
                say(result.text, None if result.ok else "red")
            except ValueError as error:
                say(f"{error}.\n{_HELP}", "red")
    show_outcome(episode.changes(), episode.score())


def _list_tools(tools: dict[str, Any]) -> None:
    say("\nTools", "bold")
    for name, tool in tools.items():
        parameters = tool["parameters"]["properties"].items()
        say(f"{name}({', '.join(_parameter(*each) for each in parameters)})  {tool['description']}".rstrip())
    say(f"\n{_HELP}")


def _parameter(name: str, schema: dict[str, Any]) -> str:
    labels = [label for label in schema.get("enum", []) if label is not None]
    return f"{name}: {' | '.join(map(str, labels))}" if labels else name


def _arguments(line: str, tool: dict[str, Any]) -> dict[str, Any] | str:
    schemas = tool["parameters"]["properties"]
    if line.startswith("{"):
        return line
    if tool["name"] == "finish" and line.startswith("declined="):
        return f'{{"declined": {line.removeprefix("declined=")}}}'
    # With one value to give, the whole line is that value, spaces and all.
    whole = (len(schemas) == 1 or tool["name"] == "finish") and line[:1] not in ("", '"', "'")
    words = [line] if whole and line.partition("=")[0] not in schemas else shlex.split(line)
    found: dict[str, Any] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name not in schemas:
            name, value = next((each for each in schemas if each not in found), ""), word
        if not name:
            raise ValueError(
                f"{tool['name']} takes {counted(len(schemas), 'value')}; put one that has spaces in quotes"
            )
        found[name] = value  # A tool takes any value as its JSON text.
    return found
