"""Puts a workflow's steps together as one request."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import capitalised, lower_case, random_below, random_item, write, writing
from paracosm.generators.routines.context import context
from paracosm.generators.routines.workflows.back_references import shortened
from paracosm.generators.routines.workflows.structs import StepCondition, StepState

# No opener may say that the step before was done, since that one may be forbidden or skipped.
_OPENERS = (" Then", " After that", " Next", " Afterwards", " Finally", " Also", " Next, either way")
_LEADS = ("Then ", "Then ", "Then ", "After that, ")
_ORDINARY, _LAST, _IN_ANY_ORDER, _AFTER_A_CONDITION = 4, 4, 5, 6
_HEADINGS = ("Do these in order:", "A few things, in this order:", "Work through this list from the top:")
_PLACES = (
    *("first", "second", "third", "fourth", "fifth", "sixth"),
    *("seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"),
)
_PLEASE = "Please "
_AS_A_LIST = 4  # One request in so many.


@inline
def clause(step: StepState, condition: StepCondition) -> str:
    """`the fee for the new stay is over 120.00`."""
    comparative, limit = condition.comparatives[step.is_above], condition.words(step.limit)
    if step.is_declared:
        return f"{random_item(step.declared.subjects)}{comparative}{limit}"
    return f"{condition.before}{step.phrase}{condition.after}{comparative}{limit}"


@inline
def request() -> str:
    with writing() as text:
        if context.steps[0].is_declared:
            _write_declared()
        elif not random_below(_AS_A_LIST) and not context.steps[1].in_any_order:
            _write_list()
        else:
            _write_paragraph()
    return text


@inline
def _write_declared() -> None:
    """The author's sentences lean on each other already, so most need no opener."""
    steps = context.steps
    is_list, opened = len(steps) > 2 and not random_below(_AS_A_LIST), False
    write(steps[0].candidate.prompt)
    write(" Then:" if is_list else "")
    for before, step in enumerate(steps[1:], 0):
        opener, text = "", step.candidate.prompt
        if step.condition is not None:
            opener = f"If {step.clause}, "
        elif steps[before].condition is not None:
            opener = "Either way, "
        elif not is_list and not opened and _runs_on(step) and " then " not in text and random_below(2):
            opener = "Finally, " if before > 1 and step is steps[-1] else _LEADS[random_below(len(_LEADS))]
        opened = opener != ""
        write("\n- " if is_list else " ")
        if not opened:
            write(text)
        elif _runs_on(step):
            write(f"{opener}{lower_case(text[:1])}{text[1:]}")
        else:
            write(f"{opener[: len(opener) - 2]}: {text}")


@inline
def _runs_on(step: StepState) -> bool:
    return step.phrasing is not None and step.phrasing.is_command


@inline
def _write_list() -> None:
    write(_HEADINGS[random_below(len(_HEADINGS))])
    for number, step in enumerate(context.steps, 1):
        write("\n- ")
        if step.condition is None:
            write(_text_of(number))
        else:
            write(f"Only if {step.clause}")
            _write_sentence(number, after_a_comma=True)


@inline
def _write_paragraph() -> None:
    steps, turn = context.steps, random_below(_ORDINARY)
    for number, step in enumerate(steps, 1):
        if number == 1:
            write(step.candidate.prompt)
            continue
        if steps[number - 2].condition is not None:
            opener = _AFTER_A_CONDITION
        elif step.in_any_order:
            opener = _IN_ANY_ORDER
        elif number == len(steps) and number != 2:
            opener = _LAST
        else:
            opener = (turn + number) % _ORDINARY
        write(_OPENERS[opener])
        if step.condition is not None:
            write(f", only if {step.clause}")
        _write_sentence(number, after_a_comma=opener != 0 or step.condition is not None)


@routine
def _text_of(number: int) -> str:
    """One person says "please" once, not at every step."""
    step = context.steps[number - 1]
    if number == 1:
        return step.candidate.prompt
    text = shortened(step, context.steps[number - 2])
    return capitalised(text[len(_PLEASE) :]) if text[: len(_PLEASE)] == _PLEASE else text


@inline
def _write_sentence(number: int, after_a_comma: bool) -> None:
    """After an opener. A command runs on from it, and anything else follows a colon."""
    step, text = context.steps[number - 1], _text_of(number)
    if step.intent.is_command[step.candidate.wording]:
        write(f"{(' ', ', ')[after_a_comma]}{lower_case(text[:1])}{text[1:]}")
    else:
        write(f": {text}")


@inline
def withheld() -> str:
    with writing() as text:
        for number, step in enumerate(context.steps):
            if step.candidate.withheld:
                write(f"About the {_PLACES[number]} thing: {step.candidate.withheld}")
    return text
