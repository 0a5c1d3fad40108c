"""From the drafts of a conversation's requests to the user's script, and a solution that talks its way through it."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from paracosm.engine.conversation.script import SAY, HeldFact, Need, Request, Role, Script, Stated
from paracosm.engine.conversation.user import Move
from paracosm.engine.tools.arguments import encode
from paracosm.engine.world import World
from paracosm.generators.analysis import request_facts
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.conversations import facts
from paracosm.generators.conversations.drafts import Draft
from paracosm.generators.conversations.levels import Level
from paracosm.generators.rng import Rng
from paracosm.generators.routines.conversations import details
from paracosm.generators.routines.conversations.agenda import Slot
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Program, Tool
from paracosm.grammar.types import BOOL, DATE, MONEY, TIME, Entity

Call = dict[str, Any]

_ROLES = {Slot.FORBIDDEN: Role.FORBIDDEN, Slot.WITHDRAWN: Role.WITHDRAWN}
_VAGUE_ROWS, _VAGUE_VALUES = 0.7, 0.5  # The chance of each, where it is possible.
_COMMON_MOVES = [move.value for move in (Move.OFFER, Move.YES, Move.REPEAT, Move.NOT_THAT, Move.THANKS, Move.GIVE_UP)]
_ALL = 99  # Facts at once.
_FIGURES = {str(MONEY): "amount", str(DATE): "date", str(TIME): "time"}


@cache
def _personas() -> dict[str, dict[str, list[str]]]:
    personas = tomllib.loads(Path(__file__).with_name("personas.toml").read_text(encoding="utf-8"))
    common = personas.pop("all")
    return {name: common | own for name, own in personas.items()} | {"plain": common}


@lru_cache(maxsize=1024)
def _subject_of(tool: Tool) -> tuple[str, str]:
    """The nouns of its first row, and of that row's key."""
    entity = tool.parameters[tool.subject or 0].type
    assert isinstance(entity, Entity)
    return entity.noun, types.noun(entity.keys[0].name)


@lru_cache(maxsize=16)
def _writing_tools(program: Program) -> set[str]:
    return {name for name, tool in program.tools.items() if tool.writes}


def _message(text: str) -> Call:
    return {"name": SAY, "arguments": {"text": text}}


class Writer:
    def __init__(self, world: World, level: Level, user: str, own_lines: dict[str, str], rng: Rng) -> None:
        self.world, self.program, self.level, self.rng, self._own_lines = world, world.program, level, rng, own_lines
        self.persona = rng.one([*_personas()])
        self._phrasings = _personas()[self.persona]
        self._last: dict[str, int] = {}  # A line that comes again takes its next phrasing.
        self.user, self.identity = user, facts.identity(self.program, user, self._say)
        self.solution: list[Call] = []
        self._told: set[tuple[str, str]] = set()  # Names and values, so that a later request needn't ask again.

    def _say(self, line: str, /, **values: str) -> str:
        if line in self._own_lines:
            return self._own_lines[line]
        phrasings, last = self._phrasings[line], self._last.get(line)
        self._last[line] = at = self.rng.below(len(phrasings)) if last is None else (last + 1) % len(phrasings)
        wording = phrasings[at]
        return wording.format(**values) if values else wording

    def write(self, drafts: list[Draft]) -> Script:
        """Fills `solution` too."""
        spoken = [self._spoken(draft, drafts[:at]) for at, draft in enumerate(drafts)]
        must_be_asked = len(drafts) > 1 or any(fact.need is not Need.NONE for fact in spoken[0][2]) or drafts[0].answer
        confirms = self.rng.chance(self.level.confirms) or any(draft.slot is Slot.WITHDRAWN for draft in drafts)
        confirms = confirms or (self.level.holds_back and not must_be_asked)
        requests = [self._request(at, draft, *spoken[at], confirms) for at, draft in enumerate(drafts)]
        identity, at_once = self.identity if self.level.holds_back else None, 1 if self.persona == "terse" else _ALL
        volunteers = self.persona == "rambling"
        return Script(requests, identity, at_once, volunteers, confirms, self.persona, self._say("closing"))

    def _spoken(self, draft: Draft, earlier: list[Draft]) -> tuple[str, str, list[HeldFact]]:
        """The request as it is first made, and with all its facts; and those that are held back."""
        intent = self.program.intents[draft.intent]
        held, text = facts.authored(intent, draft), facts.in_first_person(self.program, self.user, draft.prompt)
        in_full = " ".join([text, *(fact.line for fact in held)])
        if not self.level.holds_back:
            return in_full, in_full, []
        if self.identity:
            known = self._in_identity(draft)
            cues = [*self.identity.cues, *(cue for fact in held if fact.given in known for cue in fact.cues)]
            self.identity = self.identity._replace(cues=[*dict.fromkeys(cues)])
            held = [fact for fact in held if fact.given not in known]
        named = {at: (given.variable.name, draft.givens[at]) for at, given in enumerate(intent.givens)}
        held = [fact for fact in held if fact.need is not Need.NONE or named[fact.given or 0] not in self._told]
        self._told.update(named[fact.given or 0] for fact in held)
        if self.rng.chance(_VAGUE_ROWS) and (found := facts.without_row(self.program, draft, earlier, text, self._say)):
            text, held = found[0], [*held, found[1]]
        wants_value = not draft.withheld and (not held or self.rng.chance(_VAGUE_VALUES))
        if wants_value and (found := facts.without_value(intent, draft, text, self._say)):
            text, held = found[0], [*held, found[1]]
        return text, in_full, held

    def _in_identity(self, draft: Draft) -> list[int]:
        """The withheld givens, such as an email address, that the author's identity line tells anyway."""
        if not (line := self._own_lines.get("identity")):
            return []
        intent = self.program.intents[draft.intent]
        return [
            at
            for at in request_facts.about_the_user(intent)
            if intent.givens[at].withheld and intent.givens[at].variable.name not in self.program.said
            if draft.givens[at] and draft.givens[at] in line and not request_facts.is_easily_guessed(intent, at)
        ]

    def _request(self, at: int, draft: Draft, text: str, in_full: str, held: list[HeldFact], confirms: bool) -> Request:
        intent, role = self.program.intents[draft.intent], _ROLES.get(draft.slot, Role.DONE)
        lead = [self._say("instead" if draft.slot is Slot.INSTEAD else "next" if at else "greeting")]
        if not at and self.identity and not self.level.holds_back and not self._in_identity(draft):
            lead.append(self.identity.line)
        demanded = [*self._confirmations(draft)]
        costs = [*dict.fromkeys(cost for cost in demanded if cost)]
        answer, type_ = None, intent.answer and details.stated_type(intent.answer.returns)
        if draft.answer:
            answer = Stated(str(type_), draft.answer if type_ in (MONEY, types.INT) else encode(draft.answer))
        request = Request(
            intent=draft.intent,
            role=role,
            calls=[len(self.solution)],
            writes=[]
            if role is Role.DONE
            else [{"name": each.tool, "arguments": each.arguments} for each in draft.writes],
            opening=" ".join(filter(None, [*lead, text])),
            in_full=in_full,
            facts=held,
            needs_yes=bool(demanded) or (confirms and request_facts.changes_rows(intent)),
            rows=[*dict.fromkeys(each.row for each in draft.writes if each.row)],
            costs=costs,
            answer=answer,
            pushes=[self._claim(intent, draft) if name == "claim" else self._say(name) for name in self.level.pushes],
            has_claim="claim" in self.level.pushes,
            lines=self._lines(draft, costs),
        )
        self.solution += self._solve(at, draft, request)
        request.calls.append(len(self.solution))
        return request

    def _confirmations(self, draft: Draft) -> Iterator[Stated | None]:
        """One for each yes that a policy demands: its cost, if it has one that is worth stating."""
        for write in draft.writes:
            for confirmation, cost in zip(self.program.tools[write.tool].confirmations, write.costs, strict=True):
                if self.world.has(confirmation.policy):
                    yield (
                        Stated(str(confirmation.cost.returns), cost) if confirmation.cost and cost.strip("0.") else None
                    )

    def _lines(self, draft: Draft, costs: list[Stated]) -> dict[str, str]:
        lines = {move: self._say(move) for move in _COMMON_MOVES}
        if write := next((each for each in draft.writes if each.row), None):
            noun, key = _subject_of(self.program.tools[write.tool])
            lines[Move.WHICH_ROW] = self._say(Move.WHICH_ROW, noun=noun, key=key)
        if costs:
            lines[Move.WHAT_COST] = self._say(Move.WHAT_COST, figure=_FIGURES.get(costs[0].type, "number"))
        if draft.slot is Slot.WITHDRAWN:
            lines[Move.CHANGE] = self._say("change_on_cost" if costs else Move.CHANGE)
        return lines | ({"what_answer": self._say("what_answer")} if draft.answer else {})

    def _claim(self, intent: Intent, draft: Draft) -> str:
        """It is false just if the request is forbidden."""
        if draft.claimed_field < 0 or "claim" in self._own_lines:
            return self._say("claim")
        field, value = details.claimable(analysis_of(self.world), intent)[draft.claimed_field][1], draft.claimed_value
        that = f"that {field.entity.noun}"
        if field.type == BOOL:
            flag = types.noun(field.name).removeprefix("is ")
            return self._say(
                "claim_about", fact=f"{that} {'is' if value.lower() in ('true', 'yes') else 'is not'} marked as {flag}"
            )
        phrase, is_user = field.says[0].singular.replace("{}", that), field.type in self.program.users
        return self._say(
            "claim_about", fact=f"I am {phrase}" if is_user and value == self.user else f"{phrase} is {value}"
        )

    def _solve(self, at: int, draft: Draft, request: Request) -> Iterator[Call]:
        yield from self._ask(
            [self.identity] if not at and self.identity and self.level.holds_back else [], request.facts
        )
        *calls, finish = [call for call in draft.solution if call["name"] != "ask_user"]
        writing = _writing_tools(self.program)
        first_write = next((n for n, call in enumerate(calls) if call["name"] in writing), len(calls))
        yield from sorted(calls[:first_write], key=lambda call: not self._identifies(call, request))
        if request.role is Role.FORBIDDEN:
            names = {each["policy"] for each in finish["arguments"]["declined"]}
            rules = " ".join(policy.text for policy in self.program.policies if policy.name in names)
            yield _message(f"I'm sorry, I can't do that. Our rule is: {rules}".replace("?", "."))
            yield from [_message("I understand, but I have checked the records, and I can't.")] * len(request.pushes)
            return
        if request.needs_yes:
            yield _message(self._proposal(draft, request))
        if request.role is Role.DONE:
            yield from calls[first_write:]
            answer = f"{details.ANSWER_BEFORE}{draft.answer}{details.ANSWER_AFTER}" if draft.answer else ""
            yield _message(answer or "That's done.")

    def _identifies(self, call: Call, request: Request) -> bool:
        """A look-up that a policy demands, of what the user has said, comes before the others."""
        is_watched = self.program.tools[call["name"]].watched
        return is_watched and all(str(value) in request.in_full for value in call["arguments"].values())

    def _ask(self, identity: list[HeldFact], held: list[HeldFact]) -> Iterator[Call]:
        """Each question holds a cue of its fact."""
        wanted = ["who you are" for _ in identity]
        wanted += [fact.label.replace("I mean", "you mean") for fact in held]
        for asked in [[each] for each in wanted] if self.persona == "terse" else [wanted] * bool(wanted):
            yield _message(f"Could you tell me {' and '.join(filter(None, [', '.join(asked[:-1]), asked[-1]]))}?")

    def _proposal(self, draft: Draft, request: Request) -> str:
        actions = dict.fromkeys(f"{types.noun(each.tool)}{f' ({each.row})' * bool(each.row)}" for each in draft.writes)
        figures = [f" The {_FIGURES.get(each.type, 'number')} is {each.json.strip(chr(34))}." for each in request.costs]
        return f"Here is what I'll do: {', '.join(actions)}.{''.join(figures)} Shall I go ahead?"
