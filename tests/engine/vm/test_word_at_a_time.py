"""Instructions that take several bytes or items at a time, against Python, at every length and offset that matters."""

from functools import cache
from itertools import combinations, product

from paracosm.engine.compiler import tool_calls
from paracosm.engine.compiler.disassembler import disassemble
from tests.support.worlds import value_of, world_of

SOURCE = """
tool search(whole: text, part: text):
    return [part in whole.lower(), part in whole.upper(), part in whole, whole.startswith(part), whole.endswith(part)]

tool reshape(whole: text):
    return [whole.lower(), whole.strip(), whole[1:-1], whole[3:2]]

tool compare(left: text, right: text):
    return [left.lower() == right, left < right]

tool merge(left: list[int], right: list[int]):
    a = set(left)
    b = set(right)
    return [a | b, a & b, a - b]

tool merge_texts(left: list[text], right: list[text]):
    a = set(left)
    b = set(right)
    return [a | b, a & b, a - b]
"""


@cache
def universe():
    return world_of(SOURCE).populate(size=0)


def call(name, **arguments):
    return value_of(universe().start().call(name, arguments))


def test_a_search_in_a_lowered_text_is_one_instruction():
    world = universe().world
    assert "CHANGED_HOLDS" in disassemble(world.code, tool_calls.entry(world.code, world.program.tools["search"]))


def test_a_part_is_found_wherever_it_lies():
    for before, after, word in product(
        (0, 1, 13, 15, 16, 33), (0, 1, 17), ("Q", "Q[z", "Quay Z@", "Quay-side Z", "Éa")
    ):
        whole = "q" * before + word + "." * after
        for part in ("", word, word.lower(), word.upper(), word.lower() + ".", "q{z", "quay z`", "quay+side z"):
            expected = [part in whole.lower(), part in whole.upper(), part in whole]
            assert call("search", whole=whole, part=part) == [*expected, whole.startswith(part), whole.endswith(part)]


def test_texts_are_lowered_stripped_and_sliced():
    ascii_text = "".join(map(chr, range(1, 128)))
    for whole in (*(ascii_text[at:] for at in range(0, 128, 3)), "", " \t", "\u3000É a\u00a0\u2003", "A" * 33, " é"):
        assert call("reshape", whole=whole) == [whole.lower(), whole.strip(), whole[1:-1], ""]


def test_texts_that_differ_in_one_byte_are_told_apart():
    for size in range(1, 19):
        for at, letter in product(range(size), "Mmz"):
            left, right = "m" * at + letter + "m" * (size - at - 1), "m" * size
            assert call("compare", left=left, right=right) == [left.lower() == right, left < right]
            assert call("search", whole=left, part=right)[2] == (left == right)


def test_sets_are_merged():
    for tool, items in (("merge", [-1, 7, 2]), ("merge_texts", ["b", "B", "ab"])):
        subsets = [[*chosen] for count in range(4) for chosen in combinations(items, count)]
        for left, right in product(subsets, repeat=2):
            a, b = set(left), set(right)
            assert call(tool, left=left + left[-1:], right=right) == [sorted(a | b), sorted(a & b), sorted(a - b)]
