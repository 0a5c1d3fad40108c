"""What a race needs of the machine: the other party's writes as a setup, and a step's calls on top of that."""

from __future__ import annotations

from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import write
from paracosm.engine.routines.world_access import all_rows, evaluate, read_json, write_json
from paracosm.engine.scoring.goals import givens_type
from paracosm.engine.setups import end_setup, write_setup
from paracosm.generators.analysis import argument_roles
from paracosm.generators.routines import records
from paracosm.generators.routines.context import Context, analysis, clear_episode, context, enter, hear, restart
from paracosm.generators.routines.tracing import instrument
from paracosm.generators.routines.tracing.reading import reading
from paracosm.grammar import types
from paracosm.grammar.program import Intent
from paracosm.grammar.types import Entity


@routine
def write_keys(entity: Entity) -> None:
    write_json(all_rows(entity), types.List(entity))


@routine
def write_as_setup(entities: tuple[Entity, ...]) -> None:
    """All that the episode has written, with the setup that it had."""
    end_setup()
    write_setup(entities)


@routine
def replan(intent: Intent, state: Context) -> None:
    """Reads the users and the givens. Writes the givens as they now work out, and on a second line `solve`'s calls."""
    enter(state)
    context.facts = None
    context.users = read_json(analysis.users)
    givens = read_json(givens_type(intent))
    restart()
    hear(intent, givens)
    for given in argument_roles.to_work_out(intent):
        assert given.value
        givens[intent.givens.index(given)] = evaluate(given.value, givens)
    records.write_givens(intent, givens)
    write("\n")
    instrument.begin(may_look_up=True)
    evaluate(reading(analysis, intent, intent.solve), givens)
    records.write_solution(context.calls, "{}")
    clear_episode()
