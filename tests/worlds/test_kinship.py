"""The kinship world: its relations against phantom-wiki's, its data, and its questions against a separate solver."""

import datetime
import json
import os
import subprocess
import sys
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path

import pytest

import paracosm
from tests.worlds.kinship_solver import STATED, Solver, singular

FORMS = ("chain", "described", "list", "attribute", "count", "comparison", "superlative", "constraint", "none")


@pytest.fixture(scope="module")
def world():
    return paracosm.load("kinship")


@pytest.fixture(scope="module")
def shared():
    if not os.environ.get("PARACOSM_SHARED"):
        pytest.skip("PARACOSM_SHARED doesn't name the folder with the conformance data")
    return Path(os.environ["PARACOSM_SHARED"]) / "conformance" / "kinship"


@pytest.fixture(scope="module")
def reference(world, shared):
    return world.read(shared / "tables")


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def relation_query(name):
    return f"{{p.name: sorted(other.name for other in p.{name}) for p in Person if p.{name}}}"


def question_query(question):
    ((field, value),) = question["start"].items()
    reached = ".".join([f"{{p for p in Person if str(p.{field}) == {json.dumps(value)}}}", *question["path"]])
    item = f"len(each.{question['count']})" if "count" in question else "each"
    return f"sorted({{str({item}) for each in {reached}}})"


def test_all_relations_match_the_reference(reference, shared):
    relations = lines_of(shared / "relations.jsonl")
    assert len(relations) == 46
    for each in relations:
        assert reference.query(relation_query(each["relation"])) == each["of"], each["relation"]


@pytest.mark.slow
def test_all_answers_match_the_reference(reference, shared):
    questions = lines_of(shared / "questions.jsonl")
    assert questions
    assert [each for each in questions if reference.query(question_query(each)) != each["answer"]] == []


@pytest.mark.slow
def test_the_command_line_gives_the_same(shared):
    relations, questions = lines_of(shared / "relations.jsonl"), lines_of(shared / "questions.jsonl")
    queries = [*(relation_query(each["relation"]) for each in relations), *map(question_query, questions)]
    command = [sys.executable, "-m", "paracosm", "query", "kinship", "--data", shared / "tables"]
    done = subprocess.run([*command, f"[{', '.join(queries[:46])}]"], capture_output=True, check=True)
    assert json.loads(done.stdout) == [each["of"] for each in relations]
    done = subprocess.run([*command, f"[{', '.join(queries[46:])}]"], capture_output=True, check=True)
    assert json.loads(done.stdout) == [each["answer"] for each in questions]


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ('Person["Al"].wife', ["Bea", "Cy"]),
        ('Person["Bea"].married', ["Al"]),
        ('Person["Di"].sibling', ["Ed", "Flo"]),
        ('Person["Ed"].sibling', ["Di"]),
        ('Person["Flo"].brother', []),
        ('Person["Al"].mother_in_law', ["Ma"]),
        ('Person["Al"].sister_in_law', ["Bea", "Cy"]),
        ('Person["Di"].cousin', ["Ed"]),
        ('Person["Flo"].father', []),
        ('Person["Ma"].son_in_law', ["Al"]),
    ],
)
def test_half_siblings_several_spouses_and_lone_parents(world, tmp_path, relation, expected):
    """Al has a child with each of two sisters, and one of them has another."""
    parents = {"Ma": [], "Al": [], "Bea": ["Ma"], "Cy": ["Ma"], "Di": ["Al", "Bea"], "Ed": ["Al", "Cy"], "Flo": ["Bea"]}
    alike = {"born": "1990-01-01", "job": "cook", "hobby": "chess"}
    rows = [
        {"name": name, "gender": "male" if name in ("Al", "Ed") else "female", "parent": parent, **alike}
        for name, parent in parents.items()
    ]
    (tmp_path / "Person.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert sorted(world.read(tmp_path).query(relation)) == expected


@pytest.mark.parametrize("size", [0, 1, 50, 200, 5000])
def test_there_are_about_as_many_people_as_asked_for(world, size):
    assert size <= world.populate(seed=size, size=size).query("len(Person)") <= size + 50


def test_families_are_plausible(world):
    universe = world.populate(seed=3, size=3000)
    rows = universe.query("[p{name, gender, born, job, hobby, parent, child, friend} for p in Person]")
    people = {row["name"]: row for row in rows}
    born = {name: datetime.date.fromisoformat(row["born"]) for name, row in people.items()}

    def line_of(name):
        return {name}.union(*map(line_of, people[name]["parent"]))

    for name, row in people.items():
        assert (universe.today - born[name]).days >= 18 * 365.25
        assert "," not in name + row["job"] + row["hobby"]
        assert name not in row["friend"]
        assert all(name in people[friend]["friend"] for friend in row["friend"])
        assert all((b - a).days > 300 for a, b in pairwise(sorted(born[child] for child in row["child"])))
        if row["parent"]:
            mother, father = sorted(row["parent"], key=lambda parent: people[parent]["gender"])
            assert (people[mother]["gender"], people[father]["gender"]) == ("female", "male")
            assert all(18 <= (born[name] - born[parent]).days / 365.25 <= 45 for parent in row["parent"])
            assert not line_of(mother) & line_of(father)
            assert name.split()[-1] == father.split()[-1]
    assert universe.query("any(len(p.married) > 1 for p in Person)")


@pytest.mark.parametrize("seed", range(5))
def test_a_universe_of_the_usual_size_has_the_far_relations(world, seed):
    universe = world.populate(seed=seed)
    far = ("male_second_cousin", "second_aunt", "great_grandson", "sister_in_law", "female_first_cousin_once_removed")
    assert [name for name in far if not universe.query(f"Person.{name}")] == []


def test_a_reader_finds_each_fact_and_takes_no_aside_for_one(world):
    universe = world.populate(seed=4, size=600)
    articles = dict(universe.articles())
    reader = Solver(lambda _, title: articles[title])
    asides = "left_school", "job_refused", "hobby_given_up", "next_door"
    rows = universe.query(f"[p{{name, born, job, hobby, {', '.join(STATED + asides)}}} for p in Person]")
    for row in rows:
        read = [reader.attribute(row["name"], what) for what in ("date of birth", "occupation", "hobby")]
        assert read == [row["born"], row["job"], row["hobby"]]
        assert {kin: reader.stated(row["name"], kin) for kin in STATED} == {kin: set(row[kin]) for kin in STATED}
    for aside in asides:
        assert sum(bool(row[aside]) and row[aside] in articles[row["name"]] for row in rows) > len(rows) / 3


@pytest.fixture(scope="module")
def tasks(world):
    return list(paracosm.generate(world, 1000, kinds="question", hops="1-10", seed=7, workers=1))


def tools_of(episode):
    def call(name, **arguments):
        result = episode.call(name, arguments)
        assert result.ok, result.text
        return json.loads(result.text)

    return call


@pytest.fixture(scope="module")
def solved(tasks):
    """Each task, with the solver that has answered it. These solvers have no cap on calls."""
    solvers = [Solver(tools_of(task.universe.start())) for task in tasks]
    return [(task, solver, solver.answer(task.prompt)) for task, solver in zip(tasks, solvers, strict=True)]


def test_the_questions_have_every_form_and_length(tasks):
    assert {task.intent.partition("__")[0] for task in tasks} == set(FORMS)
    assert {task.hops for task in tasks} == set(range(1, 11))
    assert max(Counter(task.prompt for task in tasks).values()) == 1


def test_the_solver_answers_every_question_within_the_caps(tasks):
    for task in tasks:
        episode = task.start()
        episode.call("finish", {"answer": Solver(tools_of(episode)).answer(task.prompt)})
        assert episode.score().reward == 1, task.prompt


def test_each_solution_shows_all_that_the_solver_needs(solved):
    for task, _, answer in solved:
        call, read, hits = tools_of(task.universe.start()), {}, []
        for step in task.solution[:-1]:
            if step.name == "search":
                hits += call("search", **step.arguments)
            else:
                read[step.arguments["title"]] = call("read", **step.arguments)
        read |= {hit["title"]: hit["text"] for hit in hits}

        def replay(name, title=None, page=1, read=read, hits=hits, **_):
            return read[title] if name == "read" else hits * (page == 1)

        assert Solver(replay).answer(task.prompt) == answer, task.prompt


def test_hops_are_those_that_a_reader_counts(solved):
    for task, solver, _ in solved:
        counted = sum(len(walk.nouns) for walk in solver.walks) + task.prompt.count("the person whose")
        assert counted == task.hops, task.prompt


def test_a_singular_means_one_person_and_a_plural_several(solved):
    for task, solver, answer in solved:
        for walk in solver.walks:
            assert len(walk.reached[0]) == 1, task.prompt
            for noun, people in zip(walk.nouns, walk.reached[1:], strict=True):
                if answer == "none" and people is walk.reached[-1]:
                    assert not people, task.prompt
                else:
                    assert len(people) == 1 if noun == singular(noun) else len(people) > 1, task.prompt


def test_no_chain_revisits_anyone_or_can_be_cut_short(solved):
    for task, solver, _ in solved:
        for walk in solver.walks:
            assert sum(map(len, walk.reached)) == len(set().union(*walk.reached)), task.prompt
            # Where nobody is reached, the last noun is what is asked, and shorter chains may well reach nobody too.
            nouns = walk.nouns if walk.reached[-1] else walk.nouns[:-1]
            for start, end in combinations(range(len(nouns) + 1), 2):
                people = walk.reached[start]
                for noun in nouns[end:]:
                    people = solver.follow(people, noun)
                assert people != walk.reached[len(nouns)], (task.prompt, nouns[start:end])


def test_no_comparison_is_tied(solved):
    rankings = [[born for born, _ in solver.ranked] for _, solver, _ in solved if solver.ranked]
    assert rankings
    assert [dates for dates in rankings if len(dates) < 2 or len(set(dates)) < len(dates)] == []


def test_no_answer_holds_a_comma(tasks):
    answers = [task.solution[-1].arguments["answer"] for task in tasks]
    items = [item for answer in answers for item in (answer if isinstance(answer, list) else [answer])]
    assert [item for item in items if "," in str(item)] == []
