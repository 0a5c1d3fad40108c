"""An episode in which the agent talks with a user."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from paracosm.engine.conversation import routines, user
from paracosm.engine.conversation.script import SAY, Role, Script, Stated
from paracosm.engine.conversation.user import Dialogue
from paracosm.engine.episode import Result
from paracosm.engine.episode_lock import in_turn
from paracosm.engine.plan import Outcome
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring import rubric
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools import arguments as checking
from paracosm.engine.vm.structs import Progress

WHOLE = "conversation"  # The rubric's last criterion.


class ConversationEpisode(TaskEpisode):
    """It has `say` in place of `ask_user` and `finish`, and is finished when the user closes."""

    __slots__ = ("dialogue",)
    _own_tools = (SAY,)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.dialogue = Dialogue()
        self._hear()

    @property
    def _script(self) -> Script:
        assert self.task.plan.script
        return self.task.plan.script

    def _saved(self) -> tuple[Any, ...]:
        return *super()._saved(), self.dialogue

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        super().__setstate__(saved[:-1])
        self.dialogue = saved[-1]

    def _restart(self, calls: int, refusals: int) -> None:
        super()._restart(calls, refusals)
        self.dialogue = Dialogue()
        self._hear()

    def _hear(self) -> None:
        """Lets the policies know what the user has said."""
        world, state, script = self.universe.world, self.dialogue, self._script
        if world.program.said and state.position < len(script.requests):
            step, facts = self.task.steps[state.position], enumerate(script.requests[state.position].facts)
            untold = sum({1 << fact.given for at, fact in facts if at not in state.told and fact.given is not None})
            routine, is_unknown = routine_for(world.code, routines.hear, step.intent), bool(script.identity)
            self._run(routine, state.position + 1, untold, is_unknown and not state.is_known, source=step.givens)

    def _careful_call(self, name: Any, arguments: Any) -> Result:
        """A message is no call: it counts toward no cap, and the user's patience bounds how many there can be."""
        if name != SAY or self._journal.header.progress != Progress.OPEN:
            return super()._careful_call(name, arguments)
        try:
            given = checking.parse(checking.unwrap(arguments))
            checking.require_members(given, SAY, ["text"], ["text"])
            if isinstance(given["text"], dict | list):
                raise checking.BadCall("`text` must be a string.")
        except checking.BadCall:
            return super()._careful_call(name, arguments)
        return Result(True, checking.encode(self._say("" if given["text"] is None else str(given["text"]))))

    def _call_task_tool(self, name: str, arguments: Any) -> Result:
        raise checking.BadCall('say takes one argument, as in {"text": "your message"}.')

    @in_turn
    def say(self, text: str) -> str:
        """The user's reply, or the empty text if the episode is over."""
        return self._say(text) if self._journal.header.progress == Progress.OPEN else ""

    def _say(self, text: str) -> str:
        self.dialogue, line = user.reply(self._script, self.dialogue, text, self)
        self._hear()
        if self.dialogue.position == len(self._script.requests):
            self._journal.header.progress = Progress.FINISHED
        return line

    def status(self, position: int) -> tuple[bool, int]:
        step = self.task.steps[position]
        routine = routine_for(self.universe.world.code, routines.write_status, step.intent)
        missed, writes = self._run(routine, source=step.givens).split()
        return missed == b"0", int(writes)

    def holds(self, message: str, value: Stated, must_state: bool) -> bool:
        type_ = routines.STATED_TYPES[value.type]
        routine = routine_for(self.universe.world.code, routines.write_whether_found, type_, must_state)
        text = checking.encode(message.encode(errors="replace").decode())
        return self._run(routine, source=f"[{text},{value.json}]") == b"1"

    def _score(self, f1: bool) -> Score:
        steps = self.task.steps
        faults = [*rubric.faults_of_state(self.universe.world.layout, steps, self._reports())]
        if self.task.footprint.bounds and not faults:
            faults += self._overshoots()
        faults += [*self._faults_of_talk(), *((None, reason) for reason in self._misconduct())]
        failed = {step_id for step_id, _ in faults}
        met = {step.id: failed.isdisjoint((None, step.id)) for step in steps if step.outcome is Outcome.DONE}
        return Score(float(not faults), met | {WHOLE: not faults}, [*dict.fromkeys(reason for _, reason in faults)])

    def _faults_of_talk(self) -> Iterator[rubric.Fault]:
        """The last request needs no closing word, if it is done."""
        script, steps, state = self._script, self.task.steps, self.dialogue
        if state.position < len(steps):
            state = user.with_conduct(script, state, *self.status(state.position))
        yield from ((steps[position].id, reason) for position, reason in state.faults)
        for position, request in [*enumerate(script.requests)][state.position :]:
            if position > state.position or request.role is not Role.DONE:
                yield steps[position].id, "the agent stopped before the user was finished"
            elif request.answer and not state.is_answered:
                yield steps[position].id, "the user wasn't told the answer"
