"""`paracosm check --mutate`: plants bugs in write tools, one at a time, to see which no goal or example notices."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from paracosm.engine.compiler.compiler import new_code, routine_of
from paracosm.engine.compiler.linker import Code
from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import random_below, require, seed_random
from paracosm.engine.routines.world_access import evaluate
from paracosm.engine.scoring.goals import missed_goals, violation
from paracosm.engine.setups import drop_setup
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import stream_key
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.lint.mutation_operators import Mutant, mutants_of
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.events import count_branches
from paracosm.generators.routines.context import Context, enter
from paracosm.generators.routines.runner import Runner
from paracosm.generators.routines.sampling.givens import draw_givens
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Function, Intent, Program

_DRAWS = 100  # That go through, for each intent: as many tasks as `check` makes of it.
_TRIES = 4_000

Draw = tuple[Universe, int]  # And a seed.


@dataclass
class Tally:
    caught: int = 0
    total: int = 0


class _Outcome(Enum):
    SOLVED = auto()
    DROPPED = auto()
    WRONG = auto()  # What would stop `check`: a missed goal, or code that never ends.


def mutate(universes: Sequence[Universe], intents: Iterable[Intent]) -> tuple[list[Diagnostic], dict[str, Tally]]:
    """The survivors, and a tally for each requested service. The world must pass `check`, and `intents` give tasks.

    Each bug stands in the world's own tree while it is tried, so no other thread may use the world meanwhile.
    """
    world = universes[0].world
    trial = _Trial(universes, intents)
    tallies = {service.name: Tally() for service in world.program.services if service.requested}
    survivors = []
    for mutant in mutants_of(world.program):
        with _planted(mutant):
            caught = trial.notices(new_code(world.layout, world.externals.address), mutant.function)
        tallies[mutant.service].total += 1
        tallies[mutant.service].caught += caught
        if not caught:
            message = f"no goal or example notices a bug in `{mutant.function.name}`"
            survivors.append(Diagnostic(message, mutant.span, mutant.description, "warning"))
    return survivors, tallies


@contextmanager
def _planted(mutant: Mutant) -> Iterator[None]:
    """Goals, givens and policies that call a def get its bug too, as they would from the source."""
    original, mutant.function.body = mutant.function.body, mutant.body()
    try:
        yield
    finally:
        mutant.function.body = original


class _Trial:
    def __init__(self, universes: Sequence[Universe], intents: Iterable[Intent]) -> None:
        program = universes[0].world.program
        self._universes = universes
        self._runner = Runner(copy.copy(analysis_of(universes[0].world)), {})
        self._examples = {example: _functions_run(program, [example]) for example in program.examples}
        self._intents = {intent: _functions_run(program, _parts_of(intent)) for intent in intents}
        self._draws = {intent: list(islice(self._solvable(intent), _DRAWS)) for intent in self._intents}

    def _solvable(self, intent: Intent) -> Iterator[Draw]:
        for number in range(_TRIES):
            draw = self._universes[number % len(self._universes)], stream_key("mutation", intent.name, number)
            if self._solve(intent, draw) is _Outcome.SOLVED:
                yield draw

    def _solve(self, intent: Intent, draw: Draw) -> _Outcome:
        try:
            self._runner.run(draw[0], self._runner.analysis.routine(_draw_and_solve, intent), draw[1])
        except Failure as failure:
            missed = failure.status == Status.STOPPED and failure.detail == Reject.MISSED_GOAL
            return _Outcome.WRONG if missed or failure.status >= Status.OUT_OF_FUEL else _Outcome.DROPPED
        return _Outcome.SOLVED

    def notices(self, code: Code, changed: Function) -> bool:
        self._runner.analysis.code = code
        return any(self._fails(code, each) for each, run in self._examples.items() if changed in run) or any(
            self._objects(intent) for intent, run in self._intents.items() if changed in run and self._draws[intent]
        )

    def _fails(self, code: Code, example: Function) -> bool:
        try:
            for universe in self._universes:
                Journal(universe.store.address).run(code, routine_of(code, example))
        except Failure:
            return True
        return False

    def _objects(self, intent: Intent) -> bool:
        solved = False
        for draw in self._draws[intent]:
            if (outcome := self._solve(intent, draw)) is _Outcome.WRONG:
                return True
            solved |= outcome is _Outcome.SOLVED
        return not solved


@routine
def _draw_and_solve(intent: Intent, state: Context, seed: int) -> None:
    """The part of making a task that a tool's bug can upset. It is far quicker to compile than the certificate."""
    enter(state)
    seed_random(seed)
    givens = draw_givens(intent)
    if intent.events:
        givens[intent.branch] = random_below(count_branches(intent))
    evaluate(intent.solve, givens)
    require(not violation(), Reject.FORBIDDEN)
    require(not missed_goals(intent, givens, wants_all=False), Reject.MISSED_GOAL)
    drop_setup()


def _parts_of(intent: Intent) -> list[Function]:
    drawing = [function for given in intent.givens for function in (given.value, given.condition) if function]
    return [intent.solve, *intent.goals, *drawing, *filter(None, [intent.setup])]


def _functions_run(program: Program, start: list[Function]) -> set[Function]:
    """These and all that they may run: defs, tools, and the tools' policies and invariants."""
    found, pending = set(), list(start)
    while pending:
        if (function := pending.pop()) in found:
            continue
        found.add(function)
        for node in tree.reach(*function.body):
            if isinstance(node, tree.Call):
                found.add(node.function)
            elif isinstance(node, tree.CallTool):
                pending += [node.tool.function, *(rule.condition for rule in node.tool.rules)]
                pending += [each for checks in program.invariants.values() for each in checks if node.tool.writes]
    return found
