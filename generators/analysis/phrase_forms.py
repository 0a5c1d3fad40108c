"""Takes the wording of each hop apart, so that a filter can stand by its noun and an owner can come first."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate

from paracosm.generators.analysis.hop_graph import Hop, HopGraph
from paracosm.grammar.program import Phrase

_SMALL_WORDS = {"the", "a", "an", "of", "on", "in", "at", "to", "for", "by", "with", "from", "that", "who", "which"}


@dataclass(frozen=True)
class Form:
    """`the open tickets raised by {}` is "the ", "open tickets", " raised by " and "". An unknown head is empty."""

    lead: str = ""
    head: str = ""
    link: str = ""
    after: str = ""
    can_be_owned: bool = False  # Whether "Lirla's" can take the place of all but the head.
    my_lead: str = ""  # With the user for its owner, it is these two about the head.
    my_rest: str = ""


@dataclass(frozen=True)
class Forms:
    """Those of all hops: a singular and a plural for each of a hop's phrases."""

    all: list[Form]
    first: list[int]  # For each hop.
    phrases: list[int]  # How many each hop has.


def forms_of(graph: HopGraph) -> Forms:
    each = [_of_hop(graph, hop) for hop in graph.all]
    first = [*accumulate(map(len, each), initial=0)][:-1]
    return Forms([form for forms in each for form in forms], first, [len(forms) // 2 for forms in each])


def _of_hop(graph: HopGraph, hop: Hop) -> list[Form]:
    if not hop.source or not hop.field:
        return [Form(), Form()]
    others = [each.field for each in graph.all if each.source is hop.source and each.target is hop.target]
    # "Lirla's picture" could be the picture of her, or the picture owned by her.
    taken = {_heads(phrase)[0] for field in others if field and field is not hop.field for phrase in field.says}
    return [
        _form(text, head, is_shared=_heads(phrase)[0] in taken)
        for phrase in hop.field.says
        for text, head in zip((phrase.singular, phrase.plural), _heads(phrase), strict=True)
    ]


def _heads(phrase: Phrase) -> tuple[str, str]:
    """The words after "the", up to the noun: the word that changes in the plural, or else the last before "of"."""
    one, many = (text.partition("{}")[0].split(" ") for text in (phrase.singular, phrase.plural))
    changed = [at for at, pair in enumerate(zip(one, many, strict=False)) if pair[0] != pair[1]]
    end = changed[0] + 1 if changed else len(one) - 2 if one[-2:] == ["of", ""] else 0
    if one[0] != "the" or len(one) != len(many) or not 1 < end < len(one) or _SMALL_WORDS & {*one[1:end]}:
        return "", ""
    return " ".join(one[1:end]), " ".join(many[1:end])


def _form(text: str, head: str, is_shared: bool) -> Form:
    before, after = text.split("{}")
    if not head:
        return Form(link=before, after=after, my_rest=_about_me(text))
    link = before.removeprefix(f"the {head}")
    if (link, after) == (" of ", ""):
        return Form("the ", head, link, after, can_be_owned=not is_shared, my_lead="my ")
    return Form("the ", head, link, after, my_lead="the ", my_rest=_about_me(f"{link}{{}}{after}"))


def _about_me(form: str) -> str:
    owned = re.fullmatch(r"(.* )?the (.+) of \{\}|\{\}'s (.+)", form)
    return f"{owned[1] or ''}my {owned[2] or owned[3]}" if owned else form.replace("{}", "me")
