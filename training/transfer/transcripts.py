"""Episodes as tokens. A transcript only grows, so training and tests see the same tokens, and none is read twice."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from jinja2 import TemplateError

from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer import protocols
from paracosm.training.transfer.config import Agent
from paracosm.training.transfer.protocols import AnyTask

_MARK = "\ue000"


@dataclass
class Transcript:
    dialogue: protocols.Dialogue
    tokens: list[int]
    spans: list[range] = field(default_factory=list)  # The model's own tokens, for each turn.
    said: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)

    def add_turn(self, tokens: list[int], text: str) -> None:
        self.spans.append(range(len(self.tokens), len(self.tokens) + len(tokens)))
        self.tokens += tokens
        self.said.append(text)

    @property
    def own(self) -> list[bool]:
        positions = {at for span in self.spans for at in span}
        return [at in positions for at in range(len(self.tokens))]


Play = Generator[list[int], list[int], Transcript]  # Yields the tokens so far, and is sent the model's turn.


class Chat:
    """What a tokenizer's chat template puts around messages."""

    def __init__(self, tokenizer: Any, agent: Agent) -> None:
        self.tokenizer, self.agent = tokenizer, agent
        if not tokenizer.chat_template:
            raise ParacosmError(f"{tokenizer.name_or_path} has no chat template; choose an instruction-tuned model")
        *_, closing, self._after_reply = self._around("user", "assistant", "user")
        # Some templates put a space before the token that ends a turn.
        start = next((at for at, token in enumerate(closing) if tokenizer.decode([token]).strip()), 0)
        self.end, *self._before_reply = closing[start:]
        try:
            self._opening = self._around("system", "user")
        except TemplateError:
            self._opening = []
        if len(self._opening) != 3:  # The template refuses or drops a system prompt, so it opens the user's message.
            first, last = self._around("user")
            self._opening = [first, self._encode("\n\n"), last]

    def _around(self, *roles: str) -> list[list[int]]:
        messages = [{"role": role, "content": _MARK} for role in roles]
        text = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        return [self.tokenizer.encode(part, add_special_tokens=False) for part in text.split(_MARK)]

    def _encode(self, text: str) -> list[int]:
        """Text that spells a special token stays text."""
        return list(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _open(self, task: AnyTask) -> Transcript:
        dialogue, (first, second, third) = protocols.start(task, self.agent), self._opening
        tokens = [*first, *self._encode(dialogue.system), *second, *self._encode(dialogue.prompt), *third]
        if len(tokens) >= self.agent.context:
            raise ParacosmError(f"task {task.id} opens with {len(tokens):,} tokens; raise agent.context")
        return Transcript(dialogue, tokens)

    def _reply(self, text: str) -> list[int]:
        return [*self._before_reply, *self._encode(text), *self._after_reply]

    def solved(self, task: AnyTask, must_fit: bool = True) -> Transcript:
        """The task's solution, played and scored."""
        transcript = self._open(task)
        for said in transcript.dialogue.solution():
            transcript.add_turn([*self._encode(said), self.end], said)
            if (reply := transcript.dialogue.step(said)) is not None:
                transcript.tokens += self._reply(reply)
        if isinstance(task, Task) and transcript.dialogue.episode.score().reward != 1:
            raise ParacosmError(f"the solution of task {task.id} doesn't score in the {self.agent.protocol} protocol")
        if must_fit and (size := len(transcript.tokens)) > self.agent.context:
            raise ParacosmError(f"the solution of task {task.id} has {size:,} tokens; raise agent.context")
        return transcript

    def name_length(self, call: list[int]) -> int:
        """How many of a call's tokens come before its arguments."""
        return next(size for size in range(len(call)) if "{" in self.tokenizer.decode(call[: size + 1]))

    def is_whole(self, turn: list[int], length: int) -> bool:
        """Whether a turn ends here, in a transcript of this length."""
        if turn[-1] == self.end or len(turn) == self.agent.turn_tokens or length >= self.agent.context:
            return True
        # A model may go on to make up the reply. One that has been trained here never does, and writes `end` next.
        return self.agent.protocol == "text" and protocols.has_action(self.tokenizer.decode(turn[:-1]))

    def require_room(self, task: AnyTask) -> None:
        """Jobs and conversations have many turns, so the usual limits would fail even a perfect model."""
        solved = self.solved(task)
        needs = {"turns": len(solved.spans), "turn_tokens": max(map(len, solved.spans))}
        for name, needed in needs.items():
            if needed > getattr(self.agent, name):
                raise ParacosmError(f"the solution of task {task.id} needs agent.{name} to be {needed:,} or more")

    def play(self, task: AnyTask) -> Play:
        if task.level:
            self.require_room(task)
        transcript = self._open(task)
        while True:
            turn = yield transcript.tokens
            said = self.tokenizer.decode(turn, skip_special_tokens=True)
            transcript.add_turn(turn, said)
            reply = transcript.dialogue.step(said)
            if reply is None or len(transcript.said) == self.agent.turns:
                return transcript
            tokens = [self.end] * (turn[-1] != self.end) + self._reply(reply)
            if len(transcript.tokens) + len(tokens) >= self.agent.context:
                return transcript
            transcript.tokens += tokens
            transcript.replies.append(reply)
