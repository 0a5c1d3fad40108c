"""Finds the tools in a file: an API's list of them, or the rows of a function-calling dataset."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paracosm.adapters.authoring.schema_dialects import object_schema
from paracosm.grammar.diagnostics import ParacosmError

MAX_BYTES = 10_000_000
MAX_TOOLS = 2_000
_INPUTS = (
    *("inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"),
    *("parameter_definitions", "arguments"),
)
_OUTPUTS = (
    *("outputSchema", "output_schema", "response", "responseJsonSchema", "response_json_schema"),
    *("responses", "results"),
)
_SPLIT_INPUTS = {"required_parameters": True, "optional_parameters": False}
_WRAPPERS = ("function", "toolSpec")
_LISTS = ("tools", "functions", "function", "functionDeclarations", "function_declarations")
_CHATS = ("conversations", "messages")
_EXPECTED = "expected an MCP `tools/list` reply, a list of function schemas, or a dataset's rows that have them"
_JSON_START = re.compile(r"""(?:\[\s*)?\{\s*["']""")
_SPACE = re.compile(r"\s*")
_MAX_BROKEN = 20  # Pieces of one prompt that only look like JSON.


@dataclass
class Listed:
    name: str
    description: str
    parameters: Any
    result: Any  # None if the tool doesn't say.
    rest: dict[str, Any]


@dataclass
class Listing:
    tools: list[Listed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"


def read(path: Path) -> Listing:
    listing = Listing()
    entries = [entry for value in _values_in(path) for entry in _top_entries(value, path, listing)]
    for number, entry in enumerate(_without_rows(entries, path, listing), 1):
        if number > MAX_TOOLS:
            raise ParacosmError(f"{path} has more than the limit of {MAX_TOOLS:,} tools; import a part of it")
        if not isinstance(entry, dict):
            raise ParacosmError(f"{path}: tool {number} is {shown(entry)}, not an object; {_EXPECTED}")
        is_built_in = entry and not _is_tool(entry) and all(value == {} for value in entry.values())  # Gemini's form.
        if entry.keys() & {*_INPUTS} or (
            str(entry.get("type") or "function").lower() == "function" and not is_built_in
        ):
            listing.tools.append(_tool(entry, f"{path}: tool {number}"))
        else:
            listing.notes.append(f"tool {number} is left out, since it isn't a function: {shown(entry)}")
    if not listing.tools:
        raise ParacosmError(f"{path} lists no function; {_EXPECTED}")
    return listing


def _top_entries(found: Any, path: Path, listing: Listing) -> list[Any]:
    if isinstance(found, dict) and found.get("error"):
        raise ParacosmError(f"{path} holds an error, not tools: {shown(found['error'])}")
    if isinstance(found, dict) and not _is_tool(found) and not _is_row(found):
        found = found.get("result", found.get("toolConfig", found))
    if isinstance(found, dict):
        if found.get("nextCursor") or found.get("next_cursor"):
            listing.notes.append("this is one page of a longer list; join the pages' `tools` to import them all")
        if _is_tool(found) or _is_row(found):
            return [found]
    if not isinstance(found, list):
        raise ParacosmError(f"{path} holds no list of tools; {_EXPECTED}")
    return found


def _is_tool(entry: dict[str, Any]) -> bool:
    is_described = "name" in entry and "description" in entry
    return is_described or any(isinstance(entry.get(key), dict) for key in _WRAPPERS) or bool(entry.keys() & {*_INPUTS})


def _is_row(entry: Any) -> bool:
    """A dataset's row, a request, or anything else that holds tools."""
    if not isinstance(entry, dict) or entry.keys() & {*_INPUTS}:
        return False
    return any(isinstance(entry.get(key), list | str) for key in (*_LISTS, *_CHATS, "system"))


def _without_rows(entries: list[Any], path: Path, listing: Listing) -> Iterator[Any]:
    """Each row gives way to its tools, but for those that an earlier row had."""
    seen, empty = set[str](), []
    for number, entry in enumerate(entries, 1):
        if not _is_row(entry):
            yield entry
            continue
        if not (tools := _tools_of(entry, f"{path}: row {number}", listing)):
            empty.append(number)
        for tool in tools:
            if (text := json.dumps(tool, sort_keys=True)) not in seen:
                seen.add(text)
                yield tool
    if empty:
        listing.notes.append(f"no tool was found in the rows {shown(empty)}")


def _tools_of(row: dict[str, Any], place: str, listing: Listing) -> list[Any]:
    tools = []
    for key in _LISTS:
        listed = _parsed(row.get(key), f"{place}: `{key}`") or []
        for entry in listed if isinstance(listed, list) else [listed]:
            entry = _parsed(entry, f"{place}: `{key}`") if str(entry).startswith("{") else entry
            tools += _tools_of(entry, place, listing) if _is_row(entry) else [entry]
    if tools:
        return tools
    turns = (turn for key in _CHATS if isinstance(row.get(key), list) for turn in row[key] if isinstance(turn, dict))
    system = (turn for turn in turns if "system" in (turn.get("from"), turn.get("role")))
    prompts = [row.get("system"), *(turn.get("value", turn.get("content")) for turn in system)]
    return [tool for text in prompts if isinstance(text, str) for tool in _tools_in_prompt(text, place, listing)]


def _tools_in_prompt(text: str, place: str, listing: Listing) -> Iterator[Any]:
    """Glaive, ToolACE and Hermes put them in the system prompt, among other words."""
    position, broken = 0, 0
    while start := _JSON_START.search(text, position):
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except ValueError as error:
            position = max(start.end(), getattr(error, "pos", 0))
            if (broken := broken + 1) > _MAX_BROKEN or "description" in text[start.start() : position + 200]:
                piece = shown(text[start.start() : start.start() + 80])
                listing.notes.append(f"{place}: the prompt from {piece} on is left out, since it isn't JSON")
                return
            continue
        _check_unicode(value, place)
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict) and _is_tool(entry) and entry.keys() != {"name", "arguments"}:  # Or a call.
                yield entry


def _parsed(value: Any, place: str) -> Any:
    """Datasets keep JSON as text, to give a column one type."""
    if not isinstance(value, str):
        return value
    try:
        found = json.loads(value.strip() or "null")
    except ValueError as error:
        raise ParacosmError(f"{place} is text, but not JSON: {error}") from None
    _check_unicode(found, place)
    return found


def _check_unicode(value: Any, place: object) -> None:
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ParacosmError(f"{place} holds half of a surrogate pair, which is not Unicode text") from None


def _values_in(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ParacosmError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes; import a part of it")
        try:
            values = [json.loads(content)]
        except json.JSONDecodeError as error:
            values = list(_one_after_another(error.doc))
            if not values:
                raise
    except OSError as error:
        raise ParacosmError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ParacosmError(f"{path} is not UTF-8 text (see byte {error.start}); save it as UTF-8") from None
    except ValueError as error:
        raise ParacosmError(f"{path} is not JSON or JSON Lines: {error}") from None
    _check_unicode(values, path)
    return values


def _one_after_another(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield value


def _tool(entry: dict[str, Any], place: str) -> Listed:
    for wrapper in _WRAPPERS:
        if isinstance(entry.get(wrapper), dict):
            entry = {key: value for key, value in entry.items() if key != wrapper} | entry[wrapper]
    rest = {key: value for key, value in entry.items() if value is not None and key not in ("type", "strict")}
    name, title = rest.pop("name", None) or rest.pop("api_name", None), rest.pop("title", "")
    description = rest.pop("description", "") or rest.pop("api_description", "") or title
    if not (name and isinstance(name, str)):
        raise ParacosmError(f"{place} has no `name`; {_EXPECTED}")
    if not isinstance(description, str):
        raise ParacosmError(f"{place} has a `description` that isn't a string")
    output = next((key for key in _OUTPUTS if isinstance(rest.get(key), dict)), None)
    result = object_schema(rest.pop(output)) if output else None
    return Listed(name, description, _take_parameters(rest, place), result, rest)


def _take_parameters(entry: dict[str, Any], place: str) -> Any:
    given = [key for key in _INPUTS if key in entry]
    key = next((key for key in given if entry[key]), given[0] if given else "")
    parameters = _parsed(entry.pop(key, None), f"{place}: `{key}`") or {}
    if key == "inputSchema" and isinstance(parameters, dict) and parameters.keys() == {"json"}:  # Bedrock's form.
        parameters = parameters["json"]
    if not parameters and isinstance(entry.get("properties"), dict):
        parameters = {"properties": entry.pop("properties")}
    if not parameters and all(isinstance(entry.get(key, []), list) for key in _SPLIT_INPUTS):
        parameters = [
            each | {"required": required} if isinstance(each, dict) else each
            for key, required in _SPLIT_INPUTS.items()
            for each in entry.pop(key, [])
        ]
    return object_schema(parameters, entry.pop("required") if isinstance(entry.get("required"), list) else None)
