"""Environments: recombined atoms, and the shards that depend on them."""

import pickle
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest

import paracosm
from paracosm import ParacosmError, WorldError
from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.engine.world import from_texts
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset import verification
from paracosm.generators.routines.runner import Runner
from tests.support.paths import TEST_WORLDS
from tests.support.worlds import files, world_of

LOCKER = TEST_WORLDS / "locker.world"
SMALL = {"size": 60, "hops": "0-2", "workers": 1}


def lockers(out=None, source=LOCKER, **options):
    return paracosm.generate(source, out=out, **SMALL | {"tasks": 400, "environments": 20} | options)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return lockers(tmp_path_factory.mktemp("lockers"))


def readers(dataset):
    return [dataset.reader(at) for at in range(len(dataset.described.shards))]


def names(atoms):
    return {atom.name for atom in atoms}


def test_environments_differ_and_share_the_tasks_evenly(made):
    assert len({reader.world.omitted for reader in readers(made)}) == 20
    assert Counter(task.environment for task in made) == dict.fromkeys(range(20), 20)
    assert len({task.id for task in made}) == 400 and len({str(t.universe.query("Person")) for t in made[::20]}) == 20
    omitted = {name.split("/", 1)[1] for reader in readers(made) for name in reader.world.omitted}
    assert {"data/boom", "policy/cellar", "intent/unlock"} <= omitted and "data/lockers" not in omitted
    assert made.manifest["admission"] == {"admitted": 20, "rejected": {}}
    with pytest.raises(ParacosmError, match="many environments"):
        made.world  # noqa: B018


def test_a_task_records_its_atoms_and_they_are_what_it_runs_on(made):
    for task in map(pickle.loads, map(pickle.dumps, made[::7])):
        held = names(task.atoms)
        assert [atom.name for atom in task.atoms if atom.kind == "intent"] == [f"locker/intent/{task.intent}"]
        assert ("locker/data/boom" in held) == task.universe.query("all(each.rent > 100.00 for each in Locker)")
        assert ("locker/policy/cellar" in held) == ("stay shut" in task.system)


def test_a_policy_is_scored_exactly_where_the_agent_is_told_of_it(made):
    seen = Counter()
    for task in (task for task in made if task.intent == "unlock"):
        episode, (code,) = task.start(), task.universe.query(f"[list(Locker)[{task.givens}.locker - 1]]")
        episode.call("open_locker", {"locker": code})
        is_barred = "stay shut" in task.system and task.universe.query(f'Locker["{code}"].floor') == 0
        assert episode.score().reward == (not is_barred) and (task.kind == "refusal") == is_barred
        seen[task.universe.query(f'Locker["{code}"].floor == 0'), "stay shut" in task.system] += 1
    assert len(seen) == 4


def test_an_environment_is_the_world_that_deleting_its_omitted_atoms_would_give(made):
    for reader in readers(made)[:6]:
        texts = dict(reader.world.texts)
        for keyword, name in (atom.split("/")[1:] for atom in reader.world.omitted):
            texts["locker"] = re.sub(rf"(?m)^{keyword} {name}\b.*\n(    .*\n)+", "", texts["locker"])
        world = from_texts(texts, ["locker"])
        assert [(a.name, a.hash) for a in world.atoms] == [(a.name, a.hash) for a in reader.world.atoms]
        for task in map(reader.task, reader.tasks.to_pylist()):
            facts = {name: getattr(task.universe.store.header, name) for name in FACTS}
            universe = arrow_tables.from_tables(world, arrow_tables.to_tables([task.universe]), facts)
            assert verification.check_task(Runner(analysis_of(world), {}), replace(task, universe=universe)) is None
        assert repr(world.populate_from(facts["key"], 60).state()) == repr(task.universe.state())


def test_an_intent_keeps_the_policies_that_tell_it_what_to_do(made):
    assert all("platinum" in task.system for task in made if task.intent == "upgrade")
    assert any("platinum" not in task.system for task in made)
    choosing = """
        policy cap "No rent is over the dearest there is.":
            forbid set_rent where rent > max(each.rent for each in Locker)
        intent maximise:
            given locker: Locker
            ask "Charge all that is allowed for {locker}."
            solve:
                set_rent(locker, max(each.rent for each in Locker))
            goal dear: locker.rent == old(max(each.rent for each in Locker))
        """
    program = world_of("use locker\n" + choosing.replace("\n        ", "\n"), **paracosm.load(LOCKER).texts).program
    guides = {
        name: {p.name for p in argument_roles.guiding_policies(program, each)} for name, each in program.intents.items()
    }
    assert guides == {"unlock": set(), "rerate": set(), "upgrade": {"naming"}, "tell_rent": set(), "maximise": {"cap"}}


def shards(dataset):
    return {shard.environment: files(dataset.path / "shards" / shard.name) for shard in dataset.described.shards}


@pytest.mark.parametrize(
    ("atom", "old", "new"),
    [
        ("intent/unlock", '"Open {locker}."', '"Please open {locker}." | "Unlock {locker}."'),
        ("policy/attic", "floor == 3", "floor >= 3"),
        ("data/boom", "+= 100.00", "+= 150.00"),
        ("tool/get_locker", "Show a locker.", "Show one locker."),
        ("nothing", "data boom:", "# Rents rise.\ndata boom:"),
    ],
)
def test_editing_an_atom_regenerates_only_the_shards_that_have_it(made, tmp_path, atom, old, new):
    edited = tmp_path / "locker.world"
    edited.write_text(LOCKER.read_text().replace(old, new))
    again = lockers(shutil.copytree(made.path, tmp_path / "again"), edited, resume=True, overwrite=True)
    having = {at for at, reader in enumerate(readers(made)) if f"locker/{atom}" in names(reader.world.atoms)}
    before, after = shards(made), shards(again)
    assert {at for at in before if before[at] != after[at]} == having and again.kept == 20 - len(having)
    assert files(again.path) == files(lockers(tmp_path / "fresh", edited).path)


def test_a_patch_or_a_weight_changes_only_the_environments_of_its_intent(made, tmp_path):
    patch = tmp_path / "polite.world"
    intent = re.search(r"intent unlock:\n(    .*\n)+", LOCKER.read_text())[0]
    patch.write_text("use locker\nreplace " + intent.replace("Open", "Kindly open"))
    source = shutil.copy(LOCKER, tmp_path)
    lacking = sum("locker/intent/unlock" in reader.world.omitted for reader in readers(made))
    polite = lockers(
        shutil.copytree(made.path, tmp_path / "polite"), source, patches=patch, resume=True, overwrite=True
    )
    assert polite.kept == lacking > 0
    assert {"Kindly" in task.prompt for task in polite if task.intent == "unlock"} == {True}
    weights = {"locker/intent/unlock": 20}
    heavy = lockers(shutil.copytree(made.path, tmp_path / "heavy"), weights=weights, resume=True, overwrite=True)
    counts = [each.manifest["statistics"]["intents"]["unlock"] for each in (made, heavy)]
    assert heavy.kept == lacking and counts[1] > 1.3 * counts[0]


def test_processes_write_what_one_does_and_services_compose(tmp_path):
    options = {"environments": 6, "combine": "1-2", "tasks": 180, "universes": 12, "hops": "0-1", "seed": 1}
    one, two = (lockers(tmp_path / str(n), [LOCKER, "harbour"], **options, size=200, workers=n) for n in (1, 2))
    assert files(one.path) == files(two.path)
    assert one.manifest["statistics"]["universes"] == 12
    assert not [fault for _, faults in verification.verify(one) for fault in faults]
    both = lockers(source=[LOCKER, "harbour"], environments=4, combine=2, tasks=80, size=200)
    assert {"locker", "harbour"} <= {*next(task for task in both if task.kind == "workflow").services}


def test_a_candidate_that_gives_no_tasks_is_rejected_and_another_takes_its_place():
    dataset = lockers(tasks=60, kinds="refusal")
    assert dataset.manifest["admission"]["rejected"]["it gives too few tasks"] > 0
    assert Counter(task.kind for task in dataset) == {"refusal": 60}


def test_files_that_clash_are_rejected_and_a_broken_file_is_an_error(tmp_path):
    shutil.copy(LOCKER, tmp_path)
    for name in ("a", "b"):
        (tmp_path / f"{name}.world").write_text(f"use locker\nreplace data boom:\n    {name} = 1\n")
    dataset = lockers(source=tmp_path, environments=60, tasks=60, combine="1-3", seed=3)
    assert dataset.manifest["admission"]["rejected"]["its files don't check together"] > 0
    assert len({frozenset(reader.world.atoms) for reader in readers(dataset)}) == 60
    (tmp_path / "b.world").write_text("use locker\nreplace data boom:\n    create Lockr()\n")
    with pytest.raises(WorldError, match="did you mean `Locker`"):
        lockers(source=tmp_path, combine=3)


def test_generic_questions_belong_to_their_combination():
    dataset = lockers(
        source=[LOCKER, "harbour"], environments=2, combine=1, tasks=20, questions="attribute", kinds="question"
    )
    assert {task.intent.partition("__")[0] for task in dataset} == {"attribute"}
    assert [count for count, faults in verification.verify(paracosm.open_dataset(dataset.path)) if not faults] == [
        10,
        10,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"environments": 400, "hops": 0}, r"make only \d+ of 400 environments"),
        ({"environments": 401}, "each needs a task"),
        ({"universes": 3}, "a universe of its own"),
        ({"combine": 2}, "asks for 2 files or more, and there are 1"),
        ({"environments": None, "combine": 1}, "combine is for"),
        ({"hold_out": "unlock"}, "leave the files out"),
        ({"patches": "mail"}, "uses company, which no environment has"),
        ({"environments": None, "weights": {"unlock": 2}}, "no intent `unlock`"),
    ],
)
@pytest.mark.slow
def test_what_cant_be_done_is_explained(options, message, tmp_path):
    with pytest.raises(ParacosmError, match=message):
        lockers(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
