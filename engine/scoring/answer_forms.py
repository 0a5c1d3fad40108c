"""The words that tell an agent what form its answer is to take."""

from __future__ import annotations

from paracosm.grammar import time_formats, types
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TIME, Entity, Struct, Type

_FORMS: dict[Type, str] = {
    BOOL: "yes or no",
    INT: "a whole number",
    MONEY: "an amount with two decimals",
    **{each: types.number_in_words(each) for each in types.DECIMALS.values()},
    DATE: "a date as YYYY-MM-DD",
    TIME: "a time as HH:MM",
}


def form_of(type_: Type) -> str:
    """Whole sentences, but for the start of the first."""
    if isinstance(type_, Struct):
        facts = [
            f"({at}) {_form(member)}" + ', or "none" if there is none' * (not types.is_scalar(member))
            for at, member in enumerate(type_.members, 1)
        ]
        return f"a list of {len(facts)} values, in the order asked for: {'; '.join(facts)}."
    return f"{_form(type_)}." + ' If there is none, answer "none".' * (not types.is_scalar(type_))


def _form(type_: Type) -> str:
    element = types.innermost(type_)
    if isinstance(element, types.Enum):
        form = f"one of {', '.join(element.labels)}"
    elif isinstance(element, types.Formatted) or element == types.DATETIME:
        noun = "date and time" if types.plain(element) == types.DATETIME else types.plain(element)
        form = f"a {noun} {'in' if time_formats.is_number(element) else 'as'} {time_formats.described(element)}"
    else:
        form = f"the {key_of(element)}" if isinstance(element, Entity) else _FORMS.get(element, "the exact words")
    return f"a list, giving for each item {form}" if isinstance(types.required(type_), types.Collection) else form


def key_of(entity: Type) -> str:
    assert isinstance(entity, Entity)
    keys = " and ".join(types.noun(key.name).removeprefix(f"{entity.noun} ") for key in entity.keys)
    return f"{entity.noun}'s {keys}"
