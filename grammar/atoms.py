"""A world as a list of named declarations, each with a hash of what it says."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paracosm.grammar import syntax as s
from paracosm.grammar.loader import File
from paracosm.grammar.replacing import Placed, label_of

_KINDS = {"data": "data", "invariant": "rule", "policy": "rule", "intent": "intent"}
_KINDS |= {"job": "job", "carrier": "job", "phrases": "job"}
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|#.*""")


@dataclass(frozen=True)
class Atom:
    name: str  # Its service, keyword and own name, as in `harbour/policy/notice`.
    kind: str  # server, data, rule, intent or job.
    hash: str
    place: str  # Its file and line.
    replaced_in: str | None  # The name of that file, if it isn't the service's own.

    @property
    def service(self) -> str:
        return self.name.partition("/")[0]

    @property
    def keyword(self) -> str:
        return self.name.split("/")[1]


def atoms_of(service: str, file: File, declarations: Sequence[Placed]) -> Iterator[Atom]:
    """Lines with no name, such as `use` and `user`, make one atom. A file that only replaces has none of its own."""
    nodes = [each.node for each in declarations]
    heading = [node for node in nodes if not label_of(node)]
    if heading and any(not isinstance(node, s.Use | s.Service | s.Example) or _describes(node) for node in nodes):
        yield _atom(f"{service}/service", "server", heading, None)
    for each in declarations:
        if (label := label_of(each.node)) and not isinstance(each.node, s.Example):
            name, kind = "/".join([service, *label]), _KINDS.get(label[0], "server")
            kind = "job" if isinstance(each.node, s.Intent) and each.node.parameters is not None else kind
            yield _atom(name, kind, [each.node], None if each.author is file else each.author.name)


def _describes(node: s.Node) -> bool:
    return isinstance(node, s.Service) and node.description is not None


def _atom(name: str, kind: str, nodes: Sequence[s.Node], replaced_in: str | None) -> Atom:
    """Comments and empty lines don't count."""
    text = _STRING_OR_COMMENT.sub(r"\1", "\n".join(node.span.text for node in nodes))
    lines = filter(None, map(str.rstrip, text.split("\n")))
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
    return Atom(name, kind, digest, f"{nodes[0].span.source.name}:{nodes[0].span.line}", replaced_in)
