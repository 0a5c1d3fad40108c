"""The texts in a universe that an answer could mean, so that tidying never takes one for another."""

from __future__ import annotations

import json
from weakref import WeakKeyDictionary

from paracosm.engine.compiler import json_writer, row_access, values
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.scoring.normalisation import Index, index_of
from paracosm.engine.universe import Universe
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import TEXT

_INDEXES: WeakKeyDictionary[Universe, dict[Field, Index]] = WeakKeyDictionary()


class KnownTexts:
    """A field is read when an answer that isn't exact first needs it, and once for each universe."""

    def __init__(self, universe: Universe, intent: Intent | None = None) -> None:
        self._universe, self._intent = universe, intent

    def of(self, key: Field | None) -> list[Index]:
        """Those of one key; or, for an answer that is plain text, of the fields that it may come from."""
        if key and key.pattern:
            return []  # Generated ids differ in their digits.
        return [self._index(field) for field in ([key] if key else self._sources())]

    def _sources(self) -> list[Field]:
        functions = [self._intent.answer, *(given.value for given in self._intent.givens)] if self._intent else []
        nodes = list(tree.reach(*(statement for function in functions if function for statement in function.body)))
        fields = [node.field for node in nodes if isinstance(node, tree.Get)]
        shown = [part.type for node in nodes if isinstance(node, tree.Format) for part in node.parts]
        fields += [key for type_ in shown if isinstance(type_, types.Entity) for key in type_.keys]
        return [each for each in dict.fromkeys(fields) if each.kind == "stored" and TEXT in types.parts(each.type)]

    def _index(self, field: Field) -> Index:
        def build(c: Compiler) -> None:
            def put(text: int, type_: types.Type) -> None:
                json_writer.put_json(c, text, type_)
                c.put(",")

            with json_writer.brackets(c, "[]"), c.each(row_access.all_rows(c, field.entity)) as loop:
                values.visit(c, c.read(loop.item, field), field.type, lambda part: part == TEXT, put)

        indexes, code = _INDEXES.setdefault(self._universe, {}), self._universe.world.code
        if field not in indexes:
            listed = self._universe.start()._journal.output(code, code.routine(("texts", field), 0, build))
            indexes[field] = index_of(json.loads(listed))
        return indexes[field]
