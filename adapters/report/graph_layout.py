"""Places boxes in columns, so that arrows run rightward where they can, and between boxes, never through them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

_ACROSS, _MARGIN, _LOOP = 64, 8, 26
_SWEEPS = 4


@dataclass(eq=False, kw_only=True)
class Box:
    width: int = 0
    height: int = 0
    x: int = 0
    y: int = 0


class Port(NamedTuple):
    """A height on a box's sides."""

    box: Box
    down: int

    @property
    def y(self) -> int:
        return self.box.y + self.down


@dataclass(eq=False)
class Arrow:
    tail: Port
    head: Port
    lanes: list[Port] = field(default_factory=list)  # Its way through the columns between, from the tail.

    @property
    def path(self) -> str:
        """As SVG writes it."""
        tail, head = self.tail, self.head
        if tail.box is head.box:
            side = tail.box.x + tail.box.width
            return f"M{side} {tail.y}C{side + _LOOP} {tail.y} {side + _LOOP} {head.y} {side} {head.y}"
        is_rightward = tail.box.x < head.box.x
        parts: list[str] = []
        for start, end in pairwise([tail, *self.lanes, head]):
            x0, x1 = start.box.x + start.box.width * is_rightward, end.box.x + end.box.width * (not is_rightward)
            middle = (x0 + x1) // 2
            parts.append(f"{'L' if parts else 'M'}{x0} {start.y}C{middle} {start.y} {middle} {end.y} {x1} {end.y}")
        return "".join(parts)


def _depths(boxes: Sequence[Box], arrows: Sequence[Arrow]) -> dict[Box, int]:
    """The longest way from each box to one that points nowhere. An arrow that closes a circle doesn't count."""
    depths: dict[Box, int] = {}

    def visit(box: Box) -> int:
        if box not in depths:
            depths[box] = -1
            depths[box] = 1 + max((visit(a.head.box) for a in arrows if a.tail.box is box), default=-1)
        return depths[box]

    for box in boxes:
        visit(box)
    return depths


def arrange(boxes: Sequence[Box], arrows: Sequence[Arrow], gap: int) -> tuple[int, int]:
    """Moves the boxes, and widens each to its column. Gives the width and height of the whole."""
    depths = _depths(boxes, arrows)
    columns = [[box for box in boxes if depths[box] == depth] for depth in range(max(depths.values()) + 1)]
    lanes: dict[Hashable, Box] = {}
    pulls: dict[Box, list[tuple[Port, Port]]] = {}
    for arrow in arrows:
        start, end = depths[arrow.tail.box], depths[arrow.head.box]
        step = 1 if start < end else -1
        for depth in range(start + step, end, step) if start != end else ():
            # Arrows to one place share a lane.
            if (key := (arrow.head, step, depth)) not in lanes:
                columns[depth].append(lanes.setdefault(key, Box()))
            arrow.lanes.append(Port(lanes[key], 0))
        for one, other in pairwise([arrow.tail, *arrow.lanes, arrow.head]) if start != end else ():
            pulls.setdefault(one.box, []).append((one, other))
            pulls.setdefault(other.box, []).append((other, one))

    def tall(column: list[Box]) -> int:
        return sum(box.height + gap for box in column) - gap

    def wanted(box: Box) -> float:
        return fmean([other.y - own.down for own, other in pulls.get(box, ())] or [box.y])

    height = max(map(tall, columns))
    for sweep, column in enumerate([*columns, *[*columns, *reversed(columns)] * _SWEEPS]):
        is_first = sweep < len(columns)
        if not is_first:
            column.sort(key=lambda box: wanted(box) + box.height / 2)
        top, room = 0, height - tall(column)
        for box in column:
            # The column's spare room is handed out as boxes ask for it.
            asked = room // 2 * (not top) if is_first else round(wanted(box)) - _MARGIN - top
            taken = min(max(asked, 0), room)
            box.y, top, room = _MARGIN + top + taken, top + taken + box.height + gap, room - taken
    left = _MARGIN
    for column in reversed(columns):
        width = max(box.width for box in column)
        for box in column:
            box.x, box.width = left, width
        left += width + _ACROSS
    return left - _ACROSS + _LOOP, height + 2 * _MARGIN
