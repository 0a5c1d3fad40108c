"""Rewrites a wording so that its dates are spelled out, and each "a" or "an" agrees with the hole after it."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Const, inline
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import run
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.voice import dates
from paracosm.generators.routines.voice.english import rule
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.types import DATE, TEXT

_HOLE = "\0"
# A capital is an article only at the start of a sentence: "plan A {number}" has none.
_ARTICLE = re.compile(r"(?:(?<![^\s(])an?|(?:^|(?<=[.?!] ))An?) \Z")
_BEFORE_A_DATE, _AFTER_A_DATE = re.compile(r"(?:\A|[^\W\d] |[:,.?!] )\Z"), re.compile(r"\Z|[.,;:?!)](?:\s|\Z)| [^\W\d]")
_TAKES_TOMORROW = re.compile(r" (?:on|for|from|by|until|to|is|before|after) \Z")
_ASKS_FOR_A_COPY = re.compile(r"(?i)yyyy|\biso\b|verbatim|word for word")


def spoken(analysis: WorldAnalysis, intent: Intent, sentence: Function) -> Function:
    formats = [node for node in tree.walk(*sentence.body) if isinstance(node, tree.Format)]
    # Text within a hole's own expression may be compared or cut, so only the outermost is touched.
    inner = {id(node) for each in formats for node in tree.walk(*each.parts)}
    has_dates = any(_date_in(part) for each in formats for part in each.parts)
    spells = has_dates and not _copies_dates(intent)
    outermost, keeps_on = [each for each in formats if id(each) not in inner], must_keep_its_words(intent)
    changed = {id(each): parts for each in outermost if (parts := _parts(each, spells, keeps_on))}

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        return tree.Format(node.span, TEXT, changed[id(original)]) if id(original) in changed else node

    return analysis.variant("spoken", sentence, change) if changed else sentence


@lru_cache(maxsize=1024)
def _copies_dates(intent: Intent) -> bool:
    """Whether a date ends up in a text. Only the request could then show the agent how to write it."""
    functions = [intent.solve, *intent.goals, intent.answer, *(given.value for given in intent.givens)]
    for node in tree.reach(*(line for function in functions if function for line in function.body)):
        is_sought = isinstance(node, tree.Apply) and node.builtin in (tree.Builtin.MENTIONS, tree.Builtin.STATES)
        if is_sought or (isinstance(node, tree.Format | tree.Apply) and node.type in (TEXT, types.JSON)):  # noqa: SIM102
            if any(DATE in types.parts(each.type) for each in tree.children(node) if isinstance(each, tree.Expression)):
                return True
    return any(_ASKS_FOR_A_COPY.search(ask.function.span.text) for ask in intent.wordings)


@lru_cache(maxsize=1024)
def must_keep_its_words(intent: Intent) -> bool:
    """A goal that judges a message knows a pasted request by the words of `ask`."""
    nodes = tree.reach(*(line for goal in intent.goals for line in goal.body))
    return any(isinstance(node, tree.Apply) and node.builtin is tree.Builtin.STATES for node in nodes)


def _date_in(hole: tree.Expression) -> tree.Expression | None:
    """The value of a hole that an earlier step may fill is the argument of its `Native`."""
    value = hole.arguments[0] if isinstance(hole, Native) and hole.arguments else hole
    return value if value.type == DATE else None


def _is_quoted(before: str) -> bool:
    single = len(re.findall(r"(?<![\w\0])'", before)) > len(re.findall(r"(?<=\S)'(?![\w\0])", before))
    return bool(before.count('"') % 2 or before.count("`") % 2 or single or before.count("“") > before.count("”"))


def _parts(text: tree.Format, spells: bool, keeps_on: bool) -> list[tree.Expression] | None:
    """None if nothing changes."""
    fixed = [str(part.value) if isinstance(part, tree.Constant) and part.type == TEXT else _HOLE for part in text.parts]
    has_several = sum(bool(_date_in(part)) for part in text.parts) > 1  # One would seem to share its year.
    parts: list[tree.Expression] = []
    for at, part in enumerate(text.parts):
        before, after = "".join(fixed[:at]), "".join(fixed[at + 1 :])
        if fixed[at] != _HOLE or _is_quoted(before):
            parts.append(part)
        elif (article := _ARTICLE.search(before)) and fixed[at - 1].endswith(article[0]):
            parts[-1] = _shortened(parts[-1], article[0])
            words = tree.Format(part.span, TEXT, [part])
            parts.append(Native(part.span, TEXT, emitter(_with_article, article[0][0]), [words]))
        elif spells and (date := _date_in(part)) and _BEFORE_A_DATE.search(before) and _AFTER_A_DATE.match(after):
            on = "on " if at and fixed[at - 1].endswith(" on ") else ""
            if on:
                parts[-1] = _shortened(parts[-1], on)
            may_be_relative = bool(_TAKES_TOMORROW.search(before)) and not (on and keeps_on)
            fill = emitter(dates.spell_in_hole, on, may_be_relative, has_several)
            parts.append(Native(part.span, TEXT, fill, [date, tree.Format(part.span, TEXT, [part])]))
        else:
            parts.append(part)
    return parts if any(new is not old for new, old in zip(parts, text.parts, strict=True)) else None


def _shortened(part: tree.Expression, ending: str) -> tree.Expression:
    assert isinstance(part, tree.Constant)
    return replace(part, value=str(part.value).removesuffix(ending))


@inline
def _with_article(letter: Const[str], words: str) -> str:
    return f"{letter}n {words}" if run(rule("takes_an"), words) else f"{letter} {words}"
