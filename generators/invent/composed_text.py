"""Writes one composed operation three ways: as a tool, as an intent and as an example."""

from __future__ import annotations

import re
from dataclasses import dataclass
from string import Template

from paracosm.generators.invent.clauses import Effect, Guard, Operation, Subject
from paracosm.generators.invent.spec import Tool

_GIVENS = {"P": "person", "N": "quantity", "D": "day", "A": "amount", "G": "grade", "T": "destination"}
_DRAWS = {"N": "draw.int(2, 6)", "D": "today + draw.int(2, 90)", "A": "draw.money(5.00, 60.00)"}
_LARGEST = {"N": "6", "A": "60.00"}
_SAMPLES = {"P": "list(Person)[1]", "N": "5", "D": "today + 20", "A": "42.50", "G": "premium"}


def _filled(lines: list[str], names: dict[str, str]) -> str:
    return "\n".join(f"    {Template(line).substitute(names)}" for each in lines for line in each.split("\n"))


def _listed(clauses: list[str]) -> str:
    mark = "; " if len(clauses) > 2 or any("," in each for each in clauses) else ", "
    return mark.join(clauses[:-1]) + f"{mark}and " * (len(clauses) > 1) + clauses[-1]


def _grouped(code: str) -> str:
    return f"({code})" if " or " in code or " else " in code else code


def _equal(cell: str, value: str) -> str:
    if value == "set()":
        return f"not {cell}"
    return f"{cell} == ({value})" if " > " in value or " | " in value else f"{cell} == {value}"


@dataclass
class ComposedText:
    subject: Subject
    operation: Operation

    @property
    def opens(self) -> bool:
        return self.operation.kind == "open"

    @property
    def sum_name(self) -> str:
        return "refund" if self.operation.gives_back else "charge"

    @property
    def parameters(self) -> list[str]:
        """All but the first, which is the host for a new record and otherwise the record."""
        s = self.subject
        types = {"P": "Person", "N": "int", "D": "date", "A": "money", "G": f"{s.record.type}Grade", "T": s.host.type}
        return [f"{name}: {types[hole]}" for hole, name in self.operation.arguments.items()]

    @property
    def changed(self) -> list[str]:
        return [each.cell.removeprefix("$R.") for each in self.operation.effects if each.cell.startswith("$R.")]

    @property
    def description(self) -> str:
        operation = self.operation
        sentences = [
            operation.summary,
            f"The call is refused unless {_listed([each.words for each in operation.guards])}.",
        ]
        if operation.price:
            counted = {"grow": "added", "shrink": "removed"}.get(operation.kind)
            scope = f", counting only the {self.subject.units} {counted}," if counted else ""
            sentences.append(f"The {self.sum_name}{scope} is {operation.price.words}.")
        if changes := [each.words for each in operation.effects if each.words]:
            sentences.append(f"When it goes through, {_listed(changes)}.")
        return " ".join(sentences)

    @property
    def body(self) -> str:
        s, operation = self.subject, self.operation
        names = {"R": s.record.param, "H": f"{s.record.param}.{s.host}", "C": self.sum_name, **operation.arguments}
        checks = [f'require {each.condition} else "{each.error}"' for each in operation.guards]
        lines = [each for each in checks if "$C" not in each]
        lines += [f"$C = {operation.price.code}"] if operation.price else []
        lines += [each for each in checks if "$C" in each]
        for each in operation.effects:
            write = f"{each.cell} {each.operator} {each.value}"
            if each.where:
                lines += [f"for each in {each.where}:", f"    if each.status == {each.when}:", f"        {write}"]
            elif not self._is_initial(each):
                lines.append(write)
        if self.opens:
            names |= {"R": str(s.record), "H": s.host.param}
            values = ", ".join(f"{each.cell[3:]}={each.value}" for each in operation.effects if self._is_initial(each))
            lines.append(f"$R = create {s.record.type}({values})")
        return _filled(lines, names)

    def intent(self, call: Tool) -> str:
        s, operation = self.subject, self.operation
        r, first = s.record, "$H" if self.opens else "$R"
        names = self._names | {"H": str(s.host) if self.opens else f"{r}.{s.host}"}
        lines = [f"given {first}: {(s.host if self.opens else r).type}{self._where('')}"]
        for hole in operation.arguments:
            if hole in "PT":
                lines.append(f"given ${hole}: {'Person' if hole == 'P' else s.host.type}{self._where(hole)}")
            else:
                lines.append(f"given ${hole} = {_DRAWS.get(hole, f'draw.one({r.type}Grade)')}")
                lines += [f'    withheld "{operation.withheld}"'] * (hole in "NA")
        lines += [f'ask "{operation.asks[0]}"', *(f'    | "{each}"' for each in operation.asks[1:])]
        lines += ["solve:", f"    {self._call(call)}"]
        this = f"the new {r.full}" if self.opens else f"the {r.full} just {operation.done}"
        if self.opens:
            lines.append(f'yields $R = only(created({r.type})) says "{this}"')
        if operation.price:
            lines.append(f"yields $C = old({operation.price.code})")
        for name, column, words in [("amount", "owed", "amount owed on"), ("day", "due_date", "due date of")]:
            if column in self.changed and name not in [_GIVENS[hole] for hole in operation.arguments]:
                lines.append(f'yields {name} = $R.{column} says "the {words} {this}"')
        for each in operation.effects:
            name = each.cell.rpartition(".")[2]
            name = {"$T": "new_", "ea": "dependants_"}.get(each.cell[:2], "") + name
            lines.append(f"goal {name}_right: {self._goal(each)}")
        if self.opens:
            lines.append(f"goal otherwise_new: {self._untouched}")
        return _filled(lines, names)

    def example(self, call: Tool) -> str:
        s, operation = self.subject, self.operation
        r, guards = s.record, operation.guards
        lines = [f"$H = list({s.host.type})[0]", f"for each in {s.peers()}:", f"    each.status = {s.last}"]
        samples = _SAMPLES | {"T": f"list({s.host.type})[1]", "G": f"{r.type}Grade.premium"}
        lines += [f"${hole} = {samples[hole]}" for hole in operation.arguments]
        lines += [] if self.opens else [f"$R = {self._sample(s.first)}"]
        lines += [f"{each.prepare} = {self._sample(s.last)}" for each in guards if each.prepare]
        if any(each.prepare for each in operation.effects):
            lines += [f"dependant = {self._sample(s.first)}", "dependant.prerequisite = $R"]
        # Counts and sums are met last, since the other guards change what they come to.
        late = ("quota", "capacity", "funds", "reserve")
        lines += [each.meet for each in guards if each.meet and each.rule not in late]
        lines += [f"$C = {operation.price.code}"] if operation.price else []
        lines += [each.meet for each in guards if each.rule in late]
        for each in guards:
            lines += [f"expect refused({self._call(call, bad)})" for bad in each.bad_arguments]
            lines += [each.miss, f"expect refused({self._call(call)})", each.meet] if each.miss else []
        cells = [each.cell.replace("each.", "dependant.") for each in operation.effects]
        wanted = [self._result(each, cell, each.value) for each, cell in zip(operation.effects, cells, strict=True)]
        # Alone, a state's name may be that of another mechanism's too.
        wanted = [re.sub(rf"^({'|'.join(s.states)}) if", rf"{r.type}Status.\1 if", each) for each in wanted]
        for at, value in enumerate(wanted):
            if re.search(r"\$[RHT]\.|dependant", value):  # The call may change what it reads.
                wanted[at] = f"wanted_{at + 1}"
                lines.append(f"{wanted[at]} = {value}")
        lines += [self._call(call)]
        lines += [f"$R = list({s.peers()})[-1]"] * self.opens
        lines += [f"expect {_equal(cell, value)}" for cell, value in zip(cells, wanted, strict=True)]
        return _filled(lines, self._names | {"H": str(s.host)})

    @property
    def _names(self) -> dict[str, str]:
        return {"R": str(self.subject.record), "C": self.sum_name, **_GIVENS}

    def _is_initial(self, effect: Effect) -> bool:
        return self.opens and effect.cell.startswith("$R.")

    def _call(self, call: Tool, changes: dict[str, str] | None = None) -> str:
        arguments = [(changes or {}).get(hole, f"${hole}") for hole in self.operation.arguments]
        return call("$H" if self.opens else "$R", *arguments)

    def _where(self, hole: str) -> str:
        """The guards that can be tested once this row is drawn, with room for the largest values."""
        largest = dict(_LARGEST)
        if price := self.operation.price:
            dearest = re.sub(r"\(([0-9.]+) if \$G == premium else 0.00\)", r"\1", price.code)
            largest["C"] = Template(dearest).safe_substitute(_LARGEST)
        conditions = [
            Template(each.condition).safe_substitute(largest)
            for each in self.operation.guards
            if _row_tested(each) == hole and "$D" not in each.condition and each.rule != "range"
        ]
        return f" where {' and '.join(map(_grouped, conditions))}" if conditions else ""

    def _result(self, effect: Effect, before: str, value: str) -> str:
        if effect.operator == "=" or self._is_initial(effect):
            return value
        return f"{before} {effect.operator[0]} {value}"

    def _goal(self, effect: Effect) -> str:
        value = effect.value
        after = self._result(effect, f"old({effect.cell})", f"old({value})" if "$R" in value else value)
        if effect.where:
            after = f"({after} if old(each.status) == {effect.when} else old({effect.cell}))"
            return f"all({effect.cell} == {after} for each in {effect.where})"
        cell = effect.cell.replace("$H", "old($H)") if self.operation.kind == "move" else effect.cell
        return _equal(cell, after)

    @property
    def _untouched(self) -> str:
        unset = {name: each.default for name, each in self.subject.columns.items() if name not in self.changed}
        return " and ".join(f"$R.{name} == {value}" if value else f"not $R.{name}" for name, value in unset.items())

    def _sample(self, state: str) -> str:
        s = self.subject
        values = {"grade": "premium", "due_date": "today - 2", "review_date": "today - 1", "start_date": "today + 3"}
        rest = "".join(f", {name}={value}" for name, value in values.items() if name in s.columns)
        return f"create {s.record.type}({s.host}=$H, {s.holder}=list(Person)[0], {s.units}=8, status={state}{rest})"


def _row_tested(guard: Guard) -> str:
    return next((hole for hole in "PT" if f"${hole}" in guard.condition), "")
