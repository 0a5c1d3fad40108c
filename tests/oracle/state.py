"""Tables as lists of dicts. Nothing is indexed: every question is a scan."""

import copy

from tests.oracle import values

ALIVE = "_alive"


class Stopped(Exception):
    """The call doesn't go through. Only a `require` has a message to compare."""

    def __init__(self, message=None):
        self.message = message


def check(condition):
    if not condition:
        raise Stopped


def _mix(a, b):
    x = (a * 0x9E3779B97F4A7C15 + b) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return (x ^ x >> 31) >> 1


class State:
    def __init__(self, entities, key):
        self.entities, self.key = entities, key
        self.tables = {entity.name: [] for entity in entities}

    def copy(self):
        twin = State(self.entities, self.key)
        twin.tables = {name: [dict(row) for row in rows] for name, rows in self.tables.items()}
        return twin

    def cells(self, entity, row):
        check(row <= len(self.tables[entity.name]))
        return self.tables[entity.name][row - 1]

    def rows(self, entity):
        return [row for row, cells in enumerate(self.tables[entity.name], 1) if cells[ALIVE]]

    def keys_of(self, entity, row):
        return [(self.cells(entity, row)[key.name], key.type) for key in entity.keys]

    def matching(self, fields, wanted):
        entity = fields[0].entity
        return [row for row in self.rows(entity) if [self.cells(entity, row)[f.name] for f in fields] == wanted]

    def find(self, entity, keys):
        found = self.matching(entity.keys, keys)
        check(found)
        return found[0]

    def get(self, row, field):
        cells = self.cells(field.entity, row)
        return self._holders(field.opposite, field.entity, row) if field.kind == "inverse" else cells[field.name]

    def _holders(self, field, entity, row):
        return [
            holder
            for holder in self.rows(field.entity)
            if (entity, row) in values.rows_in(self.get(holder, field), field.type)
        ]

    def store(self, row, field, value):
        for entity, each in [(field.entity, row), *values.rows_in(value, field.type)]:
            check(self.cells(entity, each)[ALIVE])
        self.cells(field.entity, row)[field.name] = copy.deepcopy(value)
        check(not field.unique or value is None or self.matching([field], [value]) == [row])

    def create(self, entity, given):
        self.tables[entity.name].append({ALIVE: True})
        row = len(self.tables[entity.name])
        for field in entity.stored:
            self.store(row, field, self._new_id(row, field) if field.pattern else given[field])
        check(not entity.keys or self.find(entity, [value for value, _ in self.keys_of(entity, row)]) == row)
        return row

    def _new_id(self, row, field):
        prefix, digits, suffix = field.pattern
        while 9 * 10 ** (digits - 1) < 2 * row:
            digits += 1
        low = 10 ** (digits - 1)
        salt = int.from_bytes(f"{field.entity.noun}.{field.name}".encode(), "little") % (2**61 - 1)
        taken = {self.cells(field.entity, other).get(field.name) for other in self.rows(field.entity)}
        state = _mix(_mix(self.key, salt), row)
        while (candidate := f"{prefix}{low + state % (9 * low)}{suffix}") in taken:
            state = _mix(state, row)
        return candidate

    def delete(self, entity, row):
        check(self.cells(entity, row)[ALIVE])
        self.cells(entity, row)[ALIVE] = False
        check(not any(self._holders(field, entity, row) for other in self.entities for field in other.stored))

    def dump(self):
        return {
            entity.name: [
                {field.name: values.plain(self.get(row, field), field.type, self.keys_of) for field in entity.stored}
                for row in self.rows(entity)
            ]
            for entity in self.entities
        }
