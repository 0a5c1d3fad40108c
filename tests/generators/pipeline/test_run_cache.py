"""A second run starts from what the first kept, and gives the same bytes."""

import os
import subprocess
import sys
from itertools import islice

import pytest

import paracosm
from paracosm.engine.compiler import code_image, letter_case
from paracosm.engine.files import cache_files
from paracosm.engine.vm.loader import library
from paracosm.engine.world import load
from paracosm.generators.options import Options
from paracosm.generators.pipeline import preparation, run_cache, shards
from tests.support.worlds import files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's memory")

LAMPS = """service lamps "Lamps."
entity Lamp:
    key name: text
    watts: int
        says "the wattage of {}"
data lamps:
    for n in range(size):
        create Lamp(name="lamp {n}", watts=n + 1)
tool get_lamp(lamp: Lamp):
    "Look at a lamp."
    return lamp{name, watts}
tool dim(lamp: Lamp):
    "Dim a lamp."
    lamp.watts = 0
intent dim_one:
    given lamp: Lamp
    ask "Dim {lamp}."
    solve:
        dim(lamp)
    goal dark: lamp.watts == 0
"""
SMALL = {"size": 20, "kinds": "action", "workers": 1}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    library()  # Or the machine would be compiled for this folder.
    monkeypatch.setenv("PARACOSM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PARACOSM_CACHE_MB", "10")
    return tmp_path / "cache"


@pytest.fixture
def lamps(tmp_path):
    (tmp_path / "lamps.world").write_text(LAMPS)
    return tmp_path / "lamps.world"


@pytest.fixture
def prepared(monkeypatch):
    """An item for each run that was prepared afresh."""
    runs, prepare = [], preparation.prepare
    monkeypatch.setattr(preparation, "prepare", lambda *arguments: runs.append(1) or prepare(*arguments))
    return runs


def test_a_second_run_tries_nothing_and_gives_the_same(cache, lamps, prepared, tmp_path):
    options = SMALL | {"kinds": "action,question", "questions": "attribute", "hold_out_shapes": 1}
    cold, warm = (paracosm.generate(lamps, 10, out=tmp_path / name, **options) for name in "ab")
    assert len(prepared) == 1
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert warm[0].universe.world.code.is_adopted and not cold[0].universe.world.code.is_adopted
    for task in warm:
        episode = task.start()
        assert all(episode.call(call.name, call.arguments).ok for call in task.solution)
        assert episode.score().reward == 1


def test_another_seed_or_count_is_as_without_the_cache(cache, lamps, prepared, monkeypatch):
    def prompts():
        dataset = paracosm.generate(lamps, 7, seed=5, split="test", **SMALL)
        return [(x.id, x.prompt) for x in [*dataset, *islice(paracosm.stream(lamps, size=20, kinds="action"), 3)]]

    paracosm.generate(lamps, 3, **SMALL)
    warm = prompts()
    assert len(prepared) == 1
    monkeypatch.setenv("PARACOSM_CACHE_MB", "0")
    assert warm == prompts()
    assert len(prepared) == 3


def test_the_key_follows_the_world_the_options_and_the_package(cache, lamps, monkeypatch):
    def key(**options):
        return run_cache.key_of(load(lamps), Options(tasks=1, **options))

    keys = [key(), key(size=7), key(hops="1"), key(weights={"lamps/intent/dim_one": 2}), key(references="walked")]
    lamps.write_text(LAMPS.replace("n + 1", "n + 2"))
    keys.append(key())
    monkeypatch.setattr(run_cache, "_source", lambda: ("another release", {}))
    assert len({*keys, key()} - {None}) == 7


def test_every_part_of_a_run_is_kept_or_known_to_be_absent():
    kept = {"world", "options", "plan", "intents", "jobs", "setting", "held_out", "requests", "losses"}
    assert shards.Run.__annotations__.keys() - kept == {"given", "environment", "reworder", "supplies", "resampler"}


def test_a_damaged_entry_is_made_again(cache, lamps, prepared):
    expected = paracosm.generate(lamps, 3, **SMALL)[0].prompt
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    key = entry.stem.removeprefix("run-")
    for damaged in (b"", whole[:-1], whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]):
        entry.write_bytes(damaged)
        assert cache_files.read(key) is None
    assert paracosm.generate(lamps, 3, **SMALL)[0].prompt == expected
    assert len(prepared) == 2 and cache_files.read(key)
    entry.rename(cache / f"run-{'0' * 64}.bin")
    assert cache_files.read("0" * 64) is None


def test_a_folder_that_cannot_be_written_is_harmless(cache, lamps, monkeypatch):
    monkeypatch.setenv("PARACOSM_CACHE", f"{os.devnull}/cache")
    assert len(paracosm.generate(lamps, 3, **SMALL)) == 3


def test_nothing_is_kept_once_the_package_has_been_edited(cache, lamps, monkeypatch):
    digest, times = run_cache._source()
    assert {"world.lark", "given.txt", "certificate.py"} <= {*map(os.path.basename, times)}
    monkeypatch.setattr(run_cache, "_source", lambda: (digest, dict.fromkeys(times, 0)))
    paracosm.generate(lamps, 3, **SMALL)
    assert not cache.exists()


def test_an_intent_of_another_kind_is_not_compiled(cache, lamps):
    lamps.write_text(LAMPS.replace("Lamps.", "Other lamps."))  # Equal texts share their code.
    dataset = paracosm.generate(lamps, 3, **SMALL | {"kinds": "question", "questions": "attribute"})
    compiled = [routine.name for routine in dataset[0].universe.world.code.routines.values() if routine.address]
    assert any("make_task attribute" in name for name in compiled)
    assert not any("dim_one" in name for name in compiled)


def test_own_tables_are_never_kept(cache, lamps):
    paracosm.generate(load(lamps).populate(size=40), 3, kinds="action", workers=1)
    assert not cache.exists()


def test_the_longest_unused_make_room_and_other_files_stay(cache, monkeypatch):
    monkeypatch.setenv("PARACOSM_CACHE_MB", "1")
    cache.mkdir()
    (cache / "run-of-mine.bin").write_bytes(bytes(2_000_000))
    for age, letter in enumerate("ab"):
        cache_files.write(letter * 64, bytes(400_000))
        os.utime(cache / f"run-{letter * 64}.bin", (age, age))
    assert cache_files.read("a" * 64)
    cache_files.write("c" * 64, bytes(400_000))
    cache_files.write("d" * 64, bytes(1_000_000))
    assert sorted(path.name[4] for path in cache.iterdir()) == ["a", "c", "o"]


def test_a_bad_limit_is_explained(lamps, monkeypatch):
    monkeypatch.setenv("PARACOSM_CACHE_MB", "1GB")
    with pytest.raises(paracosm.ParacosmError, match="PARACOSM_CACHE_MB must be a whole number"):
        paracosm.generate(lamps, 3, **SMALL)


def test_restored_code_tells_where_it_failed(lamps):
    lamps.write_text(LAMPS.replace("n + 1", "1 // (n - 5)"))
    first, second, errors = load(lamps), load(lamps), []
    first.populate(size=3)
    image = code_image.image_of(first.code, [*first.sources.values()])
    assert not code_image.restore(first.code, [*first.sources.values()], image)
    assert code_image.restore(second.code, [*second.sources.values()], image)
    for world in (first, second):
        with pytest.raises(paracosm.WorldError) as caught:
            world.populate(size=9)
        errors.append(str(caught.value))
    assert errors[0] == errors[1] and "lamps.world:8" in errors[0]


def test_code_with_an_unknown_address_has_no_image(lamps):
    world = load(lamps)
    world.code.table([letter_case.table_address(str.upper)])
    assert code_image.image_of(world.code, [])
    world.code.table([load(lamps).code.base, world.code.base + 2**20])
    assert code_image.image_of(world.code, []) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["mail", "calendar", "--kinds=action,refusal,question,workflow,conversation"],
        ["harbour", "--kinds=job,question", "--level=2", "--questions=chain"],
    ],
    ids=["workflows and conversations", "composed jobs"],
)
def test_another_process_gives_the_same_bytes(arguments, tmp_path):
    run = "from paracosm.engine.vm.loader import library; library(); import os; os.environ['PARACOSM_CACHE'] = {!r}; "
    run += "from paracosm.generators.pipeline import preparation; {}; from paracosm.cli import main; main()"
    machine = {name: value for name, value in os.environ.items() if name != "PARACOSM_CACHE_MB"}
    for name, change in (("cold", "pass"), ("warm", "del preparation.prepare")):
        command = ["generate", *arguments, "--tasks=60", "--size=100", "--workers=1", f"--out={tmp_path / name}"]
        subprocess.run([sys.executable, "-c", run.format(str(tmp_path), change), *command], check=True, env=machine)
    assert files(tmp_path / "cold") == files(tmp_path / "warm")
