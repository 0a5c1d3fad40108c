"""Puts a procedure and its history into words: the prompt, and the messages that lie in the world."""

from __future__ import annotations

import datetime
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from paracosm.generators.jobs.history import Amendment, Change, History, Standing, place_of
from paracosm.generators.jobs.levels import Level, Source
from paracosm.generators.rng import Rng
from paracosm.generators.routines.jobs.structs import Author
from paracosm.grammar.program import Carrier, Figure, Job
from paracosm.grammar.types import List, Set

_PLACES = 3  # The carriers in which one procedure and its amendments may lie.
_OLDEST, _OLDEST_AMENDMENT = 60, 40  # In days.
_FURTHEST_START = 20
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class Words(NamedTuple):
    """What `situation.write_words` writes."""

    ask: str
    says: str
    clauses: list[str]
    settings: list[list[str]]  # The sentence that states each, and then one to amend it to each other value.
    authors: list[str]


class Message(NamedTuple):
    """As the machine's struct of that name."""

    carrier: int
    author: Author
    age: int
    title: str
    body: str


@cache
def _phrasings() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))


def draw_places(carriers: Sequence[int], level: Level, rng: Rng) -> list[int]:
    """The procedure lies in the first."""
    return rng.shuffled(carriers)[: 0 if level.source is Source.PROMPT else _PLACES if level.amendments[1] else 1]


def _form_of(figure: Figure) -> str:
    """A label such as "rejections" could be a count or a list."""
    return " by group" if figure.is_grouped else " as a list" * isinstance(figure.value.returns, List | Set)


def _either(names: list[str], word: str = "or") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@dataclass
class Writer:
    job: Job
    level: Level
    history: History
    words: Words
    carriers: Sequence[Carrier]
    places: list[int]
    figures: list[int]
    today: datetime.date
    held_phrasings: int  # As the machine's note of that name.
    rng: Rng

    def _say(self, sentence: str, **values: object) -> str:
        options, share = _phrasings()[sentence], self.held_phrasings
        held = max(1, len(options) * abs(share) // 100) if share else 0
        topic = self.job.topic
        wording = self.rng.one(options[:held] if share < 0 else options[held:])
        return wording.format(topic=topic, Topic=topic[:1].upper() + topic[1:], **values)

    @property
    def _all_places(self) -> str:
        """In the world's order, which says nothing about where the procedure is."""
        return _either([self.carriers[at].place for at in sorted(self.places)])

    def prompt(self) -> str:
        if self.level.source is Source.PROMPT:
            return f"{self.words.ask}\n\n{self._procedure()}"
        if self.level.source is Source.SEARCH:
            return f"{self.words.ask} {self._say('unnamed', places=self._all_places)}"
        named = self._say("named", place=self.carriers[self.places[0]].place, owner=self.words.authors[Author.OWNER])
        return " ".join([self.words.ask, named, *[self._say("amended")] * bool(self.history.amendments)])

    def _rule(self, number: int) -> str:
        clause, sentence = self.job.clauses[number], self.words.clauses[number]
        return f"{sentence} {self._say('outcome', outcome=clause.outcome)}" if clause.intent else sentence

    def _statements(self, clauses: Sequence[int], stated: Sequence[int] = ()) -> list[str]:
        """Of the settings that these clauses rest on, and those others don't."""
        used, known = ({at for each in group for at in self.job.clauses[each].settings} for group in (clauses, stated))
        return [sentence for at in sorted(used - known) if (sentence := self.words.settings[at][0])]

    def _procedure(self) -> str:
        job, written = self.job, sorted(self.history.written.clauses)
        rules = [*map(self._rule, written), *[self._say("leave")] * bool(job.clauses[written[-1]].condition)]
        lines = [" ".join([self.words.says, *self._statements(written), self._say("first_rule", noun=job.entity.noun)])]
        lines += [f"{number}. {rule}" for number, rule in enumerate(rules, 1)]
        figures = [job.figures[at] for at in self.figures]
        if asked := [f'"{each.name}"{_form_of(each)} ({each.description})' for each in figures]:
            lines.append(self._say("report", figures=_either(asked, "and")))
        return "\n".join(lines)

    def messages(self) -> list[Message]:
        """Oldest first. No two are of one day, so their order is never in doubt."""
        if not self.places:
            return []
        authors, lines = self.words.authors, [f"{self._say('opening')} {self._procedure()}"]
        if self.history.amendments:
            authority = self._say("authority", owner=authors[Author.OWNER], deputy=authors[Author.DEPUTY])
            lines.append(f"{authority} {self._say('announcing', places=self._all_places)} {self._say('precedence')}")
        age = self.rng.between(_OLDEST_AMENDMENT + 1, _OLDEST)
        first = Message(self.places[0], Author.OWNER, age, self._say("title"), "\n".join(lines))
        return [first, *sorted(self._later_messages(), key=lambda message: -message.age)]

    def _later_messages(self) -> Iterator[Message]:
        rng, amendments, unused = self.rng, self.history.amendments, [*range(1, _OLDEST_AMENDMENT + 1)]

        def ages(count: int) -> list[int]:
            return sorted((unused.pop(rng.below(len(unused))) for _ in range(count)), reverse=True)

        counting = [each for each in amendments if each.standing in (Standing.VALID, Standing.SUPERSEDED)]
        for amendment, age in zip(counting, ages(len(counting)), strict=True):
            # Any start date is before the next message, so that "later" has one meaning.
            has_start = rng.chance(0.3) and (amendment.standing is Standing.VALID or amendment.change is not Change.SET)
            yield self._amendment(amendment, age, -rng.below(age) if has_start else None)
        for amendment in (each for each in amendments if each not in counting):
            age, later = ages(2)
            start = rng.between(1, _FURTHEST_START) if amendment.standing is Standing.NOT_STARTED else None
            yield (message := self._amendment(amendment, age, start))
            if amendment.standing is Standing.WITHDRAWN:
                body = self._say("withdrawal", day=self._day(-age))
                yield Message(rng.one(self.places), message.author, later, self._say("amendment_title"), body)
        for age in ages(rng.between(1, 2) if amendments else 0):
            author = rng.one([Author.OWNER, Author.DEPUTY, Author.COLLEAGUE])
            yield Message(rng.one(self.places), author, age, self._say("amendment_title"), self._say("chatter"))

    def _amendment(self, amendment: Amendment, age: int, start: int | None) -> Message:
        author, places = self.rng.one([Author.OWNER, Author.DEPUTY]), self.places
        if amendment.standing is Standing.UNAUTHORISED:
            author = Author.COLLEAGUE
        elif amendment.standing is Standing.OUTSIDER:
            author, places = Author.OUTSIDER, [at for at in places if self.carriers[at].is_open]
        elif len(self.history.amendments) == 1:
            places = places[1:] or places
        dated = "" if start is None else f" {self._say('start', day=self._day(start))}"
        body = self._say("amendment", change=self._change(amendment) + dated)
        return Message(self.rng.one(places), author, age, self._say("amendment_title"), body)

    def _change(self, amendment: Amendment) -> str:
        at, written = amendment.subject, self.history.written
        if amendment.change is Change.SET:
            return self.words.settings[at][amendment.value]
        if amendment.change is Change.DROP:
            return self._say("drop", number=place_of(at, written), rule=self.words.clauses[at])
        rule = " ".join([self._rule(at), *self._statements([at], sorted(written.clauses))])
        return self._say("add", number=place_of(at, written), rule=rule)

    def _day(self, days_from_today: int) -> str:
        day = self.today + datetime.timedelta(days_from_today)
        return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"
