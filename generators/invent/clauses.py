"""The parts that composed tools are made of. Each holds its code, its words and what an example needs to try it.

Code has holes, which a tool, an intent and an example each fill with their own names: `$R` is the record, `$H` its
host, `$T` another host, `$P` a person, `$N` a count, `$D` a date, `$A` a payment and `$C` the computed sum of money.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from paracosm.generators.invent.spec import Table
from paracosm.generators.rng import Rng


@dataclass(frozen=True)
class Guard:
    rule: str  # The production that made it.
    condition: str
    words: str  # Follows "The call is refused unless".
    error: str
    meet: str = ""  # Statements that make the condition only just hold,
    miss: str = ""  # and those that make it only just fail.
    bad_arguments: tuple[dict[str, str], ...] = ()
    prepare: str = ""


@dataclass(frozen=True)
class Effect:
    rule: str
    cell: str
    operator: str
    value: str
    words: str
    where: str = ""  # If given, `cell` belongs to `each` of these rows, and changes only if `when` holds.
    when: str = ""
    prepare: str = ""


@dataclass(frozen=True)
class Price:
    rules: tuple[str, ...]
    code: str
    words: str


@dataclass(frozen=True)
class Column:
    type: str
    draw: str
    default: str = ""
    is_said: bool = True


@dataclass
class Subject:
    """The record that a composed mechanism keeps. Its columns, and its host's, appear as clauses come to use them."""

    rng: Rng
    record: Table
    host: Table
    holder: str
    unit: str
    resource: str  # What a record uses up: `stock`, `capacity`, `calendar` or `nothing`.
    first: str
    steps: dict[str, str]  # The states between the first and the last, by the verb that leads to each.
    end_verb: str
    last: str
    columns: dict[str, Column] = field(default_factory=dict)
    host_columns: dict[str, Column] = field(default_factory=dict)

    @property
    def states(self) -> list[str]:
        return [self.first, *self.steps.values(), self.last]

    @property
    def units(self) -> str:
        return f"{self.unit}s"

    def own(self, name: str) -> str:
        states = f"{self.record.type}Status"
        self.columns[name] = {
            "owed": Column("money", "draw.money(5.00, 400.00)", "0.00"),
            "refunded": Column("money", "draw.money(0.00, 30.00)", "0.00"),
            "deposit": Column("money", "draw.money(0.00, 90.00)", "0.00"),
            "points": Column("int", "draw.int(0, 40)", "0"),
            "amendments": Column("int", "draw.int(0, 4)", "0", is_said=False),
            "flagged": Column("bool", "draw.chance(20)", "False", is_said=False),
            "signers": Column("set[Person]", "set(draw.sample(Person, draw.int(0, 3)))", is_said=False),
            "prerequisite": Column(f"{self.record.type}?", f"draw.maybe({self.peers()}) if draw.chance(60) else None"),
            "grade": Column(f"{self.record.type}Grade", f"draw.one({self.record.type}Grade)"),
            "due_date": Column("date", "today + draw.int(-5, 30)"),
            "review_date": Column("date", "today - draw.int(0, 30)"),
            "start_date": Column("date", "free_from"),
            self.units: Column("int", "draw.int(1, 12)"),
            "status": Column(states, f"{self.first} if draw.chance(35) else draw.one({states})", self.first),
        }[name]
        return f"$R.{name}"

    def hosts(self, name: str, of: str = "$H") -> str:
        """Named after the record, since several mechanisms may share a host."""
        column = {
            "rate": Column("money", "draw.money(4.00, 40.00)", "0.00"),
            "fund": Column(
                "money", "draw.money(0.00, 60.00) if draw.chance(20) else draw.money(400.00, 3000.00)", "0.00"
            ),
            "takings": Column("money", "draw.money(0.00, 900.00)", "0.00"),
            "stock": Column("int", "draw.int(0, 2) if draw.chance(15) else draw.int(10, 90)", "0"),
            "capacity": Column("int", f"{self.load()} + (0 if draw.chance(15) else draw.int(8, 60))", "0"),
            "quota": Column("int", f"{self.count()} + draw.int(0, 5)", "0"),
            "tally": Column("int", "draw.int(0, 50)", "0"),
            "days_of_notice": Column("int", "draw.int(1, 9)", "0"),
            "freeze": Column("bool", "draw.chance(20)", "False", is_said=False),
            "deadline": Column("date", "today + draw.int(-12, 50)"),
        }[name]
        self.host_columns[f"{self.record}_{name}"] = column
        return f"{of}.{self.record}_{name}"

    def its(self, name: str, of: str = "$H") -> str:
        """A host's column, in words."""
        return f"the {'new ' * (of == '$T')}{self.host}'s {self.record} {name.replace('_', ' ')}"

    def peers(self, of: str = "$H") -> str:
        return f"{of}.{self.record.plural}"

    def count(self, of: str = "$H") -> str:
        return f"len([each for each in {self.peers(of)} if each.status != {self.last}])"

    def load(self, of: str = "$H") -> str:
        return f"sum(each.{self.units} for each in {self.peers(of)} if each.status != {self.last})"


@dataclass
class Operation:
    """One composed tool."""

    kind: str
    verb: str
    done: str  # The verb's past participle.
    summary: str
    asks: list[str]
    arguments: dict[str, str] = field(default_factory=dict)  # The parameters' names by their holes, after the first.
    withheld: str = ""
    size: str = ""  # The count that is priced: `$N`, or the record's own.
    gives_back: bool = False
    guards: list[Guard] = field(default_factory=list)
    price: Price | None = None
    effects: list[Effect] = field(default_factory=list)  # None reads a cell that an earlier one has written.

    @property
    def rules(self) -> set[str]:
        return {
            f"operation {self.kind}",
            *(f"guard {each.rule}" for each in self.guards),
            *(f"effect {each.rule}" for each in self.effects),
            *(f"price {each}" for each in (self.price.rules if self.price else ())),
        }
