"""The rules by which `mentions` reads a message. They are written in the world language, and run on the machine."""

from __future__ import annotations

import array
import tomllib
from functools import cache, reduce
from pathlib import Path

from paracosm.engine.vm.opcodes import FNV_MASK, FNV_PRIME, FNV_START
from paracosm.grammar import types
from paracosm.grammar.own_programs import own_program
from paracosm.grammar.program import Function, Program
from paracosm.grammar.types import Type

_HERE = Path(__file__).parent


@cache
def _program(name: str) -> Program:
    return own_program(_HERE / f"{name}.world")


def speller(type_: Type) -> Function:
    """A function of a folded text and a number, date or time, which gives the spellings to look for.

    A decimal is passed as its digits.
    """
    return _program("spellings").tools[f"spell_{'digits' if types.is_decimal(type_) else types.plain(type_)}"].function


def judge() -> Function:
    """A function of a message's tokens, the value's own tokens and the rules, which says whether it is stated."""
    return _program("messages").tools["states"].function


@cache
def kinds() -> list[str]:
    return next(part for part in types.parts(judge().parameters[0].type) if isinstance(part, types.Enum)).members


@cache
def lexicon() -> dict[str, str]:
    """The kind of each word and set phrase."""
    listed = tomllib.loads((_HERE / "message_words.toml").read_text(encoding="utf-8"))
    found = {
        form: kind for kind, words in listed["inflected"].items() for word in words.split() for form in _forms(word)
    }
    found |= {word.replace("_", " "): kind for kind, words in listed["kinds"].items() for word in words.split()}
    # In a date, "may" is no hedge.
    days = [f"{day}{suffix}" for day in range(1, 32) for suffix in ("", "st", "nd", "rd", "th")]
    return found | {"\n": "line"} | {date: "month" for day in days for date in (f"may {day}", f"{day} may")}


def _forms(word: str) -> list[str]:
    stem, doubled = word.removesuffix("e"), word + word[-1]
    past = f"{word[:-1]}ied" if word.endswith("y") and word[-2] not in "aeiou" else f"{stem}ed"
    return [word, types.plural(word), past, f"{stem}ing", f"{doubled}ed", f"{doubled}ing"]


def digest(text: str) -> int:
    return reduce(lambda digest, byte: (digest ^ byte) * FNV_PRIME & FNV_MASK, text.encode(), FNV_START)


@cache
def lexicon_table() -> array.array[int]:
    """The lexicon as TOKENIZE reads it."""
    numbers = {kind: number for number, kind in enumerate(kinds())}
    mask = 2 ** (2 * len(lexicon())).bit_length() - 1
    table = array.array("q", [mask] + [0, 0] * (mask + 1))
    for phrase, kind in lexicon().items():
        key = digest(phrase)
        slot = key >> 8 & mask
        while table[2 * slot + 1]:
            slot = slot + 1 & mask
        table[2 * slot + 1], table[2 * slot + 2] = key, numbers[kind]
    return table
