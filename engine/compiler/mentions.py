"""The instructions for `mentions`: finding a value in a text, and judging whether a message states it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paracosm.engine.compiler import json_writer, time_text
from paracosm.engine.compiler.assembler import Test, true
from paracosm.engine.compiler.letter_case import fold
from paracosm.engine.scoring import messages
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.grammar import time_formats, tree, types
from paracosm.grammar.tree import Expression
from paracosm.grammar.types import TEXT, Formatted

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler


def _spellings(c: Compiler, folded: int, value: int, node: Expression) -> int:
    if node.type == TEXT:
        return c.list_of(fold(c, value))
    if types.is_decimal(node.type):
        with c.writing() as digits:
            json_writer.put_words(c, value, node.type)
        value = digits
    found = c.call(c.routine(messages.speller(node.type)), folded, value)
    if isinstance(node.type, Formatted):
        with c.writing() as own:
            if time_formats.is_number(node.type):
                json_writer.put_json(c, value, node.type)
            else:
                time_text.put(c, value, node.type, node.type.form)
        c.emit(Op.APPEND, found, fold(c, own))
    return found


def _has_one(c: Compiler, folded: int, spellings: int) -> int:
    found = c.variable(0)
    with c.each(spellings) as loop:
        c.move(found, c.compute(Op.TEXT_MATCH, folded, loop.item, Match.TOKENS))
        c.jump(loop.done, true(found))
    return found


def mentions(c: Compiler, text: Expression, value: Expression) -> Test:
    folded = fold(c, c.value(text))
    return true(_has_one(c, folded, _spellings(c, folded, c.value(value), value)))


def states(
    c: Compiler, text: Expression, value: Expression, known: Expression, rivals: Expression, *rest: Expression
) -> Test:
    assert isinstance(known, tree.Build)
    written, held, others, subjects, rules = c.values([text, value, rivals, *rest])
    folded = fold(c, written)
    spellings = _spellings(c, folded, held, value)
    result = _has_one(c, folded, spellings)
    with c.when(true(result)):
        lexicon, nothing = c.constant(messages.lexicon_table().buffer_info()[0]), c.list_of()
        words = [str(each.value) for each in known.items if isinstance(each, tree.Constant)]
        unlisted = c.list_of(*(c.text(word) for word in words if word not in messages.lexicon()))
        vocabulary = c.build(lexicon, unlisted, _folded(c, others), _folded(c, subjects), spellings)
        tokens = c.compute(Op.TOKENIZE, folded, written, vocabulary)
        with c.writing() as plain:
            json_writer.put_words(c, held, value.type)
        own = c.compute(Op.TOKENIZE, fold(c, plain), plain, c.build(lexicon, *[nothing] * 4))
        c.move(result, c.call(c.routine(messages.judge()), tokens, own, rules))
    return true(result)


def _folded(c: Compiler, texts: int) -> int:
    found = c.list_of()
    with c.each(texts) as loop:
        c.emit(Op.APPEND, found, fold(c, loop.item))
    return found
