"""Tells an author that an intent loses its tasks, or their variety, and why. Every command uses these words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.lint import collapse
from paracosm.generators.lint.cures import CURES
from paracosm.generators.lint.draw_survey import Draw, Survey, calls_externals, most_telling, survey
from paracosm.generators.lint.draw_trace import trace
from paracosm.generators.lint.drop_causes import cause_of, span_of_open_choice
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import branches

NARROW = (Reject.ONE_ORDER, Reject.ONE_PICK)

_TASKS_FOR_EACH_DROP = 4  # With more, too little is dropped for anything to collapse.
_DRAWS_FOR_A_CAUSE = 400
_REASONS_SHOWN = 3


def narrow_goals(
    analysis: WorldAnalysis, intent: Intent, drops: Counter[Reject], gives_tasks: bool
) -> Iterator[Diagnostic]:
    severity: Literal["error", "warning"] = "warning" if gives_tasks else "error"
    outcome = "so such draws are dropped" if gives_tasks else "so it gives no task"
    faults = {
        Reject.ONE_ORDER: "one order of a list, which its request doesn't fix",
        Reject.ONE_PICK: "one of several picks that its request allows",
    }
    for reason, fault in faults.items():
        if drops[reason]:
            span = span_of_open_choice(analysis, intent, reason)
            yield Diagnostic(f"`{intent.name}` scores only {fault}, {outcome}", span, CURES[reason], severity)


def cause(drawn: Survey, draw: Draw) -> Diagnostic:
    assert draw.reason is not None
    traced = trace(drawn, draw)
    return cause_of(traced) if traced else Diagnostic(draw.reason.text, drawn.intent.span, CURES[draw.reason])


def never_gives_a_task(universes: Sequence[Universe], intent: Intent, quota: Quota) -> Diagnostic:
    headline = f"`{intent.name}` never gives a task"
    for call in argument_roles.calls_in(intent):
        if call.tool in universes[0].world.externals.unanswered:
            fix = "give it a body, a model with --simulate, or a callable in Python"
            return Diagnostic(f"{headline}: nothing answers `{call.tool.name}`", call.span, fix, "warning")
    drawn = survey(universes, intent, quota, _DRAWS_FOR_A_CAUSE)
    if drawn.survivors:
        headline = f"`{intent.name}` gives too few tasks to be used"
    example = most_telling(drawn.draws)
    return _with_cause(headline, drawn, example) if example else Diagnostic(headline, intent.span)


def collapses(
    universes: Sequence[Universe], intent: Intent, quota: Quota, tasks: int, drops: Counter[Reject]
) -> list[Diagnostic]:
    """`tasks` and `drops` are a trial's, from which most intents can be seen to need no survey."""
    lost = drops.total() - drops[Reject.FORBIDDEN]
    # A few drops may be all the draws of a rare branch.
    if not lost or (_TASKS_FOR_EACH_DROP * lost < tasks and not branches(intent)) or calls_externals(intent):
        return []
    drawn, found = survey(universes, intent, quota), dict[object, Diagnostic]()
    for each in collapse.collapses(drawn):
        loss = _with_cause(f"`{intent.name}` collapses: {each.words}", drawn, each.example, "; for example, ")
        found.setdefault((loss.span, loss.fix), loss)  # Givens that hang together collapse together.
    return [*found.values()]


def lost_refusals(universes: Sequence[Universe], intent: Intent, headline: str) -> Diagnostic | None:
    """Why requests that are forbidden give no task; or None, if none is forbidden."""
    drawn = survey(universes, intent, Quota(Kind.REFUSAL, 0), _DRAWS_FOR_A_CAUSE)
    example = most_telling([draw for draw in drawn.draws if draw.drawn and draw.reason is not Reject.ALLOWED])
    return replace(_with_cause(headline, drawn, example), severity="warning") if example else None


def _with_cause(headline: str, drawn: Survey, example: Draw, joint: str = ": ") -> Diagnostic:
    found, reasons = cause(drawn, example), drawn.reasons.most_common(_REASONS_SHOWN)
    shares = "; ".join(f"{count / len(drawn.draws):.0%} because {reason.text}" for reason, count in reasons)
    notes = (*found.notes, *[f"dropped: {shares}"] * (len(reasons) > 1))
    return replace(found, message=f"{headline}{joint}{found.message}", notes=notes)


def with_example(found: Diagnostic, universes: Sequence[Universe], intent: Intent, quota: Quota) -> Diagnostic:
    """Adds a draw that shows it to an error about a missed goal, or about an argument that no goal holds."""
    is_missed = any(found.span == goal.span for goal in intent.goals)
    try:
        drawn = survey(universes, intent, quota, _DRAWS_FOR_A_CAUSE)
    except WorldError:
        return found
    reason = Reject.MISSED_GOAL if is_missed else Reject.LOOSE_ARGUMENT
    example = next((draw for draw in drawn.draws if draw.reason is reason), None)
    traced = cause(drawn, example) if example else None
    if traced is None or traced.span != found.span:
        return found
    if is_missed:
        return replace(found, fix=traced.fix, notes=traced.notes)
    return replace(found, fix=traced.fix, notes=(*traced.notes, traced.message))
