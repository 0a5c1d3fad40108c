"""Each dropped draw is traced to what is at fault, and an intent that loses its tasks or their variety is an error."""

import re

import pytest

import paracosm
from paracosm.engine.plan import Kind
from paracosm.generators.lint import dropped_draws, explanation, world_check
from paracosm.generators.lint.cures import CURES
from paracosm.generators.lint.draw_survey import survey
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import kinds_of
from tests.support.worlds import world_of

KENNEL = """
today = date("2031-03-10")
entity Dog:
    key name: text
    chip: text
    weight: int
entity Walk:
    key code: id "W-{5}"
    dog: Dog
        says "the dog on {}"
    day: date
    fee: money = 5.00
    note: text = ""
    is_paid: bool = False
data kennel:
    for _ in range(20):
        create Dog(name=invent.word(), chip=draw.digits(8), weight=draw.int(5, 7))
    for _ in range(120):
        create Walk(dog=draw.one(Dog), day=today + draw.int(1, 20))
tool get_walk(walk: Walk):
    return walk{code, dog, day, fee, note, is_paid}
tool get_dog(dog: Dog):
    return dog{name, weight}
tool search(dog: Dog, page: int = 1):
    return [w{code, day, fee} for w in Walk if w.dog == dog][3 * page - 3 : 3 * page]
tool annotate(walk: Walk, remark: text):
    walk.note = remark
tool move(walk: Walk, day: date):
    require day > today else "That day has passed."
    walk.day = day
tool charge(walk: Walk, amount: money):
    walk.fee += amount
tool pay(walk: Walk):
    walk.is_paid = True
"""
WALK, DOG, PAID = "given w: Walk", "given d: Dog", "goal paid: w.is_paid"


def kennel(*lines, before=""):
    """A line that starts with `>` is one of `solve`."""
    first = next(at for at, line in enumerate(lines) if line.startswith(">"))
    lines = [*lines[:first], "solve:", *lines[first:]]
    return world_of(
        KENNEL
        + before
        + "intent it:\n"
        + "".join(f"    {line.replace('>', '    ', line[0] == '>')}\n" for line in lines)
    )


def case(reason, words, place, cure, *lines, before="", hops=0):
    return pytest.param(reason, words, place, cure, lines, before, hops, id=f"{reason.name} {cure}")


def paying(*lines):
    return WALK, 'ask "Pay for {w}."', ">pay(w)", *lines


LATE = 'policy late "No.":\n    forbid pay where walk.day > today + {}\n'
CASES = [
    case(
        Reject.REPEATABLE,
        "made twice",
        "settle(w)",
        "moves Walk.fee",
        WALK,
        'ask "Settle {w}."',
        ">settle(w)",
        PAID,
        before="tool settle(walk: Walk):\n    walk.is_paid = True\n    walk.fee += 1\n",
    ),
    case(
        Reject.NO_GIVEN,
        "no Walk satisfies the `where` of `w`",
        "w",
        "loosen",
        f"{WALK} where w.is_paid",
        *paying(PAID)[1:],
    ),
    case(
        Reject.NO_USER, "condition on the user", "", "loosen", *paying(PAID), before="user: Dog where user.weight > 9\n"
    ),
    case(Reject.NO_PATH, 'leads to `w` = "W-', "w", "`says`", *paying(PAID), hops=2),
    case(Reject.FORBIDDEN, '`late` forbids pay(walk="W-', "late", "refusals", *paying(PAID), before=LATE.format(9)),
    case(Reject.ALLOWED, "no policy forbids", "late", "both sides", *paying(PAID), before=LATE.format(99)),
    case(Reject.NO_TWIN, "no allowed request", "late", "allowed rows", *paying(PAID), before=LATE.format(0)),
    case(
        Reject.PARTLY_FORBIDDEN,
        "and so does another",
        "late",
        "exclude each other",
        *paying(PAID),
        before=LATE.format(9) + LATE.format(5).replace("late", "later"),
    ),
    case(
        Reject.BREAKS_POLICY,
        "`look` forbids pay(",
        "look",
        "demands first",
        *paying(PAID),
        before='policy look "Look first.":\n    forbid pay where not called(get_walk)\n',
    ),
    case(
        Reject.REFUSED,
        'day="2031-03-10") is refused: "That day has passed."',
        "day > today",
        "`where`",
        *(WALK, 'ask "Move {w} to today."', ">move(w, today)", "goal moved: w.day == today"),
    ),
    case(
        Reject.FAULT,
        "there isn't exactly one match",
        "only(",
        "use `first`",
        *(DOG, 'ask "What does the walk of {d} cost?"', ">only(search(d)).fee", "answer 1"),
    ),
    case(
        Reject.TOO_LONG,
        "more than 100 calls",
        "pay(w)",
        "fewer rows",
        *('ask "Pay for all."', ">for w in listed():", ">    pay(w)", "goal paid: all(w.is_paid for w in Walk)"),
        before="tool listed():\n    return list(Walk)\n",
    ),
    case(
        Reject.MISSED_GOAL,
        "misses the goal `free_of_charge`",
        "free_of",
        "wrong",
        *paying("goal free_of_charge: w.fee == 0"),
    ),
    case(
        Reject.FREE,
        "hold before any call is made: `priced`",
        "priced",
        "false at the start",
        *paying("goal priced: w.fee > 0"),
    ),
    case(
        Reject.NEEDLESS_WRITE,
        "scores without charge(",
        "charge(w",
        "add a goal",
        *(WALK, 'ask "Pay for {w}, and add 2.00."', ">pay(w)", ">charge(w, 2.00)", PAID),
    ),
    case(
        Reject.REPEATABLE,
        "made twice",
        "charge(w",
        "exact amount",
        *(WALK, 'ask "Add 2.00 to {w}."', ">charge(w, 2.00)", "goal more: w.fee >= 7.00"),
    ),
    case(
        Reject.LOOSE_ARGUMENT,
        'with `remark` = "',
        '"wet"',
        "add a goal",
        *(WALK, 'ask "Note wet on {w}."', '>annotate(w, "wet")', 'goal noted: w.note != ""'),
    ),
    case(
        Reject.LOOSE_ARGUMENT,
        "the very same state",
        '"note"',
        "refuse other values",
        *(WALK, 'ask "Set the note of {w} to wet."', '>update(w, "note", "wet")', 'goal noted: w.note == "wet"'),
        before='tool update(w: Walk, field: text, value: text):\n    if field != "dog":\n        w.note = value\n',
    ),
    case(
        Reject.TIE_ELSEWHERE,
        "changes other cells",
        "search(d)[0]",
        "say which",
        *(
            DOG,
            'ask "Pay for the first walk of {d}."',
            ">pay(search(d)[0].code)",
            "goal paid: any(w.is_paid for w in Walk)",
        ),
    ),
    case(
        Reject.AMBIGUOUS,
        'but would read the same for "W-',
        "w",
        "as {w}",
        *(WALK, 'ask "Pay for the walk of {w.dog}."', ">pay(w)", PAID),
    ),
    case(
        Reject.TIED,
        "the other way, the answer is",
        "max(",
        "second key",
        *('ask "Which dog is heaviest?"', ">dogs()", "answer max(Dog, key=lambda d: d.weight)"),
        before="tool dogs():\n    return [d{name, weight} for d in Dog]\n",
    ),
    case(
        Reject.STALE_GIVEN,
        "the setup changes what `fee` = 5.00",
        "fee",
        "below `setup`",
        *(WALK, "given fee = w.fee", "setup:", "    w.fee = 9.00", *paying(PAID)[1:]),
    ),
    case(
        Reject.HIDDEN_ARGUMENT,
        '`annotate` is passed "P-1" for `remark`',
        '"P-1"',
        "write it in `ask`",
        *(WALK, 'ask "Mark {w} as urgent."', '>annotate(w, "P-1")', 'goal noted: w.note == "P-1"'),
    ),
    case(
        Reject.HIDDEN_ARGUMENT,
        'worked out from "@kennel.example"',
        '"{word}@',
        "state that",
        *(WALK, "given word = invent.word()", 'ask "Put the address of {word} on {w}."'),
        *('>annotate(w, "{word}@kennel.example")', 'goal noted: w.note == "{word}@kennel.example"'),
    ),
    case(
        Reject.HIDDEN_ARGUMENT,
        "spells another way",
        '"in_rain"',
        "exact spellings",
        *(WALK, 'ask "Mark {w} as in rain."', '>annotate(w, "in_rain")', 'goal noted: w.note == "in_rain"'),
    ),
    case(
        Reject.HIDDEN_FACT,
        'shows Dog.chip of "',
        "d.chip",
        "return it from a tool",
        *(DOG, 'ask "What is the chip of {d}?"', ">get_dog(d)", "answer d.chip"),
    ),
    case(
        Reject.HIDDEN_FACT,
        "which rows Dog has",
        "Dog",
        "lists them",
        *(DOG, 'ask "How many dogs besides {d}?"', ">get_dog(d)", "answer len(Dog) - 1"),
    ),
    case(
        Reject.TARGET_IN_PROMPT,
        "the answer, 5.00, stands in the prompt",
        "Is",
        "leave it out",
        *(WALK, 'ask "Is it 5.00? What does {w} cost?"', ">get_walk(w)", "answer w.fee"),
    ),
    case(
        Reject.LOOK_ALIKE_SCORES,
        "but solving it for",
        "w",
        "depend on which row",
        *(WALK, 'ask "What does {w} cost?"', ">get_walk(w)", "answer w.fee"),
    ),
    case(
        Reject.ONE_BRANCH,
        "every row takes the same branch",
        "get_walk(w).day",
        "range that the data has",
        *(WALK, "given limit = today + draw.int(1, 40)", 'ask "If {w} is before {limit}, pay for it."'),
        *(">if get_walk(w).day < limit:", ">    pay(w)", "goal paid: w.is_paid == (w.day < limit)"),
    ),
]


def test_every_reason_has_a_cure():
    assert set(CURES) == set(Reject)


@pytest.mark.parametrize(("reason", "words", "place", "cure", "lines", "before", "hops"), CASES)
def test_a_dropped_draw_is_traced_to_its_cause(reason, words, place, cure, lines, before, hops):
    world = kennel(*lines, before=before)
    intent = world.program.intents["it"]
    kind = Kind.REFUSAL if reason in (Reject.ALLOWED, Reject.NO_TWIN) else kinds_of(intent)[0]
    drawn = survey([world.populate()], intent, Quota(kind, hops))
    example = dropped_draws.cause(drawn, next(draw for draw in drawn.draws if draw.reason is reason))
    assert words in example.message and cure in example.fix and place in example.span.text, example.render()


def test_an_intent_without_tasks_is_an_error_that_shows_a_draw():
    world = kennel(WALK, 'ask "Mark {w} as urgent."', ">get_walk(w)", '>annotate(w, "P-1")', 'goal g: w.note == "P-1"')
    (error,) = world_check.check(world).diagnostics
    walk = error.notes[0].removeprefix("givens: w = ")
    assert error.severity == "error" and error.notes[1] == f"prompt: Mark walk {walk[1:-1]} as urgent."
    assert error.notes[2].startswith(f'call: get_walk(walk={walk}) -> {{"code": {walk}')
    assert error.notes[3] == f'call: annotate(walk={walk}, remark="P-1")'


def test_a_missed_goal_shows_the_calls_that_missed_it():
    lines = DOG, 'ask "Pay for all walks of {d}."', ">for w in search(d):", ">    pay(w.code)"
    (error,) = world_check.check(
        kennel(*lines, "goal all_paid: all(w.is_paid for w in Walk if w.dog == d)")
    ).diagnostics
    assert [note.split("(")[0] for note in error.notes[2:]] == ["call: search", *["call: pay"] * 3]


def moving(days):
    return (
        WALK,
        f"given day = today + draw.int({days})",
        'ask "Move {w} to {day}."',
        ">move(w, day)",
        "goal g: w.day == day",
    )


@pytest.mark.parametrize(
    ("days", "words"),
    [("-1, 1", 'one value of `day` ("2031-03-11")'), ("-40, 3", "at most 3 values of `day`"), ("-10, 10", None)],
)
def test_values_that_collapse_are_an_error(days, words):
    found = world_check.check(kennel(*moving(days)))
    assert found.ok == (words is None) and len(found.diagnostics) == bool(words)
    assert all(words in each.message and "That day has passed." in each.message for each in found.diagnostics)


def test_a_branch_that_no_task_takes_is_an_error():
    lines = WALK, 'ask "Mark {w} as urgent if it is in ten days or less, and else pay for it."'
    lines += ">if get_walk(w).day <= today + 10:", '>    annotate(w, "P-1")', ">else:", ">    pay(w)"
    (error,) = world_check.check(
        kennel(*lines, 'goal g: w.note == "P-1" if w.day <= today + 10 else w.is_paid')
    ).diagnostics
    assert "no task takes the branch that calls `annotate`" in error.message and '"P-1"' in error.message


def test_what_a_policy_forbids_is_no_collapse():
    policy = 'policy soon "No.":\n    forbid move where day > today + 1\n'
    assert world_check.check(kennel(*moving("1, 9"), before=policy)).ok


def test_rows_that_a_tool_turns_away_are_no_collapse():
    tool = 'tool rush(walk: Walk):\n    require walk.day < today + 3 else "Too early."\n    walk.is_paid = True\n'
    assert not world_check.check(kennel(WALK, 'ask "Rush {w}."', ">rush(w)", PAID, before=tool)).diagnostics


def test_an_intent_whose_tasks_all_have_hops_is_no_error():
    world = kennel(DOG, 'ask "What is the name of {d}?"', ">get_dog(d)", "answer d.name")
    assert not world_check.check(world).diagnostics


def test_an_intent_of_a_service_that_is_only_used_gives_a_warning():
    lost = 'intent it:\n    given w: Walk where w.is_paid\n    ask "Pay {w}."\n'
    lost += "    solve:\n        pay(w)\n    goal g: w.is_paid\n"
    (found,) = world_check.check(world_of("use kennel\n", kennel=KENNEL + lost)).diagnostics
    assert found.severity == "warning"


@pytest.mark.parametrize("has_own_data", [False, True])
def test_generate_says_what_check_and_explain_say(has_own_data):
    world = kennel(*moving("-1, 1"))
    universes = [world.populate()] if has_own_data else None
    (error,) = world_check.check(world, universes).diagnostics
    assert explanation.explain(world, "it", universes).diagnostics == [error]
    with pytest.warns(UserWarning, match="collapses") as caught:
        paracosm.generate(universes[0] if universes else world, 3, kinds="action", workers=1)
    assert f"{error.span}: {error.message}; {error.fix}." in [str(each.message) for each in caught]


def test_describing_an_optional_parameter_cures_its_constant():
    tool = 'tool flag(walk: Walk, level: text? "P-1 is urgent." = None):\n    walk.note = level or ""\n'
    world = kennel(WALK, 'ask "Mark {w} as urgent."', '>flag(w, "P-1")', 'goal g: w.note == "P-1"', before=tool)
    assert world_check.check(world).ok


def test_a_call_that_the_solution_repeats_is_not_dropped_for_that():
    tool = 'tool feed(dog: Dog):\n    require dog.weight < 8 else "Full."\n    dog.weight += 1\n'
    world = kennel(
        DOG,
        'ask "Feed {d} until it is full."',
        ">while d.weight < 8:",
        ">    feed(d)",
        "goal g: d.weight == 8",
        before=tool,
    )
    assert (
        Reject.REPEATABLE not in survey([world.populate()], world.program.intents["it"], Quota(Kind.ACTION, 0)).reasons
    )


def test_a_branch_that_few_tasks_take_is_an_error():
    """Only a rare walk shows the chip that one branch needs."""
    tool = "tool peek(walk: Walk):\n    if walk.day == today + 1:\n        return walk.dog.chip\n    return ''\n"
    lines = WALK, 'ask "If {w} is in ten days or less, note the chip of its dog on it, and else pay for it."'
    lines += ">peek(w)", ">if get_walk(w).day <= today + 10:", ">    annotate(w, w.dog.chip)", ">else:", ">    pay(w)"
    world = kennel(*lines, "goal g: w.note == w.dog.chip if w.day <= today + 10 else w.is_paid", before=tool)
    (error,) = [each for each in world_check.check(world).diagnostics if each.severity == "error"]
    assert re.search(r"only \d+ of \d+ tasks take the branch that calls `annotate`", error.message), error.message
    assert "w.dog.chip" in error.span.text and error.fix and any("prompt" in note for note in error.notes)


def test_branches_that_call_one_tool_are_named_apart():
    lines = WALK, 'ask "Note soon on {w} if it is in ten days or less, and else note later."'
    lines += ">if get_walk(w).day <= today + 10:", '>    annotate(w, "soon")', ">else:", '>    annotate(w, "later")'
    world = kennel(*lines, 'goal g: w.note == ("soon" if w.day <= today + 10 else "later")')
    taken = world_check.check(world, lazy=True).lazy.branches["it"]
    assert len(taken) == 2 and all(re.fullmatch(r"annotate \(line \d+\)", name) for name in taken)
    assert min(taken.values()) > taken.total() / 3


def test_one_intents_bug_hides_nothing_about_the_others():
    others = """intent spin:
    given w: Walk
    ask "Spin {w}."
    solve:
        while not get_walk(w).is_paid:
            pass
        pay(w)
    goal g: w.is_paid
intent flag:
    given w: Walk
    ask "Flag {w}."
    solve:
        annotate(w, "P-1")
    goal g: w.note == "P-1"
"""
    found = world_check.check(kennel(*paying(PAID), before=others))
    assert [each.message.split(":")[0] for each in found.diagnostics] == [
        "a task of `spin` can't be drawn",
        "`flag` never gives a task",
    ]
    assert found.intents == {"spin": False, "flag": False, "it": True}
