"""Keeps tasks to one side of what is held out: services, intents and a share of the shapes."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import Assembler, true
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Block, block
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import observations
from paracosm.generators.routines.context import Draft, drop, recall
from paracosm.generators.routines.tightness import TOOL
from paracosm.generators.routines.workflow_state import View


class HeldOut(Block):
    intents: int  # A list with a flag for each, as is the next.
    tools: int
    shapes: int  # In 100.
    is_wanted: int


block(HeldOut)


def uses_held(a: Assembler, intent: int, draft: int) -> int:
    """Not 0 if the intent is held out, or a tool that its solution calls."""
    held = View(a, HeldOut, recall(a, "held_out"))
    count = a.compute(Op.ITEM, held["intents"], intent)
    with a.each(a.member(draft, Draft.CALLS)) as loop:
        a.emit(Op.ADD, count, count, a.compute(Op.ITEM, held["tools"], a.member(loop.item, TOOL)))
    return count


def screen(a: Assembler, uses: int, shape: int) -> None:
    """A shape's side depends on its text alone, so it is the same for every seed and split."""
    held, is_held = View(a, HeldOut, recall(a, "held_out")), a.flag(true(uses))
    place = a.compute(Op.MODULO, a.compute(Op.MIX, observations.digest(a, shape), a.constant(0)), a.constant(100))
    with a.when((Op.IF_LESS, place, held["shapes"])):
        a.assign(is_held, 1)
    drop(a, Reject.HELD_OUT, (Op.IF_UNEQUAL, is_held, held["is_wanted"]))
