"""Mutates the shipped worlds at random. Each mutant must give a diagnostic or a working world.

python scripts/fuzz_worlds.py --seed 1 --count 200 --keep faults/
"""

from __future__ import annotations

import argparse
import multiprocessing
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.generate import generate
from paracosm.generators.lint import world_check
from paracosm.grammar import loader

FAULTS = ("traceback", "hang", "crash", "fails verify")
_TRIES = 10
_MEMORY = 6 * 2**30
_WALL_SECONDS_PER_CPU_SECOND = 20

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|\d[\d_.]*|\w+|[-+*/<>=!|&%]+|\S')
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_DECLARATION = re.compile(r"(?m)^[a-z].*\n(?:[ \t)].*\n|\n(?=[ \t]))*")
_KEYWORDS = set(re.findall(r'"(\w+)"', Path(loader.__file__).with_name("world.lark").read_text()))
_CHARACTERS = "\"'{}[]()|\\#:,.?=-_0a \t\n\r\f\0éß\u2028\ufeff😀"
_INTS = ["0", "1", "-1", "2", "17", "18", "64", "255", "65536", "3000000", *map(str, [2**31, 2**32, 2**62, 2**63 - 1])]
_INTS += [str(1 - 2**63), str(2**63)]
_AMOUNTS = ["0.00", "0.01", "-0.01", "21474836.48", "92233720368547758.07", "-92233720368547758.07", "0.001"]
_TEXTS = ['""', '" "', '"{}"', '"[a|b]"', '"ß😀İ"', '"\\u0000\\n\\""', '"{today}"', '"{None}"', f'"{"long " * 300}"']
_ALIKE = [
    ["==", "!=", "<", "<=", ">", ">="],
    ["+", "-", "*", "//", "%"],
    ["=", "+=", "-=", "*=", "//="],
    ["|", "&"],
    ["and", "or"],
    ["True", "False", "None"],
    ["min", "max", "first", "only", "sum", "len"],
    ["any", "all"],
    ["list", "set", "sorted", "reversed", "old"],
    ["if", "while"],
    ["break", "continue", "pass"],
    ["int", "money", "text", "date", "time", "bool"],
    ["one", "maybe", "shuffle"],
]
_WRAPS = ["old({})", "[{}][0]", "first([{}])", "({} if size > 0 else None)", "({}, 1)[0]", "only({{{}}})", "[{}][1]"]


def _swap(random: Random, text: str, found: Sequence[re.Match[str]], new: Callable[[re.Match[str]], str]) -> str:
    code = [each for each in found if "#" not in text[text.rfind("\n", 0, each.start()) + 1 : each.start()]]
    if not code:
        return text
    old = random.choice(code)
    return text[: old.start()] + new(old) + text[old.end() :]


def _matching(random: Random, text: str, pattern: str, new: Callable[[re.Match[str]], str]) -> str:
    return _swap(random, text, list(re.finditer(pattern, text)), new)


def character(random: Random, text: str) -> str:
    at = random.randrange(len(text) + 1)
    return text[:at] + random.choice(["", *_CHARACTERS]) + text[at + random.randrange(2) :]


def token(random: Random, text: str) -> str:
    found = list(_TOKEN.finditer(text))
    return _swap(random, text, found, lambda old: random.choice(["", f"{old[0]} {old[0]}", random.choice(found)[0]]))


def line(random: Random, text: str) -> str:
    """Dropped, repeated, or preceded by another that is indented alike."""

    def new(old: re.Match[str]) -> str:
        nearby = re.findall(rf"(?m)^{old[1]}\w.*[^:,(\n]\n", text[max(0, old.start() - 300) : old.end() + 300])
        return random.choice(["", "", old[0] * 2, random.choice([old[0], *nearby]) + old[0]])

    return _matching(random, text, r"(?m)^( +)\w.*[^:,(\n]\n", new)


def number(random: Random, text: str) -> str:
    return _matching(random, text, r"\b\d[\d_]*(\.\d+)?\b", lambda old: random.choice(_AMOUNTS if old[1] else _INTS))


def string(random: Random, text: str) -> str:
    return _matching(random, text, r'"[^"\n]*"', lambda _: random.choice(_TEXTS))


def name(random: Random, text: str) -> str:
    """For one that stands between the same characters elsewhere, which often has a type that fits."""

    def setting(each: re.Match[str]) -> tuple[str, str, bool]:
        return text[max(0, each.start() - 2) : each.start()], text[each.end() : each.end() + 2], each[0][0].isupper()

    blanked = re.sub(r'"[^"{\n]*"', lambda each: " " * len(each[0]), text)
    found = [each for each in _NAME.finditer(blanked) if each[0] not in _KEYWORDS]

    def new(old: re.Match[str]) -> str:
        others = [each for each in found if each[0] != old[0]] or [old]
        return random.choice([each for each in others if setting(each) == setting(old)] or others)[0]

    return _swap(random, text, found, new)


def operator(random: Random, text: str) -> str:
    groups = {word: group for group in _ALIKE for word in group}
    found = [each for each in _TOKEN.finditer(text) if each[0] in groups]
    return _swap(random, text, found, lambda old: random.choice([each for each in groups[old[0]] if each != old[0]]))


def wrapping(random: Random, text: str) -> str:
    return _matching(random, text, r"(?<=[ (])[a-z_]+(\.\w+)+(?=[ ,)\n])", lambda m: random.choice(_WRAPS).format(m[0]))


def field(random: Random, text: str) -> str:
    forms = ["key {0}: {1}", "{0}: {1} unique", "{0}: {1}?", "{0}: {1}", "{0}: list[{1}]", "{0}: set[{1}]"]
    pattern = r"(?m)(?<=^    )(?:key )?(\w+): (\w+)\??(?: unique)?$"
    return _matching(random, text, pattern, lambda old: random.choice(forms).format(old[1], old[2]))


def indentation(random: Random, text: str) -> str:
    return _matching(
        random, text, r"(?m)^ +", lambda old: random.choice([old[0][4:], old[0] + "    ", old[0][1:], "\t"])
    )


def declaration(random: Random, text: str) -> str:
    """Moved, repeated, repeated under another name, or dropped."""
    if not (found := list(_DECLARATION.finditer(text))):
        return text
    old, at = random.choice(found), random.choice(found).start()
    copy = random.choice([old[0], old[0], re.sub(r"^(\w+ [\w.]+)", r"\1_2", old[0]), ""])
    kept = old[0] if copy and random.random() < 0.5 else ""
    if at <= old.start():
        return text[:at] + copy + text[at : old.start()] + kept + text[old.end() :]
    return text[: old.start()] + kept + text[old.end() : at] + copy + text[at:]


# Those that usually keep a world's syntax and types weigh more, since only they reach the machine.
_WEIGHTS = {character: 1, token: 1, indentation: 1, string: 2, field: 2, wrapping: 3, declaration: 2}
_WEIGHTS |= {name: 3, line: 4, operator: 4, number: 6}


def write_mutant(random: Random, world: str, folder: Path) -> Path:
    """Most mutants keep only the changes that still load. A fault in loading leaves its cause in the folder."""
    head, text = "", (loader.SHIPPED / f"{world}.world").read_text(encoding="utf-8")
    path, kind = folder / f"{world}.world", random.random()
    if kind < 0.15:
        head, path = f"use {world}\n\nreplace ", folder / "variant.world"
        text = random.choice([each for each in _DECLARATION.findall(text) if not each.startswith(("service", "use"))])
    elif kind < 0.7:  # Examples would catch most changes before a task is drawn.
        text = _DECLARATION.sub(lambda each: "" if each[0].startswith("example") else each[0], text)
    original, is_choosy, wanted = text, random.random() < 0.75, random.choice([1, 2, 3])
    for mutate in random.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=_TRIES):
        path.write_text(head + (changed := mutate(random, text)), encoding="utf-8")
        if not is_choosy or _loads(path):
            text, wanted = changed, wanted - 1
            if not wanted:
                break
    path.write_text(head + (text if text != original else changed), encoding="utf-8")
    return path


def _loads(path: Path) -> bool:
    try:
        paracosm.load(path)
    except paracosm.ParacosmError as error:
        str(error)  # Rendering it can go wrong too.
        return False
    return True


def exercise(random: Random, shipped: str, folder: Path) -> tuple[str, str]:
    """How far a mutant gets, and the details of a fault."""
    path, outcome = write_mutant(random, shipped, folder), "refused by load"
    seed, hops = random.randrange(1000), random.choice([None, "0-1", "0-3"])
    try:
        world = paracosm.load(path)
        outcome = "refused by check"
        findings = world_check.check(world, play=True)
        for diagnostic in findings.diagnostics:
            diagnostic.render()
        if not findings.ok or random.random() < 0.4:
            return "checked" if findings.ok else outcome, ""
        outcome = "refused by generate"
        dataset = generate(world, 40, out=folder / "tasks", size=60, workers=1, seed=seed, hops=hops)
        outcome = "fails verify"
        faults = [fault for _, found in verification.verify(dataset) for fault in found]
        return (outcome, f"seed {seed}, hops {hops}: {faults[0]}") if faults else ("verified", "")
    except paracosm.ParacosmError as error:
        return outcome, str(error)


def _work(work: Callable[[], tuple[str, str]], seconds: int, results: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends it.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        results.send(work())
    except MemoryError:  # Under the limit above. The command line makes a message of it.
        results.send(("out of memory", ""))
    except Exception:
        results.send(("traceback", traceback.format_exc()))


def in_a_process(work: Callable[[], tuple[str, str]], seconds: int) -> tuple[str, str]:
    """The limit is on processor time, so that a busy computer makes no false hangs."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(work, seconds, sender))
    worker.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds * _WALL_SECONDS_PER_CPU_SECOND) else ("hang", "it waits")
    except EOFError:
        worker.join()
        return "hang" if worker.exitcode == -signal.SIGXCPU else "crash", f"exit code {worker.exitcode}"
    finally:
        worker.kill()
        worker.join()


def fuzz(seed: int, numbers: range, worlds: Sequence[str], seconds: int, keep: Path | None) -> Iterator[str]:
    """Each mutant's outcome."""
    world_check.check(paracosm.load(worlds[0]))  # So that no worker has to load the machine or build the parser.
    # Short worlds take less time, so they come up more often.
    weights = [1 / (5_000 + (loader.SHIPPED / f"{world}.world").stat().st_size) for world in worlds]
    for index in numbers:
        random = Random(f"{seed} {index}")
        world = random.choices(worlds, weights)[0]
        with tempfile.TemporaryDirectory() as folder:
            outcome, details = in_a_process(partial(exercise, random, world, Path(folder)), seconds)
            if outcome in FAULTS:
                print(f"mutant {index}, of {world}: {outcome}\n{details}\n", flush=True)
                if keep:
                    shutil.copytree(folder, keep / f"{seed}-{index}", dirs_exist_ok=True)
        yield outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=loader.shipped_names(), help="shipped worlds (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first mutant")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=20, help="the processor time that one mutant may take")
    parser.add_argument("--keep", type=Path, help="a folder for the mutants that show a fault")
    given = parser.parse_args()
    if unknown := set(given.worlds) - set(loader.shipped_names()):
        parser.error(f"no shipped world is called {min(unknown)}")
    counts, numbers = Counter[str](), range(given.first, given.first + given.count)
    with suppress(KeyboardInterrupt):  # The counts so far are still printed.
        counts.update(fuzz(given.seed, numbers, given.worlds, given.seconds, given.keep))
    for outcome, count in counts.most_common():
        print(f"{count:6} {outcome}")
    sys.exit(any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
