"""Finds the tools in a file of MCP or OpenAI tool schemas."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paracosm.grammar.diagnostics import ParacosmError

MAX_BYTES = 10_000_000
MAX_TOOLS = 2_000
_INPUTS = ("inputSchema", "input_schema", "parameters")
_OUTPUTS = ("outputSchema", "output_schema")
_READ = {"name", "description", "title", "type", "function", "strict", *_INPUTS, *_OUTPUTS}
_EXPECTED = "expected an MCP `tools/list` reply, or a list of OpenAI function schemas"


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
    found, listing = _json_in(path), Listing()
    if isinstance(found, dict) and found.get("error"):
        raise ParacosmError(f"{path} holds an error, not tools: {shown(found['error'])}")
    if isinstance(found, dict):
        found = found.get("result", found)
    if isinstance(found, dict):
        if found.get("nextCursor") or found.get("next_cursor"):
            listing.notes.append("this is one page of a longer list; join the pages' `tools` to import them all")
        is_one_tool = found.keys() & {"function", *_INPUTS}
        found = found.get("tools", found.get("functions", [found] if is_one_tool else None))
    if not isinstance(found, list):
        raise ParacosmError(f"{path} holds no list of tools; {_EXPECTED}")
    if len(found) > MAX_TOOLS:
        raise ParacosmError(f"{path} has more than the limit of {MAX_TOOLS:,} tools")
    for number, entry in enumerate(found, 1):
        if not isinstance(entry, dict):
            raise ParacosmError(f"{path}: tool {number} is {shown(entry)}, not an object; {_EXPECTED}")
        if entry.get("type") in ("function", None) or entry.keys() & {*_INPUTS}:
            listing.tools.append(_tool(entry, f"{path}: tool {number}"))
        else:
            listing.notes.append(f"tool {number} is left out, since it isn't a function: {shown(entry)}")
    if not listing.tools:
        raise ParacosmError(f"{path} lists no function; {_EXPECTED}")
    return listing


def _json_in(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ParacosmError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        found = json.loads(content)
        json.dumps(found, ensure_ascii=False).encode()
    except OSError as error:
        raise ParacosmError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ParacosmError(f"{path} is not UTF-8 text (see byte {error.start}); save it as UTF-8") from None
    except UnicodeEncodeError:
        raise ParacosmError(f"{path} holds half of a surrogate pair, which is not Unicode text") from None
    except ValueError as error:
        raise ParacosmError(f"{path} is not one JSON value: {error}") from None
    return found


def _tool(entry: dict[str, Any], place: str) -> Listed:
    if isinstance(entry.get("function"), dict):
        entry = entry | entry["function"]
    entry = {key: value for key, value in entry.items() if value is not None}
    name, description = entry.get("name"), entry.get("description") or entry.get("title", "")
    if not (name and isinstance(name, str)):
        raise ParacosmError(f"{place} has no `name`; {_EXPECTED}")
    if not isinstance(description, str):
        raise ParacosmError(f"{place} has a `description` that isn't a string")
    parameters: Any = next((entry[key] for key in _INPUTS if key in entry), {})
    result = next((entry[key] for key in _OUTPUTS if key in entry), None)
    return Listed(name, description, parameters, result, {key: entry[key] for key in entry if key not in _READ})
