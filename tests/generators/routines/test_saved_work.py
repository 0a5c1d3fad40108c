"""Work that generation leaves out, or does early, changes no task."""

import paracosm
from paracosm.engine.world import World
from paracosm.generators.routines.checks import look_alikes, tightness
from paracosm.grammar.loader import load_texts
from tests.support.worlds import world_of

LOOSE = """
enum Size: small, medium, large

entity Crate:
    key label: text
    weight: int
    size: Size
    due: date

data crates:
    for _ in range(size):
        create Crate(label=invent.word(), weight=0, size=small, due=today)

tool pack(crate: Crate, weight: int, size: Size, due: date):
    require weight < 40 else "Too heavy."
    crate.weight = weight
    crate.size = size
    crate.due = due

intent load:
    given crate: Crate
    given weight = draw.int(1, 30)
    given kind = draw.one([medium, large])
    given due = date("9999-12-31") - draw.int(0, 3)
    ask "Pack {crate} as {kind}, with {weight} kg, by {due}."
    solve:
        pack(crate, weight, kind, due)
    goal weighed: crate.weight == weight or (weight > 20 and crate.weight > 20)
    goal sized: crate.size == kind or weight < 5
    goal dated: crate.due == due
"""


def fresh_world(texts, requested, _):
    """With no bytecode from an earlier run."""
    return World(load_texts(texts, requested), None)


def with_and_without(monkeypatch, test, source, **options):
    """The prompts and the dropped draws, when a compile-time test answers as usual and when it always says no."""
    monkeypatch.setattr("paracosm.generators.tasks.questions.from_texts", fresh_world)
    outcomes, sizes = [], set()
    for _ in range(2):
        dataset = paracosm.generate(world_of(source), 150, seed=1, workers=1, **options)
        outcomes.append(([task.prompt for task in dataset], dataset.manifest["statistics"]["dropped"]))
        sizes.add(sum(routine.length for routine in dataset.world.code.routines.values()))
        monkeypatch.setattr(test, "__code__", (lambda *_: False).__code__)  # Lowering has kept the function itself.
    assert len(sizes) == 2
    return outcomes


def test_varying_arguments_without_json_drops_the_same_draws(monkeypatch):
    quick, slow = with_and_without(monkeypatch, tightness._needs_no_json, LOOSE, hops=0)
    assert quick == slow
    assert any("tight" in reason for reason in quick[1])


def test_look_alikes_are_screened_as_the_certificate_tries_them(monkeypatch):
    town = paracosm.load("town").texts["town"]
    early, late = with_and_without(monkeypatch, look_alikes._is_screened, town, hops=2, questions="count,comparison")
    assert early[0] == late[0]
    assert any("look-alike" in reason for reason in early[1])
