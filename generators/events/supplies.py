"""Where the tasks for each kind of event come from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from paracosm.engine.events.event import Event, EventKind
from paracosm.engine.task import Call, Task
from paracosm.generators.conversations.maker import Requests
from paracosm.generators.quota import Quota
from paracosm.generators.rng import Rng
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.grammar.program import Intent, Job


class Attached(NamedTuple):
    event: Event
    solution: list[Call]  # With the calls that the event makes necessary.


Attach = Callable[[Task, Rng], Attached | None]  # Given a task that is certified. None drops the draw.


@dataclass(frozen=True, eq=False)
class Supply:
    """For each quota that may have this kind of event, what its tasks are drawn from."""

    kind: EventKind
    intents: Mapping[Quota, list[Intent]]  # For workflows, those that may come first.
    attach: Attach
    jobs: Mapping[Quota, list[Job]] = field(default_factory=dict)
    requests: Mapping[Quota, Requests] = field(default_factory=dict)
    setting: RunSettings | None = None  # In place of the run's.
    has_twins: bool = False  # Whether a draw gives a second task, on the other branch, where there is room.

    @property
    def quotas(self) -> list[Quota]:
        return [quota for sources in (self.intents, self.jobs, self.requests) for quota in sources if sources[quota]]

    def only(self, quotas: list[Quota]) -> Self:
        return replace(
            self,
            intents={quota: self.intents[quota] for quota in quotas if quota in self.intents},
            jobs={quota: self.jobs[quota] for quota in quotas if quota in self.jobs},
            requests={quota: self.requests[quota] for quota in quotas if quota in self.requests},
        )
