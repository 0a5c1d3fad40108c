"""Takes facts out of a request, for the user to give when asked."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from paracosm.engine.conversation.script import HeldFact, Need
from paracosm.generators.analysis import request_facts
from paracosm.generators.analysis.hop_graph import has_proper_name
from paracosm.generators.conversations.drafts import Draft
from paracosm.grammar import types
from paracosm.grammar.program import Given, Intent, Program
from paracosm.grammar.types import DATE, INT, MONEY, TIME, Entity, Type

Say = Callable[..., str]  # Gives one of the user's lines, by its name.

_NOUNS: dict[Type, str] = {MONEY: "amount", DATE: "date", TIME: "time", types.DATETIME: "date and time"}
_CUES: dict[Type, list[str]] = {
    MONEY: ["how much", "amount", "sum", "price", "figure", "value"],
    DATE: ["when", "date", "day"],
    TIME: ["when", "time"],
    types.DATETIME: ["when", "date", "day", "time"],
    **{each: ["how much", "number", "figure", "value"] for each in types.DECIMALS.values()},
    INT: ["how many", "how long", "how much", "number", "quantity"],
}
_JOINING = re.compile(r"[\w\"'#-]")
# A NUL stands for the words that name the user, or each user would need a pattern of their own.
_OWNED = re.compile(r"\b([Tt])he ((?:(?!the |of )[a-z]+ ){0,2}[a-z]+)\0(?![\w'@,-]|\.\w| and | or )")
_IDENTITY_CUES = ["your name", "full name", "who", "identi", "verify", "authenticat", "your id", "your account"]


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    return [word for word in types.noun(name).split() if len(word) > 2]


def identity(program: Program, user: str, say: Say) -> HeldFact | None:
    if not program.users:
        return None
    line, key, cues = _identity_in(program)
    return HeldFact("who I am", cues, say(line, user=user, key=key))


@lru_cache(maxsize=16)
def _identity_in(program: Program) -> tuple[str, str, list[str]]:
    """The name of its line, the noun of the user's key, and its cues."""
    entity = program.users[0]
    key = types.noun(entity.keys[0].name)
    line = "identity" if has_proper_name(entity) or "identity" in program.user_lines else "identity_by_key"
    return line, key, [*program.identity_cues, *_IDENTITY_CUES, f"your {key}", f"{entity.noun} id"]


def in_first_person(program: Program, user: str, text: str) -> str:
    """Nobody says "the address of user ann_17" of their own."""
    if not program.users or (named := f" of {program.users[0].noun} {user}") not in text or "\0" in text:
        return text
    marked = _OWNED.sub(lambda found: f"{'My' if found[1] == 'T' else 'my'} {found[2]}", text.replace(named, "\0"))
    return marked.replace("\0", named)


def authored(intent: Intent, draft: Draft) -> list[HeldFact]:
    """Those that the wording itself leaves out."""
    positions = request_facts.left_out(intent, intent.wordings[draft.wording])
    return [
        HeldFact(
            f"the {types.noun(intent.givens[at].variable.name)}",
            _cues_of(intent.givens[at]),
            line,
            Need.GUESS if request_facts.is_easily_guessed(intent, at) else Need.NONE,
            at,
        )
        for at, line in zip(positions, draft.withheld, strict=True)
    ]


@lru_cache(maxsize=1024)
def _cues_of(given: Given) -> list[str]:
    type_, name = types.plain(types.required(given.variable.type)), given.variable.name
    of_type = _CUES.get(type_, ["which", *_words(type_.name)] if isinstance(type_, Entity | types.Enum) else [])
    return [*dict.fromkeys([types.noun(name), *given.cues, *_words(name), *of_type, *["why"] * ("reason" in name)])]


def _replace_once(text: str, words: str, vague: str) -> str | None:
    """None unless the words stand there just once, and by themselves."""
    before, found, after = text.partition(words if words in text else words[:1].upper() + words[1:])
    is_inside = _JOINING.search(before[-1:] + after[:1])
    if not found or is_inside or words.lower() in f"{before} {after}".lower():
        return None
    opens = not before or before.endswith((". ", "? ", "! ", "\n"))
    return before + (vague[0].upper() + vague[1:] if opens else vague) + after


def _rows_spoken_of(program: Program, drafts: list[Draft], entity: Entity) -> list[str]:
    return [
        words
        for draft in drafts
        for given, words in zip(program.intents[draft.intent].givens, draft.givens, strict=True)
        if entity in types.parts(given.variable.type)
    ]


def without_row(
    program: Program, draft: Draft, earlier: list[Draft], text: str, say: Say
) -> tuple[str, HeldFact] | None:
    """After talk of one order, "my order" would mean that one. So the user says "another order", or names it."""
    intent = program.intents[draft.intent]
    ask = intent.wordings[draft.wording]
    if not draft.vague_phrase or (place := request_facts.vague_row(program, intent, ask)) is None:
        return None
    entity = intent.givens[position := ask.referenced[place]].variable.type
    assert isinstance(entity, Entity)
    noun, is_person = entity.noun, entity.noun == "person"
    known = _rows_spoken_of(program, earlier, entity)
    if any(draft.givens[position] in words for words in known):
        return None
    article = "my" if draft.is_users_own else "an" if re.match(r"[aeio]|u(?!s|ni)", noun) else "a"
    first, other = ("someone", "someone else") if is_person else (f"{article} {noun}", f"another {noun}")
    if (vague := _replace_once(text, draft.vague_phrase, other if known else first)) is None:
        return None
    cues = ["which", *_words(noun), *_words(entity.keys[0].name), "id", "number", *["who", "whom", "name"] * is_person]
    label = "who I mean" if is_person else f"which {noun} I mean"
    return vague, HeldFact(label, cues, say("which", phrase=draft.vague_phrase), Need.ROW, position)


def without_value(intent: Intent, draft: Draft, text: str, say: Say) -> tuple[str, HeldFact] | None:
    for position in request_facts.vague_values(intent, intent.wordings[draft.wording]):
        given, value = intent.givens[position], draft.givens[position]
        noun = _NOUNS[types.plain(given.variable.type)]
        if vague := _replace_once(text, value, f"a certain {noun}"):
            return vague, HeldFact(
                f"the {noun}", [noun, *_cues_of(given)], say("value", noun=noun, value=value), Need.GUESS, position
            )
    return None
