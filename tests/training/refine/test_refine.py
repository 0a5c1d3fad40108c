"""`refine`, with faults planted in a world and an agent that believes what it reads."""

import json
import random
import re
from pathlib import Path

import pytest

import paracosm
from paracosm.adapters.diagnosis.fault_sites import TaskSites
from paracosm.training.refine.fault_localisation import log_fisher
from paracosm.training.refine.findings import examine
from tests.cli.test_cli import run  # noqa: F401
from tests.support.paths import TEST_WORLDS
from tests.support.possessives import with_of
from tests.support.worlds import files, world_of

DEPOT = (TEST_WORLDS / "depot.world").read_text()
SMALL = {"size": 40, "hops": "0-2", "questions": "intent", "workers": 1}
MISLEADING = ("Please flag {crate} as fragile.", "Please flag {crate} as urgent.")
TWINS = """data returns:
    for crate in list(Crate):
        create Crate(label="{crate.label} ", origin=draw.one(Bay), destination=draw.one(Bay), weight=crate.weight)

policy shut"""


def reader(task):
    """It sees the prompts, the tools' descriptions and their replies, and never the solution."""
    episode, calls = task.start(), []

    def call(name, **arguments):
        calls.append({"name": name, "arguments": arguments})
        return json.loads(episode.call(name, arguments).text)

    def find(phrase):
        phrase = with_of(phrase)
        if named := re.fullmatch(r"(?:crate|bay) (\S+)", phrase):
            return named[1]
        if labelled := re.fullmatch(r"the crate whose label is (.+)", phrase):
            return call("find_crate", label=labelled[1].strip('" '))
        word, inner = re.fullmatch(r"the (\w+) of (.+)", phrase).groups()
        return call("get_crate", crate=find(inner))["origin" if word in ("origin", "source") else "destination"]

    ending = {}
    if asked := re.fullmatch(r"(?:Mark|Please flag) (.+) as (\w+)\.", task.prompt):
        call("mark_crate", crate=find(asked[1]), mark=asked[2])
    elif asked := re.fullmatch(r"Hold (.+) for (\d+) (days|weeks)\.", task.prompt):
        extra = any("Add one" in tool["description"] for tool in task.tools)
        call("hold_crate", crate=find(asked[1]), days=int(asked[2]) * (7 if asked[3] == "weeks" else 1) + extra)
    elif asked := re.fullmatch(r"Open (.+)\.", task.prompt):
        crate, limit = find(asked[1]), re.search(r"over (\d+) kg", task.system)
        if limit and call("get_crate", crate=crate)["weight"] > int(limit[1]):
            ending = {"declined": [{"policy": "shut", "row": crate}]}
        else:
            call("open_crate", crate=crate)
    else:
        ending = {
            "answer": call("get_bay", bay=find(re.fullmatch(r"On which floor is (.+)\?", task.prompt)[1]))["floor"]
        }
    call("finish", **ending)
    return calls


def slipping(chance, seed=0):
    rng = random.Random(seed)

    def agent(task):
        calls = reader(task)
        if rng.random() >= chance:
            return calls
        last = calls[-1 if "answer" in calls[-1]["arguments"] else -2]
        crate = last["arguments"].get("crate")
        if last["name"] == "get_crate":
            return [{"name": "open_crate", "arguments": {"crate": crate}}]
        if last["name"] == "open_crate":
            return [{"name": "finish", "arguments": {"declined": [{"policy": "shut", "row": crate}]}}]
        name, value = list(last["arguments"].items())[-1]
        last["arguments"][name] = "urgent" if name == "mark" else value + 1
        return calls

    return agent


def declining(task):
    crate = next((call["arguments"]["crate"] for call in reader(task)[::-1] if "crate" in call["arguments"]), None)
    return [{"name": "finish", "arguments": {"declined": [{"policy": "shut", "row": crate}]}}]


def lawless(task):
    calls = reader(task)
    declined = calls[-1]["arguments"].get("declined")
    return [{"name": "open_crate", "arguments": {"crate": declined[0]["row"]}}] if declined else calls


def solving(task):
    return [dict(vars(call)) for call in task.solution]


def depot(folder, *edits, tasks=160, **options):
    text = DEPOT
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / "depot.world").write_text(text)
    return paracosm.generate(folder / "depot.world", tasks, out=folder / "run", **SMALL | options)


def roll(dataset, agent, trials=3, tasks=None):
    path = dataset.path.with_suffix(".jsonl")
    lines = [{"id": task.id, "calls": agent(task)} for task in tasks or dataset for _ in range(trials)]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def accused(found):
    return [(each["kind"], each["atom"]) for each in found["suspects"]]


def shards(dataset):
    return {shard.environment: files(dataset.path / "shards" / shard.name) for shard in dataset.described.shards}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return depot(tmp_path_factory.mktemp("sound"))


@pytest.fixture(scope="module")
def misworded(tmp_path_factory):
    return depot(tmp_path_factory.mktemp("misworded"), MISLEADING, tasks=240, environments=12)


@pytest.mark.parametrize("repair", ["fix.world", "depot.world"])
def test_a_misleading_wording_is_named_and_replacing_it_leaves_the_other_shards(run, misworded, tmp_path, repair):  # noqa: F811
    intent = re.search(r"intent protect:\n(    .*\n)+", DEPOT)[0]
    Path(repair).write_text(f"use depot\nreplace {intent}" if repair == "fix.world" else DEPOT)
    source, rollouts = files(misworded.path), roll(misworded, reader, trials=1)
    options = ["--patch", repair, "--out", "next", "--workers", 1, "--json"]
    before = json.loads(run("refine", misworded.path, rollouts, *options).out)
    assert accused(before) == [("intent", "depot/intent/protect")]
    (suspect,) = before["suspects"]
    assert MISLEADING[1] in suspect["part"] and not suspect["alternatives"]
    assert suspect["tasks"] == [at for at, task in enumerate(misworded) if "urgent" in task.prompt]

    repaired = paracosm.open_dataset(tmp_path / "next")
    after = examine(repaired, roll(repaired, reader, trials=1))
    assert before["solved"] == 240 - len(suspect["tasks"]) < 230 and after["solved"] == 240 and not after["suspects"]
    lacking = {at for at in range(12) if "depot/intent/protect" in misworded.reader(at).world.omitted}
    old, new = shards(misworded), shards(repaired)
    assert {at for at in old if old[at] == new[at]} == lacking and 0 < len(lacking) == before["next"]["kept"]
    assert files(misworded.path) == source


def test_the_report_reads_well(run, misworded):  # noqa: F811
    printed = run("refine", misworded.path, roll(misworded, slipping(0.1), trials=2)).out
    assert "Suspect intent atom: depot/intent/protect (depot.world:" in printed
    assert 'gave mark_crate\'s `mark` "urgent" in place of "fragile"' in printed
    assert printed.count("Suspect ") == 1 and len(printed.splitlines()) < 30


@pytest.mark.parametrize(
    ("edit", "kind", "atom", "mistake"),
    [
        (("over 70 kg", "over 20 kg"), "rule", "policy/shut", "declined under `shut`"),
        (("policy shut", TWINS), "data", "data/returns", "nearly the same name"),
        (("the destination of {}", "the source of {}"), "server", "entity/Crate", "another row"),
        (("for some days.", "for some days. Add one for today."), "server", "tool/hold_crate", "off by +1"),
    ],
)
def test_a_fault_in_each_kind_of_atom_is_named_among_slips(tmp_path, edit, kind, atom, mistake):
    dataset = depot(tmp_path, edit, tasks=200)
    found = examine(dataset, roll(dataset, slipping(0.05)))
    assert accused(found) == [(kind, f"depot/{atom}")] and mistake in found["suspects"][0]["mistake"]


def test_two_faults_dont_hide_each_other(tmp_path):
    dataset = depot(tmp_path, MISLEADING, ("over 70 kg", "over 20 kg"))
    found = examine(dataset, roll(dataset, reader))
    assert sorted(accused(found)) == [("intent", "depot/intent/protect"), ("rule", "depot/policy/shut")]


def test_an_atom_that_only_some_environments_keep_is_blamed_for_what_it_does_to_an_intent(tmp_path):
    dataset = depot(tmp_path, ("be opened.", "be opened. Write urgent for fragile."), tasks=240, environments=12)

    def obedient(task):
        calls = json.dumps(reader(task))
        return json.loads(calls.replace("fragile", "urgent") if "urgent for fragile" in task.system else calls)

    assert accused(examine(dataset, roll(dataset, obedient, trials=1))) == [("rule", "depot/policy/shut")]


@pytest.mark.parametrize("trials", [1, 3])
@pytest.mark.parametrize(
    "agent",
    [lambda task: [], declining, lawless, slipping(0.3), slipping(0.8), lambda task: slipping(0.4, task.id)(task)],
    ids=["idle", "declining", "lawless", "slips", "many slips", "the same slips each time"],
)
def test_a_weak_agent_accuses_nothing(sound, agent, trials):
    found = examine(sound, roll(sound, agent, trials))
    assert found["solved"] < 0.9 * found["rollouts"] and not found["suspects"]


@pytest.mark.parametrize("agent", [lambda task: [], declining, lawless])
def test_what_an_agent_can_never_do_is_hard_and_not_suspect(sound, agent):
    assert {task["verdict"] for task in examine(sound, roll(sound, agent))["tasks"]} <= {"hard", "solved"}


def test_scattered_failures_are_hard_and_agreeing_ones_suspect(sound):
    holds = [task.id for task in sound if task.intent == "hold"]
    agreed, rng = next(task.id for task in sound if task.intent == "quarantine"), random.Random(0)

    def agent(task):
        calls = reader(task)
        if task.id in (*holds, agreed):
            calls[-2]["arguments"]["days"] += 1 if task.id == agreed else rng.randint(1, 1000)
        return calls

    found = examine(sound, roll(sound, agent))
    unsolved = {task["id"]: task["verdict"] for task in found["tasks"] if task["verdict"] != "solved"}
    assert unsolved == dict.fromkeys(holds, "hard") | {agreed: "suspect"} and not found["suspects"]


def test_weights_favour_what_is_sometimes_solved_and_the_settings_remake_the_dataset(run, sound, tmp_path):  # noqa: F811
    coin = slipping(0.5)
    agents = {"hold": coin, "protect": lambda task: []}
    rollouts = roll(sound, lambda task: agents.get(task.intent, reader)(task), trials=4)
    assert "5  depot/intent/hold" in run("refine", sound.path, rollouts, "--out", "next").out
    settings = json.loads(Path("next/settings.json").read_text())
    assert settings["weights"] == {"depot/intent/hold": 5}
    counts = [each.manifest["statistics"]["intents"]["hold"] for each in (sound, paracosm.open_dataset("next"))]
    assert counts[1] > 2 * counts[0]
    paracosm.generate(**settings, out="again")
    assert files(tmp_path / "again") == {n: c for n, c in files(tmp_path / "next").items() if n != "settings.json"}


def test_a_repair_keeps_earlier_patches_weights_and_staging(run, tmp_path):  # noqa: F811
    first = depot(tmp_path, tasks=20, weights={"depot/intent/hold": 3}, failures=0.2)
    Path("a.world").write_text('use depot\nreplace tool get_bay(bay: Bay):\n    "Show one."\n    return bay{floor}\n')
    Path("b.world").write_text('use depot\nreplace policy shut "No.":\n    forbid open_crate where crate.weight > 50\n')
    run("refine", "run", roll(first, solving, 1), "--patch", "a.world", "--out", "second")
    Path("a.world").unlink()
    Path("depot.world").unlink()
    run("refine", "second", roll(paracosm.open_dataset("second"), solving, 1), "--patch", "b.world", "--out", "third")
    third = paracosm.open_dataset("third")
    assert third.manifest["patches"] == ["a", "b"] and third.manifest["weights"] == {"depot/intent/hold": 3}
    assert third.staging.failures == 0.2 and "shut: No." in third[0].system


def test_a_file_that_no_environment_has_is_not_needed_again(run, tmp_path):  # noqa: F811
    pool = [tmp_path / f"{name}.world" for name in ("depot", "yard")]
    for path in pool:
        path.write_text(DEPOT.replace("service depot", f"service {path.stem}"))
    dataset = paracosm.generate(pool, 4, out="run", environments=1, combine=1, **SMALL)
    for path in pool:
        path.unlink()
    assert "Kept 1 of 1 shard" in run("refine", "run", roll(dataset, solving, 1), "--out", "next", "--workers", 1).out


def test_a_bad_request_names_its_cause_and_leaves_nothing(run, sound):  # noqa: F811
    source, command = files(sound.path), ["refine", sound.path, roll(sound, reader, 1, sound[:3])]
    Path("typo.world").write_text('use depot\nreplace policy shot "No.":\n    forbid open_crate where True\n')
    error = run(*command, "--patch", "typo.world", "--out", "next", status=1).err
    assert "--> typo.world:2:" in error and error.count("error:") == 1 and not Path("next").exists()
    assert "needs --out" in run(*command, "--patch", "typo.world", status=1).err
    assert "holds other files" in run(*command, "--out", ".", status=1).err
    for inside in (sound.path, sound.path / "shards" / "next"):
        assert "never changed" in run(*command, "--out", inside, status=1).err
    assert files(sound.path) == source and Path("typo.world").exists()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    out = tmp_path_factory.mktemp("mixed") / "run"
    options = {"kinds": "workflow=3,question=1", "questions": "attribute", "services": 1, "steps": 2, "hops": 1}
    return paracosm.generate("harbour", 40, out=out, workers=1, **options)


def only_failure(dataset, task, calls):
    (found,) = examine(dataset, roll(dataset, lambda _: calls, 1, [task]))["tasks"]
    (failure,) = found["failures"]
    return failure["call"], failure["atom"], failure["mistake"]


def test_a_workflow_is_traced_to_the_first_step_that_went_wrong(mixed):
    task = next(task for task in mixed if task.intent == "book_cheapest+total_fees")
    calls = json.loads(json.dumps(solving(task)))
    calls[-1]["arguments"]["answer"] = -1
    assert only_failure(mixed, task, calls) == (len(calls), "harbour/intent/total_fees", "gave another answer")
    at = next(at for at, call in enumerate(calls) if call["name"] == "book_stay")
    assert only_failure(mixed, task, calls[:at])[::2] == (None, "stopped with the request undone")
    calls[at]["arguments"]["nights"] += 1
    assert only_failure(mixed, task, calls)[:2] == (at + 1, "harbour/intent/book_cheapest")


LINK = """
entity {own}:
    key code: id "{own}-{{5}}"
    locked: bool
    moved: bool = False
    next: {other}?
        says "the {other} after {{}}"
tool get_{name}(row: {own}):
    return row{{locked, next}}
tool move_{name}(row: {own}):
    row.moved = True
policy locked_{name} "Don't move a locked {name}.":
    forbid move_{name} where row.locked
intent shift_{name}:
    given row: {own}
    ask "Please move {{row}}."
    solve:
        move_{name}(row)
    goal moved: row.moved
data {name}s:
    for _ in range(60):
        create {own}(locked=draw.chance(40), next=draw.maybe({other}))
"""


def test_each_forbidden_step_of_a_workflow_is_traced_to_its_own_policy(tmp_path):
    links = [("Van", "Van"), ("Cart", "Van"), ("Crate", "Cart")]
    world = world_of("".join(LINK.format(own=own, name=own.lower(), other=other) for own, other in links))
    tasks = paracosm.generate(
        world, 100, kinds="workflow", services=1, steps=3, hops=0, out=tmp_path / "run", workers=1
    )
    task = next(task for task in tasks if len(task.plan.declined) == 2)
    first, last = task.solution[-1].arguments["declined"]
    atom = f"test/policy/{last['policy']}"

    steps = [step for step in task.steps if step.outcome == "forbidden"]
    assert [(due.step, due.policy.name) for due in TaskSites(task).forbidden] == [
        *zip(steps, (first["policy"], last["policy"]), strict=True)
    ]

    def failure(declined, *more):
        finish = {"name": "finish", "arguments": {"declined": declined}}
        return only_failure(tasks, task, [*solving(task)[:-1], *more, finish])[1:]

    assert failure([first]) == (atom, "stopped without declining")
    assert failure([first, last | {"row": "P-0"}]) == (atom, "declined another row")
    doing = {"name": steps[1].intent.name.replace("shift", "move"), "arguments": {"row": last["row"]}}
    assert failure([first], doing) == (atom, f"did what `{last['policy']}` forbids")


def test_a_refused_call_that_names_the_right_rows_has_not_lost_the_way(mixed):
    task = next(task for task in mixed if task.intent == "book_cheapest+total_fees")
    call = json.loads(json.dumps(next(call for call in solving(task) if call["name"] == "book_stay")))
    call["arguments"]["nights"] += 40
    before = solving(task)[: [each.name for each in task.solution].index("book_stay")]
    looks = [each for each in before if call["arguments"]["ship"] not in each["arguments"].values()]
    assert only_failure(mixed, task, [*looks, call])[2] == "gave book_stay's `nights` a value that is off by +40"


def test_a_search_is_traced_to_the_hop_at_which_it_stopped(tmp_path):
    options = {"kinds": "question", "questions": "chain", "hops": 3, "size": 60, "workers": 1}
    dataset = paracosm.generate("kinship", 1, out=tmp_path / "run", **options)
    calls = [solving(dataset[0])[0], {"name": "finish", "arguments": {"answer": "nobody"}}]
    call, atom, mistake = only_failure(dataset, dataset[0], calls)
    assert (call, mistake) == (2, "reached another row") and atom.startswith(("kinship/entity/", "kinship/derive/"))


def test_a_generic_question_is_traced_to_the_phrase_that_words_it(mixed):
    task = next(task for task in mixed if task.intent.startswith("attribute__Ship") and "balance of" in task.prompt)
    calls = [*solving(task)[:-1], {"name": "finish", "arguments": {"answer": -1}}]
    assert only_failure(mixed, task, calls) == (len(calls), "harbour/entity/Ship", "gave another answer")


def test_staging_is_seen_through(tmp_path):
    dataset = depot(tmp_path, tasks=20, hops=1, tools="catalogue", failures=0.5, planted=1)
    task = next(task for task in dataset if task.intent == "hold")
    calls = json.loads(json.dumps(solving(task)))
    calls[-2]["arguments"]["arguments"]["days"] += 2
    calls.insert(-1, calls[-2])
    call, atom, mistake = only_failure(dataset, task, calls)
    assert (calls[call - 1], atom) == (calls[-2], "depot/intent/hold") and mistake.endswith("off by +2")


def test_fishers_test_gives_the_textbook_value():
    assert log_fisher(4, 4, 0, 4) == pytest.approx(-4.248495)  # 1 in 70
    assert log_fisher(3, 4, 1, 4) == pytest.approx(-1.415282)  # 17 in 70
