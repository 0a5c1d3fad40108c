"""Unambiguous, and no shortcut: each reference picks out its rows and no others, and all of it is needed."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import require, union
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import as_words, equal, evaluate
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.paths import (
    as_rows,
    last_row_of,
    linked_place,
    narrow,
    place_of,
    select,
    source_of,
    takes_work,
    target_of,
)
from paracosm.generators.routines.structs import Candidate, Path, PathNode
from paracosm.generators.routines.trail import mark
from paracosm.generators.routines.voice.dates import gives_away
from paracosm.grammar import types
from paracosm.grammar.program import Effect, Intent
from paracosm.grammar.types import Entity

_WIDEST_SHORTCUT = 200  # A way through more rows than this saves an agent nothing.


def _referenced(intent: Intent) -> dict[int, int]:
    """The positions of the givens that some wording refers to, as cases for `switch`."""
    return {position: position for wording in intent.wordings for position in wording.referenced}


def _computed_before_setup(intent: Intent) -> list[int]:
    """An agent that works these out sees only the state after the setup."""
    before = enumerate(intent.givens[: intent.givens_before_setup])
    return [at for at, given in before if given.value and not given.value.effects & (Effect.DRAW | Effect.EXTERNAL)]


@inline
def check_references(intent: Intent, candidate: Candidate) -> int:
    """Gives the number of references that take work to follow."""
    givens = candidate.givens
    for at, given in enumerate(intent.givens):
        mark("given", at)
        require(not given.condition or evaluate(given.condition, givens), Reject.NO_GIVEN)
    for position in _computed_before_setup(intent):
        computed = intent.givens[position]
        assert computed.value
        mark("given", position)
        require(equal(evaluate(computed.value, givens), givens[position], computed.variable.type), Reject.STALE_GIVEN)
    total = 0
    for reference in candidate.references:
        for position in switch(reference.given, _referenced(intent)):
            type_ = intent.givens[position].variable.type
            entity, rows = types.innermost(type_), as_rows(givens[position], type_)
            assert isinstance(entity, Entity)
            mark("given", position)
            check_path(reference.path, analysis.hops.number_of(entity), rows)
            if takes_work(reference.path):
                require(not any(gives_away(as_words(row, entity)) for row in rows), Reject.TARGET_IN_PROMPT)
                total += 1
    return total


@routine
def check_path(path: Path, entity: int, target: list[int]) -> None:
    """Follows each hop again, and compares the rows that it reaches with those that the path records.

    The recorded rows also supply what the prompt states: the first hop's key or value, and a filter's value.
    """
    visited: list[int] = []
    reached: list[int] = []
    previous, at = 0, -1  # The row and the entity that the next hop leaves. The first hop leaves none.
    for number, node in enumerate(path, 1):
        hop, rows = node.hop, node.rows
        require(source_of(hop) == at and (number == 1 or len(reached) == 1), Reject.AMBIGUOUS)
        at = target_of(hop)
        for row in rows:
            require(1 <= row <= last_row_of(at), Reject.AMBIGUOUS)
            place = place_of(at, row)
            require(place not in visited, Reject.LOOP)
            visited.append(place)
        reached = select(hop, previous, rows)
        if node.filter is not None:
            require(analysis.hops.filtered[node.filter] == at, Reject.AMBIGUOUS)
            require(reached != rows, Reject.NEEDLESS_FILTER)
            reached = narrow(node.filter, reached, rows)
            if number == 1 and rows:  # "The requester of the ticket raised by X" is just X.
                visited.append(linked_place(node.filter, rows[0]))
        require(reached == rows, Reject.AMBIGUOUS)
        previous = rows[0]
    require(at == entity and reached == target, Reject.AMBIGUOUS)
    if len(path) > 2:
        _require_every_hop(path, target)


@inline
def _require_every_hop(path: Path, target: list[int]) -> None:
    """`the mentor of the fellow apprentice of X` revisits nobody, but is just `the mentor of X`."""
    last = len(path) - 1
    for cut_from, before in enumerate(path, 1):
        for resumed in count_to(last, first=cut_from + 1):
            if source_of(path[resumed].hop) != target_of(before.hop):
                continue
            reached = before.rows
            for position in count_to(last, first=resumed):
                if not 0 < len(reached) <= _WIDEST_SHORTCUT:
                    break
                reached = _follow(path[position], reached)
            else:
                require(reached != target, Reject.LOOP)


@routine
def _follow(node: PathNode, starts: list[int]) -> list[int]:
    """Where a hop leads from any of these rows."""
    reached = starts
    for number, start in enumerate(starts, 1):
        more = select(node.hop, start, node.rows)
        reached = more if number == 1 else union(reached, more)
    return reached if node.filter is None else narrow(node.filter, reached, node.rows)
