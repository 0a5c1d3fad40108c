"""A sort of task, of which a universe is asked for some number."""

from __future__ import annotations

from typing import NamedTuple

from paracosm.engine.plan import Kind


class Quota(NamedTuple):
    kind: Kind
    hops: int
    form: str = ""  # Of a question.
    services: int = 0  # Of a workflow, as are the steps.
    steps: int = 0
    level: int = 0  # Of a job or a conversation.

    @property
    def group(self) -> Quota:
        """Its kind and hops, in any form or size."""
        return Quota(self.kind, self.hops)

    def __str__(self) -> str:
        if self.level:
            return f"{self.kind}s of level {self.level}"
        if self.steps:
            name = f"workflows of {self.services} services and {self.steps} steps"
        else:
            name = f"`{self.form}` questions" if self.form else f"{self.kind} tasks"
        return f"{name} of {self.hops} hop{'s' * (self.hops != 1)}"
