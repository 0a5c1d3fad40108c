"""Works through a job as an agent would have to: it finds the procedure and the records, looks up each fact that a
decision rests on, and only then writes. The solution and the rivals are both made so.
"""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Array, Const, Fault, Rejection, Struct, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    array_of,
    brackets,
    checkpoint,
    note,
    noted,
    refuel,
    require,
    roll_back,
    truncate,
    write,
    writing,
)
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import (
    Givens,
    arguments_as_json,
    as_json,
    default_of,
    evaluate,
    parts,
    perform,
    run,
    today,
    write_json,
)
from paracosm.generators.analysis.argument_roles import calls_in
from paracosm.generators.analysis.job_readings import author_type, carriers_of, page_parameter
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.certificate import tell
from paracosm.generators.routines.checks.ties import may_tie, ties_reversed
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.jobs.decisions import (
    Result,
    decide,
    decide_as_rival,
    frame_for,
    left_alone,
    result_of,
    set_record,
)
from paracosm.generators.routines.jobs.structs import Briefing, Decision, Procedure, Situation, Slip
from paracosm.generators.routines.structs import SolutionCall
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Job, Tool
from paracosm.grammar.types import DATE, TEXT, Entity, Type

_UNSEEN, _ON_A_FIRST_PAGE, _ON_A_LATER_PAGE = range(3)


class Item(Struct):
    """One record."""

    decision: Decision
    result: int
    page: int
    first_call: int
    end_of_calls: int

    @property
    @inline
    def is_on_a_later_page(self) -> bool:
        return self.page == _ON_A_LATER_PAGE


class Walkthrough(Struct):
    frame: Givens
    items: list[Item]
    calls: list[SolutionCall]
    finish: str
    is_rival: bool  # If so, nothing is required of it.
    skips_pages: bool
    has_turned_page: bool  # Whether the latest look-up that has pages was of a later one.


@routine
def walk_through(
    job: Job, situation: Situation, briefing: Briefing, procedure: Procedure, is_rival: bool
) -> Walkthrough:
    context.users = situation.users
    restart()
    walk = Walkthrough(
        frame_for(job, situation, procedure), [], [], "", is_rival, procedure.slip == Slip.FIRST_PAGE, False
    )
    for row in cast(list[int], evaluate(job.records, walk.frame)):
        walk.items.append(Item(left_alone(job, walk.frame, row), Result.LEFT, _UNSEEN, 0, 0))
    instrument.begin(may_look_up=True)
    _read_procedure(job, situation, briefing, walk)
    note(Note.LISTING, 0, cast(int, walk))
    evaluate(_listing(analysis, job), walk.frame)
    _keep_calls(walk)
    for item in walk.items:
        require(item.page != _UNSEEN, Reject.HIDDEN_RECORD)
        if not (walk.skips_pages and item.is_on_a_later_page):
            _decide_item(job, procedure, walk, item)
    report = _report(job, briefing, walk)
    for item in walk.items:
        item.first_call = len(walk.calls)
        if procedure.slip == Slip.IGNORED_POLICY and item.result == Result.WORK:
            with suppress(Fault):
                record_writes(job, item.decision)
        elif procedure.slip != Slip.FALSE_CLAIM:
            _act(job, walk, item)
        _keep_calls(walk)
        item.end_of_calls = len(walk.calls)
    require(is_rival or not context.needs_unknown, Reject.HIDDEN_FACT)
    walk.finish = _finish(job, walk, report)
    return walk


@routine
def _keep_calls(walk: Walkthrough) -> None:
    """The limit on a solution's calls then holds for each part of a job."""
    for call in context.calls:
        walk.calls.append(call)
    truncate(context.calls, 0)
    refuel()


@inline
def _read_procedure(job: Job, situation: Situation, briefing: Briefing, walk: Walkthrough) -> None:
    observations.see(analysis.users, cast(Value, situation.users))
    for place in briefing.places:
        _search_carrier(place, job.topic)
        _keep_calls(walk)
    with writing() as told:
        write(briefing.prompt)
        for message in briefing.messages:
            write(f"\n{message.body}")
            is_seen = observations.was_seen(cast(Value, message.body), TEXT)
            is_seen = is_seen and observations.was_seen(today() - message.age, DATE)
            author = situation.authors[message.author]
            require(is_seen and observations.was_seen(author, author_type(analysis.program)), Reject.HIDDEN_RECORD)
    tell(told)
    for position in _told_givens(job):
        observations.see(job.like.parameters[position].type, walk.frame[position])


@routine
def _search_carrier(place: int, topic: str) -> None:
    for carrier in switch(place, carriers_of(analysis.program)):
        run(instrument.inquiring(analysis, carrier.find), topic)


def _told_givens(job: Job) -> list[int]:
    """The checker has made sure that the agent is told all that the records and the clauses rest on."""
    functions = [job.find, *(each for clause in job.clauses for each in (clause.condition, clause.arguments) if each)]
    read = tree.variables(*(statement for function in functions for statement in function.body))
    return [position for position, variable in enumerate(job.like.parameters) if variable in read]


def _listing(analysis: WorldAnalysis, job: Job) -> Function:
    """`find`, noting the page on which each record first shows. A look-up in a loop over a page is of that page."""
    loops = [each for each in tree.walk(*job.find.body) if isinstance(each, tree.For) and _has_pages(each.source)]
    within_a_page = {node for loop in loops for node in tree.walk(*loop.body)}

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool):
            listing = emitter(_list_records, job.entity, node.tool, original in within_a_page)
            return in_place_of(node, listing, *node.arguments)
        return node

    return instrument.inquiring(analysis, analysis.variant("listing", job.find, change))


def _has_pages(source: tree.Expression) -> bool:
    return any(isinstance(each, tree.CallTool) and page_parameter(each.tool) is not None for each in tree.walk(source))


@routine
def _list_records(entity: Entity, tool: Tool, is_within_a_page: Const[bool], *arguments: Value) -> Value:
    walk, count = cast(Walkthrough, noted(Note.LISTING, 0)), len(context.calls)
    result, position, is_later = instrument.planned_call(tool, *arguments), page_parameter(tool), False
    if position is not None:
        first = default_of(tool, position) if tool.parameters[position].default else _first_page(tool, position)
        is_later = arguments[position] > first
        walk.has_turned_page = is_later
    elif is_within_a_page:
        is_later = walk.has_turned_page
    if is_later and walk.skips_pages:
        truncate(context.calls, count)
    for item in walk.items:
        if item.page == _UNSEEN and observations.was_seen(item.decision.row, entity):
            item.page = _ON_A_LATER_PAGE if is_later else _ON_A_FIRST_PAGE
    return result


def _first_page(tool: Tool, position: int) -> int:
    return int("page" in tool.parameters[position].name.lower())


@inline
def _decide_item(job: Job, procedure: Procedure, walk: Walkthrough, item: Item) -> None:
    row = item.decision.row
    if walk.is_rival:
        item.decision = decide_as_rival(job, walk.frame, procedure, row)
        with suppress(Fault, Rejection):
            _look_up_facts(job, procedure, walk.frame, item.decision)
    else:
        item.decision = decide(job, walk.frame, procedure, row)
        _look_up_facts(job, procedure, walk.frame, item.decision)
    item.result = result_of(job, item.decision)
    if item.result == Result.FORBIDDEN and procedure.slip == Slip.IGNORED_POLICY:
        item.result = Result.WORK
    require(walk.is_rival or item.result != Result.FUTILE, Reject.REFUSED)
    _keep_calls(walk)


def _is_row(type_: Type) -> bool:
    return isinstance(type_, Entity)


@routine
def _look_up_facts(job: Job, procedure: Procedure, frame: Givens, decision: Decision) -> None:
    """Those that the clauses read, down to the one that decides."""
    set_record(job, frame, decision.row)
    for number, clause in enumerate(job.clauses):
        if procedure.clauses[number] and number <= decision.clause:
            if clause.condition:
                _inquire(clause.condition, frame)
            if clause.intent and clause.arguments and number == decision.clause:
                _inquire(clause.arguments, frame)
                for position in _solved_with(clause.intent):
                    type_ = clause.intent.givens[position].variable.type
                    for row, entity in parts(decision.givens[position], type_, _is_row):
                        observations.require_available(row, entity)


def _solved_with(intent: Intent) -> list[int]:
    read = tree.variables(*intent.solve.body)
    return [position for position, given in enumerate(intent.givens) if given.variable in read]


@inline
def _inquire(function: Function, frame: Givens) -> Value:
    """No tie may decide its value."""
    value = evaluate(instrument.inquiring(analysis, function), frame)
    if may_tie(function):
        other = evaluate(ties_reversed(analysis, function), frame)
        require(as_json(value, function.returns, True) == as_json(other, function.returns, True), Reject.TIED)
    return value


@inline
def _with_outcome(job: Job, walk: Walkthrough, outcome: Const[str]) -> list[int]:
    has_it = [clause.outcome == outcome for clause in job.clauses]
    return [each.decision.row for each in walk.items if each.result == Result.WORK and has_it[each.decision.clause]]


@routine
def _look_up_figure(function: Function, arguments: Givens) -> None:
    _inquire(function, arguments)


@inline
def _figure(function: Function, arguments: Givens, walk: Walkthrough) -> Value:
    """A rival may count records that the solution leaves out, with ties among them or too many to look up."""
    if not walk.is_rival:
        return _inquire(function, arguments)
    with suppress(Fault, Rejection):
        _look_up_figure(function, arguments)
    return evaluate(function, arguments)


@routine
def _report(job: Job, briefing: Briefing, walk: Walkthrough) -> str:
    """Its figures are those of the state before any write."""
    givens = [walk.frame[at] for at in range(len(job.givens))]
    arguments = array_of(*givens, *[_with_outcome(job, walk, outcome) for outcome in job.outcomes])
    entries: list[str] = []
    for number in briefing.figures:
        for figure in switch(number, job.figures):
            label, returns, value = quoted(figure.name), figure.value.returns, _figure(figure.value, arguments, walk)
            if isinstance(returns, types.Dict):
                for pair in cast(list[Array[Value]], value):
                    group, own = as_json(pair[0], returns.key), as_json(pair[1], returns.value)
                    entries.append(f'{{"label":{label},"group":{group},"value":{own}}}')
            else:
                entries.append(f'{{"label":{label},"value":{as_json(value, returns)}}}')
        _keep_calls(walk)
    with writing() as report:
        write_list(entries)
    return report


@inline
def write_list(items: list[str]) -> None:
    with brackets("[]"):
        for item in items:
            write(f"{item},")


@inline
def without_repeats(items: list[str]) -> list[str]:
    found: list[str] = []
    for item in items:
        if item not in found:
            found.append(item)
    return found


@inline
def _act(job: Job, walk: Walkthrough, item: Item) -> None:
    if walk.is_rival and item.result == Result.FORBIDDEN:
        with suppress(Fault, Rejection):
            decline(job, item.decision)
    elif item.result == Result.FORBIDDEN:
        decline(job, item.decision)
    elif walk.is_rival and item.result == Result.WORK:
        with suppress(Fault, Rejection):
            _solve(job, item.decision)
    elif item.result == Result.WORK:
        declined = len(context.declined)
        _solve(job, item.decision)
        require(len(context.declined) == declined, Reject.ITEMS_SHIFT)


@routine
def _solve(job: Job, decision: Decision) -> None:
    for intent in switch(decision.intent, job.intents):
        evaluate(instrument.inquiring(analysis, intent.solve), decision.givens)


@routine
def decline(job: Job, decision: Decision) -> None:
    """Adds the forbidden call to those that are declined, and the look-ups that show it to the solution."""
    declined, before = len(context.declined), checkpoint()
    for intent in switch(decision.intent, job.intents):
        context.declined_tool = analysis.tools.index(_only_write(intent))  # Each record may have a tool of its own.
    _solve(job, decision)
    require(len(context.declined) > declined, Reject.ITEMS_SHIFT)
    roll_back(before)


def _only_write(intent: Intent) -> Tool:
    return next(call.tool for call in calls_in(intent) if call.tool.writes)


@routine
def record_writes(job: Job, decision: Decision) -> None:
    """Carries a decision out, whatever the policies, and adds only its writes to the calls."""
    for intent in switch(decision.intent, job.intents):
        evaluate(_recording(analysis, intent), decision.givens)


def _recording(analysis: WorldAnalysis, intent: Intent) -> Function:
    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return in_place_of(node, emitter(_record_call, node.tool), *node.arguments)
        return node

    return analysis.variant("recording", intent.solve, change)


@routine
def _record_call(tool: Tool, *arguments: Value) -> Value:
    context.calls.append(SolutionCall(analysis.tool_numbers[tool], arguments_as_json(tool, arguments)))
    return perform(tool, *arguments)


@inline
def _finish(job: Job, walk: Walkthrough, report: str) -> str:
    outcomes = [quoted(clause.outcome) for clause in job.clauses]
    with writing() as finish:
        write('{"outcomes":')
        with brackets("[]"):
            for item in walk.items:
                if item.result == Result.WORK:
                    write('{"row":')
                    write_json(item.decision.row, job.entity)
                    write(f',"outcome":{outcomes[item.decision.clause]}}},')
        write(f',"report":{report}')
        if context.declined:
            write(',"declined":')
            write_list(without_repeats(context.declined))
        write("}")
    return finish
