"""Tells an author why an intent's draws were dropped, and what would cure it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import quota_loop
from paracosm.generators.routines.runner import Runner
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import Entity

NARROW = (Reject.ONE_ORDER, Reject.ONE_PICK)


def narrow_goals(
    analysis: WorldAnalysis, intent: Intent, drops: Counter[Reject], gives_tasks: bool
) -> Iterator[Diagnostic]:
    severity: Literal["error", "warning"] = "warning" if gives_tasks else "error"
    outcome = "so such draws are dropped" if gives_tasks else "so it gives no task"
    found = [analysis.open_choices(intent, ask) for ask in intent.wordings]
    if drops[Reject.ONE_ORDER]:
        tools = {tool for each in found for tool in (*each.swappable, *(tool for tool, _ in each.reversible))}
        call = next(call for call in argument_roles.calls_in(intent) if call.tool in tools)
        message = f"`{intent.name}` scores only one order of a list, which its request doesn't fix, {outcome}"
        fix = 'make the field a set, compare `set(…)` in the goal, or add words such as "in that order" to `ask`'
        yield Diagnostic(message, call.span, fix, severity)
    if drops[Reject.ONE_PICK]:
        pick = min((pick.span for each in found for pick in each.picks), key=lambda span: span.start)
        message = f"`{intent.name}` scores only one of several picks that its request allows, {outcome}"
        fix = (
            'accept each with `in` in the goal, or add words such as "the first listed" to `ask`; '
            "if the picks change different rows, or are the answer, name the one that is meant"
        )
        yield Diagnostic(message, pick, fix, severity)


def never_gives_a_task(universe: Universe, intent: Intent, runner: Runner, quota: Quota) -> Diagnostic:
    analysis, drops = runner.analysis, runner.rejects[quota].most_common()
    # A policy or a given may turn most draws away, but it is a check that drops all the rest.
    reason = next((each for each, _ in drops if each.check), drops[0][0])
    message = f"`{intent.name}` never gives a task"
    for call in argument_roles.calls_in(intent):
        if call.tool in universe.world.externals.unanswered:
            fix = "give it a body, a model with --simulate, or a callable in Python"
            return Diagnostic(f"{message}: nothing answers `{call.tool.name}`", call.span, fix, "warning")
    if reason in (Reject.HIDDEN_ARGUMENT, Reject.HIDDEN_FACT, Reject.AMBIGUOUS):
        for given in (intent.givens[at] for ask in intent.wordings for at in argument_roles.described(intent, ask)):
            if argument_roles.holds_rows(given):
                fix = f"put the row itself in `ask`, as {{{given.variable.name}}}, and not only its fields"
                return Diagnostic(f"{message}, mostly because {reason}", given.span, fix, "warning")
    if reason is Reject.HIDDEN_FACT and runner.unshown.any():
        return _unshown_fact(analysis, intent, list(analysis.facts)[runner.unshown.argmax()], message)
    try:
        Runner(analysis, {quota: [intent]}).fill(
            universe, {quota: 1}, 0, analysis.routine(quota_loop.make_once, intent)
        )
    except Failure as failure:
        if failure.status != Status.STOPPED and reason in (Reject.REFUSED, Reject.FAULT):
            found = failure.diagnostic(message, intent.span)
            return Diagnostic(found.message, found.span, found.fix, "warning")
    which = "most draws" if reason is drops[0][0] else "the draws that get as far as the checks"
    return Diagnostic(message, intent.span, f"{which} are dropped because {reason}", "warning")


def _unshown_fact(analysis: WorldAnalysis, intent: Intent, fact: Field | Entity, message: str) -> Diagnostic:
    calls = argument_roles.calls_in(intent)
    functions = [intent.solve, intent.answer, *(given.value for given in intent.givens)]
    functions += [rule.condition for call in calls for rule in call.tool.rules]
    reads = (
        node
        for function in filter(None, functions)
        for node in tree.reach(*function.body)
        if (isinstance(node, tree.Get) and node.field is fact)
        or (isinstance(node, tree.Rows | tree.Find) and node.entity is fact)
    )
    showing = [
        tool for tool in analysis.tools if not tool.writes and fact in analysis.visibility.revealed(tool.function)
    ]
    name = str(fact) if isinstance(fact, Field) else f"which rows {fact} has"
    fix = "return it from a tool that takes its row" if isinstance(fact, Field) else "add a tool that lists them"
    if showing:
        fix = f"call `{showing[0].name}` in `solve`, for each row that matters and before any write; or {fix}"
    span = next((node.span for node in reads), intent.span)
    return Diagnostic(f"{message}: no look-up in its solution shows {name}", span, fix, "warning")
