"""Prefixes of one kind of quantifier, where a single binding can decide the verdict."""

from collections.abc import Iterable

from crv.engine.analysis.graph import Shape, Symbol
from crv.engine.analysis.shapes import within
from crv.engine.lowering.expressions import may_fault, store
from crv.engine.lowering.occurrence import Binding, Occurrence
from crv.engine.lowering.steps import Stepper
from crv.engine.lowering.strategy import Frame, Strategy
from crv.engine.lowering.tables import Index, RunTable
from crv.engine.plan import (
    Apply,
    Code,
    Op,
    Slot,
    Try,
    apply,
    first_of,
    move,
    negation,
    present,
    switch,
    when,
)


class Uniform(Strategy):
    """Steps stored runs as the events come. A subclass decides which bindings are stored."""

    def __init__(
        self,
        stepper: Stepper,
        frame: Frame,
        settled: Slot,
        states: dict[Shape, set[int]],
        more_indexes: Iterable[tuple[Shape, Index]] = (),
    ) -> None:
        super().__init__(stepper, frame, settled)
        graph = self.graph
        self.complete = self.automaton.variables
        self.universal = all(quantifier.universal for quantifier in self.automaton.quantifiers)
        self.neutral, self.decisive = (graph.safe, graph.dead)[:: 1 if self.universal else -1]
        if self.complete in states and any(q.guards for q in self.automaton.quantifiers):
            states[self.complete].add(self.neutral)
        indexes = [*more_indexes] + [
            (shape, index)
            for shape in states
            for symbol in graph.patterns
            if (index := self._index(shape, states[shape], symbol))
        ]
        has_extra = any(among & {graph.many, graph.faulted} for among in states.values())
        self.tables = {
            shape: RunTable(stepper, shape, among, has_extra, (i for s, i in indexes if s == shape))
            for shape, among in states.items()
        }

    def alarm(self, table: RunTable, run: Slot, state: int) -> Code:
        """For a complete binding that has just entered a state."""
        if state == self.graph.faulted:
            return [apply(Op.RAISE, self.stepper.extra(run))]
        if state == self.decisive or (state == self.neutral and not self.complete):
            return self.settle(state == self.graph.safe, table.binding(run))
        return []

    def enter(self, table: RunTable, run: Slot, source: int | None, target: int) -> Code:
        return table.enlist(run, source, target) + self.alarm(table, run, target)

    def announce(self, table: RunTable, run: Slot, states: Iterable[int]) -> Code:
        """For a new run, which is in one of the states."""
        cases = [([state], self.enter(table, run, None, state)) for state in sorted(states)]
        return switch(self.stepper.state(run), cases)

    def unless_excluded(self, run: Slot, binding: Binding, code: Code) -> Code:
        """A complete binding that a global guard excludes is stored as one that cannot matter."""
        excluded: Code = [self.stepper.set_state(run, self.neutral)]
        return first_of([(self.admits(binding), code)], excluded)

    def step_runs(self, occurrence: Occurrence, symbol: Symbol, own: Slot | None = None) -> Code:
        """Step every run whose binding includes the event's. `own` holds the one that equals it."""
        code: Code = []
        given = occurrence.binding(symbol)
        for shape, table in self.tables.items():
            if shape == symbol.shape:
                run = own or Slot("run")
                step = self._step(occurrence, symbol, table, run)
                code += [move(run, table.get(given))] if step and not own else []
                code += when(present(run), step) if shape else step
            elif index := self._index(shape, table.states, symbol):
                run = Slot("run")
                code += table.visit(index, given, run, self._step(occurrence, symbol, table, run))
        return code

    def decides(self, table: RunTable, run: Slot) -> Apply:
        """Whether the run, as it stands, fails a Forall or meets an Exists."""
        accepts = self.stepper.accepts(run, table.states)
        return negation(accepts) if self.universal else accepts

    def may_decide(self, table: RunTable) -> bool:
        states = table.states - {self.graph.many, self.graph.faulted}
        return any((state in self.graph.accepting) != self.universal for state in states)

    def search_complete(self) -> Code:
        """Return with the finding if a stored complete binding decides the verdict."""
        table, run = self.tables.get(self.complete), Slot("run")
        if not table or not self.may_decide(table):
            return []
        found = [*self.find(not self.universal, table.binding(run)), apply(Op.RETURN)]
        return table.each(run, when(self.decides(table, run), found))

    def _index(self, shape: Shape, states: set[int], symbol: Symbol) -> Index | None:
        """The runs of a larger shape that an event may move."""
        if shape == symbol.shape or not within(symbol.shape, shape):
            return None
        symbols = (s for s in self.graph.symbols[symbol.event] if within(s.shape, shape))
        moved = self.graph.moved(states, symbols)
        return Index(symbol.shape, moved) if moved else None

    def _step(self, occurrence: Occurrence, symbol: Symbol, table: RunTable, run: Slot) -> Code:
        def enter(source: int | None, target: int) -> Code:
            return self.enter(table, run, source, target)

        binding = table.binding(run) | occurrence.binding(symbol)
        code = self.stepper.step(occurrence, symbol, run, binding, table.states, enter)
        if table.shape == self.complete or not may_fault(code):
            return code
        # A partial binding may stand for no binding at all, so its fault waits until it does.
        fault, faulted = Slot("fault"), self.graph.faulted
        keep = [store(self.stepper.extra(run), fault), self.stepper.set_state(run, faulted)]
        return [Try(code, fault, [*keep, *enter(None, faulted)])]
