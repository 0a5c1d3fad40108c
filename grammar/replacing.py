"""`replace`: puts a declaration of one file in the place of another file's."""

from __future__ import annotations

from dataclasses import dataclass

from paracosm.grammar import syntax as s
from paracosm.grammar.diagnostics import Diagnostic, WorldError, did_you_mean, mistake
from paracosm.grammar.loader import File

_KEYWORDS: dict[type, str] = {
    kind: kind.__name__.lower()
    for kind in (s.Enum, s.Format, s.Entity, s.Record, s.Article, s.Policy, s.Intent, s.Job, s.Carrier, s.Phrases)
}


@dataclass
class Placed:
    """A declaration, and the file whose names it sees."""

    node: s.Node
    author: File


def label_of(node: s.Node) -> tuple[str, str] | None:
    """The keyword and name by which a declaration is replaced."""
    match node:
        case s.Routine():
            return node.kind.removeprefix("external "), node.name.text
        case s.Derive():
            return "derive", f"{node.entity.text}.{node.name.text}"
        case s.Example():
            return "example", node.title.body.text
        case s.Named() if type(node) in _KEYWORDS:
            return _KEYWORDS[type(node)], node.name.text
    return None


def place(files: list[File]) -> tuple[dict[File, list[Placed]], set[File]]:
    """Each file's declarations after all replacing, and the files that are named or that a named one changes."""
    placed = {file: [Placed(n, file) for n in file.declarations if not isinstance(n, s.Replace)] for file in files}
    seen: dict[File, set[File]] = {}
    changed: dict[File, set[File]] = {file: set() for file in files}
    problems: list[Diagnostic] = []
    for file in files:
        seen[file] = {*file.uses}.union(*(seen[used] for used in file.uses))
        for node in (each for each in file.declarations if isinstance(each, s.Replace)):
            try:
                changed[file] |= _replace(node.declaration, file, {f: placed[f] for f in files if f in seen[file]})
            except WorldError as error:
                problems += error.diagnostics
    if problems:
        raise WorldError(problems)
    requested = {file for file in files if file.requested}
    for file in reversed(files):
        requested |= changed[file] if file in requested else set()
    return placed, requested


def _replace(node: s.Node, file: File, used: dict[File, list[Placed]]) -> set[File]:
    """Gives the file that the declaration belongs to, and the one that wrote it last."""
    keyword, name = label = label_of(node) or ("", "")
    span = node.title.span if isinstance(node, s.Example) else getattr(node, "name", node).span
    found = [
        (owner, each) for owner, declarations in used.items() for each in declarations if label_of(each.node) == label
    ]
    if not found:
        labels = (label_of(each.node) for declarations in used.values() for each in declarations)
        known = [each[1] for each in labels if each and each[0] == keyword]
        fix = did_you_mean(name, known, "`use` its service, or leave out `replace`")
        raise mistake(f"no service in use has the {keyword} `{name}`", span, fix)
    if len(found) > 1:
        raise mistake(f"the {keyword} `{name}` is declared twice in the services in use", span, "use only one of them")
    owner, target = found[0]
    if (earlier := target.author) not in used:
        fix = "remove one" if earlier is file else f"load one of the two files, or add `use {earlier.name}` here"
        raise mistake(f"the {keyword} `{name}` is already replaced, at {target.node.span}", span, fix)
    target.node, target.author = node, file
    return {owner, earlier}
