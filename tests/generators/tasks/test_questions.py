"""The generic questions, in worlds that have ordinary tools. test_kinship.py has those over articles."""

import json
import re
from collections import Counter

import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.question_forms import DEFAULT_FORMS


def form(task):
    return task.intent.partition("__")[0] if "__" in task.intent else "intent"


def answer(task):
    return task.solution[-1].arguments["answer"]


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asked")
    paracosm.generate("harbour", 520, out=folder, kinds="question", hops="1-2")
    return paracosm.open_dataset(folder)


def test_every_form_gets_its_share_and_verifies(asked):
    assert Counter(map(form, asked)) == {name: 20 * share for name, share in DEFAULT_FORMS.items()}
    assert [faults for _, faults in verification.verify(asked)] == [[]]
    assert {service for task in asked for service in task.services} == {"harbour", "town"}


def test_the_mix_and_the_hops_are_the_users_to_set():
    tasks = paracosm.generate("town", 240, hops="2=1,4=3", questions={"chain": 2, "count": 1})
    expected = {("chain", 2): 40, ("chain", 4): 120, ("count", 2): 20, ("count", 4): 60}
    assert Counter((form(task), task.hops) for task in tasks) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"questions": "chian"}, "did you mean `chain`"),
        ({"questions": "described"}, "gives no `described` questions"),
        ({"questions": "chain", "hops": 0}, "gives no"),
    ],
)
def test_a_form_that_cannot_be_had_is_named(options, message):
    with pytest.raises(paracosm.ParacosmError, match=message):
        paracosm.generate("town", 10, **options)


def test_no_answer_looks_like_any_chain_and_must_be_said(asked):
    empty = [task for task in asked if form(task) == "none"]
    endings = {task.system.rsplit("\n", 1)[1] for task in asked if form(task) == "chain"}
    for task in empty:
        assert task.system.rsplit("\n", 1)[1] in endings
        assert (
            task.prompt.startswith("What is the ref of the stay of ")
            and task.hops == len(re.findall(r" of | by |'s? ", task.prompt)) - 1
        )
        for arguments, reward in (({}, 0), ({"answer": "ST-100000"}, 0), ({"answer": "None."}, 1)):
            episode = task.start()
            episode.call("finish", arguments)
            assert episode.score().reward == reward
    assert empty


def test_comparisons_are_right_and_never_tied(asked):
    fields = {"account balance": "balance", "arrival date": "arrives", "fee": "fee"}
    compared = [task for task in asked if form(task) == "comparison"]
    for task in compared:
        word, noun = task.prompt.removeprefix("Which has the ").partition(":")[0].split(" ", 1)
        entity, givens = task.intent.partition("__")[2], json.loads(task.givens)
        rows = f"[list({entity})[at - 1] for at in {[givens['one'], givens['other']]}]"
        low, high = sorted(task.universe.query(f"[(row.{fields[noun]}, row) for row in {rows}]"))
        assert low[0] < high[0] and answer(task) == (low if word in ("lower", "earlier") else high)[1]
    assert compared


def test_facts_are_true_and_lead_from_the_prompt_to_the_answer(asked):
    chains = [task for task in asked if form(task) == "chain" and "fellow" not in task.prompt]
    for task in chains:
        facts = task.facts
        assert len(facts) == task.hops and facts[0].row in task.prompt
        for fact, reached in zip(facts, [*(each.row for each in facts[1:]), answer(task)], strict=True):
            assert fact.value in (reached, [reached])
            assert task.universe.query(f'{fact.entity}["{fact.row}"].{fact.field}') == fact.value
    assert chains


def test_the_facts_of_a_refusal_hold_what_its_policy_reads(harbour):
    refusals = [task for task in harbour if task.kind == "refusal"]
    for task in refusals:
        (declined,) = task.solution[-1].arguments["declined"]
        assert (declined["row"], "arrives") in [(fact.row, fact.field) for fact in task.facts]
    assert refusals


def test_an_answer_with_a_comma_is_dropped(tmp_path):
    source = """
entity Jar:
    key code: id "J-{4}"
    label: text
        says "the label of {}"
data jars:
    for at in range(size):
        create Jar(label="{invent.word()}, sweet" if at % 2 else invent.word())
tool get_jar(jar: Jar):
    return jar{label}
"""
    (tmp_path / "my jars-2.world").write_text(source)  # A name that `use` has to quote.
    paracosm.generate(tmp_path / "my jars-2.world", 50, out=tmp_path / "run")
    tasks = paracosm.open_dataset(tmp_path / "run")
    assert not any("," in answer(task) for task in tasks)
    assert any("comma" in reason for reason in tasks.manifest["statistics"]["dropped"])


def test_a_datasets_own_world_generates_the_same_again(asked):
    again = paracosm.generate(asked.world, 520, kinds="question", hops="1-2")
    assert [task.prompt for task in again] == [task.prompt for task in asked]


@pytest.mark.parametrize("spell", ["\n".join, lambda keys: "".join(f"- {key}\n" for key in keys), repr])
def test_a_list_may_be_lines_bullets_or_pythons(asked, spell):
    task = next(task for task in asked if form(task) == "list")
    for keys, reward in ((answer(task), 1), (answer(task)[1:], 0)):
        episode = task.start()
        episode.call("finish", {"answer": spell(keys)})
        assert episode.score().reward == reward


def test_a_form_that_one_universe_runs_out_of_passes_its_share_on():
    tasks = paracosm.generate("harbour", 200, kinds="question", hops=0, size=40, universes=1)
    forms = Counter(map(form, tasks))
    assert len(tasks) == 200 and 0 < forms["intent"] <= 20


@pytest.mark.parametrize("name", ["if", "my café (2)", "it's {a} [b|c] #1"])
def test_a_file_of_any_name_gets_questions(name, tmp_path):
    (path := tmp_path / f"{name}.world").write_text("service mine\nuse town\n")
    assert len(paracosm.generate([path, "town"], 1, kinds="question", questions="chain", hops=1, size=30)) == 1


@pytest.mark.parametrize("name", ['a"b', "at 10:30", "a\\b"])
def test_a_name_that_use_cant_spell_is_refused_at_once(name, tmp_path):
    (path := tmp_path / f"{name}.world").write_text("service mine\n")
    with pytest.raises(paracosm.ParacosmError, match="rename it"):
        paracosm.load(path)
