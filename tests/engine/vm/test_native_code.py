"""Native code against the interpreter. The other tests run whichever this processor has by default."""

from functools import cache
from itertools import product
from pathlib import Path

import pytest

import paracosm
from paracosm.engine.compiler.compiler import new_code
from paracosm.engine.compiler.peephole import Label
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.loader import has_templates
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES, NATIVE_AT, Op
from paracosm.engine.vm.structs import FIRST_DAY, HASH_SHIFT, LAST_DAY, NONE, Status
from paracosm.engine.vm.templates import COMMON_CASES
from paracosm.engine.vm.thread_state import workspace
from tests.engine.compiler.test_differential import assert_same_call, seeded
from tests.oracle import programs
from tests.oracle.interpreter import Oracle
from tests.support.worlds import files, world_of

native_only = pytest.mark.skipif(not has_templates(), reason="this processor has only the interpreter")
SMALL = [-4, -3, -1, 0, 1, 2, 3, 4]
EDGES = [NONE, NONE + 1, -(2**32), FIRST_DAY, -129, -1, 0, 1, 2, 128, LAST_DAY, 2**31, 2**HASH_SHIFT, 2**62, 2**63 - 1]
ROWS = """
entity Box:
    weight: int

data boxes:
    for n in range(3):
        create Box(weight=n)
"""


@cache
def universe():
    return world_of(ROWS).populate(size=0)


def weight(c):
    return c.layout.tables[c.layout.program.entities[0]] + 1


def numbers(c, count):
    """A list of 10, 11 and so on, with room for three."""
    items = c.compute(Op.NEW_LIST, 3)
    with c.count(count) as loop:
        c.emit(Op.APPEND, items, c.add(loop.item, 9))
    return items


def shown(c, *registers):
    for register in registers:
        c.put(" ")
        c.put_value(Op.PUT_NUMBER, register, 0)


def listed(c, items):
    with c.each(items) as loop:
        shown(c, loop.item, loop.position)
    shown(c, loop.position)


def jumps(c, *test):
    taken = c.variable(1)
    with c.block() as end:
        c.jump(end, test)
        c.assign(taken, 0)
    return taken


def computing(op):
    return lambda c, x, y: c.compute(op, *(x, y)[: len(op.operands) - 1])


def comparing(op, *numbers):
    return lambda c, x, y: jumps(c, op, *(x, y)[: op.operands.count("r")], *numbers)


def constants(c, x, y):
    for number in EDGES[1:]:
        shown(c, c.variable(number), c.constant(number))


def moves(c, x, y):
    c.move(x, y)
    c.move(y, c.constant(7))
    shown(c, x, y)


def members(c, x, y):
    owner = c.build(*[y] * 20, x)
    c.set("context", owner)
    for at in (0, 20):
        shown(c, c.member(owner, at), c.compute(Op.RECALL, at))
        shown(c, *(jumps(c, op, owner, at, -1) for op in (Op.IF_MEMBER_IS, Op.IF_MEMBER_IS_NOT)))
        shown(c, *(jumps(c, op, at, -1) for op in (Op.IF_RECALLED_IS, Op.IF_RECALLED_IS_NOT)))
    return c.get("context")


def switch(c, x, y):
    cases = [Label() for _ in range(3)]
    with c.block() as end:
        c.emit(Op.SWITCH, end, x, len(cases))
        for case in cases:
            c.jump(case)
        for number, case in enumerate(cases):
            c.place(case)
            c.put(str(number))


def texts(c, x, y):
    with c.writing() as written:
        c.put("ab")
    handles = c.list_of(c.text("ab"), c.text("AB"), c.text("cd"), written)
    left, right = (c.compute(Op.ITEM, handles, each) for each in (x, y))
    shown(c, *(jumps(c, Op.IF_SAME_TEXT, left, right, outcome) for outcome in (0, 1)))


def cells(c, x, y):
    """With a write if y is odd, and inside `old` if it is above 1."""
    with c.when((Op.IF_IS, c.compute(Op.MODULO, y, c.constant(2)), 1)):
        c.emit(Op.STORE, c.constant(2), c.constant(1000), weight(c))
    c.compute(Op.PAST, c.flag((Op.IF_LESS, c.constant(1), y)))
    shown(c, *(jumps(c, op, x, weight(c), 1) for op in (Op.IF_CELL_IS, Op.IF_CELL_IS_NOT)))
    return c.compute(Op.LOAD, x, weight(c))


def lists(c, x, y):
    items = numbers(c, x)
    listed(c, items)
    c.emit(Op.REVERSE, items)
    c.emit(Op.TO_SET, items, 0)
    c.emit(Op.SET_ITEM, x, items, y)
    listed(c, items)


def scarce_heap(c, x, y):
    c.set("heap_top", c.compute(Op.SUBTRACT, c.get("heap_end"), c.compute(Op.MULTIPLY, c.add(x, 4), c.constant(8))))
    c.build(y, y)
    return c.compute(Op.NEW_LIST, 1)


def halving(c, x):
    c.fail(Status.EMPTY, (Op.IF_IS, x, 3))
    c.emit(Op.RAISE, c.flag((Op.IF_IS, x, 4)))
    return c.compute(Op.DIVIDE, c.constant(12), x)


def calls(c, x, y):
    callee = c.code.routine(("halving",), 1, halving)
    shown(c, c.attempt(callee, y), c.call(callee, x))
    return c.call(c.address(callee), y)


def scarce_fuel(c, x, y):
    items, callee = numbers(c, c.constant(2)), c.code.routine(("halving",), 1, halving)
    c.set("fuel", c.add(x, 4))
    listed(c, items)
    c.call(callee, y)
    with c.count(y), c.block() as end:
        c.jump(end)
    return c.call(c.address(callee), y)


def deep(c, x, y):
    c.registers += 5000
    return c.call(c.code.routine(("deep",), 2, deep), x, y)


ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.ADD_DAYS, Op.HASH_OF)
COMPARISONS = (Op.IF_EQUAL, Op.IF_UNEQUAL, Op.IF_LESS, Op.IF_AT_MOST, Op.IF_NONE, Op.IF_SOME)
CASES = {
    **{op.name: (computing(op), EDGES) for op in ARITHMETIC},
    **{op.name: (comparing(op), EDGES) for op in COMPARISONS},
    **{f"{op.name} {k}": (comparing(op, k), EDGES) for op in (Op.IF_IS, Op.IF_IS_NOT) for k in (-129, -1, 128)},
    "IN_CALENDAR": (lambda c, x, y: c.emit(Op.IN_CALENDAR, x, FIRST_DAY, 1), EDGES),
    "ITEM": (lambda c, x, y: c.compute(Op.ITEM, numbers(c, x), y), SMALL),
    **{build.__name__: (build, SMALL) for build in (moves, members, switch, texts, cells, lists, calls)},
    **{build.__name__: (build, SMALL) for build in (scarce_heap, scarce_fuel)},
    **{build.__name__: (build, [0]) for build in (constants, deep)},
}


def linked(build, is_native, padding=0):
    """Registers beyond the 32nd take longer instructions."""

    def padded(c, x, y):
        c.registers += padding
        return build(c, c.copy(x), c.copy(y))

    code = new_code(universe().world.layout, 0)
    code.is_native = is_native
    routine = code.routine(("case",), 2, padded)
    code.link(routine)
    assert any(native_address(code, routine)) == is_native
    return code, routine


def native_address(code, routine):
    return code.region[routine.offset + NATIVE_AT : routine.offset + NATIVE_AT + 8]


def outcome(routine, x, y):
    space, journal = workspace(), Journal(universe().store.address)
    m, space.arguments[0], space.arguments[1] = space.machine, x, y
    m.result = m.failed_at = 0
    size = space.transact(space.address, journal.address, routine.address, b"", 0)
    return size, space.out[: max(size, 0)], m.result, m.failed_at, max(m.fuel, -1), m.heap_top, journal.cells()


@native_only
@pytest.mark.parametrize("padding", [0, 40])
@pytest.mark.parametrize("name", CASES)
def test_a_template_does_what_its_instruction_does(name, padding):
    build, values = CASES[name]
    (_kept, native), (_also_kept, interpreted) = (linked(build, mode, padding) for mode in (True, False))
    for x, y in product(values, repeat=2):
        assert outcome(native, x, y) == outcome(interpreted, x, y), (x, y)


def test_the_cases_use_every_template_and_meet_its_faults():
    used, statuses = set(), set()
    for build, values in CASES.values():
        code, routine = linked(build, False)
        statuses |= {-min(0, outcome(routine, x, y)[0]) for x, y in product(values, repeat=2)}
        for each in code.routines.values():
            start = each.offset + HEADER_BYTES
            used |= set(code.region[start : start + INSTRUCTION_BYTES * each.length : INSTRUCTION_BYTES])
    assert [op.name for op in COMMON_CASES if op not in used] == []
    faults = "OVERFLOW OUT_OF_CALENDAR BAD_INDEX NOT_YET_CREATED OUT_OF_FUEL OUT_OF_MEMORY REFUSED EMPTY"
    assert {Status[name] for name in faults.split()} <= statuses


@native_only
def test_native_code_cannot_be_written_to():
    code, routine = linked(moves, True)
    address = int.from_bytes(native_address(code, routine), "little")
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights = line.split()[:2]
        if address in range(*(int(end, 16) for end in span.split("-"))):
            break
    assert rights == "r-xp"


@seeded(30)
def test_random_programs_agree_with_the_oracle_when_interpreted(random):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARACOSM_NATIVE", "0")
        world = world_of(programs.HEADER + programs.Writer(random, pythonic=False).program())
        made = world.populate(size=0)
    assert not world.code.is_native
    episode, oracle = made.start(), Oracle(made)
    for _ in range(2):
        assert_same_call(episode, oracle, "run", {})


@native_only
@pytest.mark.slow
@pytest.mark.parametrize(("name", "kinds"), [("harbour", None), ("mail calendar", "workflow"), ("kinship", None)])
def test_both_write_the_same_dataset(name, kinds, monkeypatch, tmp_path):
    for setting in "01":
        monkeypatch.setenv("PARACOSM_NATIVE", setting)
        world = paracosm.load(name.split())
        assert world.code.is_native == (setting == "1")
        paracosm.generate(world, 300, out=tmp_path / setting, kinds=kinds, workers=1)
    interpreted, native = (files(tmp_path / setting / "shards") for setting in "01")
    assert native and native == interpreted
