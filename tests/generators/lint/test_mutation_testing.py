"""`paracosm check --mutate`."""

import json

import pytest
from typer.testing import CliRunner

import paracosm
from paracosm.cli import app
from paracosm.generators.lint import world_check
from paracosm.generators.lint.mutation_operators import mutants_of

TILL = """
service till "A till."

enum State: open, shut

entity Drawer:
    key code: id "D-{4}"
    cash: int
    state: State

def bonus(amount: int) -> int:
    return amount + 2

tool get_drawer(drawer: Drawer):
    "Show a drawer."
    return drawer{code, cash, state}

tool pay_in(drawer: Drawer, amount: int):
    "Pay in."
    require amount <= 50 else "At most {49 + 1}."
    drawer.cash += bonus(amount)
    shown = drawer.cash - 7
    return {"cash": shown, "big": amount > 9}

data drawers:
    for _ in range(20):
        create Drawer(cash=bonus(draw.int(0, 90)), state=open)
"""
INTENT = """
intent top_up:
    given drawer: Drawer
    given amount = draw.int(10, 40)
    ask "Pay {amount} into {drawer}."
    solve:
        pay_in(drawer, amount)
    goal paid: drawer.cash == old(drawer.cash) + amount + 2
"""
EXAMPLE = """
example "the limit":
    pay_in([d for d in Drawer][0], 50)
    expect refused(pay_in([d for d in Drawer][0], 51))
"""
LIMIT = {"this `require` is dropped", "`<=` becomes `<`", "`50` becomes `51`"}
BONUS = {"`+` becomes `-`", "`2` becomes `3`"}
STORE = {"this assignment is dropped", "`+=` becomes `-=`"}


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "till.world").write_text(text, encoding="utf-8")
        return str(tmp_path / "till.world")

    return write


@pytest.mark.parametrize(
    ("text", "survivors"),
    [
        pytest.param(TILL, LIMIT | BONUS | STORE, id="data that shares a def catches nothing"),
        pytest.param(TILL + INTENT, LIMIT, id="a goal catches wrong values"),
        pytest.param(TILL + EXAMPLE, BONUS | STORE, id="an example catches limits"),
        pytest.param(TILL + INTENT + EXAMPLE, set(), id="both"),
        pytest.param(TILL + INTENT.replace("amount + 2", "bonus(amount)"), LIMIT | BONUS, id="a goal shares the bug"),
        pytest.param(
            TILL + INTENT.replace("draw.int(10, 40)", "50"), LIMIT - {"`<=` becomes `<`"}, id="an intent dries up"
        ),
    ],
)
def test_survivors_are_what_nothing_notices(write, text, survivors):
    findings = world_check.check(paracosm.load(write(text)), mutate=True)
    assert findings.ok and {each.fix for each in findings.diagnostics} == survivors
    assert (findings.mutants["till"].caught, findings.mutants["till"].total) == (7 - len(survivors), 7)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("d.state = shut", ["this assignment is dropped", "`shut` becomes `open`"]),
        ("delete d", ["this `delete` is dropped"]),
        ("create Drawer(cash=a, state=d.state)", ["this `create` is dropped", "`a` becomes `b`"]),
        ("return create Drawer(cash=4, state=d.state)", ["`4` becomes `5`"]),
        ("same = d\n    delete same", ["this `delete` is dropped"]),
        ("if yes:\n        delete d", ["this condition is negated", "this `delete` is dropped"]),
        ("if not yes:\n        return\n    delete d", ["this `not` is dropped", "this `delete` is dropped"]),
        ("delete d\n    if yes:\n        return 1\n    return a - b", ["this `delete` is dropped"]),
        (
            "delete min(Drawer, key=lambda x: x.cash)",
            ["this `delete` is dropped", "`min` becomes `max`", "`x` becomes `d`"],
        ),
        (
            "delete sorted(Drawer, key=lambda d: d.cash)[0]",
            ["this `delete` is dropped", "this order is reversed", "`0` becomes `1`"],
        ),
        ("delete min(Drawer, key=lambda d: (d.cash, d.code))", ["this `delete` is dropped", "this order is reversed"]),
        (
            'x = first(Drawer)\n    require x != None else "No."\n    delete x',
            ["`!=` becomes `==`", "this `delete` is dropped"],
        ),
        (
            "if yes or d.cash != 3:\n        delete d",
            [
                "this condition is negated",
                "`or` becomes `and`",
                "`!=` becomes `==`",
                "`3` becomes `4`",
                "this `delete` is dropped",
            ],
        ),
    ],
)
def test_each_operator(write, body, expected):
    text = f'{TILL}\ntool act(d: Drawer, a: int, b: int, yes: bool):\n    "Act."\n    {body}\n'
    world = paracosm.load(write(text))
    assert sorted(each.description for each in mutants_of(world.program) if each.function.name == "act") == sorted(
        expected
    )


def test_the_world_is_left_as_it_was(write):
    world = paracosm.load(write(TILL + INTENT))
    world_check.check(world, mutate=True)
    episode = world.populate().start()
    drawer = episode.state()["Drawer"][0]
    paid = episode.call("pay_in", {"drawer": drawer.code, "amount": 50})
    assert json.loads(paid.text)["cash"] == drawer.cash + 45
    assert not episode.call("pay_in", {"drawer": drawer.code, "amount": 51}).ok


def test_the_command_warns_and_exits_with_zero(write):
    path = write(TILL + INTENT)
    result = CliRunner().invoke(app, ["check", path, "--mutate"])
    assert result.exit_code == 0 and "till: caught 4 of 7 planted bugs (57%)" in result.output
    report = json.loads(CliRunner().invoke(app, ["check", path, "--mutate", "--json"]).stdout)
    assert report["ok"] and report["mutants"] == {"till": {"caught": 4, "total": 7}}
    assert {(each["severity"], each["source"].split()[0]) for each in report["diagnostics"]} == {("warning", "require")}


def test_nothing_is_planted_in_a_world_that_fails(write):
    findings = world_check.check(paracosm.load(write(TILL + EXAMPLE.replace("51", "5"))), mutate=True)
    assert not findings.ok and not findings.mutants
