"""What routines are declared with. Python never runs their bodies: it reads them, and lowers them to bytecode."""

from __future__ import annotations

import ast
import ctypes
import inspect
import linecache
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cache, cached_property
from types import CodeType, NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    TypeAlias,
    TypeVar,
    Union,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
)

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

Value: TypeAlias = int  # Any value of a world, in one word. A row is its number in its table.
Const: TypeAlias = Annotated[T, "const"]  # A number, flag or text that is known when the routine is compiled.
Passing = Literal["constant", "register", "starred", "sequence"]


@dataclass_transform()
class Struct:
    """A block of memory, with one word for each annotated member."""


class Array(Generic[T]):
    """Words at an address. Unlike a list, it has no length, so nothing checks a position."""

    if TYPE_CHECKING:

        def __getitem__(self, position: int) -> T: ...

        def __setitem__(self, position: int, item: T) -> None: ...


Word: TypeAlias = Value | str | list[Any] | Array[Any] | Struct  # Anything that the machine holds.


class Fault(Exception):
    """A world's code failed, or refused a call."""


class Rejection(Exception):
    """A routine stopped, with a reason. It is only ever caught along with Fault."""


class Style(Enum):
    ROUTINE = auto()
    INLINE = auto()
    INTRINSIC = auto()


class Definition:
    def __init__(self, function: Callable[..., Any], style: Style) -> None:
        self.function, self.style = function, style
        self.is_inline, self.is_intrinsic = style is Style.INLINE, style is Style.INTRINSIC
        self.plain = inspect.unwrap(function)
        self.__doc__ = function.__doc__

    def __call__(self, *_: object) -> None:
        raise TypeError(f"{self} runs on the machine, so only a routine can call it")

    def __str__(self) -> str:
        return f"{self.plain.__module__.rpartition('.')[2]}.{self.plain.__name__}"

    @cached_property
    def annotations(self) -> dict[str, Any]:
        written, names = inspect.get_annotations(self.plain), self.plain.__globals__
        return {name: eval(_compiled(each), names) if type(each) is str else each for name, each in written.items()}

    @cached_property
    def names(self) -> list[str]:
        """Of its parameters, without an intrinsic's compiler."""
        code = self.plain.__code__
        return [*code.co_varnames[self.is_intrinsic : code.co_argcount + code.co_kwonlyargcount + bool(self.starred)]]

    @cached_property
    def starred(self) -> str | None:
        code = self.plain.__code__
        if code.co_flags & inspect.CO_VARARGS and code.co_kwonlyargcount:
            raise TypeError(f"{self} has a parameter after a starred one")
        return code.co_varnames[code.co_argcount] if code.co_flags & inspect.CO_VARARGS else None

    @cached_property
    def constants(self) -> set[str]:
        """The parameters that are known when it is compiled. Each set of their values gives its own bytecode."""
        return {name for name in self.names if not is_run_time(self.annotations[name])}

    @cached_property
    def is_generator(self) -> bool:
        return inspect.isgeneratorfunction(self.function)

    @cached_property
    def body(self) -> list[ast.stmt]:
        code = self.plain.__code__
        lines = linecache.getlines(code.co_filename, self.plain.__globals__)
        last = max(end for _, end, _, _ in code.co_positions() if end)
        # Python leaves no trace of a closing bracket or of dead code, so read on to the next blank line.
        last = next((at for at in range(last, len(lines)) if not lines[at].strip()), len(lines))
        source = "".join(lines[code.co_firstlineno - 1 : last])
        is_method = source[0] == " "
        module = ast.parse("\n" * (code.co_firstlineno - 1 - is_method) + "if True:\n" * is_method + source)
        node = cast(ast.If, module.body[0]).body[0] if is_method else module.body[0]
        return cast(ast.FunctionDef, node).body

    @cached_property
    def variables(self) -> set[str]:
        """The names that are set in more than one place. The rest only stand for their value."""
        assigned, looped = Counter(_assigned(self.body)), set(_loop_targets(self.body))
        set_elsewhere = looped | {*self.names}
        return {name for name, count in assigned.items() if count > 1 or name in set_elsewhere} | looped & {*self.names}

    @cached_property
    def local_names(self) -> set[str]:
        return {*self.plain.__code__.co_varnames, *self.plain.__code__.co_cellvars, *self.plain.__code__.co_freevars}

    @cached_property
    def parameters(self) -> list[tuple[Passing, Any]]:
        """How each is passed, and its type."""
        return [(self._passing(name), self.annotations[name]) for name in self.names]

    def _passing(self, name: str) -> Passing:
        if name in self.constants:
            return "constant"
        if name == self.starred:
            return "starred"
        is_sequence = self.is_intrinsic and class_of(self.annotations[name]) is Sequence
        return "sequence" if is_sequence else "register"

    @cached_property
    def changed_parameters(self) -> list[str]:
        return [name for name in self.names if name in self.variables]

    def in_order(self, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """A value for each parameter."""
        names = self.names
        if self.starred and not keywords:
            return [*arguments[: len(names) - 1], tuple(arguments[len(names) - 1 :])]
        if len(arguments) == len(names) and not keywords:
            return arguments
        if self.starred or len(arguments) > len(names) or keywords.keys() - names[len(arguments) :]:
            raise TypeError(f"{self} doesn't take these arguments")
        given = self._defaults | keywords
        return arguments + [given[name] for name in names[len(arguments) :]]

    def named(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values))  # noqa: B905 (`strict` would double its time)

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self.plain).parameters
        return {name: each.default for name, each in parameters.items() if each.default is not each.empty}


@cache
def _compiled(annotation: str) -> CodeType:
    """The same few annotations come hundreds of times."""
    return compile(annotation, "<annotation>", "eval")


def _statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in block:
        yield node
        for inner in ("body", "orelse", "handlers"):
            yield from _statements(getattr(node, inner, []))


def names_set_by(target: ast.expr | None) -> list[str]:
    if isinstance(target, ast.Tuple):
        return [name for each in target.elts for name in names_set_by(each)]
    return [target.id] if isinstance(target, ast.Name) else []


def _assigned(block: list[ast.stmt]) -> Iterator[str]:
    for node in _statements(block):
        match node:
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                yield from names_set_by(target)
            case ast.AugAssign():
                yield from 2 * names_set_by(node.target)
            case ast.With():
                yield from (name for item in node.items for name in names_set_by(item.optional_vars))


def _loop_targets(block: list[ast.stmt]) -> Iterator[str]:
    return (name for node in _statements(block) if isinstance(node, ast.For) for name in names_set_by(node.target))


@cache
def changed_while_looping(loop: ast.For) -> list[str]:
    """The names that a loop's source reads and that the loop sets."""
    read = {node.id for node in ast.walk(loop.iter) if isinstance(node, ast.Name)}
    return sorted(read & {*_assigned(loop.body), *_loop_targets([loop])})


def routine(function: Callable[P, R]) -> Callable[P, R]:
    """A function with bytecode of its own. Only a call of one can be caught with `try`."""
    return Definition(function, Style.ROUTINE)  # type: ignore[return-value]


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A function whose body is compiled into each caller. With `yield`, it is a loop."""
    return Definition(function, Style.INLINE)  # type: ignore[return-value]


def intrinsic(emit: Callable[Concatenate[Compiler, P], R]) -> Callable[P, R]:
    """A function that writes its own instructions. To it, each run-time argument, and its result, is a register."""
    return Definition(emit, Style.INTRINSIC)  # type: ignore[return-value]


@dataclass(frozen=True)
class Ambient:
    find: Callable[[Compiler], Any]


def ambient(find: Callable[[Compiler], T]) -> T:
    """A global name that stands, in a routine, for something of the world that it is compiled for."""
    return cast(T, Ambient(find))


@cache
def without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        return next(each for each in get_args(annotation) if each is not NoneType)
    return annotation


@cache
def class_of(annotation: Any) -> Any:
    """`list` for `list[int] | None`."""
    required = without_none(annotation)
    return get_origin(required) or required


def element_of(annotation: Any) -> Any:
    return get_args(without_none(annotation))[0]


@cache
def is_run_time(annotation: Any) -> bool:
    kind = class_of(annotation)
    if kind in (list, Sequence):
        return is_run_time(element_of(annotation))
    is_word = isinstance(kind, type) and issubclass(kind, Struct | Array | IntEnum | Fault)
    return is_word or isinstance(kind, TypeVar) or kind in (int, bool, str, Callable, Any)


@cache
def members_of(structure: type) -> dict[str, tuple[int, Any]]:
    """Each member's position and type."""
    annotations = inspect.get_annotations(structure, eval_str=True)
    return {name: (position, annotation) for position, (name, annotation) in enumerate(annotations.items())}


@cache
def in_python(structure: type) -> Any:
    """A ctypes structure with the same members, each an integer, through which Python sets one up."""
    fields = [(name, ctypes.c_int64) for name in structure.__annotations__]
    return type(structure.__name__, (ctypes.Structure,), {"_fields_": fields})
