"""Four tools that stand in for any number: an agent finds the world's tools through them, and calls them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from paracosm.engine.conversation.script import SAY
from paracosm.engine.episode import unknown
from paracosm.engine.task import Call, Task
from paracosm.engine.tools.arguments import BadCall, decode, encode, parse, require_members
from paracosm.engine.tools.schemas import tool_schema
from paracosm.engine.tools.task_tools import TASK_TOOLS
from paracosm.grammar.program import Program, Tool


def _schema(name: str, description: str, needed: list[str], /, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}
    return {"name": name, "description": description, "parameters": parameters}


_SERVICE = {"type": "string", "description": "A name that list_services gave."}
_TOOL = {"type": "string", "description": "A name that list_tools gave."}
_ARGUMENTS = {"type": "object", "description": "As describe_tool specifies them.", "additionalProperties": True}
SCHEMAS = [
    _schema("list_services", "List the services that you can use.", []),
    _schema("list_tools", "List one service's tools, and what each does.", ["service"], service=_SERVICE),
    _schema("describe_tool", "Show a tool's parameters, as a JSON Schema.", ["name"], name=_TOOL),
    _schema("call_tool", "Run one of a service's tools.", ["name"], name=_TOOL, arguments=_ARGUMENTS),
]
PARAMETERS = {schema["name"]: schema["parameters"] for schema in SCHEMAS}


def own_tools(task: Task) -> list[str]:
    """Those that belong to the task, and so to no service."""
    return [SAY] if task.plan.script else [*task.event_tools, *(schema["name"] for schema in TASK_TOOLS)]


def exact_json(value: Any) -> str:
    """The text of a parsed value. `json` can't write a Decimal, and a float would lose digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{encode(name)}:{exact_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(exact_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else encode(value)


def wrapped(call: Call) -> Call:
    return Call("call_tool", {"name": call.name, "arguments": call.arguments})


def through_catalogue(calls: Iterable[Call], tools: Mapping[str, Tool]) -> Iterator[Call]:
    """The same calls, with each tool found and read about just before its first use."""
    made: list[Call] = []
    for call in calls:
        if call.name not in tools:
            yield call
            continue
        listing = Call("list_tools", {"service": tools[call.name].service})
        for step in (Call("list_services", {}), listing, Call("describe_tool", {"name": call.name})):
            if step not in made:
                made.append(step)
                yield step
        yield wrapped(call)


def _given(name: str, arguments: Any) -> dict[str, Any]:
    given: dict[str, Any] = parse(arguments)
    require_members(given, name, PARAMETERS[name]["properties"], PARAMETERS[name]["required"])
    return {member: value if member == "arguments" else _unquoted(value) for member, value in given.items()}


def _unquoted(name: Any) -> Any:
    return decode(name) if isinstance(name, str) and name.startswith('"') else name


def _tool(name: Any, tools: Mapping[str, Tool], own: Sequence[str]) -> Tool:
    if isinstance(name, str) and name in tools:
        return tools[name]
    if name in (*PARAMETERS, *own):
        raise BadCall(f"{name} is not in the catalogue; call it directly.")
    raise unknown("tool", name, list(tools))


def unwrapped(arguments: Any, tools: Mapping[str, Tool], own: Sequence[str] = ()) -> tuple[Tool, str]:
    """The tool and the JSON text that `call_tool` passes on. Models often send that text in place of an object."""
    given = _given("call_tool", arguments)
    inner = given.get("arguments")
    tool = _tool(given["name"], tools, own)
    return tool, inner if isinstance(inner, str) else exact_json({} if inner is None else inner)


def browse(name: str, arguments: Any, program: Program, tools: Mapping[str, Tool], own: Sequence[str]) -> str:
    """The reply of any of the other three."""
    given = _given(name, arguments)
    if name == "describe_tool":
        return encode(tool_schema(_tool(given["name"], tools, own)))
    offered = {tool.service for tool in tools.values()}
    services = [service for service in program.services if service.name in offered]
    if name == "list_services":
        return encode([{"name": service.name, "description": service.description} for service in services])
    if given["service"] not in (names := [service.name for service in services]):
        raise unknown("service", given["service"], names)
    listed = [tool for tool in tools.values() if tool.service == given["service"]]
    return encode([{"name": tool.name, "description": tool.description} for tool in listed])
