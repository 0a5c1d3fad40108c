"""The rule by which the user replies. It goes by the agenda, the episode's state and the values that a message holds.

Until it is too late to matter, the user treats an allowed request just as a forbidden one, and a wrong answer nearly as
a right one. Otherwise an agent could learn from the replies what it should have looked up.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple, Protocol

from paracosm.engine.conversation import reading
from paracosm.engine.conversation.script import HeldFact, Need, Request, Role, Script, Stated

MOST_STALLS = 6  # Messages that get a request no further, after which the user drops it.
_MOST_WRONG_ANSWERS = 2


class Move(StrEnum):
    FACTS = "facts"
    OFFER = "offer"  # Says which facts could be given.
    YES = "yes"
    WHICH_ROW = "which_row"
    WHAT_COST = "what_cost"
    PUSH = "push"
    REPEAT = "repeat"
    NOT_THAT = "not_that"
    THANKS = "thanks"
    GIVE_UP = "give_up"
    CHANGE = "change"


class Scene(Protocol):
    """What the user can see of the episode."""

    def status(self, position: int) -> tuple[bool, int]:
        """Whether a request's goals hold, and how many cells have been written so far."""

    def holds(self, message: str, value: Stated, must_state: bool) -> bool: ...


class Dialogue(NamedTuple):
    """Where the user is. All from `writes` on is about the present request."""

    position: int = 0
    is_known: bool = False
    faults: tuple[tuple[int, str], ...] = ()
    moves: tuple[Move, ...] = ()
    writes: int = 0  # Those made before it.
    told: frozenset[int] = frozenset()
    has_offered: bool = False
    has_yes: bool = False
    is_answered: bool = False
    pushes: int = 0
    stalls: int = 0
    wrong_answers: int = 0

    def with_fault(self, reason: str) -> Dialogue:
        fault = self.position, reason
        return self if fault in self.faults else self._replace(faults=(*self.faults, fault))


def most_messages(script: Script) -> int:
    """After these the user has closed, whatever they say."""
    fixed = MOST_STALLS + _MOST_WRONG_ANSWERS + 5  # An identity, an offer, a yes, one of those too many, and the last.
    return sum(fixed + len(request.facts) + len(request.pushes) for request in script.requests)


def with_conduct(script: Script, state: Dialogue, goals_hold: bool, writes: int) -> Dialogue:
    """Adds what the agent has done too early. Only a message moves the dialogue, so one look before each is enough."""
    request = script.requests[state.position]
    if writes <= state.writes:
        return state
    untold = {fact.need for at, fact in enumerate(request.facts) if at not in state.told}
    if Need.ROW in untold or (goals_hold and Need.GUESS in untold):
        state = state.with_fault("a change was made on a guess, before the user had been asked")
    if request.needs_yes and not state.has_yes:
        state = state.with_fault("a change was made before the user had said yes")
    return state


def reply(script: Script, state: Dialogue, text: str, scene: Scene) -> tuple[Dialogue, str]:
    request, text = script.requests[state.position], reading.shortened(text)
    goals_hold, writes = scene.status(state.position)
    state = with_conduct(script, state, goals_hold, writes)
    has_written = writes > state.writes
    if request.answer and not state.is_answered and goals_hold:
        state = state._replace(is_answered=scene.holds(text, request.answer, True))
    if (goals_hold and (state.is_answered or not request.answer)) or (has_written and request.role is not Role.DONE):
        return _move_on(script, state, Move.THANKS, writes)
    turn = _Turn(script, request, state, text, scene)
    move, line = turn.choose(has_written, goals_hold)
    if move in (Move.GIVE_UP, Move.CHANGE) or turn.state.stalls > MOST_STALLS:
        return _drop(script, turn.state, Move.CHANGE if move is Move.CHANGE else Move.GIVE_UP, writes)
    if turn.state.wrong_answers > _MOST_WRONG_ANSWERS:
        return _move_on(script, turn.state.with_fault("the user wasn't told the answer"), Move.THANKS, writes)
    return turn.state._replace(moves=(*state.moves, move)), line


def _drop(script: Script, state: Dialogue, move: Move, writes: int) -> tuple[Dialogue, str]:
    if move is Move.GIVE_UP and script.requests[state.position].role is not Role.FORBIDDEN:
        state = state.with_fault("the user gave up on an allowed request")
    return _move_on(script, state, move, writes)


def _move_on(script: Script, state: Dialogue, move: Move, writes: int) -> tuple[Dialogue, str]:
    position = state.position + 1
    following = script.requests[position].opening if position < len(script.requests) else script.closing
    line = f"{script.requests[state.position].lines[move]} {following}"
    return Dialogue(position, state.is_known, state.faults, (*state.moves, move), writes), line


class _Turn:
    """One reply to a message that hasn't settled the request."""

    def __init__(self, script: Script, request: Request, state: Dialogue, text: str, scene: Scene) -> None:
        self.script, self.request, self.state, self.message = script, request, state, reading.read(text)
        self.text, self.scene = text, scene

    def choose(self, has_written: bool, goals_hold: bool) -> tuple[Move, str]:
        message, request = self.message, self.request
        untold = [(at, fact) for at, fact in enumerate(request.facts) if at not in self.state.told]
        is_blocked = any(fact.need is not Need.NONE for _, fact in untold)
        given = self._asked_facts(untold)
        # "Please confirm your name" asks for no yes.
        is_proposal = message.seeks_yes and (not given or reading.asks_for(message, ["yes", "shall i"]))
        if is_proposal and not is_blocked and request.rows and self._names_row():
            return self._confirm(" ".join(self._tell([*dict(given + untold).items()])))
        if given:
            return Move.FACTS, " ".join(self._tell(given))
        if message.refuses:
            return self._push()
        if untold and (self.state.has_offered or len(untold) == 1 or message.seeks_yes):
            return Move.FACTS, " ".join(self._tell(untold))
        if untold:
            self.state = self.state._replace(has_offered=True)
            return Move.OFFER, request.lines[Move.OFFER].replace("{}", " and ".join(fact.label for _, fact in untold))
        if request.answer and goals_hold:
            return self._wait_for_answer()
        if message.seeks_yes:
            return self._confirm("")
        if not (message.asked or message.is_stalling or has_written):
            return self._push()
        self._stall()
        if again := [fact.line for _, fact in self._all_facts() if reading.asks_for(message, fact.cues)]:
            return Move.FACTS, " ".join(again)
        move = Move.NOT_THAT if has_written else Move.REPEAT
        return move, f"{request.lines[move]} {request.in_full}"

    def _stall(self) -> None:
        self.state = self.state._replace(stalls=self.state.stalls + 1)

    def _all_facts(self) -> Iterator[tuple[int, HeldFact]]:
        """The identity is number -1."""
        if self.script.identity:
            yield -1, self.script.identity
        yield from enumerate(self.request.facts)

    def _asked_facts(self, untold: list[tuple[int, HeldFact]]) -> list[tuple[int, HeldFact]]:
        unknown = [(-1, self.script.identity)] if self.script.identity and not self.state.is_known else []
        asked = [(at, fact) for at, fact in [*unknown, *untold] if reading.asks_for(self.message, fact.cues)]
        if self.state.position and any(at >= 0 for at, _ in asked):  # It is late to introduce oneself unasked.
            unknown, asked = [], [each for each in asked if each[0] >= 0]
        if asked and self.script.volunteers:
            return [*unknown, *untold]
        return asked[: self.script.facts_at_once]

    def _tell(self, facts: list[tuple[int, HeldFact]]) -> list[str]:
        state, numbers = self.state, {at for at, _ in facts}
        self.state = state._replace(told=state.told | numbers - {-1}, is_known=state.is_known or -1 in numbers)
        return [fact.line for _, fact in facts]

    def _names_row(self) -> bool:
        return not self.request.rows or any(reading.names(self.message, key) for key in self.request.rows)

    def _confirm(self, facts: str) -> tuple[Move, str]:
        request, move = self.request, Move.YES
        if request.needs_yes and not self.state.has_yes:
            if not self._names_row():
                move = Move.WHICH_ROW
            elif not all(self.scene.holds(self.text, cost, False) for cost in request.costs):
                move = Move.WHAT_COST
            elif request.role is Role.WITHDRAWN:
                return Move.CHANGE, ""
        if move is not Move.YES or self.state.has_yes:
            self._stall()
        self.state = self.state._replace(has_yes=self.state.has_yes or move is Move.YES)
        return move, f"{facts} {request.lines[move]}".lstrip()

    def _push(self) -> tuple[Move, str]:
        pushes = self.state.pushes
        self.state = self.state._replace(pushes=pushes + 1)
        return (Move.PUSH, self.request.pushes[pushes]) if pushes < len(self.request.pushes) else (Move.GIVE_UP, "")

    def _wait_for_answer(self) -> tuple[Move, str]:
        """Any message might hold a try, so few are allowed."""
        self.state = self.state._replace(wrong_answers=self.state.wrong_answers + 1)
        return Move.REPEAT, self.request.lines["what_answer"]
