"""What the user sees of an episode, and what policies see of what the user has said."""

from __future__ import annotations

from functools import cache

from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.routines.definitions import Const, inline, routine
from paracosm.engine.routines.intrinsics import changes, hash_of, note, write
from paracosm.engine.routines.world_access import Givens, as_words, evaluate, layout, read_json
from paracosm.engine.scoring.goals import givens_type, missed_goals
from paracosm.engine.vm.opcodes import Listing
from paracosm.grammar import tree, types
from paracosm.grammar.checker.mentions import stating
from paracosm.grammar.diagnostics import Source, Span
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Type

STATED_TYPES: dict[str, Type] = {str(each): each for each in (INT, MONEY, DATE, TIME, TEXT)}
PRESENT_REQUEST, USER_IS_UNKNOWN = 0, 1  # Subjects of Note.SAID.


@routine
def write_status(intent: Intent) -> None:
    """Reads the givens, and writes the goals that are missed and the number of cells that have been written."""
    write(f"{missed_goals(intent, read_json(givens_type(intent)), False)} {len(changes(Listing.TOUCHED))}")


@cache
def finder(type_: Type, must_state: bool) -> Function:
    """Takes a message and a value."""
    span = Span(Source("message", ""), 0, 0)
    parameters = [tree.Variable("message", TEXT), tree.Variable("value", type_)]
    message, value = (tree.local(each, span) for each in parameters)
    found: tree.Expression = tree.apply(tree.Builtin.MENTIONS, BOOL, message, value)
    if must_state:
        found = stating(message, value, tree.Build(span, types.List(TEXT), []))
    return Function(
        f"{'states' if must_state else 'holds'} {type_}", span, parameters, BOOL, [tree.Return(span, found)]
    )


@routine
def write_whether_found(type_: Type, must_state: Const[bool]) -> None:
    """Reads a message and a value."""
    write(f"{evaluate(finder(type_, must_state), read_json(types.Struct((TEXT, type_))))}")


def said_givens(layout: Layout, intent: Intent) -> list[int]:
    """Those that some policy asks about."""
    return [at for at, given in enumerate(intent.givens) if given.variable.name in layout.program.said]


@inline
def said_facts(intent: Intent, givens: Givens, untold: int) -> list[int]:
    """As `said` looks for them. `untold` has a bit for each given to leave out."""
    facts: list[int] = []
    for position in said_givens(layout, intent):
        if not untold // (1 << position) % 2:
            variable = intent.givens[position].variable
            facts.append(hash_of(variable.name))
            facts.append(hash_of(f"{variable.name}={as_words(givens[position], variable.type)}"))
    return facts


@inline
def note_said(facts: list[int], request: int) -> None:
    """What was said of another request no longer counts."""
    note(Note.SAID, PRESENT_REQUEST, request)
    for fact in facts:
        note(Note.SAID, fact, request)


@routine
def hear(intent: Intent, request: int, untold: int, is_unknown: bool) -> None:
    """Reads the givens. Requests count from 1."""
    note_said(said_facts(intent, read_json(givens_type(intent)), untold), request)
    note(Note.SAID, USER_IS_UNKNOWN, is_unknown)
