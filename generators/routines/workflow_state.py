"""What the machine reads about the steps of workflows. A *leg* is one step of a workflow that is being made."""

from __future__ import annotations

from enum import IntEnum, auto

from paracosm.engine.compiler.assembler import Assembler, slot
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Block, block


class Outcome(IntEnum):
    DONE = 0
    FORBIDDEN = auto()
    SKIPPED = auto()


class Sort(IntEnum):
    """What is wanted of a later step."""

    ACTION = 0
    FORBIDDEN = auto()
    QUESTION = auto()


class Part(Block):
    """An intent, as a step. Its routines come first."""

    draft: int
    certify: int
    stands: int
    send: int
    footprint: int
    record: int
    missed: int
    tighten: int
    describe: int

    number: int
    service: int
    name: int
    heading: int  # JSON members that name it.
    has_ties: int
    creates: int  # A list of entities.
    speaks_of: int  # For each wording, the entities whose rows it may mention other than by a reference.
    phrases: int  # Of all its yields.
    commands: int  # For each wording, whether it can follow a comma.
    disturbed_by: int  # A list of intents.
    origins: int


class Origin(Block):
    """An offer."""

    value: int  # A routine, from its step's givens.
    words: int  # A routine.
    name: int
    heading: int
    phrases: int
    key_step: int  # The step that starts a path at it, or -1 for a value.
    position: int  # Among the givens, or -1 for a yield.
    conditions: int
    links: int  # For each Sort, for each service, a list.


class Link(Block):
    part: int  # The intent's number.
    position: int
    heading: int
    is_set: int
    routes: int
    wordings: int  # Two lists: all that will do, and those that also have a reference of their own.


class Condition(Block):
    value: int  # A routine, from the origin's value, as is the next.
    look_up: int
    words: int
    heading: int
    before: int  # The texts around the origin's phrase.
    after: int
    comparatives: int  # For less, and for more.
    unit: int  # Limits are multiples of it. It is 0 for dates.


class Leg(Block):
    """The first members are what a dataset stores, besides the draft."""

    part: int
    outcome: int
    source_number: int
    origin: int
    position: int  # Of the given that is taken.
    condition: int
    is_above: int
    limit: int
    in_any_order: int

    draft: int
    link: int
    source: int
    start: int  # The origin's value,
    phrase: int  # and how it is worded.
    value: int  # The value that is taken,
    path: int  # and, for rows, the way there.
    is_linked: int  # Whether that much has been found.
    clause: int  # The condition in words,
    tested: int  # the value that it tests,
    look_ups: int  # and the calls that show it.
    results: int  # Of its writes, as text.
    seen_rows: int


STORED_WORDS = 9

for _structure in (Part, Origin, Link, Condition, Leg):
    block(_structure)


class View:
    """The members, by name, of a block whose address is in a register."""

    def __init__(self, a: Assembler, structure: type[Block], address: int) -> None:
        self.a, self.structure, self.address = a, structure, address

    def __getitem__(self, name: str) -> int:
        return self.a.member(self.address, slot(self.structure, name))

    def __setitem__(self, name: str, register: int) -> None:
        self.a.emit(Op.SET_MEMBER, self.address, register, slot(self.structure, name))

    def view(self, name: str) -> View:
        return View(self.a, _STRUCTURES[name], self[name])

    def call(self, name: str, *arguments: int) -> int:
        return self.a.call(self[name], *arguments)

    def drafted(self, member: int) -> int:
        return self.a.member(self["draft"], member)


_STRUCTURES: dict[str, type[Block]] = {
    "part": Part,
    "origin": Origin,
    "link": Link,
    "condition": Condition,
    "source": Leg,
}
