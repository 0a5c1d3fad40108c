"""The warnings that `check` gives about tools, fields and intents that are no use to an agent."""

import pytest

import paracosm
from paracosm.generators.lint import tool_fuzzer, world_check
from tests.support.worlds import world_of

SAFES = """
entity Safe:
    key code: id "S-{4}"
    pin: text
    cash: int
    is_open: bool = False
entity Receipt:
    key number: id "R-{6}"
data safes:
    for _ in range(size):
        create Safe(pin=draw.digits(8), cash=draw.int(1, 90))
tool look(safe: Safe):
    return safe{cash, is_open}
tool unlock(safe: Safe, pin: text):
    require pin == safe.pin else "Wrong."
    safe.is_open = True
"""
NEVER = (
    'tool rob(safe: Safe):\n    require safe.cash > 70 else "Poor."\n    require safe.cash > 90 else "Too little."\n'
)


def warnings(source, before=SAFES, **others):
    findings = world_check.check(world_of(before + source, **others), play=True)
    assert findings.ok, findings.diagnostics[0].render()
    return findings.diagnostics


def the_error(source):
    (found,) = world_check.check(world_of(SAFES + source), play=True).diagnostics
    assert found.severity == "error"
    return found


def test_a_tool_that_never_succeeds_is_shown_at_the_check_that_no_call_passes():
    (found,) = warnings(NEVER)
    assert found.message == "no random call of `rob` succeeds; those that get furthest are mostly told: Too little."
    assert "safe.cash > 90" in found.source_line
    assert [each.render() for each in warnings(NEVER)] == [found.render()]


@pytest.mark.parametrize(
    "source",
    [
        'tool empty(safe: Safe):\n    require safe.is_open else "Locked."\n',
        'tool say(word: text, n: int):\n    require word == "sesame" and n == 4711 else "No."\n',
        "tool buy():\n    create Receipt()\ntool refund(receipt: Receipt):\n    delete receipt\n",
        'tool hint():\n    return {"n": today.year * 977}\ntool guess(n: int):\n'
        '    require n == today.year * 977 else "No."\n',
        'tool odd(n: int):\n    require n * 7 == 8638 else "No."\nexample "it can":\n    odd(1234)\n',
        'tool odd(safe: Safe, n: int):\n    require n * 7 == 8638 else "No."\n    safe.cash = n\n'
        'tool after(safe: Safe):\n    require safe.cash > 1000 else "No."\n'
        'intent fill:\n    given safe: Safe\n    ask "Put 1234 in {safe}."\n    solve:\n        odd(safe, 1234)\n'
        "    goal full: safe.cash == 1234\n",
        'user: Safe\ntool boast():\n    require user.cash > 80 else "No."\n',
    ],
    ids=["an earlier write", "a constant", "a new row", "a result", "an example", "a solution", "another user"],
)
def test_a_tool_gets_its_chance(source):
    assert [each.render() for each in warnings(source)] == []


def test_an_example_that_expects_a_refusal_vouches_for_nothing():
    assert len(warnings(NEVER + 'example "no":\n    expect refused(rob(list(Safe)[0]))\n')) == 1


def test_a_tool_whose_rows_never_exist():
    (found,) = warnings("tool refund(receipt: Receipt):\n    delete receipt\n")
    assert found.message == "`refund` can't be called: there is no Receipt to give it"


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("return safe.cash // n", "division by zero"),
        ("return [1, 2][n]", "a position is out of range"),
        ("while True:\n        n = 1 - n", "it ran out of fuel"),
    ],
)
def test_a_fault_is_reported_once_with_its_arguments(body, fault):
    (found,) = warnings(f"tool share(safe: Safe, n: int):\n    {body}\n")
    assert found.message == f"`share` can fail without telling the agent why: {fault}"
    assert 'the arguments were {"safe":"S-' in found.fix


def test_only_named_services_are_judged():
    assert (
        warnings("use safes\ntool hello():\n    return 1\n", "", safes=SAFES + NEVER + "entity E:\n    n: int\n") == []
    )


def test_an_external_tool_is_never_called(tmp_path):
    (path := tmp_path / "safes.world").write_text(SAFES + NEVER + "external tool alarm(n: int) -> int\n")
    calls = []
    world = paracosm.load(path, {"alarm": lambda n: calls.append(n) or n})
    assert len(world_check.check(world, play=True).diagnostics) == 1 and calls == []


def test_a_large_universe_is_not_played_in():
    world = world_of(SAFES + NEVER)
    assert world_check.check(world, [world.populate(size=tool_fuzzer.MAX_ROWS + 1)], play=True).diagnostics == []


def test_a_tool_that_only_wants_a_form_of_text_is_not_warned_of():
    assert not warnings('tool call(phone: text):\n    require len(phone) == 12 and phone[0] == "+" else "Bad."\n')


def test_playing_must_be_asked_for():
    assert world_check.check(world_of(SAFES + NEVER)).diagnostics == []


@pytest.mark.parametrize(
    ("field", "rest", "message"),
    [
        ("", "", "and nothing reads it"),
        ('        says "the age of {}"\n', "", "though it has a `says`"),
        ("", 'derive Safe.twice = 2 * self.age\n    says "twice {}"\n', "though Safe.twice has a `says`"),
        ("", 'policy old "No.":\n    forbid unlock where safe.age > 3\n', "though the policy `old` depends on it"),
        ("", "derive Safe.twice = 2 * self.age\n", None),
        ("", 'example "young":\n    expect list(Safe)[0].age == 1\n', None),
        ("", "tool note(safe: Safe, age: int):\n    safe.age = age\n", None),
        ('        says "the age of {}"\n', "tool is_old(safe: Safe):\n    return safe.age > 3\n", None),
        ('        says "the age of {}"\n', "external tool inspect(safe: Safe) -> int\n", None),
    ],
)
def test_fields_that_no_tool_reveals(field, rest, message):
    found = warnings(rest, SAFES.replace("    cash: int\n", f"    cash: int\n    age: int = 1\n{field}"))
    assert [each.message for each in found] == [f"no tool reveals Safe.age, {message}"] * bool(message)
    assert all(each.source_line == "    age: int = 1" for each in found)


@pytest.mark.parametrize(
    ("given", "solve", "last", "reason"),
    [
        ("Safe where safe.cash > 90", "look(safe)", "answer safe.cash", "satisfies the `where`"),
        ("Safe", "look(safe)", "answer safe.pin", "shows Safe.pin"),
        ("Safe", 'unlock(safe, "1")', "goal g: safe.is_open", "Wrong."),
        ("Safe", "look(safe)", "answer safe.cash // 0", "division by zero"),
    ],
)
def test_an_intent_that_never_gives_a_task(given, solve, last, reason):
    lines = (
        f'intent try:\n    given safe: {given}\n    ask "Do 1 to {{safe}}."\n    solve:\n        {solve}\n    {last}\n'
    )
    found = the_error(lines)
    assert "`try` never gives a task" in found.message and reason in found.render()


SHUT = 'tool shut(safe: Safe):\n    safe.cash = 0\nintent empty:\n    given safe: Safe\n    ask "Empty {safe}."\n'
SHUT += "    solve:\n        shut(safe)\n    goal g: safe.cash == 0\n"


def test_a_row_that_the_request_shows_only_by_its_fields():
    found = the_error(SHUT.replace("{safe}", "{safe.pin}"))
    assert "never gives a task" in found.message and "as {safe}" in found.fix


@pytest.mark.parametrize(("limit", "count"), [(50, 0), (90, 1)])
def test_a_policy_that_never_applies(limit, count):
    found = warnings(f'{SHUT}policy rich "No.":\n    forbid shut where safe.cash > {limit}\n')
    assert [each.message for each in found] == ["the policy `rich` never gives a refusal of `empty`"] * count


def test_a_policy_that_applies_but_whose_refusals_are_dropped():
    policies = (f'policy {name} "No.":\n    forbid shut where safe.cash > 50\n' for name in ("rich", "heavy"))
    found = warnings(SHUT + "".join(policies))
    assert found and all("and so does another" in each.message and "exclude" in each.fix for each in found)


@pytest.mark.parametrize("name", ["harbour", "retail", "bank"])
def test_shipped_worlds_have_no_warnings(name):
    assert world_check.check(paracosm.load(name), play=True).diagnostics == []


@pytest.mark.parametrize("line", ['"{1 // (self.cash - 7)}"', 'while self.cash == 7:\n        "Again."'])
def test_an_article_that_cannot_be_written_is_an_error(line):
    (found,) = world_check.check(world_of(f"{SAFES}article Safe:\n    {line}\n"), play=True).diagnostics
    assert found.severity == "error" and "an article can't be written" in found.message
