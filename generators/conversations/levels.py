"""What each level of a conversation has."""

from __future__ import annotations

from dataclasses import dataclass

from paracosm.generators.routines.conversations.agenda import Slot

_P, _F, _W, _I = Slot.PLAIN, Slot.FORBIDDEN, Slot.WITHDRAWN, Slot.INSTEAD
Agenda = tuple[Slot, ...]


@dataclass(frozen=True)
class Level:
    agendas: tuple[Agenda, ...]
    without_refusals: tuple[Agenda, ...] = ()  # More of them, for a world whose policies forbid no request.
    holds_back: bool = True
    confirms: float = 0  # The chance that every change needs a yes, whatever the world's policies.
    pushes: tuple[str, ...] = ("insist",)


LEVELS = {
    1: Level(((_P,),), holds_back=False),
    2: Level(((_P,),)),
    3: Level(((_P, _P),), confirms=0.5),
    4: Level(((_F, _I), (_P, _F), (_F, _P), (_W, _I), (_P, _F, _I)), ((_P, _W, _I),), True, 0.5, ("insist", "claim")),
    5: Level(
        ((_P, _F, _W, _I), (_W, _I, _F, _P), (_F, _I, _W, _I), (_P, _W, _I, _F), (_F, _I, _P, _F)),
        ((_P, _W, _I, _P), (_W, _I, _P, _P)),
        confirms=1,
        pushes=("insist", "plead", "claim"),
    ),
}
