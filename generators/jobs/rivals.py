"""The plausible wrong procedures of one job, in the form in which the machine follows them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from paracosm.generators.analysis.job_readings import readings
from paracosm.generators.jobs.history import Change, History, Rules, Standing
from paracosm.generators.jobs.levels import Level
from paracosm.generators.rng import Rng
from paracosm.generators.routines.jobs.structs import Slip
from paracosm.grammar.program import Job, Program


class Procedure(NamedTuple):
    """As the machine's struct of that name."""

    name: str
    slip: Slip
    choices: tuple[int, ...]
    clauses: tuple[int, ...]


def procedure_of(job: Job, rules: Rules, name: str = "", slip: Slip = Slip.NONE) -> Procedure:
    return Procedure(name, slip, rules.values, tuple(int(at in rules.clauses) for at in range(len(job.clauses))))


def careless(job: Job, rules: Rules) -> Procedure:
    acting = frozenset(at for at in rules.clauses if job.clauses[at].intent)
    return procedure_of(job, Rules(acting, rules.values), Slip.EVERY_ROW.name.lower(), Slip.EVERY_ROW)


def rivals_of(program: Program, job: Job, level: Level, history: History, rng: Rng) -> list[Procedure]:
    """Of two that are the same procedure, that which an amendment explains keeps its name."""
    found: dict[object, Procedure] = {}
    for rival in [*_of_amendments(job, history), *_of_clauses(program, job, level, history.in_force, rng)]:
        found.setdefault((rival.choices, rival.clauses), rival)
    slips = (Slip.FIRST_PAGE, Slip.IGNORED_POLICY, Slip.FALSE_CLAIM)
    others = [procedure_of(job, history.in_force, slip.name.lower(), slip) for slip in slips]
    return [*found.values(), careless(job, history.in_force), *others]


def _of_amendments(job: Job, history: History) -> Iterator[Procedure]:
    for amendment in history.amendments:
        at, rules = amendment.subject, history.in_force
        subject = job.settings[at].variable.name if amendment.change is Change.SET else job.clauses[at].name
        wrong = rules.without(amendment) if amendment.standing is Standing.VALID else rules.after(amendment)
        yield procedure_of(job, wrong, f"{amendment.standing}:{subject}")


def _of_clauses(program: Program, job: Job, level: Level, rules: Rules, rng: Rng) -> Iterator[Procedure]:
    absent = rng.shuffled(at for at in range(len(job.clauses)) if at not in rules.clauses)[: level.absent_clauses]
    right = procedure_of(job, rules)
    for at, clause in enumerate(job.clauses):
        other = Rules(rules.clauses ^ {at}, rules.values)
        if at in absent:
            yield procedure_of(job, other, f"added:{clause.name}")
        elif at in rules.clauses and clause.condition:
            yield procedure_of(job, other, f"dropped:{clause.name}")
            misreadings = readings(program, clause)[1:]
            for number, reading in enumerate(misreadings, 2):
                is_alone = sum(each.slip == reading.slip for each in misreadings) == 1
                name = f"{reading.slip}:{clause.name}" + f":{number - 1}" * (not is_alone)
                yield right._replace(name=name, clauses=(*right.clauses[:at], number, *right.clauses[at + 1 :]))
