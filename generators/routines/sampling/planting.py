"""Runs an intent's `setup`. Each draw of givens has its own, which replaces the one before.

A draw is often set aside while others are tried. So its givens end with the seed and the hops of its setup, from which
that can be planted again.
"""

from __future__ import annotations

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.limits import MAX_EPISODE_TEXT
from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import (
    about_episode,
    note,
    noted,
    random_between,
    require,
    roll_back,
    seed_random,
    write,
    writing,
)
from paracosm.engine.routines.world_access import Givens, run
from paracosm.engine.setups import check_written_rows, end_setup, setup_end, write_setup, written_by
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import context, restart
from paracosm.grammar.program import Intent

EXTRA_WORDS = 2
_SEEDS = 2**53


@inline
def unplant() -> None:
    """The journal keeps its text, which a draw that was set aside may still refer to."""
    if not context.is_later:
        roll_back(0)


@inline
def plant(intent: Intent, givens: Givens) -> None:
    """A new setup, for the givens above it and the context's users. A later request takes the rows as they are."""
    if context.is_later:
        return
    require(about_episode("text_top") < MAX_EPISODE_TEXT // 2, Reject.LARGE_SETUP)
    givens[len(intent.givens)], givens[len(intent.givens) + 1] = random_between(1, _SEEDS), context.hops
    _run(intent, givens)


@routine
def replant(intent: Intent, givens: Givens) -> None:
    """Back to the start of these givens' episode. The context must have their users."""
    if not context.is_later and (not setup_end() or noted(Note.PLANTED, 0) != givens[len(intent.givens)]):
        _run(intent, givens)
    restart()


@routine
def _run(intent: Intent, givens: Givens) -> None:
    assert intent.setup
    seed, hops, afterwards = givens[len(intent.givens)], givens[len(intent.givens) + 1], random_between(1, _SEEDS)
    unplant()
    restart()
    seed_random(seed)
    run(intent.setup, hops, *[givens[at] for at in range(intent.givens_before_setup)])
    check_written_rows(written_by(intent.setup))
    note(Note.PLANTED, 0, seed)
    end_setup()
    seed_random(afterwards)


@routine
def write_planted(intent: Intent) -> None:
    """As a dataset stores it."""
    assert intent.setup
    with writing() as text:
        write_setup(written_by(intent.setup))
    if text != "{}":
        write(text)
