"""Keeps tasks to one side of what is held out: services, intents and a share of the shapes."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline
from paracosm.engine.routines.intrinsics import hash_of, mix, require
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import HeldOut
from paracosm.generators.routines.structs import Candidate


@inline
def uses_held(held: HeldOut, intent: int, candidate: Candidate) -> bool:
    """Whether the intent is held out, or a tool that its solution calls."""
    return held.intents[intent] or any(held.tools[call.tool] for call in candidate.calls)


@inline
def require_wanted_side(held: HeldOut, uses_held: bool, shape: str) -> None:
    """A shape's side depends on its text alone, so it is the same for every seed and split."""
    is_held = uses_held or mix(hash_of(shape), 0) % 100 < held.shapes
    require(is_held == held.is_wanted, Reject.HELD_OUT)
