"""A question answered in plain text, with the tags <search>, <information> and <answer>."""

from __future__ import annotations

import json
import re

from paracosm.engine.episode_lock import in_turn
from paracosm.engine.plan import Kind
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.search.searcher import MAX_K
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.text.text_actions import action_in
from paracosm.grammar.diagnostics import ParacosmError

_OPENING = (
    "Answer the question from a collection of articles. You may think first, inside <think> and </think>. "
    "Then take one action, and stop. To look something up, write <search>a title or some words</search>. "
    "The best {k} articles come back inside <information> and </information>. For further ones, write "
    "<search>the same words | page 2</search>, or for more at once <search>the same words | top 20</search>."
)
_NUDGE = (
    "No action was found, or there were several answers. "
    "Outside <think>, write either <search>your query</search> or <answer>it alone</answer>."
)
_OPTION = re.compile(r"\s*(page|top)\s+([0-9]{1,18})\s*", re.I)
_TAG_START = re.compile(r"<(?=\s*+[/|\w])")
_ABOUT_TOOLS = re.compile(r"\bask_user\b|\bcall finish\b|\bThe tools\b")


def _inert(text: str) -> str:
    return _TAG_START.sub("&lt;", text)


def _check(task: Task) -> None:
    program = task.universe.world.program
    if not program.articles:
        raise ParacosmError(f"task {task.id} can't use the text protocol: its world has no articles to search")
    if task.plan.kind is not Kind.QUESTION:
        raise ParacosmError(f"task {task.id} can't use the text protocol: its kind is {task.kind}, not question")
    usable = {"ask_user", "finish", "calculate", *(tool.name for tool in program.article_tools.values())}
    if others := sorted({call.name for call in task.solution} - usable):
        raise ParacosmError(f"task {task.id} can't use the text protocol: its solution needs {', '.join(others)}")


@in_turn
def _take_no_action(episode: TaskEpisode) -> str:
    result = episode._careful_call("", None)  # It costs what a call of no tool does.
    return result.text if episode.finished or episode.truncated else _NUDGE


class TextEpisode:
    """Turns a model's text into calls of `episode`, so the caps and the reward are those of tool calls."""

    def __init__(self, task: Task, k: int = 3) -> None:
        _check(task)
        if type(k) is not int or not 1 <= k <= MAX_K:
            raise ParacosmError(f"k must be a whole number from 1 to {MAX_K}, not {k!r}")
        self.task, self.k, self.episode = task, k, task.start()

    @property
    def system(self) -> str:
        """The task's own, with the tags in place of what it says about tools."""
        first, *middle, last = _inert(self.task.system).split("\n\n")
        facts = re.sub(r"\A[^.]*\btools\b[^.]*\.\s*", "", first)
        ending = re.sub(r"\bcall finish(?: with)?", "write inside <answer> and </answer>", last)
        ending += " Put semicolons between the items." * ("a list" in ending)
        kept = [paragraph for paragraph in middle if not _ABOUT_TOOLS.search(paragraph)]
        return "\n\n".join(filter(None, [_OPENING.format(k=self.k), facts, *kept, ending]))

    @property
    def prompt(self) -> str:
        """There is no `ask_user`, so what the request withholds comes with it."""
        return _inert(f"{self.task.prompt} {self.task.withheld}".strip())

    @property
    def finished(self) -> bool:
        return self.episode.finished

    @property
    def truncated(self) -> bool:
        return self.episode.truncated

    def reset(self) -> None:
        self.episode.reset()

    def score(self, *, f1: bool = False) -> Score:
        return self.episode.score(f1=f1)

    def step(self, text: str) -> str:
        """Take the first action outside <think>. Gives the observation, which is empty after an answer."""
        if not isinstance(text, str):
            raise ParacosmError(f"step takes the model's text, not a Python {type(text).__name__}")
        action = action_in(text)
        if action is None:
            return _take_no_action(self.episode)
        if action.tag == "answer":
            result = self.episode.call("finish", {"answer": action.content})
            return "" if result.ok else _inert(result.text)
        return f"<information>{_inert(self._search(action.content))}</information>"

    def _search(self, query: str) -> str:
        options: dict[str, int] = {}
        for _ in ("page", "top"):
            rest, bar, last = query.rpartition("|")
            if bar and (option := _OPTION.fullmatch(last)):
                query, options[option[1].lower()] = rest.strip(), int(option[2])
        page, k = options.get("page", 1), options.get("top", self.k)
        tool = self.task.universe.world.program.article_tools["search"]
        result = self.episode.call(tool.name, {"query": query, "page": page, "k": k})
        if not result.ok:
            return result.text
        hits = enumerate(json.loads(result.text), (page - 1) * k + 1)
        # One line for each, so that an article can't pose as two.
        lines = [" ".join(f"Doc {rank}(Title: {hit['title']}) {hit['text']}".split()) for rank, hit in hits]
        return "\n".join(lines) or ("No article matches." if page == 1 else "There are no more articles.")
