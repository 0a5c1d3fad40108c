"""How densely a world's articles state their facts, and how far they use the words of its questions.

    python benchmarks/article_style.py [WORLD ...]

A fact is a field that a question can ask about, and that the row's own article states. Its question's content words are
those of its `says`, and match a word of the answering sentence if their first four letters do.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from statistics import mean

import paracosm
from paracosm.generators.analysis.world_analysis import analysis_of

SIZE = 1000
_FUNCTION_WORDS = {"the", "of", "in", "by", "for", "from", "at", "on", "that"}


def stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall("[a-z]+", text.lower()) if word not in _FUNCTION_WORDS}


def measure(name: str) -> None:
    world = paracosm.load(name)
    universe, visibility = world.populate(seed=1, size=SIZE), analysis_of(world).visibility
    shares, facts_in, sentences = list[float](), Counter[tuple[str, str]](), 0
    for entity, article in world.program.articles.items():
        fields = [field for field in entity.fields if field.says and field in visibility.revealed(article)]
        holes = ", ".join(f'"{{row.{field.name}}}"' for field in fields)
        for text, values in universe.query(f"[(row.article, [{holes}]) for row in {entity}]"):
            parts = re.split(r"(?<=\.) ", text)
            sentences += len(parts)
            for field, value in zip(fields, values, strict=True):
                if value not in ("", "None"):
                    asked = [stems(phrase.singular) for phrase in field.says]
                    holding = [part for part in parts if re.search(rf"\b{re.escape(value)}\b", part)]
                    share, part = max((mean(len(a & stems(p)) / len(a) for a in asked), p) for p in holding)
                    shares.append(share)
                    facts_in[text, part] += 1
    print(
        f"{name}: {len(shares) / len(facts_in):.2f} facts in a sentence that has any;"
        f" {1 - len(facts_in) / sentences:.0%} of sentences have none;"
        f" {mean(shares):.0%} of a question's content words stand in the answering sentence"
    )


if __name__ == "__main__":
    for each in sys.argv[1:] or ["almanac", "kinship"]:
        measure(each)
