"""Checks a uniform prefix with runs for partial bindings, as `analysis.shapes` describes."""

from crv.engine.analysis.graph import Shape, Symbol
from crv.engine.analysis.shapes import Shapes, within
from crv.engine.lowering.occurrence import Binding, Occurrence
from crv.engine.lowering.steps import Stepper
from crv.engine.lowering.strategy import Frame
from crv.engine.lowering.tables import Index, RunTable
from crv.engine.lowering.uniform import Uniform
from crv.engine.plan import (
    Call,
    Code,
    For,
    Op,
    Procedure,
    Slot,
    Term,
    absent,
    apply,
    conjunction,
    first_of,
    move,
    negation,
    present,
    same,
    switch,
    when,
)


class PartialBindings(Uniform):
    def __init__(
        self, stepper: Stepper, frame: Frame, settled: Slot, shapes: Shapes, sweep_floor: int
    ) -> None:
        self.splits = shapes.splits
        self.joins = {
            (shape, symbol): Index(tuple(name for name in shape if name in symbol.shape), states)
            for (shape, symbol), states in shapes.splits.items()
            if not within(shape, symbol.shape)
        }
        indexes = [(shape, index) for (shape, _), index in self.joins.items()]
        super().__init__(stepper, frame, settled, shapes.states, indexes)
        self.partial = [table for shape, table in self.tables.items() if shape != self.complete]
        # A partial binding that is decided for good counts once the domains can complete it.
        # Each shape has a list of those that the current event decided, and of the earlier ones.
        self.watched = {
            table.shape: (Slot("newly_decided", kept=True), Slot("decided", kept=True))
            for table in self.partial
            if table.states & {self.decisive, self.graph.faulted}
        }
        self.needs_domains = bool(self.watched) or any(map(self.may_decide, self.partial))
        self.completion = Slot("completion", kept=True)
        self._completers: dict[tuple[Shape, str | None], Procedure] = {}
        # A binding that is no join of others can be dropped without breaking closure.
        self.sweeps = {
            shape: table.sweep(self.tables[()], sweep_floor)
            for shape, table in self.tables.items()
            if shape and not any(b and b != shape and within(b, shape) for b in self.tables)
        }

    def setup(self) -> Code:
        code = self.start_domains() if self.needs_domains else []
        code += [move(slot, apply(Op.LIST)) for lists in self.watched.values() for slot in lists]
        code += [statement for table in self.tables.values() for statement in table.setup()]
        template = self.tables[()]
        return code + (
            self.alarm(template, template.runs, self.graph.initial) if self.complete else []
        )

    def alarm(self, table: RunTable, run: Slot, state: int) -> Code:
        if table.shape == self.complete:
            return super().alarm(table, run, state)
        if table.shape in self.watched and state in (self.decisive, self.graph.faulted):
            return [apply(Op.PUSH, self.watched[table.shape][0], run)]
        return []

    def observe(self, occurrence: Occurrence) -> Code:
        if not self.complete and not self.graph.is_proper(self.graph.initial):
            return self.settle(self.graph.initial == self.graph.safe, {})
        symbols = occurrence.symbols
        grown = {self.graph.shape(b + s.shape) for b, s in self.splits if s in symbols}
        code = [line for shape, sweep in self.sweeps.items() if shape in grown for line in sweep]
        is_new = {
            place: Slot("is_new")
            for place in self.places(occurrence)
            if any(place[1] not in shape for shape in self.watched)
        }
        if self.needs_domains:
            code += [move(flag, None) for flag in is_new.values()]
            code += self.grow_domains(
                occurrence, lambda i, x: [move(is_new[i, x], 1)] if (i, x) in is_new else []
            )
        # All splitting comes first, so that each copy is of a run that has not yet moved.
        own = Slot("run")
        if len(symbols) == 1 and (split := self._split(occurrence, symbols[0], own)):
            found = any(s == symbols[0] and within(b, s.shape) for b, s in self.splits)
            step = self.step_runs(occurrence, symbols[0], own if found else None)
            code += when(occurrence.is_active(symbols[0]), split + step)
        else:
            for symbol in symbols:
                code += when(occurrence.is_active(symbol), self._split(occurrence, symbol, own))
            for symbol in symbols:
                code += when(occurrence.is_active(symbol), self.step_runs(occurrence, symbol))
        return code + self._watch(occurrence, is_new)

    def conclude(self) -> Code:
        code = self.search_complete()
        for table in filter(self.may_decide, self.partial):
            run = Slot("run")
            found = [*self.find(not self.universal, self._completed()), apply(Op.RETURN)]
            search = [self._complete(table, run), *when(present(self.completion), found)]
            code += table.each(run, when(self.decides(table, run), search))
        return code + self.find(self.universal, {})

    def _split(self, occurrence: Occurrence, symbol: Symbol, own: Slot) -> Code:
        """Store the bindings that the event tells apart. Larger ones are copied first."""
        given, source = occurrence.binding(symbol), Slot("source")
        code: Code = []
        inherit: Code = []
        for shape, table in self.tables.items():
            if (shape, symbol) not in self.splits:
                continue
            states, state = self.splits[shape, symbol], self.stepper.state(source)
            target = self.tables[self.graph.shape(shape + symbol.shape)]
            if index := self.joins.get((shape, symbol)):
                joined = table.binding(source) | given
                copy = self._copy(source, states, target, Slot("run"), joined)
                body = switch(state, [(states, when(negation(target.has(joined)), copy))])
                code += table.visit(index, given, source, body)
            else:
                copy = self._copy(source, states, target, own, given)
                copy = copy if states == table.states else switch(state, [(states, copy)])
                copy = when(present(source), copy) if shape else copy
                copy = [move(source, table.get(given)), *copy]
                inherit += when(absent(own), copy) if inherit else copy
        if inherit:
            code += [move(own, self.tables[symbol.shape].get(given)), *when(absent(own), inherit)]
        return code

    def _copy(
        self, source: Slot, states: frozenset[int], table: RunTable, run: Slot, binding: Binding
    ) -> Code:
        record = apply(Op.RECORD, *self.stepper.copy(source), *table.tail(binding, source))
        announce = self.announce(table, run, states)
        if table.shape == self.complete:
            announce = self.unless_excluded(run, binding, announce)
        return [move(run, record), table.put(binding, run), *announce]

    def _watch(self, occurrence: Occurrence, is_new: dict[tuple[int, str], Slot]) -> Code:
        """Look for completions of the runs just decided, and of earlier ones by a new value."""
        code: Code = []
        run = Slot("run")
        for shape, (newly, earlier) in self.watched.items():
            table = self.tables[shape]
            report = self.settle(not self.universal, self._completed())
            if self.graph.faulted in table.states:
                is_fault = same(self.stepper.state(run), self.graph.faulted)
                report = when(is_fault, [apply(Op.RAISE, self.stepper.extra(run))], report)
            report = when(present(self.completion), report)
            for (position, name), flag in is_new.items():
                if name not in shape:
                    search = self._complete(table, run, name, occurrence.text(position))
                    code += when(present(flag), [For(run, Op.ITEMS, earlier, [search, *report])])
            body = [self._complete(table, run), *report, apply(Op.PUSH, earlier, run)]
            code += [For(run, Op.ITEMS, newly, body), apply(Op.TRUNCATE, newly, 0)]
        return code

    def _completed(self) -> Binding:
        return {name: apply(Op.FIELD, self.completion, i) for i, name in enumerate(self.complete)}

    def _complete(
        self, table: RunTable, run: Slot, fixed: str | None = None, value: Term = None
    ) -> Call:
        """Set `completion` to a complete binding that has this run and no other, if any does."""
        if (table.shape, fixed) not in self._completers:
            self._completers[table.shape, fixed] = self._completer(table, fixed)
        return Call(self._completers[table.shape, fixed], (run, value))

    def _completer(self, table: RunTable, fixed: str | None) -> Procedure:
        run, value = Slot("run"), Slot("value")
        missing = sorted(
            (x for x in self.complete if x not in table.shape), key=lambda x: x != fixed
        )
        slots = {name: value if name == fixed else Slot(name) for name in missing}
        binding = table.binding(run) | slots
        found = move(self.completion, apply(Op.TUPLE, *(binding[name] for name in self.complete)))
        code = first_of([(self.admits(binding), [found, apply(Op.RETURN)])])
        for depth, name in reversed(list(enumerate(missing, 1))):
            known = (*table.shape, *missing[:depth])
            rivals = [
                t for shape, t in self.tables.items() if name in shape and within(shape, known)
            ]
            code = when(conjunction(negation(rival.has(binding)) for rival in rivals), code)
            if name != fixed:
                code = [For(slots[name], Op.KEYS, self.domains[name], code)]
        return Procedure("complete", (run, value), [move(self.completion, None), *code])
