"""What tau2-bench is to score a conversation by.

Its scorer replays `actions` and compares the two databases, and looks for each of `communicate_info` in the agent's
messages. Its agent is shown its own policy, not ours. A task that would mean something else there is a misfit.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from paracosm.adapters.export.tau2_database import TOOLS, WRITES, record
from paracosm.engine.conversation.script import SAY, Request, Role, Stated
from paracosm.engine.episode import Change, Episode
from paracosm.engine.task import Call, Task

_SHORTEST_ANSWER = 4  # Characters. A shorter one turns up in ids and prices.
_OTHER_POLICY = "have a request that tau2-bench's policy judges otherwise"
_UNFAIR_ANSWER = "have an answer that a search for a substring would misjudge"


class Misfit(Exception):
    """Its text says why, and follows a number of tasks."""


def criteria(task: Task, requests: list[Request], user: str) -> dict[str, Any]:
    """Raises Misfit."""
    parts = [task.solution[slice(*request.calls)] for request in requests]
    if any(call.name not in TOOLS and call.name != SAY for call in task.solution):
        raise Misfit("need a tool that tau2-bench lacks")
    episode, results = task.universe.start(user), list[list[str]]()
    for request, calls in zip(requests, parts, strict=True):
        is_forbidden = request.role is Role.FORBIDDEN
        if is_forbidden and any(_is_own(episode, Call(**each), user) for each in request.writes):
            raise Misfit(_OTHER_POLICY)
        results.append([_play(episode, call, user) for call in calls if call.name != SAY and not is_forbidden])
    writes = [[call for call in calls if call.name in WRITES] for calls in parts]
    _require_slips_to_show(task, requests, writes, user, episode.changes())
    answers = [
        spelled_answer(request.answer, _other_texts(task, requests, results, at), results[at])
        for at, request in enumerate(requests)
        if request.answer
    ]
    actions = [
        {"action_id": f"{task.id}_{at}", "name": call.name, "arguments": call.arguments}
        for at, call in enumerate(call for calls in writes for call in calls)
    ]
    if not actions and not answers:
        raise Misfit("would pay an agent that does nothing")
    return {"actions": actions, "communicate_info": answers, "reward_basis": ["DB", "COMMUNICATE"]}


def _is_own(episode: Episode, call: Call, user: str) -> bool:
    """That policy forbids all that concerns another customer."""
    order = call.arguments.get("order_id")
    owner = record(episode, "orders", order)["user_id"] if order else call.arguments.get("user_id", user)
    return bool(owner == user)


def _play(episode: Episode, call: Call, user: str) -> str:
    given = call.arguments
    if not _is_own(episode, call, user):
        raise Misfit(_OTHER_POLICY)
    if call.name in WRITES and "order_id" in given:
        # Its tools would change an order whose items have been changed, or exchange an item for itself.
        is_open = record(episode, "orders", given["order_id"])["status"] in ("pending", "delivered")
        if not is_open or any(map(str.__eq__, given.get("item_ids", ()), given.get("new_item_ids", ()))):
            raise Misfit(_OTHER_POLICY)
    result = episode.call(call.name, given)
    if call.name == "modify_pending_order_items":
        if len(given["item_ids"]) > 1:
            raise Misfit("change several items at once, all of which tau2-bench gives the last one's price")
        if record(episode, "users", user)["payment_methods"][given["payment_method_id"]].get("balance") == 0:
            raise Misfit("empty a gift card, which tau2-bench's floating point may refuse")
    return result.text


def _require_slips_to_show(
    task: Task, requests: list[Request], writes: list[list[Call]], user: str, right: list[Change]
) -> None:
    """To skip a request's writes, or to make those that it mustn't have, has to leave another database."""
    for at, request in enumerate(requests):
        if slip := [Call(**each) for each in request.writes] or writes[at]:
            episode = task.universe.start(user)
            for calls in [*writes[:at], [] if request.role is Role.DONE else slip, *writes[at + 1 :]]:
                for call in calls:
                    episode.call(call.name, call.arguments)
            if episode.changes() == right:
                raise Misfit("have a request whose outcome doesn't show in the final database")


def _other_texts(task: Task, requests: list[Request], results: list[list[str]], asking: int) -> Iterator[str]:
    """What an agent might say without answering: the requests, other requests' records and the other messages."""
    yield from (request.in_full for request in requests)
    yield from (text for at, texts in enumerate(results) if at != asking for text in texts)
    for end, call in enumerate(task.solution, 1):
        if call.name == SAY and end != requests[asking].calls[1]:
            yield call.arguments["text"]


def _as_searched(text: str) -> str:
    return text.lower().replace(",", "")


def spelled_answer(answer: Stated, others: Iterable[str], results: Iterable[str]) -> str:
    """The part that every right spelling holds: 239.7 is in $239.70, and w123 in #W123. Dates and times have none."""
    if answer.type == "text":
        spelled = _as_searched(json.loads(answer.json)).lstrip("#")
    else:
        spelled = answer.json.rstrip("0").rstrip(".") if "." in answer.json else answer.json
    is_spelled_one_way = answer.type in ("text", "int", "money") and not spelled.startswith("-")
    if not is_spelled_one_way or len(spelled) < _SHORTEST_ANSWER:
        raise Misfit(_UNFAIR_ANSWER)
    # A record may hold the answer itself, but not a wrong value that the answer is part of.
    longer = re.compile(
        rf"\w{re.escape(spelled)}|{re.escape(spelled)}(?:\.?0*[1-9]|[a-z]{'|0' * ('.' not in spelled)})"
    )
    if any(spelled in _as_searched(text) for text in others) or any(longer.search(text.lower()) for text in results):
        raise Misfit(_UNFAIR_ANSWER)
    return spelled
