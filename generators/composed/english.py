"""The English of composed jobs: nouns for rows and fields, and an intent's request as an order."""

from __future__ import annotations

import re

from paracosm.generators.analysis.hop_graph import noun_of
from paracosm.generators.composed.source import escaped
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import DATE, INT, MONEY, TIME, Entity

_VERBS = "add approve archive assign book cancel change close delete end extend free give grant hand make mark move"
_VERBS += " open pay put raise record reject release remove renew send set start stop submit take update withdraw"
_IRREGULAR = "bring:brought buy:bought cut:cut give:given hold:held lend:lent make:made pay:paid put:put sell:sold"
_IRREGULAR += " send:sent set:set take:taken withdraw:withdrawn cancel:cancelled submit:submitted transfer:transferred"
_PARTICIPLES = dict(pair.split(":") for pair in _IRREGULAR.split())
_VAGUE_VERBS = ("add", "bring", "get", "give", "go", "hand", "have", "make", "mark", "put", "record", "set", "take")
_NO_NOUN = re.compile(r"^(on|in|to)_|(ed|ly|paid|due|_([a-z]{1,2}|for|until|from|into))$")
_ADJECTIVE = re.compile(r"[a-z]+(ed|able|ible|ive|ial|nal|ent|ate|ory)")
_KINDS: dict[types.Type, str] = {DATE: "date", TIME: "time", MONEY: "amount", INT: "figure"}


def short_noun(entity: Entity) -> str:
    """`keycard` for the `BavolaKeycard` of `bavola_farm`, whose scope already says whose it is."""
    brand, _, rest = entity.noun.partition(" ")
    return rest if rest and entity.service.startswith(f"{brand}_") else entity.noun


def _noun_of(field: Field) -> str | None:
    matches = (re.fullmatch(r"the (\w+(?: \w+)?) (?:in|on|at) \{\}", phrase.singular) for phrase in field.says)
    return noun_of(field) or next((match[1] for match in matches if match and not match[1].endswith("ed")), None)


def label(field: Field) -> str:
    """What follows `its`. A name that isn't a noun is quoted, as the tools show it."""
    name, value = field.name, types.required(field.type)
    if noun := _noun_of(field):
        return escaped(noun)
    if _NO_NOUN.search(name) or (value in (DATE, TIME) and not name.endswith(("date", "day", "time"))):
        return f'\\"{name}\\" {_KINDS.get(value, "field")}'
    return "number of " * (value == INT and bool(re.search(r"[^su]s$", name))) + types.noun(name)


def of_it(field: Field) -> str:
    """`its ship`, or `the account that paid it`."""
    if field.says and not _noun_of(field) and field.says[0].singular.endswith(" {}"):
        return f"{escaped(field.says[0].singular.removesuffix('{}'))}it"
    return f"its {label(field)}"


def in_general(field: Field) -> str:
    """`the ship of a stay`, for a sentence that is about no record in particular."""
    noun = short_noun(field.entity)
    one = f"{'an' if noun[0] in 'aeio' else 'a'} {noun}"
    return f"the {label(field)} of {one}" if of_it(field).startswith("its ") else of_it(field).removesuffix("it") + one


def flag(field: Field, owner: str, value: bool) -> str:
    word = field.name.removeprefix("is_")
    if _ADJECTIVE.fullmatch(word):
        return f"{owner} is {'' if value else 'not '}marked as {word}"
    return f'\\"{field.name}\\" is {str(value).lower()} for {owner}'


def verbs_of(program: Program) -> set[str]:
    """Words that can open an order. A tool's description is one."""
    openings = (tool.description.partition(" ")[0].lower() for tool in program.tools.values() if tool.writes)
    return {*_VERBS.split(), *(word for word in openings if word.isalpha() and not word.endswith("s"))} - {"a", "the"}


def as_order(request: str, verbs: set[str]) -> str | None:
    """`cancel the stay.` from `Please cancel the stay.`, or None if it can't follow `If …,`."""
    order = re.sub(r"^Please,? ", "", request)
    if "?" in order or (order == request and order.partition(" ")[0].lower() not in verbs):
        return None
    return order[0].lower() + order[1:]


def is_participle(word: str) -> bool:
    return word.endswith("ed") or word in ("won", "lost", "done", *_PARTICIPLES.values())


def outcome_of(order: str) -> str:
    """The participle of its verb."""
    verb = re.split(r"[^a-z]", order)[0]
    if len(verb) < 3 or verb in _VAGUE_VERBS:
        return "handled"
    if verb in _PARTICIPLES:
        return _PARTICIPLES[verb]
    if re.fullmatch(r"(un)?[^aeiou]+[aeiou][bdgmnpt]", verb):
        return f"{verb}{verb[-1]}ed"
    return re.sub(r"(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"
