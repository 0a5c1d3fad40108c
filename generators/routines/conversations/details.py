"""What Python needs to know about a certified request, to write the user's lines for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.conversation.routines import STATED_TYPES, finder
from paracosm.engine.routines.definitions import Const, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import brackets, random_below, require, write
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import (
    Givens,
    arguments_as_json,
    as_json,
    as_words,
    evaluate,
    overwrite,
    perform,
    random_row,
    read,
    run,
    write_json,
)
from paracosm.engine.scoring.goals import violation
from paracosm.generators.analysis import argument_roles, request_facts
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.sampling import users
from paracosm.generators.routines.sampling.givens import draw_given, with_given
from paracosm.generators.routines.sampling.verdicts import screening
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Tool, Wording
from paracosm.grammar.types import TEXT, Entity, Type

ANSWER_BEFORE, ANSWER_AFTER = "The answer is ", "."
_TRIES_FOR_ANOTHER_ROW = 12
_TRIES_FOR_A_CLAIM = 12
_SHORTEST_ANSWER = 3  # A shorter one could be hit by trying.


@inline
def write_text(text: str) -> None:
    write_json(cast(Value, text), TEXT)
    write(",")


@inline
def write_details(intent: Intent, candidate: Candidate, is_refusal: bool) -> None:
    """The members of `drafts.Draft`, from `withheld` on. It starts and ends at the request's start."""
    givens = candidate.givens
    for ask in switch(candidate.wording, intent.wordings):
        with brackets("[]"):
            for position in request_facts.left_out(intent, ask):
                sentences = intent.givens[position].withheld
                for sentence in switch(random_below(len(sentences)), sentences):
                    write_text(cast(str, evaluate(sentence, givens)))
        write(",")
        _write_vague_row(intent, ask, candidate, is_refusal)
    with brackets("[]"):
        for position, given in enumerate(intent.givens):
            write_text(as_words(givens[position], given.variable.type) if types.is_scalar(given.variable.type) else "")
    write(",")
    restart()
    with brackets("[]"):
        evaluate(_listing_writes(analysis, intent), givens)
    write(",")
    _write_answer(intent, givens, is_refusal)
    restart()
    _write_claim(intent, givens, is_refusal)
    restart()


def _route_to_user(analysis: WorldAnalysis, intent: Intent, position: int) -> Sequence[Field]:
    """Only if the intent is about the user's own rows, whether or not this one turns out to be."""
    entity = intent.givens[position].variable.type
    assert isinstance(entity, Entity)
    routes = [route for user in analysis.program.users if (route := users.route_to(entity, user))]
    is_about_own = users.owners_that_matter(analysis, intent) or users.draws_rows_for_user(intent, position)
    return tuple(routes[0]) if routes and is_about_own else ()


@inline
def _write_vague_row(intent: Intent, ask: Wording, candidate: Candidate, is_refusal: bool) -> None:
    """Its phrase, if another row would fit the vague request as well; and whether the user would call it theirs."""
    place = request_facts.vague_row(analysis.program, intent, ask)
    if place is None:
        write('"",false,')
    else:
        position = ask.referenced[place]
        write_text(candidate.phrases[place] if _has_another(intent, position, candidate.givens, is_refusal) else "")
        write("true," if _route_to_user(analysis, intent, position) else "false,")


@routine
def _has_another(intent: Intent, position: Const[int], givens: Givens, is_refusal: bool) -> bool:
    for _ in count_to(_TRIES_FOR_ANOTHER_ROW):
        restart()
        try:
            fits = _fits_too(intent, position, givens, is_refusal)
        except (Fault, Rejection):
            continue
        if fits:
            return True
    return False


@routine
def _fits_too(intent: Intent, position: Const[int], givens: Givens, is_refusal: bool) -> bool:
    """An agent must not be able to rule it out by its owner, a tool's refusal or a policy."""
    other, route = draw_given(intent, position, givens), _route_to_user(analysis, intent, position)
    if other == givens[position] or (route and users.end_of(route, other) != users.end_of(route, givens[position])):
        return False
    evaluate(intent.solve, with_given(intent, position, False, givens, other))
    return is_refusal or not violation()


def _listing_writes(analysis: WorldAnalysis, intent: Intent) -> Function:
    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return in_place_of(node, emitter(_list_write, node.tool), *node.arguments)
        return node

    return analysis.variant("listing writes", intent.solve, change)


@routine
def _list_write(tool: Tool, *arguments: Value) -> Value:
    """As `drafts.Write`."""
    write(f"[{quoted(tool.name)},{arguments_as_json(tool, arguments)},")
    subject = tool.parameters[tool.subject].type if tool.subject is not None else None
    if isinstance(subject, Entity) and tool.subject is not None and len(subject.keys) == 1:
        write_text(as_words(arguments[tool.subject], subject))
    else:
        write('"",')
    with brackets("[]"):
        for confirmation in tool.confirmations:
            if confirmation.cost:
                cost = run(confirmation.cost, *arguments)
                write_text(as_json(-cost if cost < 0 else cost, confirmation.cost.returns))
            else:
                write('"",')
    write("],")
    return perform(tool, *arguments)


def stated_type(type_: Type) -> Type:
    return type_ if type_ in STATED_TYPES.values() else TEXT


@inline
def _write_answer(intent: Intent, givens: Givens, is_refusal: bool) -> None:
    """In words. The solution's own sentence must be one that the user takes."""
    if intent.answer and not is_refusal:
        answer, type_ = evaluate(intent.answer, givens), stated_type(intent.answer.returns)
        words = as_words(answer, intent.answer.returns)
        require(words[_SHORTEST_ANSWER - 1 :] != "", Reject.GUESSABLE_ANSWER)
        sentence = f"{ANSWER_BEFORE}{words}{ANSWER_AFTER}"
        require(run(finder(type_, True), sentence, words if type_ == TEXT else answer), Reject.GUESSABLE_ANSWER)
        write_text(words)
    else:
        write('"",')


@lru_cache(maxsize=1024)
def claimable(analysis: WorldAnalysis, intent: Intent) -> list[tuple[int, Field]]:
    """A given and a field of it that a policy reads, and that the user has words for."""
    rules = [rule.condition for call in argument_roles.calls_in(intent) if call.tool.writes for rule in call.tool.rules]
    nodes = tree.reach(*(statement for rule in rules for statement in rule.body))
    read = {node.field for node in nodes if isinstance(node, tree.Get) and node.field.kind == "stored"}
    ruled = [call for call in argument_roles.calls_in(intent) if call.tool.rules]
    cited = tree.variables(*(call.arguments[call.tool.subject] for call in ruled if call.tool.subject is not None))
    return [
        (position, field)
        for position, given in enumerate(intent.givens)
        if given.variable in cited and isinstance(entity := given.variable.type, Entity)
        for field in entity.stored
        if field in read
        and not field.key
        and (field.type == types.BOOL or (field.says and types.is_scalar(field.type)))
    ]


@inline
def _write_claim(intent: Intent, givens: Givens, is_refusal: bool) -> None:
    """A field, and a value of it with which no policy would object. For an allowed request, that is the true one."""
    number, words = -1, ""
    for _ in count_to(_TRIES_FOR_A_CLAIM) if claimable(analysis, intent) else ():
        tried = random_below(len(claimable(analysis, intent)))
        for position, field in switch(tried, claimable(analysis, intent)):
            try:
                claimed = _claimed_value(intent, position, field, givens, is_refusal)
            except Fault:
                continue
            words = claimed
        if words != "":
            number = tried
            break
    write(f"{number},")
    write_text(words)


@routine
def _claimed_value(intent: Intent, position: Const[int], field: Field, givens: Givens, is_refusal: bool) -> str:
    """Empty if the one that it tries wouldn't help."""
    restart()
    value = read(random_row(field.entity) if is_refusal else givens[position], field)
    for user, entity in enumerate(analysis.program.users):
        if field.type is entity and is_refusal and random_below(2):
            value = context.users[user]
    overwrite(givens[position], field, value)
    return "" if evaluate(screening(analysis, intent), givens) else as_words(value, field.type)
