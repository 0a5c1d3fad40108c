"""Draws what a job is about: its user, givens, settings and authors, and the words for each."""

from __future__ import annotations

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.intrinsics import array_of, brackets, checkpoint, note, reject, roll_back, write
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import (
    Givens,
    as_words,
    equal,
    evaluate,
    layout,
    position_of,
    random_row,
    run,
    value_of,
    write_json,
)
from paracosm.engine.setups import drop_setup
from paracosm.generators.analysis.job_readings import author_type, carriers_of
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import Context, analysis, context, enter, start_draw
from paracosm.generators.routines.jobs.structs import VALUES_OF_A_SETTING, Author, Situation
from paracosm.generators.routines.sampling.users import draw_users
from paracosm.grammar import tree
from paracosm.grammar.program import Function, Job, Program
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import TEXT, Entity

_TRIES_FOR_ANOTHER_VALUE = 12
_TRIES_FOR_AN_AUTHOR = 1_000


@routine
def draw_situation(job: Job, seed: int, held_phrasings: int) -> Situation:
    """What the givens create stays in the journal."""
    start_draw(seed)
    draw_users()
    note(Note.PHRASINGS, 0, held_phrasings)
    first = array_of(*[0 for _ in job.like.parameters], 0)
    for position, given in enumerate(job.givens):
        assert given.value
        first[position] = evaluate(given.value, first)
    frames: list[Givens] = []
    for _ in count_to(VALUES_OF_A_SETTING):
        frame = array_of(*[first[at] for at in range(len(job.like.parameters))], 0)
        for position, setting in enumerate(job.settings, len(job.givens)):
            for _ in count_to(_TRIES_FOR_ANOTHER_VALUE):
                frame[position] = evaluate(setting.value, frame)
                if _is_new(job, position, frame, frames):
                    break
        frames.append(frame)
    return Situation(context.users, frames, _draw_authors(job))


@inline
def _is_new(job: Job, position: Const[int], frame: Givens, earlier: list[Givens]) -> bool:
    return not any(equal(other[position], frame[position], job.like.parameters[position].type) for other in earlier)


def _authors_needed(program: Program) -> int:
    return len(Author) - (not any(each.is_open for each in carriers_of(program))) if program.carriers else 0


def _invented_name(job: Job) -> tree.Expression:
    return tree.Apply(job.span, TEXT, Builtin.INVENT_PERSON, [])


@inline
def _draw_authors(job: Job) -> list[Value]:
    """They differ from one another and from the user."""
    authors: list[Value] = []
    for number in count_to(_authors_needed(analysis.program)):
        if isinstance(author_type(analysis.program), Entity):
            authors.append(_draw_author(number - 1 == Author.OUTSIDER, authors))
        else:
            authors.append(value_of(_invented_name(job), (), array_of(0)))
    return authors


@routine
def _draw_author(is_outsider: bool, others: list[Value]) -> Value:
    entity = author_type(analysis.program)
    assert isinstance(entity, Entity)
    for _ in count_to(_TRIES_FOR_AN_AUTHOR):
        row = random_row(entity)
        if position_of(others, row, entity) == -1 and _can_write(entity, row, is_outsider):
            return row
    reject(Reject.NO_USER)


@inline
def _can_write(entity: Entity, row: int, is_outsider: bool) -> bool:
    """An outsider is a row that couldn't be the user."""
    if entity not in analysis.program.users:
        return True
    before = checkpoint()
    note(Note.USER, layout.tables[entity], row)
    is_inside = all(run(condition) for condition in analysis.program.user_conditions)
    roll_back(before)
    return is_inside != is_outsider and row != context.users[analysis.program.users.index(entity)]


@inline
def _write_sentence(sentence: Function | None, frame: Givens) -> None:
    if sentence:
        write_json(evaluate(sentence, frame), TEXT)
        write(",")
    else:
        write('"",')


@routine
def write_words(job: Job, state: Context, seed: int, held_phrasings: int) -> None:
    """Writes what `wording.Words` holds. A setting's value that repeats an earlier one has no sentence."""
    enter(state)
    situation = draw_situation(job, seed, held_phrasings)
    frames, givens = situation.frames, len(job.givens)
    with brackets("[]"):
        _write_sentence(job.ask, frames[0])
        _write_sentence(job.says, frames[0])
        with brackets("[]"):
            for clause in job.clauses:
                _write_sentence(clause.sentence, frames[0])
        write(",")
        with brackets("[]"):
            for position, setting in enumerate(job.settings, givens):
                with brackets("[]"):
                    for number, frame in enumerate(frames, 1):
                        own = array_of(*[frame[at] for at in range(givens)], frame[position])
                        if number == 1:
                            _write_sentence(setting.states, own)
                        elif _is_new(job, position, frame, frames[: number - 1]):
                            _write_sentence(setting.amends, own)
                        else:
                            break
                write(",")
        write(",")
        with brackets("[]"):
            for author in situation.authors:
                write_json(as_words(author, author_type(analysis.program)), TEXT)
                write(",")
        write(",")
    drop_setup()
