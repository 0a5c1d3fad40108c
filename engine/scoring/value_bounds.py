"""What a goal leaves unsaid about a cell that may change: it may not change by more than the request needs.

With `tag in bag.tags`, the other tags must stay and no more may come. A field that no goal reads must end as it began,
or as the solution leaves it.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, cast

from paracosm.engine.compiler.linker import Code
from paracosm.engine.plan import calls_in
from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import array_of, at_start
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import as_json, is_none, last_row, layout, read, read_json, store, write_json
from paracosm.engine.scoring import new_rows
from paracosm.engine.scoring.authorship import own_changes
from paracosm.engine.scoring.new_rows import NewRows
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Intent, Program
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import BOOL, INT, TEXT, Entity, Struct, Type

Run = Callable[..., bytes]  # Runs a routine on an episode.

_ROWS = 1 << ROW_BITS
_CELLS = types.List(Struct((INT, BOOL, types.List(TEXT), types.List(TEXT))))
_MOST_TRIALS = 40  # So many items beyond the solution's are too many, needed or not.


class Cell(NamedTuple):
    """Its items at the start and now, each as JSON. A single value is one item."""

    row: int
    is_new: bool
    before: list[str]
    after: list[str]

    @property
    def place(self) -> int:
        """An episode may number its new rows otherwise than the solution does."""
        return 0 if self.is_new else self.row

    @property
    def lost(self) -> list[str]:
        return [*(Counter(self.before) - Counter(self.after)).elements()]

    @property
    def gained(self) -> list[str]:
        return [*(Counter(self.after) - Counter(self.before)).elements()]


@dataclass(frozen=True)
class FieldBound:
    field: Field
    cells: list[Cell]  # As the solution leaves them.
    may_gain_any: bool  # A list that no goal reads may be a log, which a corrected slip lengthens.
    has_choice: bool  # Whether another right solution may leave other values.

    @property
    def entity(self) -> Entity:
        return self.field.entity


Bound = FieldBound | NewRows


def _is_collection(type_: Type) -> bool:
    return isinstance(types.required(type_), types.Collection)


@inline
def _items(value: Value, type_: Type) -> list[str]:
    found: list[str] = []
    required = types.required(type_)
    if not isinstance(required, types.Collection):
        found.append(as_json(value, type_, True))
    elif not is_none(value):
        for item in cast(list[Value], value):
            found.append(as_json(item, required.element, True))
    return found


@routine
def _write_cells(field: Field) -> None:
    """Those that differ from the start, and those of new rows."""
    with at_start():
        old_rows = last_row(field.entity)
    found: list[Value] = []
    for cell in own_changes(Listing.CELLS):
        column, row = cell // _ROWS, cell % _ROWS
        is_new = row > old_rows
        if column == (layout.tables[field.entity] if is_new else layout.cells[field]):
            before: list[str] = []
            if not is_new:
                with at_start():
                    before = _items(read(row, field), field.type)
            found.append(cast(Value, array_of(row, is_new, before, _items(read(row, field), field.type))))
    write_json(found, _CELLS)


@routine
def _set_cell(field: Field, row: int) -> None:
    store(row, field, read_json(Struct((field.type,)))[0])


def _cells(code: Code, field: Field, run: Run) -> list[Cell]:
    return [Cell(*each) for each in json.loads(run(routine_for(code, _write_cells, field), source=""))]


@lru_cache(maxsize=1024)
def fields_read_by(intent: Intent) -> frozenset[Field]:
    """By its goals and its answer."""
    outcomes = [node for function in [*intent.goals, intent.answer] if function for node in function.body]
    fields = {node.field for node in tree.reach(*outcomes) if isinstance(node, tree.Get)}
    return frozenset(fields | {field.opposite for field in fields if field.opposite})


@lru_cache(maxsize=1024)
def fields_read_on_new_rows(intent: Intent) -> frozenset[Field]:
    """Not those that are read only in `old`, or straight from a given, whose row was there before."""
    nodes = [*tree.reach(*(node for each in [*intent.goals, intent.answer] if each for node in each.body))]
    in_old = {id(each) for node in nodes if isinstance(node, tree.Old) for each in tree.walk(node)}
    givens = {given.variable for given in intent.givens}
    loops = [node for node in nodes if isinstance(node, tree.For)]
    givens |= {
        each.variable for each in loops if isinstance(each.source, tree.Local) and each.source.variable in givens
    }
    fields = set()
    for node in nodes:
        if isinstance(node, tree.Get) and id(node) not in in_old:
            is_on_a_given = isinstance(node.row, tree.Local) and node.row.variable in givens
            if not is_on_a_given or node.field.kind != "stored":
                fields |= {node.field, node.field.opposite or node.field}
    return frozenset(fields)


@lru_cache(maxsize=1024)
def makes_a_choice(intent: Intent) -> bool:
    computed = [line for given in intent.givens if given.value for line in given.value.body]
    nodes = [*tree.reach(*intent.solve.body, *computed)]
    looped = tree.walk(*(node for node in nodes if isinstance(node, tree.For | tree.While)))
    return any(isinstance(node, tree.If) for node in looped) or any(
        isinstance(node, tree.Sort | tree.Extreme)
        or (isinstance(node, tree.Apply) and node.builtin in (Builtin.FIRST, Builtin.ITEM, Builtin.SLICE))
        for node in nodes
    )


class _Writes(NamedTuple):
    stored: set[Field]
    counters: set[Field]  # Some call moves each by a fixed step, so a corrected slip shows in it.
    makers: Counter[Entity]  # How many tools create a row of each table.


@lru_cache(maxsize=64)
def _writes_in(program: Program) -> _Writes:
    found = _Writes(set(), set(), Counter())
    for tool in program.tools.values():
        nodes = [*tree.reach(*tool.function.body)]
        found.makers.update({node.entity for node in nodes if isinstance(node, tree.Create)})
        for node in nodes:
            if isinstance(node, tree.Store):
                found.stored.add(node.field)
                match node.value:
                    case tree.Apply(builtin=Builtin.ADD | Builtin.SUBTRACT, arguments=[tree.Get(), tree.Constant()]):
                        found.counters.add(node.field)
    return found


def bounds_of(code: Code, intents: Sequence[Intent], footprint: Iterable[int], run: Run) -> list[Bound]:
    """`run` is on an episode that has played the solution."""
    writes, owners = _writes_in(code.layout.program), code.layout.owners
    cells = [(owners.get(cell >> ROW_BITS), cell & ROW_MASK) for cell in footprint if cell >= 0]
    made = [*dict.fromkeys(owner for owner, row in cells if isinstance(owner, Entity) and not row)]
    fields = [owner for owner, _ in cells if isinstance(owner, Field)]
    fields += [field for entity in made for field in entity.stored if field in writes.stored]
    has_choice, found = any(map(makes_a_choice, intents)), list[Bound]()
    tools = frozenset(call.tool for intent in intents for call in calls_in(intent) if call.tool.writes)
    judged = frozenset(field for intent in intents for field in fields_read_by(intent))
    free = frozenset(field for intent in intents for field in intent.free)
    for field in dict.fromkeys(fields):
        is_read, value = field in judged, types.required(field.type)
        # Without a goal to ask, the solution's value is the measure only where no right work could give another.
        has_one_way = not has_choice and (field.entity not in made or writes.makers[field.entity] == 1)
        if _is_collection(value):
            is_bounded = is_read or has_one_way
        else:
            is_plain = types.is_scalar(value) and value != TEXT and value not in made and field not in writes.counters
            is_bounded = is_plain and not is_read and has_one_way and len(tools) == 1
        if is_bounded and field not in free:
            may_gain_any = isinstance(value, types.List) and not is_read
            found.append(FieldBound(field, _cells(code, field, run), may_gain_any, has_choice))
    # A later request's given may be a row that an earlier one made.
    on_new_rows = fields_read_on_new_rows(intents[0]) if len(intents) == 1 else judged
    work = new_rows.Work(tools, judged, on_new_rows, free, frozenset(made))
    return [*found, *new_rows.bounds_of(code, made, work, run)]


def in_any_order(forwards: Sequence[Bound], backwards: Sequence[Bound]) -> list[Bound]:
    """A value that depends on the order of the work, as a place in a queue does, is no measure."""

    def values(bound: FieldBound) -> list[tuple[int, list[str]]]:
        return sorted((cell.place, cell.after) for cell in bound.cells)

    fields = ([each for each in bounds if isinstance(each, FieldBound)] for bounds in (forwards, backwards))
    found: list[Bound] = [
        replace(one, cells=one.cells + other.cells)
        for one, other in zip(*fields, strict=True)
        if _is_collection(one.field.type) or values(one) == values(other)
    ]
    rows, others = ([each for each in bounds if isinstance(each, NewRows)] for bounds in (forwards, backwards))
    return found + [both for one in rows for both in new_rows.in_both(one, others)]


def _unasked(field: Field) -> str:
    return f"{types.with_article(str(field))} was given a value that wasn't asked for"


def _with_one_change_undone(cell: Cell, has_lost: bool) -> Iterator[list[str]]:
    for item in dict.fromkeys(cell.lost if has_lost else cell.gained):
        items = list(cell.after)
        if has_lost:
            items.insert(cell.before.index(item), item)
        else:
            del items[len(items) - 1 - items[::-1].index(item)]
        yield items


def overshoots(code: Code, bound: Bound, run: Run, goals_hold_after: Callable[..., bool]) -> Iterator[str]:
    """Gives reasons. `goals_hold_after` runs a routine on a copy of the episode."""
    if isinstance(bound, NewRows):
        yield from map(_unasked, new_rows.amended_fields(code, bound, run))
        return
    field, name = bound.field, types.with_article(str(bound.field))
    for cell in _cells(code, field, run):
        if not _is_collection(field.type):
            if all(cell.after != model.after for model in bound.cells):
                yield _unasked(field)
            continue
        models = [model for model in bound.cells if model.place == cell.place]
        for has_lost in (True,) if bound.may_gain_any else (True, False):
            count = len(cell.lost if has_lost else cell.gained)
            most = max((len(model.lost if has_lost else model.gained) for model in models), default=0)
            if count <= most:
                continue
            # Another right choice may take more items than the solution's, but then the goals need each of them.
            setting = routine_for(code, _set_cell, field)
            trials = _with_one_change_undone(cell, has_lost)
            if (
                not (most or bound.has_choice)
                or count > most + _MOST_TRIALS
                or any(goals_hold_after(setting, cell.row, source=f"[[{','.join(items)}]]") for items in trials)
            ):
                yield f"{name} {'lost' if has_lost else 'gained'} more than was asked for"
