"""What is drawn for one service before its templates are filled in."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from paracosm.grammar.types import plural

if TYPE_CHECKING:
    from paracosm.generators.invent.clauses import Operation, Subject


@dataclass(frozen=True)
class Attribute:
    words: str
    type: str

    def __str__(self) -> str:
        return self.words.replace(" ", "_")


@dataclass(eq=False)
class Table:
    """An entity. In a template it reads as its noun."""

    noun: str
    brand: str
    prefix: str
    param: str  # What tools call a parameter that takes a row.
    kind: str = "record"  # Or `place` or `thing`, for those that mechanisms attach to.
    role: str = ""
    parents: list[Table] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    is_named: bool = False
    lists_children: bool = False  # A tool of its own gives the rows that point here.
    # The templates add these.
    fields: list[str] = field(default_factory=list)
    derives: list[str] = field(default_factory=list)
    draws: dict[str, str] = field(default_factory=dict)
    children: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.noun

    @property
    def type(self) -> str:
        return self.brand + self.noun.capitalize()

    @property
    def plural(self) -> str:
        return plural(self.noun)

    @property
    def forms(self) -> str:
        return f"[{self.noun}|{self.plural}]"

    @property
    def full(self) -> str:
        return f"{self.brand} {self.noun}"

    @property
    def shown(self) -> list[str]:
        """The names of the fields and derives declared so far."""
        return re.findall(r"^(?:    |derive \w+\.)(\w+)(?::| =)", "\n".join(self.fields + self.derives), re.MULTILINE)


@dataclass(eq=False)
class Mechanism:
    """Each template has write tools 1 to 3, an intent and a policy for each, and a question, which is intent 4."""

    name: str
    host: Table
    record: Table
    has_third_tool: bool = False
    has_optional_data: bool = False
    intents: set[int] = field(default_factory=set)
    policies: set[int] = field(default_factory=set)
    subject: Subject | None = None  # These two are for a composed mechanism.
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Extra:
    """A tool that belongs to no mechanism."""

    kind: str
    table: Table
    attribute: Attribute | None = None
    has_intent: bool = False


@dataclass
class Plan:
    brand: str
    theme: str
    about: str
    goods: list[str]
    bases: list[Table]
    mechanisms: list[Mechanism]
    extras: list[Extra] = field(default_factory=list)
    needs_plain_question: bool = False
    sections: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # The templates fill these.

    @property
    def name(self) -> str:
        return f"{self.brand.lower()}_{self.theme}"

    @property
    def tables(self) -> list[Table]:
        return self.bases + [each.record for each in self.mechanisms]


@dataclass(frozen=True)
class Tool:
    """Lets a template write a tool's parameters and arguments in one order, whichever order was drawn."""

    name: str
    parameters: list[str]
    order: list[int]

    def __str__(self) -> str:
        return self.name

    @property
    def signature(self) -> str:
        return self._with(self.parameters)

    def __call__(self, *arguments: object) -> str:
        return self._with([str(each) for each in arguments])

    def _with(self, items: list[str]) -> str:
        return f"{self.name}({', '.join(items[at] for at in self.order)})"
