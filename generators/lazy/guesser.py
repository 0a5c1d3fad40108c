"""Runs an intent's own `solve` on guessed givens, on the machine, and lists the rows that a filter picks among."""

from __future__ import annotations

import ctypes
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from paracosm.engine.compiler import tool_calls
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.plan import Step
from paracosm.engine.routines.definitions import Const, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    array_of,
    checkpoint,
    mix,
    noted,
    random_item,
    refuel,
    roll_back,
    seed_random,
    set_context,
)
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import (
    Givens,
    all_rows,
    arguments_as_json,
    as_json,
    evaluate,
    forbidding_policy,
    layout,
    perform,
    read,
    read_json,
    write_json,
)
from paracosm.engine.scoring.goals import givens_type
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import World
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.world_analysis import WorldAnalysis, analysis_of
from paracosm.generators.routines.context import Context, analysis, context
from paracosm.generators.routines.paths import as_rows
from paracosm.generators.routines.runner import Runner
from paracosm.generators.routines.sampling import users
from paracosm.generators.routines.sampling.givens import alternatives, draw_given, with_given
from paracosm.generators.routines.structs import SolutionCall
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Tool
from paracosm.grammar.types import INT, TEXT, Entity, Struct

_PLAN = Struct((types.List(Struct((INT, TEXT, INT))), types.List(TEXT)))


@dataclass(frozen=True)
class Move:
    """A call that `solve` makes, and the policy that forbids it, if one does."""

    tool: Tool
    arguments: str
    policy: str | None

    @property
    def row(self) -> Any:
        at = self.tool.subject
        return None if at is None else json.loads(self.arguments)[self.tool.parameters[at].name]


def references_of(task: Task) -> list[list[Any]]:
    """For each step, its references as `task.evidence` stores them."""
    proofs = [json.loads(line) for line in task.evidence.split("\n")]
    return [(proof["draft"] if task.graph else proof)["references"] for proof in proofs]


def unnamed(step: Step, references: list[Any]) -> tuple[int, ...]:
    """The givens that take work to find: those a hop or more away, and the one that an edge carries."""
    found = {each["given"] for each in references if len(each["path"]) > 1 or each["path"][0]["step"].endswith("=")}
    if step.edge:
        found.add([given.variable.name for given in step.intent.givens].index(step.edge["given"]))
    if question_forms.extra_hops(step.intent):  # The last hop is in the question itself.
        found |= {each["given"] for each in references}
    return tuple(sorted(found))


@inline
def _record_and_perform(tool: Tool, *arguments: Value) -> Value:
    if tool.writes or tool.watched:
        move = array_of(
            analysis.tool_numbers[tool], arguments_as_json(tool, arguments), forbidding_policy(tool, arguments)
        )
        context.calls.append(cast(SolutionCall, move))
    return perform(tool, *arguments)


def _recording(analysis: WorldAnalysis, intent: Intent) -> Function:
    """`solve`, noting each call that bears on the score."""

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool):
            return in_place_of(node, emitter(_record_and_perform, node.tool), *node.arguments)
        return node

    return analysis.variant("guessing", intent.solve, change)


@routine
def _solve(intent: Intent, guess: Givens, answers: list[str]) -> None:
    refuel()
    if argument_roles.writes(intent):
        with suppress(Fault):
            evaluate(_recording(analysis, intent), guess)
    if intent.answer:
        try:
            answer = evaluate(intent.answer, guess)
        except Fault:
            return
        answers.append(as_json(answer, intent.answer.returns))


@inline
def _guess(intent: Intent, positions: tuple[int, ...], right: Givens) -> Givens:
    for position in positions:
        right = with_given(intent, position, False, right, draw_given(intent, position, right))
    return right


@inline
def _solve_one(intent: Intent, positions: tuple[int, ...], right: Givens, answers: list[str]) -> None:
    _solve(intent, _guess(intent, positions, right), answers)


def _route_to_user(analysis: WorldAnalysis, intent: Intent) -> list[Field] | None:
    subject, people = intent.givens[0].variable.type, analysis.program.users
    return users.route_to(subject, people[0]) if isinstance(subject, Entity) and people else None


@inline
def _solve_own(intent: Intent, positions: tuple[int, ...], right: Givens, answers: list[str]) -> None:
    """The first given is guessed among the rows that belong to the user, if there are any."""
    route = _route_to_user(analysis, intent) if 0 in positions else None
    if route is not None:
        user = noted(Note.USER, layout.tables[analysis.program.users[0]])
        own = [row for row in alternatives(intent, 0, right) if users.end_of(route, row) == user]
        if own:
            _solve_one(intent, positions[1:], with_given(intent, 0, False, right, random_item(own)), answers)
            return
    _solve_one(intent, positions, right, answers)


@inline
def _solve_all(intent: Intent, positions: tuple[int, ...], right: Givens, answers: list[str]) -> None:
    """One given varies at a time. It stops once the calls are past the cap.

    For an action the others are right, which can only help. For a question they are guessed, or they would
    show in the answers.
    """
    others = right if argument_roles.writes(intent) else _guess(intent, positions, right)
    if not positions:
        _solve(intent, others, answers)
    for position in positions:
        for value in alternatives(intent, position, others):
            if len(context.calls) > context.patience:
                break
            try:
                guess = with_given(intent, position, False, others, value)
            except (Fault, Rejection):
                continue
            _solve(intent, guess, answers)


_WAYS = {"one": _solve_one, "own": _solve_own, "all": _solve_all}


@routine
def _plan(intent: Intent, positions: tuple[int, ...], way: Const[str], state: Context, seed: int) -> None:
    """Reads the right givens, writes `[calls, answers]`, and leaves the episode as it was."""
    set_context(state)
    seed_random(mix(seed, seed))
    right, before = read_json(givens_type(intent)), checkpoint()
    answers: list[str] = []
    context.calls = []
    _WAYS[way](intent, positions, right, answers)
    roll_back(before)
    write_json(array_of(context.calls, answers), _PLAN)


@routine
def _listed(hop: Hop, state: Context, previous: int) -> None:
    assert hop.field
    rows = as_rows(read(previous, hop.field), hop.field.type)
    write_json(array_of(rows, rows), Struct((types.List(INT), types.List(hop.target))))


@routine
def _keys(entity: Entity, state: Context) -> None:
    write_json(all_rows(entity), types.List(entity))


class Guesser:
    def __init__(self, world: World) -> None:
        self.analysis = analysis_of(world)
        self._runner = Runner(self.analysis, {})
        self._hops = {hop.label: hop for hop in self.analysis.hops.all}

    def _run(self, episode: TaskEpisode, routine: Routine, seed: int, source: str) -> bytes:
        """In the episode's own state, since a later step builds on the earlier ones."""
        with self._runner.working_on(episode.universe):
            state = ctypes.addressof(self._runner.context)
            return episode._journal.output(self.analysis.code, routine, state, seed, source=source.encode())

    def plan(
        self, episode: TaskEpisode, step: Step, positions: tuple[int, ...], seed: int, way: str = "one"
    ) -> tuple[list[Move], list[str]]:
        """The calls, and the answers as JSON, for one guess at these givens or for every one."""
        self._runner.context.patience = episode.task.max_calls
        routine = self.analysis.routine(_plan, step.intent, positions, way)
        try:
            calls, answers = json.loads(self._run(episode, routine, seed, step.givens))
        except Failure as failure:
            # After a wrong guess, a later given may have no candidate, or be a row that was never made.
            if failure.status > Status.STOPPED:
                raise
            return [], []
        policies = [None, *(policy.name for policy in self.analysis.program.policies)]
        return [
            Move(self.analysis.tools[tool], text, policies[policy % tool_calls.SEVERAL_POLICIES])
            for tool, text, policy in calls
        ], answers

    def listed(self, task: Task, step: str, previous: int) -> dict[int, Any]:
        """The numbers and keys of the rows to which a path's step leads from a row."""
        routine = self.analysis.routine(_listed, self._hops[step])
        return dict(zip(*json.loads(self._runner.run(task.universe, routine, previous)), strict=True))

    def keys(self, universe: Universe, entity: Entity) -> list[Any]:
        return list(json.loads(self._runner.run(universe, self.analysis.routine(_keys, entity))))
