"""Real questions, in HotpotQA's or MuSiQue's form. Their paragraphs become the articles of one universe."""

from __future__ import annotations

import json
import re
import string
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError, model_validator

import paracosm
from paracosm.engine.task import Call, Task
from paracosm.generators.tasks.system_prompt import system_prompt_for
from paracosm.grammar.diagnostics import ParacosmError

MAX_BYTES = 200 * 2**20
_WORLD, _INTENT = Path(__file__).with_name("real_questions.world"), "real_question"
_SPACE = re.compile(r"\s*")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_LONGEST_SOLUTION = 5  # MuSiQue's four hops and the answer, for the cap on calls.
# An accent may be saved as a character of its own, and a right answer would then not match.
Text = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]


class Paragraph(BaseModel):
    title: Text = Field(pattern=r"\S")
    text: Text = Field(validation_alias=AliasChoices("text", "paragraph_text"), min_length=0)
    supporting: bool = Field(False, validation_alias=AliasChoices("supporting", "is_supporting"))


class _Hotpot(BaseModel):
    context: list[tuple[str, list[str]]]
    supporting_facts: list[tuple[str, int]] = []

    @model_validator(mode="before")
    @classmethod
    def _by_rows(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Hugging Face's copy has a list for each column."""
        for name, second in (("context", "sentences"), ("supporting_facts", "sent_id")):
            match given.get(name):
                case {"title": list(titles), **rest} if isinstance(column := rest.get(second), list):
                    given = given | {name: list(zip(titles, column, strict=True))}
        return given


class Question(BaseModel):
    question: Text = Field(pattern=r"\S")
    answers: list[Annotated[Text, Field(pattern=r"\S")]] = Field(min_length=1)  # Any one of them is right.
    paragraphs: list[Paragraph] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _reshaped(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("it should be an object with a question, its answer and its paragraphs")
        if given.get("answerable") is False:
            raise ValueError("it is marked as unanswerable; use MuSiQue-Ans")
        if "answer" in given and "answers" not in given:
            aliases = given.get("answer_aliases") or []
            given = given | {"answers": [given["answer"], *(aliases if isinstance(aliases, list) else [aliases])]}
        if "context" in given and "paragraphs" not in given:
            hotpot = _Hotpot.model_validate(given)
            needed = [title.split() for title, _ in hotpot.supporting_facts]
            paragraphs = [
                {"title": title, "text": " ".join(sentences), "supporting": title.split() in needed}
                for title, sentences in hotpot.context
            ]
            given = given | {"paragraphs": paragraphs}
        return given


@dataclass(eq=False, repr=False)
class RealTask(Task):
    """Its solution reads the supporting paragraphs."""

    answers: list[str]


def json_values(path: Path) -> Iterator[Any]:
    """The members of one JSON list, or one value after another as in JSON Lines."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ParacosmError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes; take a sample of it")
        text, decoder, at = data.decode("utf-8-sig"), json.JSONDecoder(), 0
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            value, at = decoder.raw_decode(text, space.end())
            yield from value if isinstance(value, list) else [value]
    except OSError as error:
        raise ParacosmError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ParacosmError(f"{path} isn't UTF-8 text; it should be JSON or JSON Lines") from None
    except (ValueError, RecursionError) as error:
        raise ParacosmError(f"{path} isn't JSON or JSON Lines: {error}") from None


def read_questions(path: Path) -> list[Question]:
    questions = []
    for number, value in enumerate(json_values(path), 1):
        try:
            questions.append(Question.model_validate(value))
        except ValidationError as error:
            fault = error.errors()[0]
            problem = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            raise ParacosmError(f"{path}, question {number}: {problem.replace('Value error, ', '')}") from None
    if not questions:
        raise ParacosmError(f"{path} has no questions")
    return questions


def _plain(paragraph: Paragraph) -> tuple[str, str]:
    return " ".join(paragraph.title.split()), " ".join(paragraph.text.split())


def _titles(questions: list[Question]) -> dict[tuple[str, str], str]:
    """A title is a key, so further paragraphs of one article are numbered. Sorting hides which are the supporting."""
    titles, taken = {}, set()
    for title, text in sorted({_plain(each) for question in questions for each in question.paragraphs}):
        unique, number = title, 1
        while unique.casefold() in taken:
            unique = f"{title} ({(number := number + 1)})"
        taken.add(unique.casefold())
        titles[title, text] = unique
    return titles


def real_tasks(path: Path) -> list[RealTask]:
    questions, world = read_questions(path), paracosm.load(_WORLD)
    titles = _titles(questions)
    tables: dict[str, list[dict[str, Any]]] = {
        "paragraph": [{"title": title, "body": text} for (_, text), title in titles.items()],
        "question": [{"number": n, "wording": q.question, "right": q.answers[0]} for n, q in enumerate(questions, 1)],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            Path(folder, f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        universe = world.read(folder)
    system_prompt, tasks = system_prompt_for(world, [_INTENT]), []
    for number, question in enumerate(questions, 1):
        supporting = list(dict.fromkeys(titles[_plain(each)] for each in question.paragraphs if each.supporting))
        reads = [Call("read", {"title": title}) for title in supporting]
        task = RealTask(
            id=str(number),
            kind="question",
            hops=len(supporting),
            intent=_INTENT,
            shape=_INTENT,
            twin=None,
            services=world.services,
            system=system_prompt.render(_INTENT, universe, ""),
            prompt=question.question,
            withheld="",
            solution=[*reads, Call("finish", {"answer": question.answers[0]})],
            max_calls=system_prompt.max_calls(_LONGEST_SOLUTION),
            max_refusals=system_prompt.max_refusals,
            universe=universe,
            graph=None,
            givens=json.dumps({"question": number}),
            users="{}",
            answers=question.answers,
        )
        tasks.append(task)
    return tasks


def _words(answer: str) -> list[str]:
    return re.sub(
        r"\b(a|an|the)\b", " ", unicodedata.normalize("NFC", answer).lower().translate(_NO_PUNCTUATION)
    ).split()


def marks(given: Any, answers: list[str]) -> dict[str, float]:
    """Exact match and F1 over words, as these benchmarks define them, so that scores compare with published ones."""
    if given is None:
        return {"success": 0.0, "f1": 0.0}
    words = _words(("yes" if given else "no") if isinstance(given, bool) else str(given))

    def f1(right: list[str]) -> float:
        if words == right or any(each in (["yes"], ["no"]) for each in (words, right)):
            return float(words == right)
        return 2 * (Counter(words) & Counter(right)).total() / (len(words) + len(right))

    rights = list(map(_words, answers))
    return {"success": float(words in rights), "f1": max(map(f1, rights))}
