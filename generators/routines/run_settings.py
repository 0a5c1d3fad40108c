"""What a run of generation sets up for the machine beforehand: the tables of workflows, and what is held out."""

from __future__ import annotations

from dataclasses import dataclass

from paracosm.engine.compiler.linker import LOCK
from paracosm.generators import question_forms
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.options import Options
from paracosm.generators.routines.context import HeldOut
from paracosm.generators.routines.workflows.tables import TableWriter
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Intent


@dataclass(frozen=True)
class RunSettings:
    """Addresses in the world's code, or 0."""

    intent_tables: int = 0
    held_out: int = 0


def is_held(intent: Intent, options: Options) -> bool:
    return intent.name in options.hold_out or intent.service in options.hold_out


def hold_out(analysis: WorldAnalysis, options: Options) -> int:
    if not options.hold_out and not options.hold_out_shapes:
        return 0
    services = [service.name for service in analysis.program.services if service.name != question_forms.SERVICE]
    known = [*services, *(intent.name for intent in analysis.intents if not question_forms.is_generated(intent))]
    for name in options.hold_out:
        if name not in known:
            hint = did_you_mean(name, known, f"the services are {', '.join(services)}")
            raise ParacosmError(f"hold_out: this world has no service or intent `{name}`; {hint}")
    with LOCK:
        intents = analysis.code.table([is_held(intent, options) for intent in analysis.intents])
        tools = analysis.code.table([*(tool.service in options.hold_out for tool in analysis.tools), False])
        return TableWriter(analysis).place(
            HeldOut, intents=intents, tools=tools, shapes=options.hold_out_shapes, is_wanted=options.held_out
        )
