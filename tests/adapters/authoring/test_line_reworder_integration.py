"""Rewording a user's lines, against a scripted endpoint on loopback."""

import pickle
import re
from functools import cache
from itertools import count

import pytest

import paracosm
from paracosm.generators.conversations.rewording import may_be_paraphrased
from paracosm.generators.dataset import verification
from tests.cli.test_cli import run  # noqa: F401
from tests.support.mock_endpoint import MockEndpoint, completion
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import boxes

STUDIOS = TEST_WORLDS / "studios.world"
OPTIONS = {"kinds": "conversation", "size": 30, "level": "2-4"}


class Paraphraser(MockEndpoint):
    """Its replies depend on the order of its requests, and it gets every digit wrong in some."""

    def __init__(self):
        super().__init__([])
        self.failure, self._numbers = None, count()

    def answer(self, request):
        line, number = request["messages"][-1]["content"].removeprefix("Paraphrase: "), next(self._numbers)
        if number % 2:
            line = re.sub(r"\d", lambda digit: str(9 - int(digit[0])), line)
        return self.failure or completion(f'<think>Hm.</think> "{line}{"." * (1 + number % 3)}"')


@pytest.fixture
def endpoint():
    with Paraphraser() as server:
        yield server


@cache
def retail():
    return paracosm.load("retail")


def plans(dataset):
    return [task.stored_plan for task in dataset]


def test_only_harmless_lines_change_and_the_tasks_are_marked_and_verify(endpoint, monkeypatch):
    monkeypatch.setenv("PARACOSM_REWORDER_KEY", "secret")
    plain = paracosm.generate(retail(), 30, **OPTIONS)
    dataset = paracosm.generate(retail(), 30, reworder=paracosm.Reworder(endpoint.url, "m", variants=2), **OPTIONS)
    assert endpoint.keys == {"Bearer secret"} and {request["seed"] for request in endpoint.requests} == {0, 1}
    identities = set()
    for before, after in zip(plain, dataset, strict=True):
        assert (before.reworded, after.reworded) == (False, True)
        assert (before.prompt, before.solution) == (after.prompt, after.solution)
        old, new = before.plan.script, after.plan.script
        assert new.identity.line.rstrip(".") == old.identity.line.rstrip(".")
        identities.add(new.identity.line == old.identity.line)
        for one, other in zip(old.requests, new.requests, strict=True):
            assert (one.opening, one.in_full) == (other.opening, other.in_full)
            assert (one.pushes[-1] == other.pushes[-1]) == one.has_claim
            assert all(fact in other.facts for fact in one.facts if fact.label == "the reason")
            assert other.lines["yes"].startswith(f"{one.lines['yes']}.")
    assert identities == {True, False}
    counts = dataset.described.statistics.rewording
    assert counts.tasks == 30 and len(endpoint.requests) < counts.kept < counts.lines
    assert f"`m` reworded {counts.kept} of the {counts.lines}" in (dataset.path / "README.md").read_text()
    assert not any(faults for _, faults in verification.verify(dataset))


def test_a_cache_gives_the_same_dataset_on_any_number_of_workers(endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("paracosm.generators.pipeline.quotas._TASKS_IN_SHARD", 4)

    def made(workers, file):
        reworder = pickle.loads(pickle.dumps(paracosm.Reworder(endpoint.url, "m", cache=file, variants=1)))
        return paracosm.generate(retail(), 12, universes=3, workers=workers, reworder=reworder, **OPTIONS)

    first = made(3, tmp_path / "lines.db")
    asked = len(endpoint.requests)
    assert len(first.described.shards) == 3
    assert plans(made(1, tmp_path / "lines.db")) == plans(first) and len(endpoint.requests) == asked
    assert plans(made(1, None)) != plans(first)


def test_an_outage_stops_a_run_which_resumes_only_with_its_model(endpoint, tmp_path):
    def made(model, **more):
        reworder = model and paracosm.Reworder(endpoint.url, model)
        return paracosm.generate(retail(), 3, out=tmp_path, reworder=reworder, **OPTIONS, **more)

    endpoint.failure = 401, {"error": {"message": "who are you?"}}
    with pytest.raises(paracosm.ParacosmError, match=r"the reworder at .* can't answer.*PARACOSM_REWORDER_KEY"):
        made("m")
    endpoint.failure = None
    assert all(task.reworded for task in made("m", resume=True))
    with pytest.raises(paracosm.ParacosmError, match="reworded_by = m"):
        made("other", resume=True)
    assert not any(task.reworded for task in made(None, resume=True, overwrite=True))


def test_a_reply_that_was_cut_off_is_not_used(endpoint):
    endpoint.failure = completion("Thanks, and", finish_reason="length")
    dataset = paracosm.generate(retail(), 3, reworder=paracosm.Reworder(endpoint.url, "m"), **OPTIONS)
    assert endpoint.requests and not any(task.reworded for task in dataset)


class Polite(MockEndpoint):
    """It frames each request, and negates those of odd length."""

    def answer(self, request):
        line = request["messages"][-1]["content"].removeprefix("Paraphrase: ")
        return completion(f"Hi there! {line} {'Or not.' if len(line) % 2 else 'Thanks.'}")


@pytest.mark.parametrize(
    ("world", "options"),
    [
        (["harbour", "mail"], {"kinds": "action,question,workflow,conversation", "hops": "0-1", "failures": 0.2}),
        (TEST_WORLDS / "laundry.world", {"kinds": "job", "level": 1}),
        (STUDIOS, {"kinds": "action", "events": 1}),
    ],
    ids=["plain", "jobs", "events"],
)
def test_prompts_are_reworded_only_faithfully_and_are_marked_and_verify(world, options, tmp_path):
    world = paracosm.load(world)

    def made():
        reworder = paracosm.Reworder(server.url, "m", cache=tmp_path / "lines.db", prompts=True)
        return paracosm.generate(world, 12, size=30, workers=1, reworder=reworder, **options)

    with Polite([]) as server:
        dataset, asked = made(), len(server.requests)
        assert [task.prompt for task in made()] == [task.prompt for task in dataset] and len(server.requests) == asked
    assert any(task.original_prompt for task in dataset)
    for task in dataset:
        if len(task.certified_prompt) % 2 or not may_be_paraphrased(task.universe.world.program, task.intent):
            assert not task.original_prompt and (task.kind == "conversation" or not task.reworded)
        else:
            assert task.reworded and task.prompt == f"Hi there! {task.original_prompt} Thanks."
    assert dataset.described.statistics.rewording.tasks == sum(task.reworded for task in dataset)
    assert not any(faults for _, faults in verification.verify(dataset))


def test_a_request_for_a_message_keeps_the_words_by_which_a_pasted_one_is_known():
    intent = """
        intent note:
            given box: Box
            given code = "PO-{draw.int(1000, 9999)}"
            ask "Quote {code} in a note on {box}."
            solve: annotate(box, "See {code}.")
            goal noted: mentions(only(created(Note)).words, code) and only(created(Note)).box == box
            free Note.words
        entity Note:
            box: Box
            words: text
        tool annotate(box: Box, words: text):
            create Note(box=box, words=words)
        """
    with Polite([]) as server:
        reworder = paracosm.Reworder(server.url, "m", prompts=True)
        dataset = paracosm.generate(boxes(intent), 8, kinds="action", hops=0, workers=1, reworder=reworder)
        assert {task.intent for task in dataset} == {"note"} and not server.requests


def test_verify_finds_a_prompt_that_strays_from_its_original(monkeypatch):
    with Polite([]) as server, monkeypatch.context() as patch:
        patch.setattr("paracosm.generators.tasks.prompt_fidelity.is_faithful", lambda *_: True)
        reworder = paracosm.Reworder(server.url, "m", prompts=True)
        dataset = paracosm.generate(STUDIOS, 12, size=20, kinds="action", workers=1, reworder=reworder)
    strayed = [task.id for task in dataset if task.prompt.endswith("Or not.")]
    assert strayed and [fault.id for _, faults in verification.verify(dataset) for fault in faults] == strayed


def test_the_command(endpoint, tmp_path, run):  # noqa: F811
    command = "generate", "retail", "--tasks", 3, "--size", 30, "--out", tmp_path / "out", "--reword", endpoint.url
    assert "--reword-model" in run(*command, status=2).err
    assert "only conversations" in run(*command, "--reword-model", "m", status=1).err
    assert "Tasks marked `reworded`: 3." in run(*command, "--reword-model", "m", "--kinds", "conversation").out
    prompts = "--reword-model", "m", "--kinds", "action", "--reword-prompts", "--overwrite"
    command = "generate", STUDIOS, *command[2:]
    assert "of the 3 users' lines" in " ".join(run(*command, *prompts).out.split())
