"""Tries each intent in a few universes, to find the author's bugs and which tasks it can give."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from paracosm.engine.plan import Kind
from paracosm.engine.search import corpus
from paracosm.engine.universe import Universe
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import World, stream_key
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.step_interfaces import Offer, offers_of
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.lint import dropped_draws
from paracosm.generators.lint.draw_survey import calls_externals
from paracosm.generators.lint.drop_causes import span_of_argument
from paracosm.generators.options import LARGEST_TRIAL
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import PATIENCE, Runner, kinds_of
from paracosm.generators.routines.workflows import step_routines
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Intent, Policy, Rule
from paracosm.grammar.rankings import ranking_of, sorted_facts
from paracosm.grammar.solve_shapes import branches

_ENOUGH_DRAWS = 20
_NEARLY_ALWAYS = 0.9
_PATIENCE_WITH_A_SETUP = 100  # Each draw costs far more, and a setup makes its own rare cases.
_LOPSIDED = 3  # Tasks for each dropped draw.


@dataclass(frozen=True)
class Effort:
    universes: int
    tasks: int  # From each universe, at no hops. One is enough at other lengths.
    patience: int
    patience_for_a_quota: int
    reviews: bool  # Whether to look for the author's mistakes too.


THOROUGH = Effort(universes=4, tasks=25, patience=PATIENCE, patience_for_a_quota=100, reviews=True)
BRIEF = Effort(universes=1, tasks=1, patience=40, patience_for_a_quota=6, reviews=False)


@dataclass
class TrialResults:
    """For each quota, the intents that gave a task, and why other draws were dropped."""

    effort: Effort
    is_written: bool = False  # Whether references were those of `refer`.
    able: dict[Quota, list[Intent]] = field(default_factory=dict)
    rejects: dict[Quota, Counter[Reject]] = field(default_factory=dict)
    hidden_yields: set[Offer] = field(default_factory=set)
    warnings: list[Diagnostic] = field(default_factory=list)  # None stops generation, though some fail `check`.
    losses: list[Diagnostic] = field(default_factory=list)  # They say why an intent loses its tasks.
    poor_yields: list[Diagnostic] = field(default_factory=list)  # Those about no tasks, or tasks that are all alike.
    bugs: dict[Intent, list[Diagnostic]] = field(default_factory=dict)  # These do stop generation.
    failing: list[Intent] = field(default_factory=list)  # Those with a bug, or with any other error.

    @property
    def explanations(self) -> tuple[str, ...]:
        return in_sentences(self.losses)


def in_sentences(found: Iterable[Diagnostic]) -> tuple[str, ...]:
    return tuple(f"{each.span}: {each.message}; {each.fix}." for each in found)


def trial_universes(world: World, size: int, effort: Effort = THOROUGH) -> list[Universe]:
    keys = [stream_key("trial", index) for index in range(effort.universes)]
    return [world.populate_from(key, min(size, LARGEST_TRIAL)) for key in keys]


def try_intents(
    universes: Sequence[Universe],
    hops: Collection[int],
    intents: Iterable[Intent],
    effort: Effort = THOROUGH,
    is_written: bool = False,
) -> TrialResults:
    """Raises WorldError if a solution misses its own goal, or an argument has no goal to hold it."""
    found = try_each(universes, hops, intents, effort, is_written)
    if found.bugs:
        raise WorldError(bug for own in found.bugs.values() for bug in own)
    return found


def try_each(
    universes: Sequence[Universe],
    hops: Collection[int],
    intents: Iterable[Intent],
    effort: Effort = THOROUGH,
    is_written: bool = False,
) -> TrialResults:
    """As `try_intents`, but an intent's bugs are among the results, so that they hide nothing about the others."""
    code, found = analysis_of(universes[0].world).code, TrialResults(effort, is_written)
    for universe in universes if effort.reviews else ():
        deque(corpus.chunks(code, universe.store), 0)  # One article that can't be written fails every search.
    for intent in intents:
        known = len(found.warnings)
        try:
            _try_intent(found, universes, hops, intent)
        except WorldError as error:
            found.bugs[intent] = error.diagnostics
            for able in found.able.values():
                able[:] = [each for each in able if each is not intent]
        if intent in found.bugs or any(each.severity == "error" for each in found.warnings[known:]):
            found.failing.append(intent)
    if effort.reviews:
        found.warnings += _policies_without_refusals(universes, found)
    return found


def _try_intent(found: TrialResults, universes: Sequence[Universe], hops: Collection[int], intent: Intent) -> None:
    analysis, effort = analysis_of(universes[0].world), found.effort
    # An author's intent is always tried at no hops, where its bugs show soonest.
    authored, form = not question_forms.is_generated(intent), question_forms.form_of(intent)
    lengths = sorted({*hops, *[0] * authored}) if any(ask.referenced for ask in intent.wordings) else [0]
    quotas = [
        Quota(kind, length, form if kind == Kind.QUESTION else "") for kind in kinds_of(intent) for length in lengths
    ]
    plain, refusals = quotas[0], [quota for quota in quotas if quota.kind == Kind.REFUSAL]
    patience = min(effort.patience, _PATIENCE_WITH_A_SETUP) if intent.setup else effort.patience
    setting = RunSettings(is_written=found.is_written)
    runner = Runner(analysis, dict.fromkeys(quotas, (intent,)), effort.reviews, patience, setting)
    made: Counter[Quota] = Counter()
    try:
        for universe in universes:
            wanted = {q: effort.tasks if authored and q == plain else int(not made[q]) for q in quotas}
            # Whether a policy forbids a request has nothing to do with its length, so one can go on searching.
            if universe is not universes[0] and not any(made[quota] for quota in refusals):
                wanted |= {quota: 0 for quota in refusals if quota.hops > 0}
            made += Counter(wanted) - Counter(runner.fill(universe, wanted, universe.store.header.key).short)
    except WorldError as error:
        raise WorldError(
            dropped_draws.with_example(each, universes, intent, plain) for each in error.diagnostics
        ) from None
    if effort.reviews and (loose := missing_goals(intent, runner)):
        raise WorldError(dropped_draws.with_example(each, universes, intent, plain) for each in loose)
    all_drops = sum(runner.rejects.values(), Counter[Reject]())
    if branches(intent) and _LOPSIDED * sum(all_drops[each] for each in dropped_draws.NARROW) > made.total():
        made.clear()  # What is left may be all of one branch, which could then be guessed.
    for quota, drops in runner.rejects.items():
        found.rejects.setdefault(quota, Counter()).update(drops)
        found.able.setdefault(quota, []).extend([intent] * bool(made[quota]))
    hidden = hidden_yields(universes[0], intent) if made else []
    found.hidden_yields.update(hidden)
    if effort.reviews:
        found.warnings += _warnings(intent, hidden)
        losses = list(dropped_draws.narrow_goals(analysis, intent, all_drops, gives_tasks=bool(made)))
        found.warnings += losses
        found.losses += losses
        if authored and not losses:
            _look_for_losses(found, universes, intent, made, runner.rejects[plain], plain)


def _look_for_losses(
    found: TrialResults,
    universes: Sequence[Universe],
    intent: Intent,
    made: Counter[Quota],
    drops: Counter[Reject],
    plain: Quota,
) -> None:
    """`drops` are of the `plain` quota, which has no hops."""
    if made[plain]:
        losses = dropped_draws.collapses(universes, intent, plain, made[plain], drops)
    elif made:
        return
    elif longer := _length_that_gives(universes[0], intent, plain):
        message = f"`{intent.name}` gives no task at these hops"
        return found.losses.append(Diagnostic(message, intent.span, f"it does at {longer}", "warning"))
    else:
        losses = [dropped_draws.never_gives_a_task(universes, intent, plain)]
    # A service that is only used gives no tasks here, so none is lost.
    if not any(each.requested and each.name == intent.service for each in universes[0].world.program.services):
        losses = [replace(each, severity="warning") for each in losses]
    found.warnings += losses
    found.losses += losses
    found.poor_yields += losses


def _length_that_gives(universe: Universe, intent: Intent, plain: Quota) -> int | None:
    """A row's key may give the answer away, where a reference to that row doesn't."""
    if calls_externals(intent) or not any(ask.referenced for ask in intent.wordings):
        return None
    quotas = [plain._replace(hops=length) for length in (1, 2)]
    runner = Runner(analysis_of(universe.world), dict.fromkeys(quotas, (intent,)), True, _PATIENCE_WITH_A_SETUP)
    short = runner.fill(universe, dict.fromkeys(quotas, 1), universe.store.header.key).short
    return next((quota.hops for quota in quotas if quota not in short), None)


def _policies_without_refusals(universes: Sequence[Universe], found: TrialResults) -> Iterator[Diagnostic]:
    """Agents are told of these, so one that is mistyped would mark them wrong for obeying it."""
    program = universes[0].world.program
    able = {kind: set(found.able.get(Quota(kind, 0), ())) for kind in (Kind.ACTION, Kind.REFUSAL)}
    by_policy: dict[Policy, dict[Intent, Rule]] = {policy: {} for policy in program.policies}
    for intent in program.intents.values():
        for call in argument_roles.calls_in(intent) if not intent.events else ():  # Those give no refusals.
            for rule in call.tool.rules if call.tool.writes else ():
                if not rule.policy.orders_calls:
                    by_policy[rule.policy][intent] = rule
    for policy, rules in by_policy.items():
        tried = [intent for intent in rules if intent in able[Kind.ACTION] and Kind.REFUSAL in kinds_of(intent)]
        guides = any(policy in argument_roles.guiding_policies(program, intent) for intent in tried)
        if tried and not guides and able[Kind.REFUSAL].isdisjoint(rules) and found.bugs.keys().isdisjoint(rules):
            message = f"the policy `{policy.name}` never gives a refusal of `{tried[0].name}`"
            fix = "mend its condition, or have the data and the givens fall on both sides of it"
            lost = dropped_draws.lost_refusals(universes, tried[0], message)
            yield lost or Diagnostic(message, rules[tried[0]].condition.span, fix, "warning")


def _warnings(intent: Intent, hidden: Iterable[Offer]) -> Iterator[Diagnostic]:
    if intent.answer and any(sorted_facts(intent)) and not ranking_of(intent):
        fix = 'any order will score; ask for one in every wording, as "cheapest first" does, or leave out `sorted`'
        yield Diagnostic("an answer's order is not judged", intent.answer.span, fix, "warning")
    for offer in hidden:
        message = f"the results of `{intent.name}`'s writes don't show `{offer.name}`, so no later step can take it"
        span = intent.yields[offer.name].function.span
        yield Diagnostic(message, span, "return it from the tool, or leave out `says`", "warning")


def try_quota(
    found: TrialResults, universes: Sequence[Universe], quota: Quota, intents: list[Intent], setting: RunSettings
) -> bool:
    """Whether these intents, between them, give a task."""
    runner = Runner(
        analysis_of(universes[0].world),
        {quota: intents},
        found.effort.reviews,
        found.effort.patience_for_a_quota,
        setting,
    )
    gives = any(not runner.fill(each, {quota: 1}, each.store.header.key).short for each in universes)
    found.rejects.setdefault(quota, Counter()).update(runner.rejects[quota])
    return gives


def hidden_yields(universe: Universe, intent: Intent) -> list[Offer]:
    """Those with a phrase that a later step can't take, since the agent is never shown them."""
    analysis, found = analysis_of(universe.world), []
    for offer in offers_of(intent) if argument_roles.writes(intent) else ():
        try:
            if offer.position is None:
                Runner(analysis, {}, is_trial=True).fill(
                    universe, {}, 0, analysis.routine(step_routines.try_yield, offer)
                )
        except Failure:
            found.append(offer)
    return found


def missing_goals(intent: Intent, runner: Runner) -> list[Diagnostic]:
    found = []
    for tool, position in runner.analysis.arguments_of[intent]:
        went_through, scored = runner.tallies[runner.analysis.arguments[intent, tool, position]]
        if went_through >= _ENOUGH_DRAWS and scored >= _NEARLY_ALWAYS * went_through:
            call, name = (
                next(call for call in argument_roles.calls_in(intent) if call.tool is tool),
                tool.parameters[position].name,
            )
            message = (
                f"no goal of `{intent.name}` notices a wrong `{name}`: it scored on {scored} of {went_through} draws"
            )
            fix = "add a goal that holds it, or `free Entity.field` if any value will do"
            if tool.hands_over:
                fix = f"return it from the tool, and write `called({tool.name}, VALUE)` in a goal"
            found.append(Diagnostic(message, span_of_argument(call, position), fix))
    return found
