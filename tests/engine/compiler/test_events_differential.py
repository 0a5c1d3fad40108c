"""Random events and random agents, on the machine and in the oracle."""

import json
from datetime import datetime, timedelta

from hypothesis import note

from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import write
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring.authorship import own_changes
from paracosm.engine.task import Call, Task
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK
from paracosm.grammar.program import Field
from tests.engine.compiler.test_differential import assert_same_call, assert_same_state, seeded
from tests.oracle.events import EventOracle
from tests.oracle.state import Stopped
from tests.support.worlds import value_of, world_of

EPOCH = datetime(1970, 1, 1)
HEADER = """\
entity Box:
    key code: int
    count: int = 0
    label: text = ""
    seen: date?
invariant small(box: Box):
    require box.count < 6 else "Too many."
tool put(box: Box, count: int):
    box.count = count
    return now
tool name(box: Box, label: text):
    box.label = label + "!"
    box.seen = today
tool add(code: int):
    create Box(code=code)
data boxes:
    for code in range(3):
        create Box(code=code)
intent anything:
    given box: Box
    secret side: bool
"""
CONDITIONS = [
    "True",
    "side",
    "box.count == 1",
    "box.count != 1",
    "Box[1].count > 1",
    "len(Box) > 3",
    "box.label == 'a!'",
]
DELAYS = ["minutes(0)", "minutes(1)", "minutes(30)", "minutes(30)", "hours(box.count)", "hours(20)"]
ACTIONS = [
    *("box.count = 1", "box.count += 2", "Box[1].count = box.count", "box.label = 'a' + '!'", "box.seen = today"),
    *("create Box(code=10 + len(Box))", "list(Box)[-1].count += 1", "Box[2].count = 4 // box.count"),
]


def random_world(random):
    lines = []
    for number in range(random.randint(2, 5)):
        is_users = number == 1 or (number > 1 and random.random() < 0.2)
        head = f'user_tool e{number} "do it"' if is_users else f"reaction e{number}"
        trigger = f'cues "{random.choice(["red", "blue"])}"' if is_users else f"after {random.choice(DELAYS)}"
        lines += [f"event {head}:", f"    when {random.choice(CONDITIONS)}", f"    {trigger}", "    do:"]
        lines += [f"        {each}" for each in random.sample(ACTIONS, 2)]
        lines.append(f'        return "e{number} {{side}} {{box.count}} {{today}}"')
    lines += ['ask "See to {box}."', "solve:", "    wait()", '    say("red")', "goal any: True"]
    return HEADER + "".join(f"    {line}\n" for line in lines)


def episode_of(universe, side):
    texts = dict.fromkeys(("id", "shape", "system", "prompt", "withheld", "users"), "")
    return Task(
        **texts,
        **{"kind": "action", "hops": 0, "intent": "anything", "twin": None, "services": [], "graph": None},
        **{"solution": [Call("finish", {})], "max_calls": 99, "max_refusals": 99, "universe": universe},
        givens=json.dumps({"box": 1, "side": side}),
    ).start()


@routine
def write_own_changes() -> None:
    for cell in own_changes(Listing.CELLS):
        write(f"{cell} ")


def own_changes_in(episode):
    world = episode.universe.world
    cells = map(int, episode._run(routine_for(world.code, write_own_changes), source="").split())
    owners = [(world.layout.owners[cell >> ROW_BITS], cell & ROW_MASK) for cell in cells]
    return {(x.entity.name, row, x.name) if isinstance(x, Field) else (x.name, row, None) for x, row in owners}


def assert_same_turn(result, act, agree):
    try:
        expected = act()
    except Stopped:
        assert not result.ok
    else:
        assert agree(value_of(result), expected), (result, expected)


def step(random, episode, oracle):
    kind, box = random.random(), random.choice(episode.query("list(Box)"))
    if kind < 0.35:
        until = random.choice([None, oracle.now + 60 * random.choice([-5, 0, 1, 29, 30, 31, 120, 1500])])
        result = episode.call("wait", {"until": until and (EPOCH + timedelta(seconds=until)).isoformat()})
        assert_same_turn(result, lambda: oracle.wait(until), lambda own, notices: own["happened"] == notices)
    elif kind < 0.5:
        text = random.choice(["Red.", "the blues", "red or blue", "tired"])
        result = episode.call("say", {"text": text})
        assert_same_turn(result, lambda: oracle.say(text), lambda own, reply: own == reply if reply else own[0] != "e")
    else:
        calls = [("put", {"box": box, "count": random.randint(0, 2)}), ("add", {"code": random.randint(3, 5)})]
        calls += [calls[0], ("name", {"box": box, "label": random.choice("ab")})]
        assert_same_call(episode, oracle, *random.choice(calls))


@seeded(20)
def test_random_events_agree_with_the_oracle(random):
    note(source := random_world(random))
    universe = world_of(source).populate(size=0)
    for side in (False, True) * 2:
        episode = episode_of(universe, side)
        start = (datetime.fromisoformat(episode.query("now")) - EPOCH) // timedelta(seconds=1)
        oracle = EventOracle(universe, universe.world.program.intents["anything"], [1, side], start)
        for _ in range(14):
            step(random, episode, oracle)
            assert datetime.fromisoformat(episode.query("now")) == EPOCH + timedelta(seconds=oracle.now)
            assert_same_state(episode, oracle)
            assert own_changes_in(episode) == oracle.own_changes()
            episode = episode.fork()
