"""Runs an intent's own `solve` on guessed givens, on the machine, and lists the rows that a filter picks among."""

from __future__ import annotations

import ctypes
import json
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from paracosm.engine.compiler import json_reader, json_writer, row_access, scorer, tool_calls
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.compiler.random_builtins import pick
from paracosm.engine.plan import Step
from paracosm.engine.task import Task, TaskEpisode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import World
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis, analysis_of
from paracosm.generators.routines import givens, instrument, reference_paths, users
from paracosm.generators.routines.context import recall, remember
from paracosm.generators.routines.runner import Runner
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool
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


def _recording(analysis: WorldAnalysis, intent: Intent) -> Function:
    """`solve`, noting each call that bears on the score."""

    def call(tool: Tool, c: Compiler, *arguments: int) -> int:
        if tool.writes or tool.watched:
            with c.writing() as text:
                tool_calls.put_arguments(c, tool, list(arguments))
            move = c.build(
                c.constant(analysis.tools.index(tool)), text, tool_calls.forbidden_by(c, tool, list(arguments))
            )
            c.emit(Op.APPEND, recall(c, "calls"), move)
        return c.call(tool_calls.performer(analysis.code, tool), *arguments)

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool):
            return instrument.native(node, partial(call, node.tool), *node.arguments)
        return node

    return analysis.variant("recording", intent.solve, change)


def _solve(analysis: WorldAnalysis, intent: Intent, c: Compiler, guess: int, answers: int) -> None:
    arguments = scorer.spread(c, intent, guess)
    c.set("fuel", row_access.about_universe(c, "fuel"))
    if argument_roles.writes(intent):
        c.attempt(c.routine(_recording(analysis, intent)), *arguments)
    if intent.answer:
        with c.when(false(c.attempt(c.routine(intent.answer), *arguments))):
            answer = c.get("result")
            with c.writing() as text:
                json_writer.put_json(c, answer, intent.answer.returns)
            c.emit(Op.APPEND, answers, text)


def _redraw(analysis: WorldAnalysis, intent: Intent, position: int, c: Compiler, guess: int) -> int:
    value = c.call(analysis.routine(givens.draw_one, 1, intent, position), guess)
    return c.call(analysis.routine(givens.replaced, 2, intent, position, False), guess, value)


def _guess(analysis: WorldAnalysis, c: Compiler, intent: Intent, positions: tuple[int, ...], right: int) -> int:
    guess = c.copy(right)
    for position in positions:
        c.move(guess, c.call(analysis.routine(_redraw, 1, intent, position), guess))
    return guess


def _solve_one(
    analysis: WorldAnalysis, intent: Intent, positions: tuple[int, ...], c: Compiler, right: int, answers: int
) -> None:
    c.call(analysis.routine(_solve, 2, intent), _guess(analysis, c, intent, positions, right), answers)


def _solve_own(
    analysis: WorldAnalysis, intent: Intent, positions: tuple[int, ...], c: Compiler, right: int, answers: int
) -> None:
    """The first given is guessed among the rows that belong to the user, if there are any."""
    subject, guess = intent.givens[0].variable.type if 0 in positions else None, c.copy(right)
    route = (
        users.route_to(subject, analysis.program.users[0])
        if isinstance(subject, Entity) and analysis.program.users
        else None
    )
    own = c.list_of()
    if route is not None:
        user = c.value(tree.Apply(intent.span, analysis.program.users[0], tree.Builtin.USER, []))
        with c.each(givens.alternatives(analysis, c, intent, 0, right)) as each:
            c.jump(each.next, (Op.IF_UNEQUAL, reduce(c.read, route, each.item), user))
            c.emit(Op.APPEND, own, each.item)
    with c.block() as guessed:
        with c.when(true(c.length(own)), then=guessed):
            c.move(guess, c.call(analysis.routine(givens.replaced, 2, intent, 0, False), right, pick(c, own)))
            c.move(guess, _guess(analysis, c, intent, positions[1:], guess))
        c.move(guess, _guess(analysis, c, intent, positions, right))
    c.call(analysis.routine(_solve, 2, intent), guess, answers)


def _solve_all(
    analysis: WorldAnalysis, intent: Intent, positions: tuple[int, ...], c: Compiler, right: int, answers: int
) -> None:
    """One given varies at a time. It stops once the calls are past the cap.

    For an action the others are right, which can only help. For a question they are guessed, or they would
    show in the answers.
    """
    if not argument_roles.writes(intent):
        right = _guess(analysis, c, intent, positions, right)
    if not positions:
        c.call(analysis.routine(_solve, 2, intent), right, answers)
    for position in positions:
        replace = analysis.routine(givens.replaced, 2, intent, position, False)
        with c.each(givens.alternatives(analysis, c, intent, position, right)) as each:
            c.jump(each.done, (Op.IF_LESS, recall(c, "patience"), c.length(recall(c, "calls"))))
            c.jump(each.next, true(c.attempt(replace, right, each.item, below=Status.OUT_OF_FUEL)))
            c.call(analysis.routine(_solve, 2, intent), c.get("result"), answers)


_WAYS = {"one": _solve_one, "own": _solve_own, "all": _solve_all}


def _plan(
    analysis: WorldAnalysis, intent: Intent, positions: tuple[int, ...], way: str, c: Compiler, desk: int, seed: int
) -> None:
    """Reads the right givens, writes `[calls, answers]`, and leaves the episode as it was."""
    c.set("context", desk)
    c.set("random", c.compute(Op.MIX, seed, seed))
    right = json_reader.read_json(c, scorer.givens_type(intent), numbered=True)
    calls, answers, checkpoint = c.list_of(), c.list_of(), c.compute(Op.CHECKPOINT)
    remember(c, "calls", calls)
    c.call(analysis.routine(_WAYS[way], 2, intent, positions), right, answers)
    c.emit(Op.ROLLBACK, checkpoint)
    json_writer.put_json(c, c.build(calls, answers), _PLAN)


def _listed(analysis: WorldAnalysis, number: int, c: Compiler, desk: int, previous: int) -> None:
    step = analysis.hops.all[number]
    assert step.field
    rows = reference_paths.as_rows(c, c.read(previous, step.field), step.field.type)
    json_writer.put_json(c, c.build(rows, rows), Struct((types.List(INT), types.List(step.target))))


def _keys(analysis: WorldAnalysis, entity: Entity, c: Compiler, desk: int) -> None:
    json_writer.put_json(c, row_access.all_rows(c, entity), types.List(entity))


class Guesser:
    def __init__(self, world: World) -> None:
        self.analysis = analysis_of(world)
        self._bench = Runner(self.analysis, {})
        self._steps = {step.label: number for number, step in enumerate(self.analysis.hops.all)}

    def _run(self, episode: TaskEpisode, routine: Routine, seed: int, source: str) -> bytes:
        """In the episode's own state, since a later step builds on the earlier ones."""
        with self._bench._working_on(episode.universe):
            desk = ctypes.addressof(self._bench.desk)
            return episode._journal.output(self.analysis.code, routine, desk, seed, source=source.encode())

    def plan(
        self, episode: TaskEpisode, step: Step, positions: tuple[int, ...], seed: int, way: str = "one"
    ) -> tuple[list[Move], list[str]]:
        """The calls, and the answers as JSON, for one guess at these givens or for every one."""
        self._bench.desk.patience = episode.task.max_calls
        routine = self.analysis.routine(_plan, 2, step.intent, positions, way)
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
        routine = self.analysis.routine(_listed, 2, self._steps[step])
        return dict(zip(*json.loads(self._bench.run(task.universe, routine, previous)), strict=True))

    def keys(self, universe: Universe, entity: Entity) -> list[Any]:
        return list(json.loads(self._bench.run(universe, self.analysis.routine(_keys, 1, entity))))
