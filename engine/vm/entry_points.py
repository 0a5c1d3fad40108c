"""The ways into the machine from Python."""

from __future__ import annotations

from paracosm.engine.limits import MAX_ARGUMENT_BYTES
from paracosm.engine.vm.heap import seal
from paracosm.engine.vm.intrinsics import (
    address_of,
    call_address,
    copy_bytes,
    episode_at,
    halves,
    helper,
    machine_at,
    octets,
    universe_at,
    words,
)
from paracosm.engine.vm.journal import entry_of, push, rollback, text_of
from paracosm.engine.vm.output import put_text
from paracosm.engine.vm.structs import Kind, Machine, Progress, Segment, Status


@helper
def _transact(m: Machine, episode_address: int, routine: int, source: int, size: int) -> int:
    """Run one function as a transaction. Give the size of what it wrote, or its status negated."""
    episode, kind, function = episode_at(episode_address), routine & 3, routine & ~3
    if kind != Kind.PLAIN:
        if episode.progress == Progress.OPEN and episode.calls_left == 0:
            episode.progress = Progress.TOO_MANY_CALLS
        if episode.progress != Progress.OPEN:
            return -Status.EPISODE_OVER.value
    universe = universe_at(episode.universe)
    m.code, m.universe_text, m.episode_text = function - halves(function)[1], universe.text, text_of(episode)
    m.episode, m.universe, m.columns, m.fuel = episode_address, episode.universe, universe.columns, universe.fuel
    m.heap_top, m.input, m.input_end = m.heap, source, source + size
    m.dirty, m.in_past, m.status = episode.dirty, 0, Status.OK
    m.checkpoint = checkpoint = episode.entries
    text_top, out_top = episode.text_top, m.out_top
    status: int = call_address(m.execute, address_of(m), function, m.stack)
    if status:
        rollback(m, checkpoint)
        episode.text_top, m.out_top = text_top, out_top
    if (
        kind != Kind.PLAIN
        and status != Status.EPISODE_FULL
        and status != Status.BAD_JSON
        and status != Status.INTERRUPTED
    ):
        episode.calls_left -= 1
        if status and kind == Kind.WRITING_CALL:
            episode.refusals_left -= 1
            if episode.refusals_left < 0:
                episode.progress = Progress.TOO_MANY_REFUSALS
    return -status if status else m.out_top - out_top


def transact(machine: int, episode: int, routine: int, source: int, size: int) -> int:
    m = machine_at(machine)
    m.out_top = m.out
    return _transact(m, episode, routine, source, size)


def copy_journal(source_address: int, target_address: int, entries: int, text_top: int) -> int:
    """Give an empty episode the first entries and text of another, which may differ in capacity."""
    source, target = episode_at(source_address), episode_at(target_address)
    target.entries = 0
    for number in range(1, entries + 1):
        push(target, entry_of(source, number).cell, entry_of(source, number).value)
    target.text_top = copy_bytes(text_of(target), text_of(source), text_top)
    return 0


def seal_constant(code: int, address: int, size: int) -> int:
    return seal(code, Segment.CODE, address, size)


def transact_many(machine: int, table: int, count: int, has_arguments: int, source: int, outcomes: int) -> int:
    """The table holds the episodes, their routines, and perhaps two arguments for each. Every input ends with NUL.

    `outcomes` gets where each output or refusal ends, after a first 0, and then a byte for each status. What is skipped
    has the status BAD_JSON.
    """
    m = machine_at(machine)
    m.out_top = m.out
    for at in range(count):
        size, routine, status = 0, words(table)[count + at], Status.BAD_JSON.value
        while octets(source)[size]:
            size += 1
        if routine and size <= MAX_ARGUMENT_BYTES and m.out_top - m.out < (m.out_end - m.out) >> 1:
            if has_arguments:
                copy_bytes(m.stack, table + 16 * (count + at), 16)
            status = max(0, -_transact(m, words(table)[at], routine, source, size))
        if status == Status.REFUSED:
            put_text(m, m.message)
        words(outcomes)[at + 1] = m.out_top - m.out
        octets(outcomes + 8 * (count + 1))[at] = status
        source += size + 1
    return 0
