"""Events as countdowns, and an agent's changes as differences between states. The machine does both otherwise."""

from paracosm.grammar import tree
from paracosm.grammar.tree import Builtin
from tests.oracle import tokens
from tests.oracle.interpreter import Oracle
from tests.oracle.state import ALIVE, Stopped

DAY = 24 * 3600


class EventOracle(Oracle):
    def __init__(self, universe, intent, givens, start):
        """`start` is the second at which the episode begins."""
        super().__init__(universe)
        self.intent, self.givens, self.first_second = intent, givens, start
        self.reset()

    def reset(self):
        super().reset()
        self.now, self.left, self.done = self.first_second, {}, frozenset()
        self.others_act, self.overwritten = False, frozenset()
        self.without_agent = self.cells_of(self.state)  # As they began, or as others last left them.

    def _apply(self, node, frame):
        if node.builtin in (Builtin.NOW, Builtin.TODAY):
            return self.now if node.builtin is Builtin.NOW else self.now // DAY
        return super()._apply(node, frame)

    def run(self, statements, frame):
        for node in statements:
            if not (self.others_act and isinstance(node, tree.Store)):
                super().run([node], frame)
                continue
            cell = node.field.entity.name, self.value(node.row, frame), node.field.name
            self.overwritten |= {cell} & self.own_changes()
            super().run([node], frame)
            if cell in self.without_agent:
                self.without_agent[cell] = self.cells_of(self.state)[cell]

    def value(self, node, frame):
        result = super().value(node, frame)
        if self.others_act and isinstance(node, tree.Create):
            made = node.entity.name, result
            self.without_agent |= {cell: now for cell, now in self.cells_of(self.state).items() if cell[:2] == made}
        return result

    def wait(self, until):
        """The notices. Raises Stopped, and then nothing has changed."""
        return self._as_others(lambda: self._wait(self.now + 30 * DAY if until is None else until))

    def say(self, text):
        """The reply, or None if the user does nothing."""
        return self._as_others(lambda: self._say(text.lower()))

    def _as_others(self, act):
        before = dict(vars(self))
        self.state, self.left, self.without_agent = self.state.copy(), dict(self.left), dict(self.without_agent)
        self.others_act = True
        try:
            result = act()
            for entity, invariants in self.program.invariants.items():
                for row in self.state.rows(entity):
                    for invariant in invariants:
                        self.invoke(invariant, [row])
        except Stopped:
            vars(self).update(before)
            raise
        self.others_act = False
        return result

    def _wait(self, until):
        notices = []
        self._look()
        while self.now < until and not notices:
            step = min([until - self.now, *self.left.values()])
            self.now += step
            self.left = {event: left - step for event, left in self.left.items()}
            while due := [event for event in self.intent.events if self.left.get(event) == 0]:
                self.done |= {due[0]}
                notices.append(self.invoke(due[0].action, self.givens))
                self._look()
        return notices

    def _look(self):
        for event in self.intent.events:
            if not event.delay or event in self.done or not self.invoke(event.condition, self.givens):
                self.left.pop(event, None)
            elif event not in self.left:
                self.left[event] = max(self.invoke(event.delay, self.givens)[0], 1)

    def _say(self, text):
        asked = [
            event
            for event in self.intent.events
            if event.cues and self.invoke(event.condition, self.givens)
            if any(tokens.has_token(text, cue + end) for cue in event.cues for end in ("", "s", "d", "ed", "ing"))
        ]
        return self.invoke(asked[0].action, self.givens) if len(asked) == 1 else None

    @staticmethod
    def cells_of(state):
        """By (entity, row, field), where the field None says whether the row exists."""
        return {
            (name, row, None if field == ALIVE else field): value
            for name, rows in state.tables.items()
            for row, cells in enumerate(rows, 1)
            for field, value in cells.items()
        }

    def own_changes(self):
        """A row that the agent made is one change. One that others have overwritten since still counts."""
        theirs, now = self.without_agent, self.cells_of(self.state)
        return self.overwritten | {x for x in now if (now[x] != theirs[x] if x in theirs else x[2] is None)}
