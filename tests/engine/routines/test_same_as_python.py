"""Each routine here gives, on the machine, what it gives as plain Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pytest

from paracosm.engine.routines.definitions import Const, Definition, Fault, Rejection, Struct, inline, routine
from paracosm.engine.routines.intrinsics import note, noted, require, write, writing
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from tests.engine.routines.machine import run

CASES = []
WORDS = ("zero", "one", "two", "", "four")
FALLBACK, NOTHING = 7, 0
BY_NUMBER = {-2: "low", 0: "a", 1: "b", 2: "c", 4: "d"}


def case(function):
    CASES.append(compiled := routine(function))
    return compiled


@case
def arithmetic(a: int, b: int) -> int:
    return -a + 3 * b - a // 2 + b % 3 + (a < b) + (1 << 4 | 1)


@case
def branches(a: int, b: int) -> int:
    if a < 0 <= b < 3:
        return 1
    if not (a or b) or (a > 2 and b != 1):
        return 2
    if a in (1, 4) and b not in [a, 2]:
        return 3
    return 4 if a >= b else 5


@case
def and_and_or_give_a_side(a: int, b: int) -> int:
    write(f"{a or b} {a and b} {NOTHING or FALLBACK} {a or FALLBACK} {WORDS[a] or 'none'}")
    is_between, is_either = a < b and b < 4, bool(a or WORDS[b])
    return 100 * is_between + 10 * is_either + (not (WORDS[a] and b))


@case
def loop_with_else(a: int, b: int) -> int:
    total = 0
    for number in count_to(a):
        if number == b:
            break
        if number == 2:
            continue
        total += number
    else:
        total += 100
    return total


@case
def while_with_else(a: int, b: int) -> int:
    while a > 0:
        if a == b:
            break
        a -= 1
    else:
        return -7
    return a


@case
def unrolled_loop_with_else(a: int, b: int) -> int:
    found = -1
    for position, number in enumerate((4, 2, 0)):
        if number == a:
            found = position
            break
    else:
        found = 10 * b
    return found


@case
def loop_reads_its_source_once(a: int, b: int) -> int:
    items = [a, b]
    for number in count_to(a):
        a -= 1
        write(f"{number},")
    for item in items:
        items = [9]
        write(f"{item};")
    for value in (a, b):
        b += 1
        write(f"{value}.")
    return b


@case
def loop_target_is_set_again(a: int, b: int) -> int:
    last = 9
    for last in count_to(a):  # noqa: B007
        pass
    for number in count_to(3):
        if number == b:
            number = 0
        write(f"{number}")
    return last


@case
def output_before_a_jump(a: int, b: int) -> int:
    for number in count_to(a):
        if number == b:
            write("x")
            continue
        write("y")
    return 0


@inline
def evens(last: int) -> Iterator[int]:
    number = 0
    while number <= last:
        yield number
        number += 2


@inline
def twice_over(last: int) -> Iterator[tuple[int, int]]:
    for turn in (1, 2):
        for number in evens(last):
            yield turn, number


@inline
def after_minus_one(last: int) -> Iterator[int]:
    yield -1
    yield from evens(last)


@case
def generators(a: int, b: int) -> int:
    for turn, number in twice_over(a):
        if number == b:
            break
        write(f"{turn}:{number} ")
    for number in after_minus_one(b):
        b -= 1
        write(f"{number} ")
    for even in evens(4):  # noqa: B007
        pass
    return even


@case
def switches(a: int, b: int) -> int:
    for word in switch(a, WORDS):
        write(word)
    for word in switch(b, BY_NUMBER):
        write(word)
    for size in switch(b, (10, 20)):
        return size
    return 0


@case
def names_keep_their_values(a: int, b: int) -> int:
    first, pair, each = a, (a, b), [a + step for step in (0, 1)]
    same = [a for _ in range(2)]
    a, b = b, a
    a += 1
    write(f"{first} {pair[0]} {pair[1]} {each[1]} {same[0]} {a} {b}")
    return len([a for a in count_to(b)]) + a  # noqa: C416


@case
def lists(a: int, b: int) -> int:
    items = [number * b for number in count_to(5) if number != a]
    same, copy = items, list(items)
    same.append(a)
    items[-2] += 1
    copy.reverse()
    write(f"{items.pop()} {items.pop(0)} {items.pop(-2)} {int(items == copy)} ")
    for position, item in enumerate(copy[a:], start=3):
        write(f"{position}={item} ")
    return 10 * any(item > 6 for item in items) + all(item for item in copy[:b])


@case
def texts(a: int, b: int) -> int:
    text = f"é{WORDS[a]}-{b}"
    write(f"{text}|{text[1:]}|{text[:-2]}|{text[a:b]}")
    return len(text) + 100 * ("o" in text) + 1000 * (WORDS[a] == WORDS[b]) + 10_000 * (WORDS[b] in ("one", "two"))


@dataclass
class Point(Struct):
    x: int
    y: int
    next: Point | None

    @property
    @inline
    def total(self) -> int:
        return self.x + self.y


@routine
def shift(point: Point, by: int = 1) -> None:
    point.x += by


@case
def structs(a: int, b: int) -> int:
    point = Point(a, next=Point(b, 1, None) if b else None, y=2)
    alias, before = point, point.x
    shift(alias)
    shift(by=b, point=point)
    return 100 * before + point.total + (point.next.total if point.next is not None else 50)


@inline
def sign(number: int) -> int:
    if number < 0:
        return -1
    return 1 if number else 0


@inline
def halved(number: int) -> int | None:
    for half in count_to(number, 0):
        if 2 * half == number:
            return half
    return None


@inline
def is_small(number: int) -> bool:
    number *= number
    if number > 4:
        return False
    return number != 1


@inline
def is_positive(number: int) -> bool | None:
    return number > 0 if number else None


@case
def inline_returns(a: int, b: int) -> int:
    half = halved(b)
    if is_small(a) and not is_small(b):
        write("small")
    return 100 * a + 10 * sign(a) + (7 if half is None else half) + 1000 * (is_positive(b) is None)


@routine
def scaled(factor: Const[int], number: int) -> int:
    return factor * number if number < 3 else scaled(factor, number - 1) + 1


@routine
def applied(function: Callable[[int], int], number: int) -> int:
    return function(number)


@routine
def shown(number: int) -> int:
    write(f"<{number}>")
    return number


@case
def calls(a: int, b: int) -> int:
    point = Point(y=shown(a), x=shown(b), next=None)
    return scaled(2, a) + applied(partial(scaled, 100), b) + applied(number=shown(point.x), function=partial(scaled, 3))


@routine
def positive(number: int) -> int:
    require(number > 0, 1)
    return number


@case
def caught_rejections(a: int, b: int) -> int:
    with suppress(Fault, Rejection):
        positive(b)
    try:
        checked = positive(a)
    except (Fault, Rejection):
        return -1
    else:
        write("fine")
    return checked


def _require(condition, reason):
    if not condition:
        raise Rejection


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.plain.__name__)
def test_a_routine_does_what_python_does(function, monkeypatch):
    inputs = list(itertools.product((-2, 0, 1, 2, 3, 4), repeat=2))
    on_machine = [run(function, *each) for each in inputs]

    output = []
    monkeypatch.setattr(Definition, "__call__", lambda self, *given, **named: self.plain(*given, **named))
    monkeypatch.setitem(globals(), "count_to", lambda last, first=1: range(first, last + 1))
    monkeypatch.setitem(globals(), "require", _require)
    monkeypatch.setitem(globals(), "write", output.append)
    for each, found in zip(inputs, on_machine, strict=True):
        output.clear()
        assert found == (function(*each), "".join(output)), each


# Where the machine differs on purpose.


@routine
def note_and_divide(number: int) -> int:
    note(40, 1, 5)
    write("tried")
    require(number >= 0, 1)
    return 12 // number


@routine
def survives_faults(number: int) -> int:
    with suppress(Fault):
        note_and_divide(number)
    return noted(40, 1)


def test_a_caught_failure_undoes_notes_and_output():
    assert run(survives_faults, 3) == (5, "tried")
    assert run(survives_faults, 0) == (0, "")


def test_catching_faults_lets_a_rejection_through():
    with pytest.raises(Failure) as caught:
        run(survives_faults, -1)
    assert caught.value.status == Status.STOPPED


@routine
def quoted(number: int) -> int:
    with writing() as text:
        write(f"{number > 0}{FALLBACK > 0}")
    write(f"'{text}'")
    return len(text)


def test_writing_captures_output_and_a_bool_is_a_digit():
    assert run(quoted, 0) == (2, "'01'")
