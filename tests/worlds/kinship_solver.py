"""Answers kinship questions as an agent must: from the question's words, through `read` and `search`.

It shares nothing with the world or the generator. Its meanings of the relations come from English, so a relation that
is worded backwards there gives a wrong answer here.
"""

import re
from dataclasses import dataclass

from tests.support.possessives import with_of

STATED = ("mother", "father", "sister", "brother", "wife", "husband", "daughter", "son", "friend")
EITHER = {
    "parent": ("mother", "father"),
    "sibling": ("sister", "brother"),
    "spouse": ("wife", "husband"),
    "child": ("daughter", "son"),
}
# Each is read from the left: an aunt is a parent's sister.
THROUGH = {
    "aunt": "parent sister",
    "uncle": "parent brother",
    "niece": "sibling daughter",
    "nephew": "sibling son",
    "cousin": "parent sibling child",
    "female cousin": "parent sibling daughter",
    "male cousin": "parent sibling son",
    "female second cousin": "parent parent sibling child daughter",
    "male second cousin": "parent parent sibling child son",
    "daughter-in-law": "child wife",
    "son-in-law": "child husband",
    **{f"{kin}-in-law": f"spouse {kin}" for kin in ("mother", "father", "sister", "brother")},
    **{f"grand{kin}": f"parent {kin}" for kin in ("parent", "mother", "father")},
    **{f"grand{kin}": f"child {kin}" for kin in ("child", "daughter", "son")},
}
ATTRIBUTES = {
    "date of birth": r"[Bb]orn (?:on )?([\d-]+)",
    "occupation": r"a (?:fe)?male (.+?) (?:who spends|born on|whose pastime)",
    "hobby": r"(?:free time on|leisure to|pastime is) (.+?)(?: \(s?he gave up|\.)",
}
NAME = r"[A-Z][\w'-]+ [A-Z][\w'-]+"
NAMES = rf"({NAME}(?:(?:, | and ){NAME})*)"
# The ways in which an article gives each relation. In "the son of A and his wife B", B is the mother.
WORDINGS = {
    "mother": [rf"and his wife {NAMES}", rf"h(?:is|er) mother, {NAMES}", rf"{NAMES} is h(?:is|er) mother"],
    "father": [rf"(?:son|daughter) of {NAMES}", rf"h(?:is|er) father, {NAMES}", rf"{NAMES} is h(?:is|er) father"],
    "sister": [rf"sister[s,] {NAMES}"],
    "brother": [rf"brother[s,] {NAMES}"],
    "wife": [rf"(?:a woman named|wife,) {NAMES}", rf"{NAMES} (?:is|are) h(?:is|er) wi[fv]e"],
    "husband": [rf"(?:a man named|husband,) {NAMES}", rf"{NAMES} (?:is|are) h(?:is|er) husband"],
    "daughter": [rf"(?:girl|daughter)[s,] {NAMES}"],
    "son": [rf"\b(?:boy|son)[s,] {NAMES}"],
    "friend": [rf"(?:counts|friendship with) {NAMES}"],
}
ATTRIBUTE = "|".join(ATTRIBUTES)
PAGE = 50


def singular(noun):
    for many, one in (("s-in-law", "-in-law"), ("children", "child"), ("wives", "wife"), ("s", "")):
        if noun.endswith(many):
            return noun.removesuffix(many) + one
    return noun


def steps_of(relation):
    if relation.startswith("great-"):
        steps = steps_of(relation.removeprefix("great-"))
        return [steps[0], *steps]  # One more generation in the same direction.
    return [relation] if relation in (*STATED, *EITHER) else THROUGH[relation].split()


@dataclass
class Walk:
    """How one phrase was followed: its nouns from the inside out, and who was reached before and after each."""

    nouns: list[str]
    reached: list[set[str]]


class Solver:
    def __init__(self, call):
        """`call(tool, **arguments)` gives the tool's result."""
        self.call = call
        self.articles = {}
        self.walks = []
        self.ranked = []  # The values that a comparison or superlative chose among.

    def article(self, name):
        if name not in self.articles:
            self.articles[name] = self.call("read", title=name)
        return self.articles[name]

    def attribute(self, name, what):
        return re.search(ATTRIBUTES[what], self.article(name))[1]

    def stated(self, name, relation):
        wordings = [wording for kin in EITHER.get(relation, [relation]) for wording in WORDINGS[kin]]
        lists = [names for wording in wordings for names in re.findall(wording, self.article(name))]
        return {each for names in lists for each in re.split(", | and ", names)}

    def follow(self, people, noun):
        found = set()
        for person in people:
            reached = {person}
            for step in steps_of(singular(noun)):
                reached = {other for each in reached for other in self.stated(each, step)}
            found |= reached - {person}
        return found

    def having(self, what, value):
        found, page, hits = set(), 0, None
        while hits is None or len(hits) == PAGE:
            page += 1
            hits = self.call("search", query=value, k=PAGE, page=page)
            self.articles |= {hit["title"]: hit["text"] for hit in hits}
            found |= {hit["title"] for hit in hits if self.attribute(hit["title"], what) == value}
        return found

    def people(self, phrase):
        nouns, phrase = [], with_of(phrase)
        while not phrase.startswith("the person whose ") and (match := re.fullmatch(r"the (.+?) of (.+)", phrase)):
            nouns.insert(0, match[1])
            phrase = match[2]
        start, what, value = re.fullmatch(rf"(.+?)(?: whose ({ATTRIBUTE}) is (.+))?", phrase).groups()
        reached = [self.having(what, value) if start == "the person" else {start}]
        for noun in nouns:
            reached.append(self.follow(reached[-1], noun))
        if what and start != "the person":
            assert len(nouns) == 1, f"`whose` could apply to any of {nouns}"
            reached[-1] = {each for each in reached[-1] if self.attribute(each, what) == value}
        self.walks.append(Walk(nouns, reached))
        return reached[-1]

    def person(self, phrase):
        (one,) = self.people(phrase)
        return one

    def by_birth(self, people, direction):
        self.ranked = sorted((self.attribute(each, "date of birth"), each) for each in people)
        return self.ranked[0 if direction.startswith("earl") else -1][1]

    def answer(self, question):
        def asks(pattern):
            return re.fullmatch(pattern, question)

        if match := asks(rf"What is the ({ATTRIBUTE}) of (.+)\?"):
            return self.attribute(self.person(match[2]), match[1])
        if match := asks(r"(?:Who is|What is the name of) (.+)\?"):
            return " and ".join(sorted(self.people(match[1]))) or "none"
        if match := asks(r"(?:Who are|Name) (.+)[?.]"):
            return sorted(self.people(match[1]))
        if match := asks(r"How many (.+?) does (.+) have\?"):
            return len(self.follow([self.person(match[2])], match[1]))
        if match := asks(r"Who has the (earlier|later) date of birth: (.+), or (.+)\?"):
            return self.by_birth([self.person(match[2]), self.person(match[3])], match[1])
        if match := asks(r"Which of (.+) has the (earliest|latest) date of birth\?"):
            return self.by_birth(self.people(match[1]), match[2])
        if match := asks(rf"Among (.+), whose ({ATTRIBUTE}) is (.+)\?"):
            (one,) = [each for each in self.people(match[1]) if self.attribute(each, match[2]) == match[3]]
            return one
        raise ValueError(f"not understood: {question}")
