"""Says what is at fault in a traced draw, where it stands in the source, and what would cure it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

from paracosm.engine.compiler.tool_calls import SEVERAL_POLICIES
from paracosm.engine.scoring.value_bounds import fields_read_by
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.calculations import is_calculation
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.request_reading import searched_facts
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.lint.cures import CURES
from paracosm.generators.lint.draw_trace import Trace, brief, call_text
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.structs import MAX_SOLUTION_CALLS
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Diagnostic, Span
from paracosm.grammar.program import Field, Function, Given, Intent, Tool
from paracosm.grammar.types import Entity


def cause_of(trace: Trace) -> Diagnostic:
    """Its notes show the draw."""
    describe = _DESCRIBERS.get(trace.reason)
    found = (describe and describe(trace)) or Diagnostic(trace.reason.text, trace.intent.span)
    return replace(found, fix=found.fix or CURES[trace.reason], notes=tuple(trace.notes()))


# Places


def _calls_of(intent: Intent, tool: Tool) -> list[tree.CallTool]:
    return [call for call in argument_roles.calls_in(intent) if call.tool is tool]


def _call_in_source(intent: Intent, tool: Tool, arguments: dict[str, Any]) -> tree.CallTool | None:
    """Of several calls of one tool, the one whose written-out arguments fit best."""

    def fit(call: tree.CallTool) -> int:
        pairs = zip(tool.parameters, map(argument_roles.bare, call.arguments), strict=True)
        written = [(arguments.get(each.name), node.value) for each, node in pairs if isinstance(node, tree.Constant)]
        return sum(1 if passed == value else -1 for passed, value in written if type(passed) is type(value))

    return max(_calls_of(intent, tool), key=fit, default=None)


def _span_of_call(intent: Intent, tool: Tool, arguments: dict[str, Any], position: int | None = None) -> Span:
    call = _call_in_source(intent, tool, arguments)
    if call is None:
        return intent.span
    return call.span if position is None else span_of_argument(call, position)


def span_of_argument(call: tree.CallTool, position: int) -> Span:
    """Or of the call, if the argument is left to its default."""
    span = call.arguments[position].span
    return span if span.source is call.span.source and call.span.start <= span.start < call.span.end else call.span


def _ask(intent: Intent) -> Span:
    return intent.wordings[0].function.span


def _given_at(trace: Trace, position: int) -> tuple[Given, str]:
    """With its name and value, in words."""
    given = trace.intent.givens[position]
    return given, f"`{given.variable.name}` = {brief(trace.givens.get(given.variable.name))}"


def _described_row(intent: Intent) -> Given | None:
    described = (intent.givens[at] for ask in intent.wordings for at in argument_roles.described(intent, ask))
    return next((given for given in described if isinstance(given.variable.type, Entity)), None)


def _name_the_row(intent: Intent) -> str:
    given = _described_row(intent)
    return f"; or put the row itself in `ask`, as {{{given.variable.name}}}" if given else ""


# Drawing


def _no_given(trace: Trace) -> Diagnostic | None:
    mark = trace.last("drawing", "given")
    if mark is None:
        return None
    given = trace.intent.givens[len(mark.value) if mark.topic == "drawing" else mark.subject]
    name, entity = given.variable.name, types.innermost(given.variable.type)
    if mark.topic == "given" and given.condition:
        fix = "its `where` must still hold once the user is chosen and any `setup` has run"
        return Diagnostic(f"`{name}` no longer satisfies its `where` when the episode starts", given.span, fix)
    if mark.topic == "given":
        return Diagnostic(f"`{name}` holds no row for the prompt to refer to", given.span, "draw so that it has some")
    if given.variable.type is not entity:
        fix = "a set is what one row's field or inverse holds, from 2 to 12 rows; or compute it, with `given NAME = …`"
        return Diagnostic(f"no set of {entity} rows satisfies `{name}`", given.span, fix)
    if not given.condition:
        fix = "create some in `data` or a `setup`, or bring them with --data"
        return Diagnostic(f"there is no {entity} for `{name}` to be", given.span, fix)
    return Diagnostic(f"no {entity} satisfies the `where` of `{name}`", given.span)


def _no_user(trace: Trace) -> Diagnostic | None:
    conditions = trace.analysis.program.user_conditions
    return Diagnostic(trace.reason.text, conditions[0].span) if conditions else None


def _no_path(trace: Trace) -> Diagnostic | None:
    if not any(ask.referenced for ask in trace.intent.wordings):
        return Diagnostic("its `ask` refers to no row, so it has no hops", _ask(trace.intent), "ask for 0 hops")
    return _about_given("no reference of that length leads to {}")(trace)


def _about_given(sentence: str) -> Callable[[Trace], Diagnostic | None]:
    def describe(trace: Trace) -> Diagnostic | None:
        if mark := trace.last("given"):
            given, words = _given_at(trace, mark.subject)
            return Diagnostic(sentence.format(words), given.span)
        return None

    return describe


def _one_branch(trace: Trace) -> Diagnostic:
    tests = (node.condition.span for node in tree.walk(*trace.intent.solve.body) if isinstance(node, tree.Branch))
    message = "with these stated values every row takes the same branch, so the prompt would give the outcome away"
    return Diagnostic(message, next(tests, trace.intent.span))


# Policies


def _forbidden(trace: Trace) -> Diagnostic | None:
    call, policy = trace.last("forbidden"), trace.last("policy")
    if not (call and policy):
        return None
    forbidding = trace.analysis.program.policies[policy.value % SEVERAL_POLICIES - 1]
    span = next(rule.condition.span for rule in call.subject.rules if rule.policy is forbidding)
    message = f"the policy `{forbidding.name}` forbids {call_text(call.subject, call.value)}"
    if policy.value >= SEVERAL_POLICIES:
        fix = "make their conditions exclude each other, so that it is clear which to cite"
        return Diagnostic(f"{message}, and so does another", span, fix)
    if trace.reason is Reject.PARTLY_FORBIDDEN:
        message += ", but the request's other writes are allowed, or forbidden in another way"
    return Diagnostic(message, span)


def _about_policy(message: str) -> Callable[[Trace], Diagnostic | None]:
    def describe(trace: Trace) -> Diagnostic | None:
        rules = (rule for call in argument_roles.calls_in(trace.intent) for rule in call.tool.rules)
        return next((Diagnostic(message, rule.condition.span) for rule in rules), None)

    return describe


# Solvable, and not free


def _failed(trace: Trace) -> Diagnostic | None:
    failure, call = trace.failure, trace.last("call", "result", "drawing", "drawn", "givens")
    if failure is None:
        return None
    if call and call.topic == "call":
        what, span = call_text(call.subject, call.value), _span_of_call(trace.intent, call.subject, call.value)
    elif call and call.topic == "drawing":
        given = trace.intent.givens[len(call.value)]
        what, span = f"drawing `{given.variable.name}`", given.span
    else:
        what, span = "the draw", trace.intent.span
    if failure.status == Status.REFUSED:
        return Diagnostic(f"{what} is refused: {brief(failure.message)}", failure.span or span)
    found = failure.diagnostic(f"{what} fails", span)
    return replace(found, fix=f"{found.fix}; or, {CURES[Reject.FAULT]}")


def _too_long(trace: Trace) -> Diagnostic:
    tool = trace.analysis.program.tools[trace.calls[-1][0]] if trace.calls else None
    span = _span_of_call(trace.intent, tool, {}) if tool else trace.intent.span
    return Diagnostic(f"the solution needs more than {MAX_SOLUTION_CALLS} calls", span)


def _missed_goal(trace: Trace) -> Diagnostic | None:
    missed = (Diagnostic(f"the solution runs, but misses the goal `{each.name}`", each.span) for each in trace.missed)
    return next(missed, None)


def _free(trace: Trace) -> Diagnostic:
    intent, tools = trace.intent, trace.analysis.program.tools
    if not trace.calls:
        fix = "have it rest on something that only a tool shows, and call that tool in `solve`"
        if argument_roles.writes(intent):
            fix = "with `where`, draw only givens for which there is something to do"
        return Diagnostic("the solution makes no call", intent.solve.span, fix)
    if not any(name in tools and tools[name].writes for name, _ in trace.calls):
        fix = "with `where`, draw only givens for which there is something to do"
        return Diagnostic("the solution finds nothing to change", intent.solve.span, fix)
    names = ", ".join(f"`{goal.name}`" for goal in intent.goals)
    message = f"its goals hold before any call is made: {names}" if names else "it has no goal"
    return Diagnostic(f"{message}, so doing nothing would score", intent.goals[0].span if names else intent.span)


# Tight


def _about_write(sentence: str) -> Callable[[Trace], Diagnostic | None]:
    def describe(trace: Trace) -> Diagnostic | None:
        if write := trace.last("write"):
            text = sentence.format(call_text(write.subject, write.value))
            return Diagnostic(text, _span_of_call(trace.intent, write.subject, write.value))
        return None

    return describe


def _repeatable(trace: Trace) -> Diagnostic | None:
    found, write = (
        _about_write("{} has more effect if it is made twice, and that scores too")(trace),
        trace.last("write"),
    )
    for node in tree.reach(*write.subject.function.body) if write else ():
        if not (found and isinstance(node, tree.Store)) or node.field in fields_read_by(trace.intent):
            continue
        if any(isinstance(each, tree.Get) and each.field is node.field for each in tree.walk(node.value)):
            name = node.field.name
            fix = f"each call moves {node.field}; hold it with a goal, such as `row.{name} == old(row.{name}) + 1`"
            return replace(found, fix=fix)
    return found


def _varied(trace: Trace) -> Diagnostic | None:
    write, varied = trace.last("write"), trace.last("varied")
    if not (write and varied):
        return None
    tool, name = write.subject, write.subject.parameters[varied.subject].name
    span = _span_of_call(trace.intent, tool, write.value, varied.subject)
    message = f"with `{name}` = {brief(varied.value)}, {call_text(tool, write.value)} "
    if trace.reason is Reject.TIE_ELSEWHERE:
        return Diagnostic(f"{message}meets the goals too, but changes other cells, so it would score 0", span)
    if tool.hands_over:
        fix = f"return it from the tool, and write `called({tool.name}, VALUE)` in a goal"
        return Diagnostic(f"{message}scores too", span, fix)
    solved, changed = trace.last("solved"), trace.last("varied state")
    if solved and changed and solved.value == changed.value:
        fix = f"have `{tool.name}` refuse other values with `require`, or store it in a field that a goal reads"
        return Diagnostic(f"{message}leaves the very same state, so no goal can tell them apart", span, fix)
    return Diagnostic(f"{message}scores too", span)


# Unambiguous, no shortcut, and discriminating


def _ambiguous(trace: Trace) -> Diagnostic | None:
    other = trace.last("other", "given")
    if other is None or other.topic == "given":
        return _about_given("the reference to {} fits other rows too")(trace)
    given, words = _given_at(trace, other.subject)
    name = given.variable.name
    fix = f"put it in `ask`, as {{{name}}}"
    if isinstance(given.variable.type, Entity):
        fix = f"{CURES[Reject.AMBIGUOUS]}; or put the row itself in `ask`, as {{{name}}}"
    return Diagnostic(f"the prompt means {words}, but would read the same for {brief(other.value)}", given.span, fix)


def _tied(trace: Trace) -> Diagnostic | None:
    tie = trace.last("tie")
    if tie is None:
        return None
    function: Function = tie.subject
    picks = (node.span for node in tree.reach(*function.body) if isinstance(node, tree.Sort | tree.Extreme))
    given = next((each for each in trace.intent.givens if each.value is function), None)
    if given:
        outcome = f"`{given.variable.name}` is {brief(tie.value)}"
    elif function is trace.intent.answer:
        outcome = f"the answer is {brief(tie.value)}"
    else:
        outcome = f"the goal `{function.name}` fails"
    return Diagnostic(f"there is a tie, and if it is broken the other way, {outcome}", next(picks, function.span))


def span_of_open_choice(analysis: WorldAnalysis, intent: Intent, reason: Reject) -> Span:
    found = [analysis.open_choices(intent, ask) for ask in intent.wordings]
    if reason is Reject.ONE_PICK:
        return min((pick.span for each in found for pick in each.picks), key=lambda span: span.start)
    tools = {tool for each in found for tool in (*each.swappable, *(tool for tool, _ in each.reversible))}
    return next(call.span for call in argument_roles.calls_in(intent) if call.tool in tools)


def _open_choice(trace: Trace) -> Diagnostic:
    return Diagnostic(trace.reason.text, span_of_open_choice(trace.analysis, trace.intent, trace.reason))


def _given_away(trace: Trace) -> Diagnostic | None:
    mark = trace.last("answer", "given")
    if mark and mark.topic == "answer":
        return Diagnostic(
            f"the answer, {brief(mark.value)}, stands in the prompt, the date or the user", _ask(trace.intent)
        )
    return _about_given("the prompt has the key of {}, which its reference is meant to lead to")(trace)


def _look_alike_scores(trace: Trace) -> Diagnostic | None:
    if other := trace.last("look-alike"):
        given, words = _given_at(trace, other.subject)
        return Diagnostic(
            f"the request is about {words}, but solving it for {brief(other.value)} scores too", given.span
        )
    return None


# Discoverable


def _hidden_argument(trace: Trace) -> Diagnostic | None:
    intent, sought = trace.intent, trace.last("sought")
    place, replay = trace.last("argument", "call", "answer", "solution"), trace.last("replay")
    if sought is None or place is None:
        return None
    value, is_stated = brief(sought.value), sought.subject
    where = "isn't in the prompt" if is_stated else "is in neither the prompt nor an earlier result"
    if place.topic == "answer" and intent.answer:
        fix = "have `solve` call a tool that returns its key"
        return Diagnostic(f"the answer names the row {value}, which {where}", intent.answer.span, fix)
    if place.topic != "argument" or replay is None:
        return Diagnostic(f"the request rests on {value}, which {where}", _ask(intent))
    tool, parameter = replay.subject, replay.subject.parameters[place.subject]
    message = f"`{tool.name}` is passed {value} for `{parameter.name}`"
    span = _span_of_call(intent, tool, replay.value, place.subject)
    call, role = _call_in_source(intent, tool, replay.value), trace.analysis.roles[intent].of(tool, place.subject)
    lacking = [*takewhile(lambda mark: mark is not place, reversed(trace.marks))]
    if role.premises and len(lacking) > 1 and lacking[1].value != sought.value:
        fix = "state that in `ask`; or, if `ask` has it in other words, declare them with `term`"
        message += f", which is worked out from {brief(lacking[1].value)}, and the agent isn't told that"
        return Diagnostic(message, span, fix)
    if isinstance(sought.value, str) and f" {_loosely(sought.value)} " in f" {_loosely(trace.prompt)} ":
        fix = f"list the exact spellings in the description of `{parameter.name}`, or make it an enum"
        return Diagnostic(f"{message}, which the prompt spells another way", span, fix)
    return Diagnostic(
        f"{message}, which {where}", span, _cure_for_argument(intent, call, place.subject) if call else ""
    )


def _loosely(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _cure_for_argument(intent: Intent, call: tree.CallTool, position: int) -> str:
    argument, name = argument_roles.bare(call.arguments[position]), call.tool.parameters[position].name
    or_a_term = "; or, if `ask` has it in other words, declare them with `term`"
    if isinstance(argument, tree.Constant) and not call.tool.writes and isinstance(argument.value, int):
        return f"name this number in the description of `{name}`, as a limit or an example, or write it in `ask`"
    if isinstance(argument, tree.Constant):
        return f"write it in `ask`, or in the description of `{name}`{or_a_term}"
    if isinstance(types.innermost(argument.type), Entity):
        return f"have `solve` first call a tool that returns the row's key{_name_the_row(intent)}"
    if is_calculation(argument) and argument.type == types.TEXT:
        return f"show how such a text is written, with an example in the description of `{name}`"
    untold = tree.variables(argument) - argument_roles.always_told(intent)
    given = next((each for each in intent.givens if each.variable in untold), None)
    if given and not argument_roles.holds_rows(given):
        return f"put {{{given.variable.name}}} in every wording of `ask`{or_a_term}"
    return CURES[Reject.HIDDEN_ARGUMENT]


def _hidden_fact(trace: Trace) -> Diagnostic | None:
    mark = trace.last("unshown", "unfound", "coincidence")
    if mark is None:
        return None
    if mark.topic == "coincidence":
        message = "a tool's result equals the answer for this draw, but not for others"
        fix = "return the answer, or the facts behind it, from a tool that `solve` calls"
        return Diagnostic(message, (trace.intent.answer or trace.intent).span, fix)
    if mark.topic == "unfound":
        hop: Hop = mark.subject
        assert hop.look_up and hop.field
        message = f"`{hop.look_up.name}` doesn't return the {hop.target} whose {hop.field.name} is {brief(mark.value)}"
        return Diagnostic(
            message, hop.look_up.function.span, f"have it return every match, or drop the `says` of {hop.field}"
        )
    return _unshown(trace, mark.subject, mark.value)


def _unshown(trace: Trace, fact: Field | Entity, row: Any) -> Diagnostic:
    intent, analysis = trace.intent, trace.analysis
    functions = [intent.solve, intent.answer, *(given.value for given in intent.givens)]
    functions += [rule.condition for call in argument_roles.calls_in(intent) for rule in call.tool.rules]
    functions += [*(ask.function for ask in intent.wordings), *(given.condition for given in intent.givens)]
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
    if isinstance(fact, Field):
        name, fix = f"{fact} of {brief(row)}", "return it from a tool that takes its row"
        if showing:
            fix = f"call `{showing[0].name}` in `solve`, for each row that matters and before any write; or {fix}"
    else:
        name = f"which rows {fact} has"
        fix = f"take the rows from a tool's result, not from `{fact}` itself; or add a tool that lists them"
    span = next((node.span for node in reads), intent.span)
    if fact in searched_facts(analysis.visibility, intent):
        fix = "search more widely, or turn the pages, before `solve` uses this or writes; or add a tool that lists them"
        return Diagnostic(
            f"no look-up shows {name}, and the rows that its solution finds give another value", span, fix
        )
    return Diagnostic(f"no look-up in its solution shows {name}", span, fix + _name_the_row(intent))


_DESCRIBERS: dict[Reject, Callable[[Trace], Diagnostic | None]] = {
    Reject.NO_GIVEN: _no_given,
    Reject.NO_USER: _no_user,
    Reject.NO_PATH: _no_path,
    Reject.ONE_BRANCH: _one_branch,
    Reject.ALLOWED: _about_policy("a refusal was wanted, but no policy forbids these givens"),
    Reject.NO_TWIN: _about_policy("no allowed request reads like this forbidden one, so its words tell the verdict"),
    Reject.FORBIDDEN: _forbidden,
    Reject.PARTLY_FORBIDDEN: _forbidden,
    Reject.BREAKS_POLICY: _forbidden,
    Reject.REFUSED: _failed,
    Reject.FAULT: _failed,
    Reject.TOO_LONG: _too_long,
    Reject.MISSED_GOAL: _missed_goal,
    Reject.FREE: _free,
    Reject.NEEDLESS_WRITE: _about_write("it scores without {}"),
    Reject.REPEATABLE: _repeatable,
    Reject.LOOSE_ARGUMENT: _varied,
    Reject.TIE_ELSEWHERE: _varied,
    Reject.AMBIGUOUS: _ambiguous,
    Reject.STALE_GIVEN: _about_given("the setup changes what {} would be"),
    Reject.TIED: _tied,
    Reject.ONE_ORDER: _open_choice,
    Reject.ONE_PICK: _open_choice,
    Reject.TARGET_IN_PROMPT: _given_away,
    Reject.LOOP: _about_given("the reference to {} revisits a row, or has a part that can be cut out"),
    Reject.NEEDLESS_FILTER: _about_given("a `whose` in the reference to {} rules nothing out"),
    Reject.NO_LOOK_ALIKE: _about_given("no other row could stand for {}, so its reference needn't be followed"),
    Reject.LOOK_ALIKE_SCORES: _look_alike_scores,
    Reject.HIDDEN_ARGUMENT: _hidden_argument,
    Reject.HIDDEN_FACT: _hidden_fact,
}
