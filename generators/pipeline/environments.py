"""Shares a dataset's environments out among combinations of files, until every place is filled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import chain, islice, pairwise

from paracosm.generators.dataset import manifest
from paracosm.generators.pipeline.environment_filter import Assignment, Order, Outcome
from paracosm.generators.pipeline.shard_totals import Collected
from paracosm.grammar.diagnostics import ParacosmError

Runner = Callable[[Sequence[Assignment]], Generator[Outcome, None, None]]
Tried = tuple[list[str], list[list[str]]]  # A combination, and what its candidates so far have omitted.

# Environments of one combination share its bytecode, which costs about as much to make as twenty of them.
_ON_A_COMBINATION = 20
_FRUITLESS = 25
_DEFAULT_SIZES = {1: 1, 2: 1, 3: 1}


def fill_environments(order: Order, run: Runner, collected: Collected) -> None:
    total = order.options.environments or 0
    passes = order.pool.passes(order.options.combine or _DEFAULT_SIZES, order.options.seed)
    first = next(passes)
    fresh, wanted = chain(first, chain.from_iterable(passes)), min(total, len(first))
    places, rejected, problem = list(range(total)), Counter[str](), ""
    unspent: list[Tried] = []  # Those that gave all that was asked of them.
    fruitless = 0
    while places:
        wanted = max(wanted, -(-len(places) // _ON_A_COMBINATION))
        chosen: list[Tried] = [(names, []) for names in islice(fresh, wanted)]
        chosen = chosen or [unspent.pop(0) for _ in unspent[: len(places)]]
        if not chosen:
            break
        spans = pairwise(len(places) * at // len(chosen) for at in range(len(chosen) + 1))
        assignments = [
            Assignment(names, places[a:b], tried) for (names, tried), (a, b) in zip(chosen, spans, strict=True)
        ]
        places, wanted = [], 0
        with closing(run(assignments)) as outcomes:
            for assignment, outcome in zip(assignments, outcomes, strict=True):
                _collect(order, assignment, outcome, collected)
                places += (unfilled := [place for place in assignment.places if place not in outcome.written])
                unspent += [(assignment.names, outcome.receipt.tried)] * (not unfilled)
                rejected.update(outcome.receipt.rejected)
                problem, fruitless = outcome.receipt.problem or problem, 0 if outcome.written else fruitless + 1
                if fruitless > _FRUITLESS:
                    raise ParacosmError(f"{fruitless} combinations in a row gave nothing. The last said:\n{problem}")
    if places:
        advice = "Ask for fewer, or name more files." + f" The last one that was rejected said:\n{problem}" * bool(
            problem
        )
        raise ParacosmError(f"these atoms make only {total - len(places):,} of {total:,} environments. {advice}")
    # A file that no environment has still decides which ones are drawn, so the dataset can't be remade without it.
    for name, text in order.pool.texts.items():
        collected.sources.setdefault(f"{name}.world", text.encode())
    collected.admission = manifest.Admission(admitted=total, rejected=dict(rejected.most_common()))


def _collect(order: Order, assignment: Assignment, outcome: Outcome, collected: Collected) -> None:
    collected.receipts.add(outcome.name)
    if not outcome.written:
        return
    worlds = order.pool.patched(assignment.names)
    texts = order.pool.texts_of(worlds)
    combination = collected.add_world(texts | outcome.receipt.generated, [*worlds, *outcome.receipt.generated])
    for place, shards in outcome.written.items():
        for written in shards:
            collected.add_shard(written, combination, place)
