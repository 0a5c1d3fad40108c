"""`paracosm play`: solve a task by hand."""

from __future__ import annotations

import io
import shlex
import sys
from contextlib import suppress
from typing import Any

import paracosm
from paracosm.cli.output import compact, counted, named, say, show_outcome, show_request
from paracosm.cli.parameters import Folder, Index, Simulate, SimulateCache, SimulateModel, simulator_of, task_at

_CALLING = """Call a tool with its values in order, by name, or as JSON:
  tool first "second value"      tool name=value      tool {"name": "value"}"""
_ENDING = """End with one of:
  finish      finish ANSWER      :decline POLICY ROW"""
_ENDING_OF_A_JOB = """Note these as you go, and `finish` sends them. Put a value that has spaces in quotes:
  :outcome ROW OUTCOME      :report LABEL VALUE      :report LABEL GROUP VALUE      :decline POLICY ROW"""
_TALKING = "Any other line is a message to the user, who ends the conversation."
_NOTES = {  # By command and number of words: the parameter of a job's `finish`, and the members of its item.
    (":outcome", 2): ("outcomes", ("row", "outcome")),
    (":report", 2): ("report", ("label", "value")),
    (":report", 3): ("report", ("label", "group", "value")),
    (":decline", 2): ("declined", ("policy", "row")),
}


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
    from paracosm.adapters.turn_loop import Turn, TurnLoop, as_turns, chat_tools, is_conversation

    task = task_at(folder, index, simulator_of(simulate, simulate_model, simulate_cache))
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    episode, tools = task.start(), {tool["name"]: tool for tool in chat_tools(task)}
    loop, is_talk = TurnLoop(episode), is_conversation(task)
    ending = _TALKING if is_talk else _ENDING_OF_A_JOB if task.plan.job else _ENDING
    guide = f"{_CALLING}\n{ending}\nAlso: :tools  :reset  :solution  :quit"

    timeline: list[str] = []  # It is kept for the end, since it tells the branch.

    def take(turn: Turn) -> None:
        for response in loop.take(turn):
            say(f"User: {response.text}" if response.role == "user" else response.text, None if response.ok else "red")
        timeline.extend(f"At turn {loop.turns}: {sentence}" for sentence in episode.happened[len(timeline) :])

    notes: dict[str, list[dict[str, str]]] = {}
    show_request(task, index)
    _list_tools(tools, guide)
    while not loop.is_over:
        try:
            name, _, rest = input("\n> ").strip().partition(" ")
        except EOFError:
            break
        if name == ":quit":
            break
        if name == ":reset":
            episode.reset()
            loop = TurnLoop(episode)
            notes.clear()
            timeline.clear()
            say("Back at the start.")
        elif name == ":solution":
            for turn in as_turns(task, task.solution):
                say(next((f"{tool} {compact(arguments)}" for tool, arguments in turn.calls), turn.text))
        elif task.plan.job and name in (":outcome", ":report", ":decline"):
            say("Noted." if _note(notes, name, rest) else _ENDING_OF_A_JOB)
        elif name == "finish" and notes and not rest:
            take(Turn(calls=[(name, notes)]))
        elif name == ":decline" and not is_talk and len(words := rest.split(maxsplit=1)) == 2:
            take(Turn(calls=[("finish", {"declined": [{"policy": words[0], "row": words[1]}]})]))
        elif name.startswith(":") or (name in ("help", "?") and not (is_talk and rest)):
            _list_tools(tools, guide)
        elif name and is_talk and name not in tools:
            take(Turn(f"{name} {rest}"))
        elif name:
            try:
                take(Turn(calls=[(name, _arguments(rest.strip(), tools[name]) if name in tools else None)]))
            except ValueError as error:
                say(f"{error}.\n{guide}", "red")
    if timeline:
        say("\nEvents", "bold")
        say("\n".join(timeline))
    show_outcome(episode.changes(), episode.score())
    match = paracosm.match_rivals(episode)
    for title, found in (
        ("Missed", match.missed),
        ("Wrongly acted on", match.needless),
        ("Rivals matched", match.rivals),
    ):
        if found:
            say(f"{title}: {', '.join(map(named, found))}")


def _note(notes: dict[str, list[dict[str, str]]], command: str, line: str) -> bool:
    """A later note on the same record or figure replaces the earlier one."""
    try:
        words = shlex.split(line)
        parameter, members = _NOTES[command, len(words)]
    except (KeyError, ValueError):
        return False
    subject = slice(None) if parameter == "declined" else slice(-1)
    others = [item for item in notes.get(parameter, []) if [*item.values()][subject] != words[subject]]
    notes[parameter] = [*others, dict(zip(members, words, strict=True))]
    return True


def _list_tools(tools: dict[str, Any], guide: str) -> None:
    say("\nTools", "bold")
    for name, tool in tools.items():
        parameters = tool["parameters"]["properties"].items()
        say(f"{name}({', '.join(_parameter(*each) for each in parameters)})  {tool['description']}".rstrip())
    say(f"\n{guide}")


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
