"""`paracosm import`: writes a service whose tools have the signatures of an existing API."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from paracosm.adapters.authoring import identifiers, tool_specs
from paracosm.adapters.authoring.schema_to_type import Member, Translator
from paracosm.adapters.authoring.tool_specs import Listed, shown
from paracosm.engine.tools.external import BUILT_IN
from paracosm.engine.world import from_texts
from paracosm.generators.lint import world_check
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from paracosm.grammar.limits import MAX_FILE_BYTES

_WIDTH = 120
_INDENT = "    "
_HEADER = """\
# An external tool changes nothing. To give one rules, delete `external` and write its body below the description.
# A tool with no output schema gives `text`."""


@dataclass
class Imported:
    text: str
    tools: int
    notes: dict[str, list[str]]  # For each, where it applies.


def import_tools(path: Path, name: str) -> Imported:
    """`name` is that of the file to be written, without `.world`."""
    found, writer = tool_specs.read(path), _Writer()
    try:
        text = writer.service(found, name, path.name)
    except ParacosmError as error:
        raise ParacosmError(f"{path}: {error}") from None
    if len(text.encode()) > MAX_FILE_BYTES:
        raise ParacosmError(f"the world would be larger than the limit of {MAX_FILE_BYTES:,} bytes; import fewer tools")
    findings = world_check.check(from_texts({name: text}, [name]), play=True)
    if not findings.ok:
        raise WorldError(findings.diagnostics)
    return Imported(text, len(found.tools), writer.notes)


class _Writer:
    def __init__(self) -> None:
        self.notes: dict[str, list[str]] = {}

    def service(self, found: tool_specs.Listing, name: str, origin: str) -> str:
        # A tool that only shares its name with a built-in one mustn't be answered by it.
        unlike = {tool.name for tool in found.tools if tool.name in BUILT_IN and not _takes_an_expression(tool)}
        names = identifiers.identifiers(
            [tool.name for tool in found.tools], "tool", identifiers.NO_DECLARATION | unlike
        )
        translator = Translator(names)
        tools = [self._tool(translator, tool, each) for tool, each in zip(found.tools, names, strict=True)]
        enums = [line for enum in translator.declared.enums.values() for line in _enum(enum)]
        formats = [f'format {each}: datetime "{form}"' for form, each in translator.declared.formats.items()]
        records = [self._record(record, members) for record, members in translator.declared.records.values()]
        header = [f"service {identifiers.identifiers([name], 'service')[0]}", ""]
        header += [f"# Imported from {identifiers.one_line(origin)}.", _HEADER, *self._comments(found.notes, origin)]
        return "\n\n".join("\n".join(block) for block in [header, formats, enums, *records, *tools] if block) + "\n"

    def _tool(self, translator: Translator, tool: Listed, name: str) -> list[str]:
        members, notes = translator.parameters(tool.parameters, name, tool.description)
        result, result_notes = (types.TEXT, []) if tool.result is None else translator.result(tool.result, name)
        notes = [f"renamed from {shown(tool.name)}"] * (name != tool.name) + notes + result_notes
        notes += [f"not kept: {key} {shown(value)}" for key, value in tool.rest.items()]
        notes += ["a tool of this name is answered by exact arithmetic"] * (name in BUILT_IN)
        opening, closing = f"external tool {name}(", f") -> {result}{':' * bool(tool.description)}"
        signature = [opening + ", ".join(map(str, members)) + closing]
        if members and (len(signature[0]) > _WIDTH or any(member.notes for member in members)):
            signature = [opening, *self._members(members, name, ","), closing]
        description = [_INDENT + identifiers.label(tool.description)] if tool.description else []
        return [*self._comments(notes, name), *signature, *description]

    def _record(self, record: types.Struct, members: Sequence[Member]) -> list[str]:
        return [f"record {record}:", *self._members(members, str(record), "")]

    def _members(self, members: Sequence[Member], owner: str, ending: str) -> list[str]:
        return [
            line
            for member in members
            for line in (
                *self._comments(member.notes, f"{owner}.{member.name}", _INDENT),
                f"{_INDENT}{member}{ending}",
            )
        ]

    def _comments(self, notes: Iterable[str], place: str, indent: str = "") -> list[str]:
        lines = []
        for note in map(identifiers.one_line, notes):
            self.notes.setdefault(note, []).append(place)
            lines.append(f"{indent}# {note[0].upper()}{note[1:]}.")
        return lines


def _takes_an_expression(tool: Listed) -> bool:
    members, _ = Translator([]).parameters(tool.parameters, tool.name, tool.description)
    return tool.result is None and [(each.name, each.type) for each in members] == [("expression", types.TEXT)]


def _enum(enum: types.Enum) -> list[str]:
    pairs = zip(enum.members, enum.labels, strict=True)
    members = [name if name == label else f"{name} {identifiers.label(label)}" for name, label in pairs]
    line = f"enum {enum}: {', '.join(members)}"
    return [line] if len(line) <= _WIDTH else [f"enum {enum}:", *(_INDENT + member for member in members)]
