"""Questions in the benchmarks' forms. The ones here are made up."""

import json

import pytest

from paracosm import ParacosmError, TextEpisode
from paracosm.training.transfer import real_qa
from paracosm.training.transfer.real_qa import marks, read_questions, real_tasks

QUESTION = "Which river runs through the birthplace of Ilka Vorn?"
PARAGRAPHS = [
    ("Ilka Vorn", ["Ilka Vorn is a cellist.", " She was born in Tessmark."], True),
    ("Tessmark", ["Tessmark lies on the Ödra {river}."], True),
    ("Brell", ["Brell is a village."], False),
]
RESHAPED = {
    "question": QUESTION,
    "answers": ["the Ödra"],
    "paragraphs": [{"title": t, "text": "".join(s), "supporting": needed} for t, s, needed in PARAGRAPHS],
}
HOTPOT = {
    "_id": "a",
    "question": QUESTION,
    "answer": "the Ödra",
    "context": [[title, sentences] for title, sentences, _ in PARAGRAPHS],
    "supporting_facts": [["Ilka Vorn", 0], ["Ilka Vorn", 1], ["Tessmark", 0]],
}
HOTPOT_BY_COLUMNS = HOTPOT | {
    "context": {"title": [each[0] for each in PARAGRAPHS], "sentences": [each[1] for each in PARAGRAPHS]},
    "supporting_facts": {"title": ["Ilka\u00a0Vorn ", "Tessmark"], "sent_id": [1, 0]},
}
MUSIQUE = {
    "question": QUESTION,
    "answer": "the Ödra",
    "answer_aliases": [],
    "answerable": True,
    "paragraphs": [{"title": t, "paragraph_text": "".join(s), "is_supporting": needed} for t, s, needed in PARAGRAPHS],
}


@pytest.fixture
def saved(tmp_path):
    def save(*values):
        texts = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values]
        (tmp_path / "questions.json").write_text("\r\n\r\n".join(texts), encoding="utf-8-sig")
        return tmp_path / "questions.json"

    return save


@pytest.mark.parametrize("form", [RESHAPED, [HOTPOT], HOTPOT_BY_COLUMNS, MUSIQUE])
def test_every_form_gives_the_same_task(saved, form):
    (task,) = real_tasks(saved(form))
    episode = TextEpisode(task, k=1)
    assert (episode.prompt, task.answers) == (QUESTION, ["the Ödra"])
    assert [call.arguments.get("title") for call in task.solution] == ["Ilka Vorn", "Tessmark", None]
    assert episode.step("<search>a cellist</search>") == (
        "<information>Doc 1(Title: Ilka Vorn) Ilka Vorn is a cellist. She was born in Tessmark.</information>"
    )
    assert "Ödra {river}" in episode.step("<search>tessmark</search>")


def test_questions_share_one_corpus_and_keep_their_own_answers(saved):
    more = [{"title": "tessmark", "paragraph_text": "It has a mill.", "is_supporting": True}, MUSIQUE["paragraphs"][2]]
    tasks = real_tasks(saved(MUSIQUE, MUSIQUE | {"answer": "a mill", "answer_aliases": ["mills"], "paragraphs": more}))
    assert [title for title, _ in tasks[0].universe.articles()] == ["Brell", "Ilka Vorn", "Tessmark", "tessmark (2)"]
    assert (tasks[1].answers, tasks[1].solution[0].arguments) == (["a mill", "mills"], {"title": "tessmark (2)"})
    for task, reward in zip(tasks, (0, 1), strict=True):
        episode = TextEpisode(task)
        assert "No article" in episode.step("<search>birthplace</search>")  # Only questions have that word.
        episode.step("<answer>a mill</answer>")
        assert episode.score().reward == reward


@pytest.mark.parametrize(
    ("given", "answers", "success", "f1"),
    [
        ("Ödra.", ["the ödra"], 1, 1),
        ("mills", ["a mill", "Mills"], 1, 1),
        ("Ödra river valley", ["the Ödra"], 0, 0.5),
        ("yes it is", ["yes"], 0, 0),
        (True, ["yes"], 1, 1),
        (1912, ["1912"], 1, 1),
        ("", ["Brell"], 0, 0),
        (None, ["None"], 0, 0),
    ],
)
def test_marks(given, answers, success, f1):
    assert marks(given, answers) == {"success": success, "f1": f1}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"question": ', "isn't JSON or JSON Lines.*line 3"),
        ("7", "question 2: it should be an object"),
        (MUSIQUE | {"answerable": False}, "question 2: it is marked as unanswerable"),
        ({"question": "Who?", "context": HOTPOT["context"]}, "question 2: answers: Field required"),
        (HOTPOT | {"context": [["A title"]]}, "question 2: context.0.1"),
        (HOTPOT | {"question": " "}, "question 2: question"),
        (RESHAPED | {"paragraphs": []}, "question 2: paragraphs"),
        (json.dumps(RESHAPED | {"paragraphs": [{"title": "A", "text": "\ud800"}]}), "question 2: paragraphs.0.text"),
    ],
)
def test_mistakes_say_where(saved, second, message):
    with pytest.raises(ParacosmError, match=message):
        real_tasks(saved(RESHAPED, second))


def test_unreadable_files(saved, tmp_path, monkeypatch):
    with pytest.raises(ParacosmError, match="has no questions"):
        read_questions(saved([]))
    with pytest.raises(ParacosmError, match="can't read"):
        read_questions(tmp_path)
    monkeypatch.setattr(real_qa, "MAX_BYTES", 100)
    with pytest.raises(ParacosmError, match="larger than the limit"):
        read_questions(saved(RESHAPED))


def test_an_accent_saved_as_its_own_character_makes_no_difference(tmp_path):
    apart, whole = "Zoe\N{COMBINING DIAERESIS}", "Zo\N{LATIN SMALL LETTER E WITH DIAERESIS}"
    (tmp_path / "q.json").write_text(json.dumps({"question": apart, "answer": apart, "context": [[apart, [apart]]]}))
    (read,) = read_questions(tmp_path / "q.json")
    assert {read.question, *read.answers, read.paragraphs[0].title, read.paragraphs[0].text} == {whole}
    assert marks(apart, read.answers)["success"] == 1
