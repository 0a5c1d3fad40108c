"""Runs one routine: by its native code if it has any, and otherwise an instruction at a time."""

from __future__ import annotations

from paracosm.engine.vm.heap import copy_chunks
from paracosm.engine.vm.intrinsics import call_address, call_step, halves, jump, machine_at, words
from paracosm.engine.vm.opcodes import (
    ENTRANCE_BYTES,
    FAILED,
    GO_ON,
    HEADER_BYTES,
    INSTRUCTION_BYTES,
    NATIVE_AT,
    SWITCHED,
    TAKEN,
)
from paracosm.engine.vm.structs import Machine, Status


def execute(machine: int, function: int, frame: int) -> int:
    """Give the status; the value is left in `result`."""
    m: Machine = machine_at(machine)
    native = words(function + NATIVE_AT)[0]
    if native:
        status: int = call_address(native - ENTRANCE_BYTES, machine, frame, 0)
        return status
    if frame + 8 * halves(function)[0] > m.stack_end:
        m.status = Status.OUT_OF_MEMORY
        return m.status
    constants = halves(function)[3]
    copy_chunks(frame + 8 * halves(function)[2], function - 8 * constants, 8 * constants)
    pc, steps = function + HEADER_BYTES, words(m.steps)
    while True:
        line = halves(pc)
        pc += INSTRUCTION_BYTES
        outcome = call_step(steps[line[0]], machine, frame, line[1], line[2], line[3], line[4])
        if outcome == GO_ON:
            continue
        if outcome == TAKEN:
            pc = jump(pc + line[1])
        elif outcome >= SWITCHED:
            pc += (outcome - SWITCHED) * INSTRUCTION_BYTES
            pc += INSTRUCTION_BYTES + halves(pc)[1]
        else:
            if outcome == FAILED:
                m.failed_at = pc - INSTRUCTION_BYTES - m.code
            return m.status
