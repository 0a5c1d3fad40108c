"""Jumps and labels that know whether the code between them can be reached.

A branch that is settled at compile time is a jump over code that is never lowered, and so leaves no instruction.
"""

from __future__ import annotations

from paracosm.engine.compiler.assembler import Assembler, Label, Test, opposite


class Flow:
    def __init__(self, a: Assembler) -> None:
        self._a = a
        self.is_live = True
        self.awaited: dict[Label, int] = {}  # The jumps to each label that is not yet placed.
        self._pending: Label | None = None  # A jump is written only once some code is known to lie in between.
        self._last: tuple[int, Label, Test] | None = None

    def jump(self, label: Label) -> None:
        if self.is_live:
            self._pending, self.is_live = label, False

    def jump_if(self, label: Label, test: Test) -> None:
        self._a.jump(label, test)
        self._await(label)
        self._last = len(self._a.lines), label, test

    def may_have_jumped(self, label: Label) -> None:
        """After the compiler has branched on a world's condition."""
        self._await(label)

    def stop(self) -> None:
        """After an instruction that returns or fails."""
        self.is_live = False

    def _await(self, label: Label, more: int = 1) -> None:
        self.awaited[label] = self.awaited.get(label, 0) + more

    def flush(self) -> None:
        if self._pending:
            self._a.jump(self._pending)
            self._await(self._pending)
            self._pending = None

    def place(self, label: Label) -> None:
        if self._pending is label:
            self._pending, self.is_live = None, True
        elif self._pending and self._last and self._last[:2] == (len(self._a.lines), label):
            self._skip_less(label, self._pending, self._last[2])
        if self.awaited.pop(label, 0):
            self.flush()
            self._a.place(label)
            self.is_live = True

    def _skip_less(self, over: Label, away: Label, test: Test) -> None:
        """A branch over a lone jump becomes the opposite branch."""
        if self._a.has_waiting_output:
            return
        self._a.lines.pop()
        self._await(over, -1)
        self.jump_if(away, opposite(test))
        self._pending, self.is_live = None, True
