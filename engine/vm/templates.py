"""The x86-64 code that stands for each instruction.

A template does only an instruction's common case. Before it has changed anything but fuel that has run out, it may jump
to `slow`, which calls the operation's own `step` (instructions.py). So every fault is decided there. An operation
with no template is only that call.

| Written | Means |
|---|---|
| `r[a]` | The register that operand a names. `rbx` holds the frame |
| `{a}`, `{8*a+24}` | The operand as a number. `here` is the instruction's offset in the code |
| `bit(c)` | The operand, modulo 64 |
| `m.fuel` | A field of the machine, which `rbp` holds |
| `column[c].rows` | A field of a column. `r14` holds the columns, `r12` the code, and `r13` the steps |
| `jump`, `next` | The instruction that operand a names, and the one that follows |
| `stop`, `leave` | Where a routine ends after an outcome in `eax`, and where it ends as the status stands |

A line may have one operand or label. A routine gives its value in `rax`, and may change what a C function may.
"""

from __future__ import annotations

from paracosm.engine.vm.opcodes import FAILED, NATIVE_AT, TAKEN, Op, Part
from paracosm.engine.vm.structs import FIRST_DAY, HASH_SHIFT, LAST_DAY, Status

BIAS = 128  # `rbx` and `rbp` point this far in, so that a signed byte reaches 32 words.
JUMP_BYTES = 15  # A SWITCH lands on the last line, of five bytes, of one of the JUMPs that follow it.

_BURN = "dec m.fuel; js slow"
_KEEP_NUMBER = "jo slow; cmp rax, 1; jo slow; mov r[a], rax"  # Only NONE overflows when 1 is taken from it.
_MEMBER = "mov rax, r[b]; mov rax, [rax+{8*c}]"
_RECALL = "mov rax, m.context; mov rax, [rax+{8*b}]"
_CELL = """bt m.dirty, bit(c); jc slow; mov rax, r[b]; cmp rax, column[c].rows; jae slow
    imul rax, column[c].stride; mov rcx, column[c].cells; mov rax, [rcx+8*rax]"""
_TAKE_HEAP = "cmp rcx, m.heap_end; jge slow; mov m.heap_top, rcx; mov r[a], rax"
_PASS_OPERANDS = ("mov edx, {a}", "mov ecx, {b}", "mov r8d, {c}", "mov r9d, {d}")
_PASS = f"{_BURN}; mov rax, r[d]; mov r[c], rax"
_RESUME = "sub rbx, {8*c}; cmp m.status, 0; jne leave; mov r[a], rax"

COMMON_CASES = {
    Op.CONSTANT: ".byte 0x48, 0xb8; .long {b}; .long {c}; mov r[a], rax",  # `movabs rax`, of two halves.
    Op.MOVE: "mov rax, r[b]; mov r[a], rax",
    Op.MOVE_TWO: "mov rax, r[b]; mov r[a], rax; mov rax, r[d]; mov r[c], rax",
    Op.MEMBER: f"{_MEMBER}; mov r[a], rax",
    Op.SET_MEMBER: "mov rax, r[a]; mov rcx, r[b]; mov [rax+{8*c}], rcx",
    Op.RECALL: f"{_RECALL}; mov r[a], rax",
    Op.GET: f"mov rax, [rbp+{{8*b-{BIAS}}}]; mov r[a], rax",
    Op.SET: f"mov rax, r[a]; mov [rbp+{{8*b-{BIAS}}}], rax",
    Op.ADDRESS: "mov eax, {b}; mov r[a], rax",
    Op.JUMP: f"{_BURN}; jmp jump",
    Op.SWITCH: f"""mov rax, r[b]; cmp rax, {{c}}; jae jump
        imul eax, eax, {JUMP_BYTES}; lea rcx, [rip+next]; lea rax, [rax+rcx+{JUMP_BYTES - 5}]; jmp rax""",
    Op.IF_EQUAL: "mov rax, r[b]; cmp rax, r[c]; je jump",
    Op.IF_UNEQUAL: "mov rax, r[b]; cmp rax, r[c]; jne jump",
    Op.IF_LESS: "mov rax, r[b]; cmp rax, r[c]; jl jump",
    Op.IF_AT_MOST: "mov rax, r[b]; cmp rax, r[c]; jle jump",
    Op.IF_IS: "mov rax, r[b]; cmp rax, {c}; je jump",
    Op.IF_IS_NOT: "mov rax, r[b]; cmp rax, {c}; jne jump",
    Op.IF_CELL_IS: f"{_CELL}; cmp rax, {{d}}; je jump",
    Op.IF_CELL_IS_NOT: f"{_CELL}; cmp rax, {{d}}; jne jump",
    Op.IF_MEMBER_IS: f"{_MEMBER}; cmp rax, {{d}}; je jump",
    Op.IF_MEMBER_IS_NOT: f"{_MEMBER}; cmp rax, {{d}}; jne jump",
    Op.IF_RECALLED_IS: f"{_RECALL}; cmp rax, {{c}}; je jump",
    Op.IF_RECALLED_IS_NOT: f"{_RECALL}; cmp rax, {{c}}; jne jump",
    Op.IF_NONE: "cmp r[b], 1; jo jump",
    Op.IF_SOME: "cmp r[b], 1; jno jump",
    # Slow if the handles differ but their hashes don't. `sbb` gives -1 for the same handle, and otherwise 0.
    Op.IF_SAME_TEXT: f"""mov rax, r[b]; xor rax, r[c]; lea rcx, [rax-1]; shr rcx, {HASH_SHIFT}; jz slow
        cmp rax, 1; sbb eax, eax; add eax, {{d}}; jz jump""",
    Op.FIRST: """mov rcx, r[c]; xor eax, eax; cmp rax, [rcx]; setne al; mov r[d], rax; je jump
        mov rcx, [rcx+16]; mov rax, [rcx]; mov r[b], rax""",
    Op.NEXT: f"""mov rax, r[d]; mov rcx, r[c]; cmp rax, [rcx]; jge next; {_BURN}
        mov rcx, [rcx+16]; mov rcx, [rcx+8*rax]; mov r[b], rcx; inc rax; mov r[d], rax; jmp jump""",
    Op.COUNT_ONE: "xor eax, eax; cmp r[c], rax; setg al; mov r[b], rax; jle jump",
    Op.COUNT_UP: f"mov rax, r[b]; cmp rax, r[c]; jge next; {_BURN}; inc rax; mov r[b], rax; jmp jump",
    Op.ADD: f"mov rax, r[b]; add rax, r[c]; {_KEEP_NUMBER}",
    Op.SUBTRACT: f"mov rax, r[b]; sub rax, r[c]; {_KEEP_NUMBER}",
    Op.MULTIPLY: f"mov rax, r[b]; imul rax, r[c]; {_KEEP_NUMBER}",
    Op.ADD_DAYS: f"""mov rax, r[b]; add rax, r[c]
        lea rcx, [rax+{-FIRST_DAY}]; cmp rcx, {LAST_DAY - FIRST_DAY}; ja slow; mov r[a], rax""",
    Op.HASH_OF: f"mov rax, r[b]; sar rax, {HASH_SHIFT}; mov r[a], rax",
    Op.IN_CALENDAR: "mov rax, r[a]; cmp rax, {b}; jl slow; cmp rax, {c}; jg slow",
    Op.LOAD: f"{_CELL}; mov r[a], rax",
    Op.ALLOCATE: f"mov rax, m.heap_top; lea rcx, [rax+{{8*b}}]; {_TAKE_HEAP}",
    Op.NEW_LIST: f"""mov rax, m.heap_top; lea rcx, [rax+{{8*b+24}}]; {_TAKE_HEAP}
        xor ecx, ecx; mov [rax], rcx; mov ecx, {{b}}; mov [rax+8], rcx; lea rcx, [rax+24]; mov [rax+16], rcx""",
    Op.APPEND: """mov rcx, r[a]; mov rax, [rcx]; cmp rax, [rcx+8]; jge slow
        mov rdx, [rcx+16]; mov rsi, r[b]; mov [rdx+8*rax], rsi; inc rax; mov [rcx], rax""",
    Op.ITEM: """mov rcx, r[b]; mov rax, r[c]; cmp rax, [rcx]; jae slow
        mov rcx, [rcx+16]; mov rax, [rcx+8*rax]; mov r[a], rax""",
    Op.SET_ITEM: """mov rcx, r[b]; mov rax, r[c]; cmp rax, [rcx]; jae slow
        mov rcx, [rcx+16]; mov rdx, r[a]; mov [rcx+8*rax], rdx""",
    Op.TO_SET: "mov rax, r[a]; cmp qword ptr [rax], 1; jg slow",
    Op.CALL: f"{_PASS}; add rbx, {{8*c}}; call [r12+{{b+{NATIVE_AT}}}]; {_RESUME}",
    Op.CALL_AT: f"{_PASS}; mov rax, r[b]; add rbx, {{8*c}}; call [r12+rax+{NATIVE_AT}]; {_RESUME}",
    Op.RETURN: "mov rax, r[a]; mov m.result, rax; pop rcx; ret",
    Op.RAISE: "cmp r[a], 0; jne slow",
}

_PARTS = {
    # Called as a C function of the machine and the frame.
    Part.ENTRANCE: f"""push rbx; push rbp; push r12; push r13; push r14; lea rbp, [rdi+{BIAS}]; lea rbx, [rsi+{BIAS}]
        mov r12, m.code; mov r13, m.steps; mov r14, m.columns; call next
        mov rax, m.status; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret""",
    # The push aligns the stack for calls. Operand a is the number of registers.
    Part.BEGIN: "push rax; lea rax, r[a]; cmp rax, m.stack_end; jg slow",
    Part.TWO_CONSTANTS: f"movups xmm0, [r12+{{b}}]; movups [rbx+{{8*a-{BIAS}}}], xmm0",
    Part.NO_STACK: f"mov m.status, {Status.OUT_OF_MEMORY:d}; jmp leave",
    Part.STOP: f"cmp eax, {FAILED}; jne leave; mov m.failed_at, rcx",
    Part.LEAVE: "pop rcx; ret",
}


def _templates_of(op: Op) -> tuple[str, str]:
    call = f"lea rdi, [rbp-{BIAS}]; lea rsi, [rbx-{BIAS}]; {'; '.join(_PASS_OPERANDS[: len(op.operands)])}"
    call += f"; call [r13+{8 * op}]; test eax, eax"
    taken = f"cmp eax, {TAKEN}; je jump;" if op.operands.startswith("j") else ""
    stop = "mov ecx, {here}; jmp stop"
    if op not in COMMON_CASES:
        return (f"{call}; {taken} jg slow" if taken else f"{call}; jnz slow"), stop
    common = COMMON_CASES[op]
    return common, f"{call}; jz next; {taken} {stop}" if "slow" in common else ""


def templates() -> list[str]:
    """For each operation, its usual path and the one at `slow`; and then the parts."""
    return [*(template for op in Op for template in _templates_of(op)), *(_PARTS[part] for part in Part)]
