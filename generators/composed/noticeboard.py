"""Two carriers, for a world that has none: a procedure can lie in one, and its amendment in the other."""

from __future__ import annotations

from paracosm.generators.generated_services import NOTICES
from paracosm.grammar.program import Program

_CARRIER = """
entity {entity}:
    key ref: id "{letter}-{{5}}"
    title: text
    author: text
    posted: date
    body: text

tool search_{noun}s(query: text "Part of the title or the body.", page: int = 1):
    "Search {place}, in order of title, ten {noun}s to a page."
    require 1 <= page <= 100_000 else "Pages count from 1."
    words = query.strip().lower()
    found = [each for each in {entity} if words in each.title.lower() or words in each.body.lower()]
    shown = sorted(found, key=lambda each: (each.title, each.ref))[10 * (page - 1) : 10 * page]
    pages = max(1, (len(found) + 9) // 10)
    return {{"page": page, "pages": pages, "results": [each{{ref, title, author, posted}} for each in shown]}}

tool get_{noun}({noun}: {entity}):
    "Show a {noun} in full."
    return {noun}{{ref, title, author, posted, body}}

carrier {noun}s "{place}":
    author: text
    post:
        create {entity}(title=title, author=author, posted=day, body=body)
    find:
        for page in range(1, search_{noun}s(topic).pages + 1):
            for line in search_{noun}s(topic, page).results:
                get_{noun}(line.ref)
"""
_NOUNS = ("bulletin", "memo", "circular", "notice", "directive")


def noticeboard_for(program: Program) -> str:
    """Its names are none of the world's, which a clash would change."""
    taken = " ".join([*program.tools, *(entity.noun for entity in program.entities)])
    nouns = sorted(_NOUNS, key=lambda noun: noun in taken)[:2]
    carriers = (
        _CARRIER.format(entity=f"Posted{noun.title()}", noun=noun, letter=noun[:3].upper(), place=f"the {noun}s")
        for noun in nouns
    )
    return (
        f'service {NOTICES} "Procedures, and changes to them, are posted as {nouns[0]}s and {nouns[1]}s."\n'
        + "".join(carriers)
    )
