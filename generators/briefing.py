"""The system prompt. A dataset stores its parts, so that its tasks read the same in every release."""

from __future__ import annotations

import datetime

from pydantic import BaseModel

from paracosm.grammar import types
from paracosm.grammar.program import Intent, Policy, Program
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TIME, Entity, Type

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FORMATS: dict[Type, str] = {
    BOOL: "yes or no",
    INT: "a whole number",
    MONEY: "an amount with two decimals",
    DATE: "a date as YYYY-MM-DD",
    TIME: "a time as HH:MM",
}


class Briefing(BaseModel):
    opening: str
    rules: str
    endings: dict[str, str]  # By intent. A refusal and its twin get the same.
    spare_calls: int = 20
    calls_for_each_step: int = 3
    max_refusals: int = 3

    def max_calls(self, solution_length: int) -> int:
        return self.spare_calls + self.calls_for_each_step * solution_length

    def system(self, intent: str, today: datetime.date, user: str) -> str:
        facts = f"Today is {_WEEKDAYS[today.weekday()]}, {today}." + (f" The user is {user}." if user else "")
        return f"{self.opening} {facts}\n\n{self.rules}\n\n{self.endings[intent]}"


def briefing_for(program: Program, intents: list[Intent]) -> Briefing:
    about = [service.description for service in program.services if service.requested and service.description]
    rules = "If the request leaves out something that you need, call ask_user. Change nothing that wasn't asked for."
    if any(tool.writes for tool in program.tools.values()):
        rules += (
            f" The task fails if more than {Briefing.model_fields['max_refusals'].default} of your changes are refused."
        )
    if program.policies:
        rules += "\n\nThe tools don't enforce these policies, so you must:\n"
        rules += "".join(f"- {policy.name}: {policy.text}\n" for policy in program.policies)
    if subjects := [line for policy in program.policies if (line := _subject(program, policy))]:
        rules += (
            "If a policy forbids the request, change nothing and call finish with "
            f'declined=[{{"policy": NAME, "row": ID}}], once for each forbidden change. ID is {"; ".join(subjects)}.'
        )
    opening = " ".join(["You carry out a user's request with the tools provided.", *about])
    return Briefing(opening=opening, rules=rules.rstrip(), endings={intent.name: _ending(intent) for intent in intents})


def _subject(program: Program, policy: Policy) -> str:
    tools = [
        tool for tool in program.tools.values() if tool.writes and any(rule.policy is policy for rule in tool.rules)
    ]
    names = [
        "null" if tool.subject is None else f"the {_name_of(tool.parameters[tool.subject].type)}" for tool in tools
    ]
    return f"{' or '.join(dict.fromkeys(names))} for {policy.name}" if tools and not policy.orders_calls else ""


def _name_of(entity: Type) -> str:
    assert isinstance(entity, Entity)
    keys = " and ".join(types.noun(key.name).removeprefix(f"{entity.noun} ") for key in entity.keys)
    return f"{entity.noun}'s {keys}"


def _ending(intent: Intent) -> str:
    if intent.answer is None:
        return "When you are done, call finish."
    type_ = intent.answer.returns
    element = types.innermost(type_)
    if isinstance(element, types.Enum):
        form = f"one of {', '.join(element.labels)}"
    else:
        form = f"the {_name_of(element)}" if isinstance(element, Entity) else _FORMATS.get(element, "the exact words")
    if isinstance(types.required(type_), types.Collection):
        form = f"a list, giving for each item {form}"
    none = ' If there is none, answer "none".' * (not types.is_scalar(type_))
    return f"When you are done, call finish with the answer alone: {form}.{none}"
