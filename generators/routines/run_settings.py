"""What a run of generation sets up for the machine beforehand: the tables of workflows, and what is held out."""

from __future__ import annotations

from dataclasses import dataclass, replace

from paracosm.engine.compiler.linker import LOCK
from paracosm.generators import question_forms
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.jobs.holdout import names_in
from paracosm.generators.options import Options
from paracosm.generators.routines.context import HeldOut
from paracosm.generators.routines.sampling.splits import PLACES
from paracosm.generators.routines.workflows.tables import TableWriter
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Intent

_VALIDATION = dict.fromkeys(("validation", "valid", "val", "dev"), (80, 90))
_SPLITS = {"train": (0, 80), **_VALIDATION, "test": (90, PLACES)}


@dataclass(frozen=True)
class RunSettings:
    """Members of the machine's Context."""

    intent_tables: int = 0  # An address in the world's code, or 0, as is the next.
    held_out: int = 0
    split_start: int = 0
    split_end: int = 0
    is_written: bool = False


def for_own_tables(settings: RunSettings, split: str) -> RunSettings:
    """All splits then share one universe, so each gets a fixed share of its requests."""
    if split.lower() not in _SPLITS:
        raise ParacosmError(
            f"split: with your own tables it must be train, validation or test, not `{split}`; "
            "each of those has its own share of the requests, so that no task is in two"
        )
    start, end = _SPLITS[split.lower()]
    return replace(settings, split_start=start, split_end=end)


def is_held(intent: Intent, options: Options) -> bool:
    return intent.name in options.hold_out or intent.service in options.hold_out


def hold_out(analysis: WorldAnalysis, options: Options) -> int:
    if not options.hold_out and not options.hold_out_shapes:
        return 0
    services = [service.name for service in analysis.program.services if service.name != question_forms.SERVICE]
    known = [*services, *(intent.name for intent in analysis.intents if not question_forms.is_generated(intent))]
    known += [*names_in(analysis.program), *analysis.program.job_intents]
    for name in options.hold_out:
        if name not in known:
            hint = did_you_mean(name, known, f"the services are {', '.join(services)}")
            raise ParacosmError(f"hold_out: this world has no service, intent, job or clause `{name}`; {hint}")
    with LOCK:
        intents = analysis.code.table([is_held(intent, options) for intent in analysis.intents])
        tools = analysis.code.table([*(tool.service in options.hold_out for tool in analysis.tools), False])
        return TableWriter(analysis).place(
            HeldOut, intents=intents, tools=tools, shapes=options.hold_out_shapes, is_wanted=options.held_out
        )
