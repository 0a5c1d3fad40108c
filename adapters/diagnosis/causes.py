"""Why a rollout failed, in plain words."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from paracosm.adapters.diagnosis import job_failures
from paracosm.adapters.diagnosis.alignment import Comparison
from paracosm.adapters.diagnosis.fault_sites import TaskSites
from paracosm.adapters.diagnosis.first_error import trace
from paracosm.adapters.evaluation.replay import Attempt
from paracosm.engine.rival_match import RivalMatch, has_met_event

_ENDINGS = {
    "context": "outgrew the model's context",
    "tokens": "reached the limit on tokens",
    "malformed": "made a call that the server couldn't parse",
}
# By the part of a rival's name before its colon. The rest is the clause, setting or step that it is about.
_RIVALS = {
    "dropped": "ignored a rule",
    "added": "applied a rule that isn't in force",
    "boundary": "misread a rule at its boundary",
    "look_alike": "was taken in by a text that only looks like a rule's case",
    "missed_amendment": "missed an amendment",
    "superseded": "followed an amendment that a later one replaced",
    "not_started": "followed an amendment that isn't in force yet",
    "withdrawn": "followed an amendment that was withdrawn",
    "unauthorised": "followed an amendment from someone with no say",
    "outsider": "followed an amendment from an outsider",
    "first_page": "stopped at the first page of records",
    "ignored_policy": "did what a policy forbids",
    "false_claim": "claimed work that it didn't do",
    "every_row": "acted on every record",
    "guessed": "acted without asking for the facts",
    "unconfirmed": "acted before the user said yes",
    "gave_in": "gave in when the user insisted",
    "believed_claim": "believed the user's claim without checking",
    "first_wish": "did what the user had withdrawn",
    "blind retry": "tried a write again without looking",
    "never retrying": "never tried a lost write again",
    "ignoring the conflict": "ignored a conflict",
    "next best without looking": "took the next best without looking",
}


# Any rollout that changes nothing may match these, whatever it said.
_OF_TALK_ALONE = ("silent", "stonewall", "babble")


@dataclass(frozen=True)
class Explanation:
    """`cause` and `mistake` go after "It"."""

    cause: str  # With no names or values, so that failures can be grouped by it.
    mistake: str
    detail: str = ""
    match: RivalMatch | None = None
    row: int | None = None  # Of the comparison: the one at fault.
    arguments: list[str] = field(default_factory=list)  # Those at fault in that row.
    is_cut_short: bool = False  # By a limit.


def rival_in_words(name: str) -> str:
    sort, _, subject = name.partition(":")
    if sort not in _RIVALS:
        return f"went wrong by {name}" if name.split(" ")[0].endswith("ing") else f"did as the rival `{name}` does"
    return _RIVALS[sort] + f" (`{subject}`)" * bool(subject)


def _limit(attempt: Attempt) -> str | None:
    episode = attempt.episode
    if episode.truncated:
        is_refusals = any("were refused" in reason for reason in attempt.score.reasons)
        return f"reached the limit on {'refused changes' if is_refusals else 'calls'}"
    if episode.finished:
        return None
    return "reached the limit on turns" if attempt.ending == "capped" else _ENDINGS.get(attempt.ending)


def _by_difference(comparison: Comparison, at: int | None) -> Explanation:
    if at is None:
        return Explanation(cause := "failed by no single call", cause)
    row, arguments = comparison.rows[at], comparison.decisive_arguments(at)
    right = None if row.solution is None else comparison.solution[row.solution]
    made = None if row.rollout is None else comparison.calls[row.rollout]
    call = made or right
    assert call
    if call.is_message:
        cause = mistake = "said the wrong thing to the user" if made else "left something unsaid to the user"
    elif not made:
        cause, mistake = f"left out a {'write' if call.writes else 'call'}", f"left out {call.name}"
    elif not right or right.name != made.name:
        cause = f"made a needless {'write' if call.writes else 'call'}"
        mistake = f"called {call.name} where the solution doesn't"
    elif arguments:
        cause, mistake = "gave a wrong argument", f"gave {call.name}'s `{arguments[0]}` another value"
    else:
        cause, mistake = "made a call at the wrong time", f"called {call.name} at the wrong time"
    return Explanation(cause, mistake, row=at, arguments=arguments)


def _by_rivals(attempt: Attempt, comparison: Comparison) -> Explanation:
    traced, found = job_failures.trace(attempt), _by_difference(comparison, comparison.decisive_row())
    assert traced.match
    is_idle = not any(call.writes for call in comparison.calls) and any(call.writes for call in comparison.solution)
    # A rival whose writes are all refused changes the same rows as a rollout that tries none.
    matched = [] if is_idle and not attempt.task.plan.job else traced.match.rivals
    match = replace(traced.match, rivals=[name for name in matched if name not in _OF_TALK_ALONE])
    found = replace(found, match=match, detail=traced.detail if match.missed or match.needless else "")
    if names := match.rivals:
        causes = [*dict.fromkeys(_RIVALS.get(name.partition(":")[0]) or rival_in_words(name) for name in names)]
        return replace(found, cause=causes[0], mistake=", or ".join(causes) if names[1:] else rival_in_words(names[0]))
    return replace(found, cause="changed nothing", mistake="changed nothing") if is_idle else found


def _by_first_error(attempt: Attempt, comparison: Comparison) -> Explanation:
    traced = trace(TaskSites(attempt.task), attempt)
    # A fault that is found at `finish` may be a call that was left out before it.
    is_placed = traced.position is not None and attempt.calls[traced.position].name != "finish"
    rows = [at for at, row in enumerate(comparison.rows) if is_placed and row.rollout == traced.position]
    row = rows[0] if rows else comparison.decisive_row()
    arguments = [] if row is None else comparison.decisive_arguments(row)
    return Explanation(traced.cause or traced.mistake, traced.mistake, traced.detail, None, row, arguments)


def explain(attempt: Attempt, comparison: Comparison) -> Explanation:
    """`attempt` has failed. A limit that ended it is its cause, whatever went before."""
    has_rivals = attempt.task.level or has_met_event(attempt.episode)
    found = (_by_rivals if has_rivals else _by_first_error)(attempt, comparison)
    end = max((at + 1 for at, row in enumerate(comparison.rows) if row.rollout is not None), default=0)
    is_past_end = found.row is not None and found.row >= end
    if limit := _limit(attempt):
        has_erred = found.row is not None and not is_past_end and not attempt.episode.truncated
        before = f"before that, it {_by_difference(comparison, found.row).mistake}" if has_erred else ""
        row = end if is_past_end else found.row
        return Explanation(limit, limit, before, None, row, found.arguments, is_cut_short=True)
    if is_past_end and attempt.ending == "stopped" and not attempt.episode.finished:
        return Explanation(cause := "stopped without calling `finish`", cause, match=found.match, row=found.row)
    return found
