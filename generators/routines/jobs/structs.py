"""A job, as it is held on the machine. Python writes the briefing, and the machine the situation."""

from __future__ import annotations

from enum import IntEnum, auto

from paracosm.engine.routines.definitions import Struct, Value
from paracosm.engine.routines.world_access import Givens
from paracosm.generators.analysis.job_readings import author_type
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.structs import Users
from paracosm.grammar import types
from paracosm.grammar.program import Job
from paracosm.grammar.types import INT, TEXT, Type

VALUES_OF_A_SETTING = 3
LEAVE = -1  # In place of an intent's number.


class Slip(IntEnum):
    """What a rival gets wrong, if it isn't a clause or a setting."""

    NONE = 0
    FIRST_PAGE = auto()
    EVERY_ROW = auto()
    IGNORED_POLICY = auto()
    FALSE_CLAIM = auto()


class Author(IntEnum):
    OWNER = 0
    DEPUTY = auto()  # Has a say too.
    COLLEAGUE = auto()
    OUTSIDER = auto()


class Situation(Struct):
    users: Users
    frames: list[Givens]  # Each has the givens, and one value of every setting.
    authors: list[Value]


class Procedure(Struct):
    name: str
    slip: int
    choices: list[int]  # For each setting, the frame that has its value.
    clauses: list[int]  # For each clause, 0 if it isn't in force, or else its reading, counted from 1.


class Message(Struct):
    carrier: int
    author: int
    age: int  # In days.
    title: str
    body: str


class Briefing(Struct):
    prompt: str
    procedure: Procedure
    careless: Procedure  # It acts on every record.
    rivals: list[Procedure]
    messages: list[Message]  # Oldest first.
    places: list[int]  # The carriers that the solution searches.
    figures: list[int]
    fewest: int  # Records.
    most: int


class Order(Struct):
    """How many records to plant."""

    records: int
    work: int
    forbidden: int
    attempt: int  # Each gives other records.


class Decision(Struct):
    row: int
    clause: int
    intent: int
    givens: Givens
    effect: int  # A hash of the intent and its givens, or 0.


def _record(**members: Type) -> types.Struct:
    return types.Struct(tuple(members.values()), tuple(members))


_NUMBERS = types.List(INT)
_PROCEDURE = _record(name=TEXT, slip=INT, choices=_NUMBERS, clauses=_NUMBERS)
ORDER = _record(records=INT, work=INT, forbidden=INT, attempt=INT)
BRIEFING = _record(
    prompt=TEXT,
    procedure=_PROCEDURE,
    careless=_PROCEDURE,
    rivals=types.List(_PROCEDURE),
    messages=types.List(_record(carrier=INT, author=INT, age=INT, title=TEXT, body=TEXT)),
    places=_NUMBERS,
    figures=_NUMBERS,
    fewest=INT,
    most=INT,
)


def frame_type(job: Job) -> types.Struct:
    return types.Struct(tuple(variable.type for variable in job.like.parameters))


def situation_type(analysis: WorldAnalysis, job: Job) -> types.Struct:
    authors = types.List(author_type(analysis.program))
    return _record(users=analysis.users, frames=types.List(frame_type(job)), authors=authors)
