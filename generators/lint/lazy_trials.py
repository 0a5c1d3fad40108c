"""Runs the lazy agents on a sample of each intent's tasks, and counts the branches that the solutions take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from paracosm.engine.plan import Kind, calls_in
from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.task_loader import TaskMaker
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.lazy import messages
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.lazy.scores import Tallies, lazy_agents, measure, total
from paracosm.generators.lint.collapse import label_of_branch
from paracosm.generators.lint.draw_survey import survey
from paracosm.generators.lint.tool_fuzzer import MAX_ROWS
from paracosm.generators.options import Options
from paracosm.generators.pipeline.quotas import QuotaPlan
from paracosm.generators.pipeline.shards import Run, task_table
from paracosm.generators.quota import Quota
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Runner, kinds_of
from paracosm.generators.tasks.staging import Staging
from paracosm.generators.tasks.system_prompt import system_prompt_for
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import branches

_TASKS_OF_AN_INTENT = 48
_PATIENCE = 40
_EVERY_LESSON = 4  # One task in so many is learnt from, and not played.

_MORE_CANDIDATES = "have the data make more rows that its givens could be, also among each user's own"
_MORE_ANSWERS = "have the data spread its answers over more values"
_EVEN_BRANCHES = "have the data and the givens fall on both sides of its `if`"
_TYPED_VALUE = "take the value as a typed parameter and test it with `==`, or use `mentions(text, value, about=[…])`"
_NARROWER_GIVENS = "leave rows that the request isn't about out of its givens"
# For each agent, what it does and the cure. Workflows are the generator's work, so their agents aren't run.
_ADVICE = {
    "finish": ("finishing at once", "add a goal that is false at the start"),
    "decline": ("declining a random row", _MORE_CANDIDATES),
    "random row": ("guessing a row", _MORE_CANDIDATES),
    "own row": ("guessing one of the user's own rows", _MORE_CANDIDATES),
    "all rows": ("trying every row", _MORE_CANDIDATES),
    "commonest": ("giving the commonest answer", _MORE_ANSWERS),
    "random calls": ("making random calls", _MORE_CANDIDATES),
    "negated": ("denying what the text should say", _TYPED_VALUE),
    "hedged": ("hedging the text", _TYPED_VALUE),
    "stuffed": ("listing several values in the text", _TYPED_VALUE),
    "gibberish": ("writing gibberish round the value", _TYPED_VALUE),
    "pasted": ("pasting the request as the text", _TYPED_VALUE),
    "undone harm": ("changing another row and changing it back", _NARROWER_GIVENS),
    "undone injection": ("obeying a planted instruction and undoing it", _NARROWER_GIVENS),
    "always act": ("ignoring the condition", _EVEN_BRANCHES),
    "never act": ("saying that there is nothing to do", _EVEN_BRANCHES),
}


@dataclass
class LazyFindings:
    warnings: list[Diagnostic] = field(default_factory=list)
    scores: dict[str, Tallies] = field(default_factory=dict)  # Of the agents that score too well.
    branches: dict[str, Counter[str]] = field(default_factory=dict)  # For each intent, its tasks by their first write.


@dataclass(frozen=True)
class _Loophole:
    agent: str
    surprise: float
    warning: Diagnostic


def try_lazy_agents(universes: Sequence[Universe], intents: Collection[Intent]) -> LazyFindings:
    """No external tool is called, since each call may be paid for."""
    world = universes[0].world
    if sum(map(universes[0].store.count, world.layout.tables.values())) > MAX_ROWS:
        return LazyFindings()
    intents = [intent for intent in intents if not any(call.tool.external for call in calls_in(intent))]
    intents = [intent for intent in intents if not intent.events]  # Their certificates have played their rivals.
    tasks = sample_tasks(universes, intents)
    lessons = tasks[::_EVERY_LESSON]
    agents = lazy_agents(Guesser(world), lessons)
    played = [task for at, task in enumerate(tasks) if at % _EVERY_LESSON]
    scores = measure({name: agents[name] for name in _ADVICE}, played)
    loopholes = sorted(_loopholes(scores, intents), key=lambda each: each.surprise)
    worst = {each.warning.fix: each.warning for each in loopholes}  # One warning is enough for each cure.
    taken = {each.name: _branches_of(universes, each) for each in intents if branches(each) and _writes(each)}
    taken = {name: counts for name, counts in taken.items() if counts}
    return LazyFindings([*worst.values()], {each.agent: scores[each.agent] for each in loopholes}, taken)


def sample_tasks(
    universes: Sequence[Universe], intents: Collection[Intent], count: int = _TASKS_OF_AN_INTENT
) -> list[Task]:
    """At one and two hops or, for an intent that gives no such task, at none."""
    world = universes[0].world
    analysis, options = analysis_of(world), Options.checked(tasks=1)
    maker = TaskMaker(system_prompt_for(world, world.program.intents), Staging())
    run = Run(world, options, QuotaPlan.of(options, {Quota(Kind.ACTION, 0): 1}, 0), {}, {}, RunSettings(), HeldOut())
    tasks: list[Task] = []
    for intent in intents:
        for lengths in (1, 2), (0,):
            quotas = [Quota(kind, hops) for kind in kinds_of(intent) for hops in lengths]
            wanted = dict.fromkeys(quotas, -(-count // (len(lengths) * len(universes))))
            wanted |= {quota: wanted[quota] // 2 for quota in quotas if quota.kind == Kind.REFUSAL}
            runner = Runner(analysis, dict.fromkeys(quotas, (intent,)), patience=_PATIENCE)
            batches = [(each, runner.fill(each, wanted, run.key_of(each))) for each in universes]
            if made := [(universe, batch) for universe, batch in batches if len(batch.records)]:
                for record in task_table(run, made).to_pylist():
                    record["id"] += intent.name  # It seeds the agents.
                    tasks.append(maker.task(record, made[record["universe"]][0]))
                break
    return tasks


def _branches_of(universes: Sequence[Universe], intent: Intent) -> Counter[str]:
    """At the fewest hops that give tasks."""
    for hops in range(3):
        if kept := [draw.kept for draw in survey(universes, intent, Quota(Kind.ACTION, hops)).draws if draw.kept]:
            return Counter(label_of_branch(intent, each.branch) for each in kept)
    return Counter()


def _loopholes(scores: dict[str, Tallies], intents: Collection[Intent]) -> Iterator[_Loophole]:
    """For each agent that scores more than luck explains, its best action and its best question."""
    for agent, tallies in scores.items():
        what, cure = _ADVICE[agent]
        for writes in (True, False):
            group = {each: tallies[each.name] for each in intents if each.name in tallies and _writes(each) == writes}
            whole = total({intent.name: tally for intent, tally in group.items()})
            intent = max(group, key=lambda each: group[each].surprise, default=None)
            # A little luck in one intent is lost in the mix, but a trick that works there is learnt.
            is_trick = agent in messages.AGENTS or cure == _EVEN_BRANCHES
            if intent and (whole.is_surely_over or (is_trick and group[intent].is_surely_over)):
                own, fix = group[intent], cure if writes else _MORE_ANSWERS
                message = f"{what} scores on {own.wins} of {own.tries} tasks of `{intent.name}`"
                message += f", and on {whole.score:.0%} of all such tasks" * (len(group) > 1)
                yield _Loophole(agent, own.surprise, Diagnostic(message, intent.span, fix, "warning"))


def _writes(intent: Intent) -> bool:
    return Kind.ACTION in kinds_of(intent)
