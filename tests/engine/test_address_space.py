"""Under `ulimit -v`, work gives its usual result or an error that names the cap."""

import subprocess
import sys

import pytest

import paracosm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

MANY = """
import threading
from concurrent.futures import ThreadPoolExecutor
import paracosm

universes = [paracosm.load("town").populate(size=3) for _ in range(60)]
assert [universes[0].query(f"len(Person) + {n}") for n in range(100)] == list(range(3, 103))
together = threading.Barrier(12, timeout=60)

def count(universe):
    try:
        return universe.query("len(Person)")
    finally:
        together.wait()

with ThreadPoolExecutor(12) as pool:
    print(set(pool.map(count, universes[:12])))
"""
MANY_SHARDS = """
import threading
import paracosm
from paracosm.generators.pipeline import quotas

quotas._TASKS_IN_SHARD, counts = 10, []
paracosm.generate(
    "harbour", 640, hops="0", universes=64, workers=64, progress=lambda _: counts.append(threading.active_count())
)
print(max(counts) - 1)
"""
GREEDY_WORLD = """
service greedy "It fills memory."

tool fill(count: int) -> int:
    "Makes a long list."
    numbers = [n for n in range(count)]
    return numbers[count - 1]
"""
GREEDY = """
import paracosm

universe = paracosm.load("greedy.world").populate()
for call in (lambda e, a: e.call("fill", a), lambda e, a: paracosm.call_many([e], ["fill"], [a])[0]):
    assert call(universe.start(), {"count": 10}).text == "9"
    try:
        print(call(universe.start(), {"count": 9_000_000}).text)
    except MemoryError as error:
        print(error)
"""


def capped(mebibytes, *arguments, cwd=None):
    shell = f'ulimit -v {mebibytes * 1024 if mebibytes else "hard"}; OPENBLAS_NUM_THREADS=1 exec "$@"'
    done = subprocess.run(
        ["bash", "-c", shell, "-", sys.executable, *arguments], capture_output=True, text=True, cwd=cwd
    )
    return done.stdout + done.stderr


def test_many_worlds_queries_and_threads_fit():
    assert capped(8000, "-c", MANY) == "{3}\n"


def test_a_call_that_only_the_cap_stops_is_no_refusal(tmp_path):
    (tmp_path / "greedy.world").write_text(GREEDY_WORLD)
    assert capped(None, "-c", GREEDY, cwd=tmp_path) == "8999999\n" * 2
    assert capped(1000, "-c", GREEDY, cwd=tmp_path).count("address space is capped at 1,000 MiB") == 2


def test_generate_uses_no_more_threads_than_fit(tmp_path):
    assert capped(2048, "-c", MANY_SHARDS, cwd=tmp_path) == "2\n"


def test_an_external_tool_that_lacks_memory_is_no_refusal(tmp_path):
    def weather():
        raise MemoryError

    (tmp_path / "sky.world").write_text('service sky "Weather."\n\nexternal tool weather() -> text:\n    "Gives it."\n')
    with pytest.raises(MemoryError):
        paracosm.load(tmp_path / "sky.world", {"weather": weather}).populate().start().call("weather", {})


def test_a_command_names_a_cap_that_is_too_low_to_start():
    assert capped(300, "-m", "paracosm", "query", "town", "1") == (
        "error: address space is capped below the 1 GB that is needed; raise `ulimit -v`\n"
    )
