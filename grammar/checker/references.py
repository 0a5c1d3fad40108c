"""Checks `refer`, by which an author writes how people speak of a row."""

from __future__ import annotations

import re

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, types
from paracosm.grammar.checker.schema import in_both_numbers
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.program import Field, Hole, WrittenReference
from paracosm.grammar.types import Entity

_HOLE = re.compile(r"\{([^{}]*)\}")
_FIELDS = re.compile(r"\s*(?:keyword\(\s*(?P<sought>\w+(?:\.\w+)*)\s*\)|(?P<whole>\w+(?:\.\w+)*))\s*")


def check_refer(scope: Scope, node: s.Refer) -> None:
    entity = scope.entity(node.entity)
    relation = scope.field(entity, node.relation) if node.relation else None
    if node.relation and relation and not isinstance(types.innermost(relation.type), Entity):
        raise mistake(f"`{relation}` leads to no row", node.relation.span, f"put it in a hole of `refer {entity}`")
    for wording in node.wordings:
        singular, plural = map(_HOLE.split, in_both_numbers(templates.plain(wording)))
        if singular[1::2] != plural[1::2]:
            raise mistake("a hole can't stand inside `[…|…]`", wording.span, "move it outside")
        if any(brace in text for text in singular[::2] for brace in "{}"):
            raise mistake("a brace here is not part of a hole", wording.span, "remove it")
        if relation and singular[1::2] != [""]:
            raise mistake(f"this has one `{{}}`, which stands for the {entity.noun}", wording.span, 'write "{}\'s …"')
        if not relation and not 1 <= len(singular[1::2]) <= 2:
            raise mistake("a reference states one or two fields", wording.span, 'write "the … from {sender}"')
        holes = [Hole(()) if relation else _hole(scope, entity, text, wording.span) for text in singular[1::2]]
        several = tuple(plural[::2]) if plural != singular else None
        scope.checking.program.references.append(
            WrittenReference(entity, relation, tuple(holes), tuple(singular[::2]), several, wording.span)
        )


def _hole(scope: Scope, entity: Entity, text: str, span: Span) -> Hole:
    if not (match := _FIELDS.fullmatch(text)):
        fix = "write a field, as in `{due}`, `{trip.traveller}` or `{keyword(subject)}`"
        raise mistake(f"`{{{text}}}` can't stand in a reference", span, fix)
    fields: list[Field] = []
    for name in (match["sought"] or match["whole"]).split("."):
        owner = types.required(fields[-1].type) if fields else entity
        if not isinstance(owner, Entity):
            raise mistake(f"`{fields[-1]}` is no row, so it has no `{name}`", span, f"remove `.{name}`")
        fields.append(scope.field(owner, s.Name(span, name)))
    last = fields[-1]
    if not types.is_scalar(types.required(last.type)) or last.type == types.BOOL:
        raise mistake(f"a reference can't state `{last}`, which is {last.type}", span, "use a value or a row")
    if match["sought"] and last.type != types.TEXT:
        raise mistake(f"`{last}` is not text, so it has no keyword", span, "remove `keyword`")
    return Hole(tuple(fields), bool(match["sought"]))
