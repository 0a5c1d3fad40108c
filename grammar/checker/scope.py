"""What names mean: in a service, and at one point of a function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from paracosm.grammar import syntax, tree, types
from paracosm.grammar.diagnostics import Diagnostic, Span, WorldError, did_you_mean, mistake
from paracosm.grammar.limits import MAX_CALL_DEPTH
from paracosm.grammar.program import ANY_TOOL, Bank, Effect, Field, Function, Parameter, Program, Tool
from paracosm.grammar.types import Entity, Type

BASIC_TYPES = {str(t): t for t in (types.BOOL, types.INT, types.MONEY, types.DATE, types.TIME, types.TEXT)}
# A world may declare these names for itself.
OVERRIDABLE_TYPES = {str(t): t for t in (types.DECIMAL, types.DATETIME)}
_PYTHON_TYPES = {"str": "write `text`", "float": "write `decimal`, or `money`", "timestamp": "write `datetime`"}
_EFFECT_RULES = {
    Effect.WRITE: ("change the world", "only tools, events, `data`, `setup` and examples do"),
    Effect.DRAW: ("draw at random", "only `data`, `given` and `setup` do"),
    Effect.PAST: ("use `old` or `created`", "only goals, `yields`, `answer`, policies and examples do"),
    Effect.CALLED: ("use `called`", "only policies and goals do"),
    Effect.TOOL: ("call a tool", "only `solve` and examples do; share code through a `def`"),
    Effect.EXTERNAL: ("call an external tool", "only `solve`, examples and `given NAME = …` do"),
    Effect.USER: ("read `user`", "the user is drawn for each task"),
}


def already_reported() -> WorldError:
    """Stops checking something that rests on an earlier mistake, without a second message."""
    return WorldError([])


@dataclass(eq=False)
class Def:
    function: Function
    parameters: list[Parameter]


Definition = Type | Def | Tool | Bank


class Checking:
    """State shared by all services. Bodies are checked when first used, so their order doesn't matter."""

    def __init__(self) -> None:
        self.program = Program()
        self.problems: list[Diagnostic] = []
        self.pending: dict[object, Callable[[], None]] = {}
        self.setups: list[Function] = []  # `require_plantable` sees each of these, once all articles are known.
        self.failed: set[object] = set()
        self._active: list[object] = []

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except WorldError as error:
            self.problems += error.diagnostics

    def complete(self, subject: object, span: Span) -> None:
        if subject in self._active:
            fix = "use a loop; a `derive` may recur only as `self.a | self.a.itself`"
            raise mistake(f"`{span.text}` is defined in terms of itself", span, fix)
        if len(self._active) > MAX_CALL_DEPTH:
            raise mistake(f"definitions nest more than {MAX_CALL_DEPTH} deep", span, "use a loop")
        if check := self.pending.pop(subject, None):
            self._active.append(subject)
            self.failed.add(subject)
            try:
                with self.reporting():
                    check()
                    self.failed.remove(subject)
            finally:
                self._active.pop()
        if subject in self.failed:
            raise already_reported()


@dataclass(eq=False)
class Scope:
    """A service's own declarations, and those of the services it uses."""

    checking: Checking
    service: str
    visible: set[str]
    names: dict[str, list[Definition]] = field(default_factory=dict)
    user: Entity | None = None

    def lookup(self, name: syntax.Name) -> Definition | None:
        found = self.names.get(name.text, [])
        if len(found) > 1:
            raise mistake(f"`{name.text}` is declared by two of the services in use", name.span, "rename one of them")
        return found[0] if found else None

    def entity(self, name: syntax.Name) -> Entity:
        found = self.lookup(name)
        if not isinstance(found, Entity):
            known = [text for text, found in self.names.items() if isinstance(found[0], Entity)]
            raise mistake(f"there is no entity `{name.text}`", name.span, did_you_mean(name.text, known, "declare it"))
        return found

    def tool(self, name: syntax.Name) -> Tool:
        found = self.lookup(name)
        if not isinstance(found, Tool) and name.text in ("ask_user", "finish"):
            fix = "to demand the user's yes in conversations, write `confirm TOOL` in place of `forbid`"
            raise mistake(f"a policy can't watch `{name.text}`", name.span, fix)
        if not isinstance(found, Tool):
            known = [text for text, found in self.names.items() if isinstance(found[0], Tool)]
            raise mistake(f"there is no tool `{name.text}`", name.span, did_you_mean(name.text, known, "declare it"))
        return found

    def fields(self, entity: Entity) -> list[Field]:
        return [each for each in entity.fields if each.service in self.visible]

    def field(self, entity: Entity, name: syntax.Name) -> Field:
        fields = self.fields(entity)
        for each in fields:
            if each.name == name.text:
                self.checking.complete(each, name.span)
                return each
        names = [each.name for each in fields]
        fix = did_you_mean(name.text, names, f"it has {', '.join(names)}")
        raise mistake(f"{entity} has no field `{name.text}`", name.span, fix)

    def enums(self) -> list[types.Enum]:
        return [each for found in self.names.values() for each in found if isinstance(each, types.Enum)]

    def resolve(self, written: syntax.TypeName) -> Type:
        name = written.name
        if isinstance(written.argument, syntax.Places):
            places = written.argument.span.text
            if name.text != "decimal" or places not in map(str, types.DECIMALS):
                raise mistake("only a decimal takes a number, from 6 to 12", written.span, "write `decimal[9]`")
            found = types.DECIMALS[int(places)]
        elif name.text in ("list", "set"):
            if written.argument is None:
                raise mistake(f"a {name.text} of what?", written.span, f"write `{name.text}[text]`, for example")
            element = self.resolve(written.argument)
            found = types.List(element) if name.text == "list" else set_of(element, written.span)
        elif written.argument is not None:
            raise mistake(f"`{name.text}` takes no brackets", written.span, "only `list[T]` and `set[T]` do")
        else:
            found = self._named_type(name)
        return types.Optional(found) if written.optional else found

    def _named_type(self, name: syntax.Name) -> Type:
        found = BASIC_TYPES.get(name.text) or self.lookup(name) or OVERRIDABLE_TYPES.get(name.text)
        if isinstance(found, Record):
            self.checking.complete(found, name.span)
            return found.type
        if isinstance(found, Type):
            return found
        own = [text for text, found in self.names.items() if isinstance(found[0], Type)]
        known = [*BASIC_TYPES, *OVERRIDABLE_TYPES, *own]
        fix = _PYTHON_TYPES.get(name.text) or did_you_mean(name.text, known, "declare it, or `use` its service")
        raise mistake(f"there is no type `{name.text}`", name.span, fix)


class Record(Type):
    """Stands for a record's name until its fields are resolved."""

    type: types.Struct
    parameters: list[Parameter]


def set_of(element: Type, span: Span) -> types.Set:
    if not types.is_scalar(element):
        raise mistake(f"a set can't hold {element}", span, "use a list; sets hold rows and single values")
    return types.Set(element)


@dataclass
class Flow:
    """What holds on every path to one point. A name bound to None comes from a faulty line."""

    variables: dict[str, tree.Variable | None] = field(default_factory=dict)
    present: set[str] = field(default_factory=set)  # Names and dotted paths known not to be None.
    reachable: bool = True

    def copy(self, present: set[str] | None = None) -> Flow:
        return Flow(dict(self.variables), self.present | (present or set()), self.reachable)

    def forget(self, name: str) -> None:
        self.present = {path for path in self.present if path.split(".")[0] != name}

    def forget_field(self, name: str) -> None:
        """Of any row, since two paths may lead to one."""
        self.present = {path for path in self.present if name not in path.split(".")[1:]}

    @staticmethod
    def merge(flows: list[Flow]) -> Flow:
        live = [flow for flow in flows if flow.reachable] or flows
        shared = {
            name: variable
            for name, variable in live[0].variables.items()
            if all(flow.variables.get(name, False) is variable for flow in live)
        }
        faulty = {name: None for flow in flows for name, variable in flow.variables.items() if variable is None}
        return Flow(shared | faulty, set.intersection(*(flow.present for flow in live)), live[0].reachable)


@dataclass(eq=False)
class Context:
    """The state of checking one function."""

    scope: Scope
    place: str  # How messages call it: "a goal".
    allowed: Effect
    flow: Flow = field(default_factory=Flow)
    effects: Effect = Effect.NONE
    depth: int = 0
    nesting: int = 0
    in_past: bool = False

    def note(self, effects: Effect, span: Span, depth: int = -1) -> None:
        allowed = self.allowed & ~(Effect.WRITE | ANY_TOOL) if self.in_past else self.allowed
        for effect in effects & ~allowed:
            action, fix = _EFFECT_RULES[effect]
            raise mistake(f"{'`old`' if self.in_past else self.place} can't {action}", span, fix)
        self.effects |= effects
        self.depth = max(self.depth, depth + 1)
        if self.depth > MAX_CALL_DEPTH:
            raise mistake(f"definitions nest more than {MAX_CALL_DEPTH} deep", span, "use a loop")

    @contextmanager
    def nested(self, present: set[str] | None = None) -> Iterator[None]:
        """Names bound, and paths narrowed, inside don't outlast it."""
        outer, self.flow = self.flow, self.flow.copy(present)
        try:
            yield
        finally:
            self.flow = outer

    def declare(self, name: str, type_: Type) -> tree.Variable:
        self.flow.forget(name)
        self.flow.variables[name] = variable = tree.Variable(name, type_)
        return variable
