"""Checks a uniform prefix by parametric trace slicing, with the shapes from `analysis.shapes`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import pairwise

from crv import plan
from crv.languages.expr.lowering import may_fault
from crv.languages.part import Frame
from crv.languages.qea.analysis.graph import Shape, Symbol
from crv.languages.qea.analysis.shapes import Shapes, within
from crv.languages.qea.lowering.occurrence import Binding, Occurrence
from crv.languages.qea.lowering.steps import Stepper
from crv.languages.qea.lowering.strategy import restarts
from crv.languages.qea.lowering.tables import Origin, RunTable
from crv.languages.qea.lowering.uniform import Uniform, shape_text
from crv.plan import Code, Op, Slot, Term, absent, apply, move, present, same, when

FAILED_EARLIER = "failed before its values met"  # The cause, for a copy of a failed run.


class PartialBindings(Uniform):
    """Checks a property with runs for partial bindings, which events copy to larger bindings."""

    def __init__(self, stepper: Stepper, frame: Frame, settled: Slot, shapes: Shapes) -> None:
        self.splits = shapes.splits
        joins = {(b, s): among for (b, s), among in shapes.splits.items() if not within(b, s.shape)}
        graph, states = stepper.graph, shapes.states
        if restarts(graph, frame):  # A binding that begins afresh needs a run of its own.
            complete = graph.automaton.variables
            own = graph.reachable(graph.patterns) | states.get(complete, set())
            states = {complete: own} | {s: among for s, among in states.items() if s != complete}
        super().__init__(stepper, frame, settled, states, joins, shapes.forced)
        self.partial = [table for shape, table in self.tables.items() if shape != self.complete]
        # A partial binding that is decided for good counts once the domains can complete it.
        # Each shape has a list of those that the current event decided, and of the earlier ones.
        # An item is a record of the run and the cause.
        self.watched = {
            table.shape: (Slot("newly_decided", kept=True), Slot("decided", kept=True))
            for table in self.partial
            if table.states & {self.decisive, self.graph.faulted}
        }
        self.needs_domains = bool(self.watched) or any(map(self.may_decide, self.partial))
        self._completers: dict[tuple[Shape, str | None], plan.Procedure] = {}
        if len(self.complete) == 1 and self.complete in self.tables:
            self.tables[self.complete].final = self._final_states(self.tables[self.complete])
        for table in self.tables.values():
            table.removes_runs = any(
                self.idle_states(table, symbol) for symbol in self.graph.patterns
            )
        self._describe()

    def setup(self) -> Code:
        code = self.start_domains() if self.needs_domains else []
        code += [move(slot, apply(Op.LIST)) for lists in self.watched.values() for slot in lists]
        code += self.stepper.start_shared() + super().setup()
        if self.complete:
            code += self.on_state(self.tables[()], self.tables[()].runs, self.graph.initial)
        return code

    def origin(self, table: RunTable) -> Origin | None:
        """Return how to find the run that a binding would share if it were not stored.

        The result is None if the binding may be a join of others, since those must stay stored.
        """
        inner = self._smaller_tables(table)
        if self.graph.counts_transitions:  # The counts would depend on when runs are dropped.
            return None
        if not inner or not all(within(b.shape, a.shape) for a, b in pairwise(inner)):
            return None

        def find(binding: Binding) -> tuple[Code, Slot]:
            other = Slot("origin")
            code: Code = [move(other, inner[0].get(binding))]
            for smaller in inner[1:]:
                code += when(absent(other), [move(other, smaller.get(binding))])
            return code, other

        return find

    def idle_states(self, table: RunTable, symbol: Symbol) -> set[int]:
        graph = self.graph
        if len(graph.symbols[symbol.event]) > 1 or symbol.shape == table.shape:
            return set()
        states = graph.moved(self.origin_states(table, symbol), [symbol])
        return set(filter(graph.is_proper, states)) if self.origin(table) else set()

    def origin_states(self, table: RunTable, symbol: Symbol) -> set[int]:
        """Return the states that a run's origin may be in, if the origin also sees the symbol."""
        inner = self._smaller_tables(table)
        sees = any(within(symbol.shape, t.shape) for t in inner)
        return {state for t in inner if sees for state in t.states}

    def overriding_tables(self, table: RunTable) -> Iterable[RunTable]:
        """Return the tables in which a stored binding overrides a smaller one from this table."""
        return self.tables.values()

    def finds_own(self, symbol: Symbol) -> bool:
        """Return whether `split` looks up the run whose binding equals the event's."""
        return any(s == symbol and within(shape, s.shape) for shape, s in self.splits)

    def on_state(self, table: RunTable, run: Slot, state: int) -> Code:
        if table.shape == self.complete:
            return super().on_state(table, run, state)
        if table.shape in self.watched and state in (self.decisive, self.graph.faulted):
            decided = apply(Op.RECORD, run, self.stepper.cause)
            return [apply(Op.PUSH, self.watched[table.shape][0], decided)]
        return []

    def observe(self, occurrence: Occurrence) -> Code:
        if not self.complete and not self.graph.is_proper(self.graph.initial):
            return self.settle(self.graph.initial == self.graph.safe, {})
        symbols = occurrence.symbols
        code: Code = []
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
        if len(symbols) == 1 and (split := self.split(occurrence, symbols[0], own)):
            step = self.step_runs(
                occurrence, symbols[0], own if self.finds_own(symbols[0]) else None
            )
            code += when(occurrence.is_active(symbols[0]), split + step)
        else:
            for symbol in symbols:
                code += when(occurrence.is_active(symbol), self.split(occurrence, symbol, own))
            for symbol in symbols:
                code += when(occurrence.is_active(symbol), self.step_runs(occurrence, symbol))
        code += self.after_steps(occurrence, is_new)
        share = self.stepper.share(occurrence)
        return code + (when(absent(self.settled), share) if may_fault(share) else share)

    def after_steps(
        self, occurrence: Occurrence, is_new: Mapping[tuple[int, str], Slot] = {}
    ) -> Code:
        return self._watch(occurrence, is_new) + super().after_steps(occurrence)

    def conclude(self) -> Code:
        code = self.search_complete()
        for table in filter(self.may_decide, self.partial):
            run = Slot("run")
            search = self._completions(table, run, {}, partial(self._conclude_shared, table, run))
            code += table.each(run, when(self.decides(table, run), search))
        return code + self.conclude_with(self.universal, {})

    def split(self, occurrence: Occurrence, symbol: Symbol, own: Slot) -> Code:
        """Return code that creates the runs that an event needs, copying larger bindings first."""
        given, source = occurrence.binding(symbol), Slot("source")
        code: Code = []
        inherit: Code = []
        for shape, table in self.tables.items():
            if (shape, symbol) not in self.splits:
                continue
            states, state = self.splits[shape, symbol], self.stepper.state(source)
            target = self.tables[self.graph.shape(shape + symbol.shape)]
            if not within(shape, symbol.shape):
                code += self.visit(
                    occurrence, symbol, table, partial(self._join, table, given, target)
                )
            else:
                copy = self.copy(source, states, target, own, given)
                copy = copy if states == table.states else plan.switch(state, [(states, copy)])
                copy = when(present(source), copy) if shape else copy
                copy = [move(source, table.get(given)), *copy]
                inherit += when(absent(own), copy) if inherit else copy
        if inherit:
            code += self.fetch(occurrence, symbol, own) + when(absent(own), inherit)
        return code

    def copy(
        self, source: Slot, states: Iterable[int], table: RunTable, run: Slot, binding: Binding
    ) -> Code:
        """Return code that stores a copy of `source` in a table, as the run of a binding."""
        record = apply(Op.RECORD, *self.stepper.copy(source), *table.tail(binding, source))
        on_new_run: Code = [plan.increment(self.stepper.coverage.bindings)]
        if self.graph.wrong in states:
            on_new_run.append(move(self.stepper.cause, FAILED_EARLIER))
        on_new_run += self.on_new_run(table, run, states)
        if table.shape == self.complete:
            on_new_run = self.unless_excluded(run, binding, on_new_run)
        return [move(run, record), table.put(binding, run), *on_new_run]

    def _conclude_shared(self, table: RunTable, run: Slot, binding: Binding) -> Code:
        """Return code that concludes for a complete binding that shares a deciding partial run.

        If it has several, which do not override each other, it is reported in the first one's turn,
        with the last one's state.
        """
        state, other = Slot("state"), Slot("other")
        code = self.conclude_search(not self.universal, state, binding)
        tables, overriding = (
            list(filter(self.may_decide, self.partial)),
            self.overriding_tables(table),
        )
        rivals = [t for t in tables if self.collects and t is not table and t not in overriding]
        for rival in reversed(rivals):
            decides = plan.conjunction([present(other), self.decides(rival, other)])
            if tables.index(rival) < tables.index(table):
                code = when(plan.negation(decides), code)
            else:
                code = when(decides, [move(state, self.stepper.state(other))]) + code
            code = [move(other, rival.get(binding)), *code]
        return [move(state, self.stepper.state(run)), *code]

    def _smaller_tables(self, table: RunTable) -> list[RunTable]:
        """Return the tables whose shapes are strictly within this one's."""
        return [t for t in self.tables.values() if t is not table and within(t.shape, table.shape)]

    def _join(
        self, table: RunTable, given: Binding, target: RunTable, source: Slot, states: Iterable[int]
    ) -> Code:
        """Return code that copies a run to its binding joined with the event's, if that is new."""
        joined = {**table.binding(source), **given}
        copy = self.copy(source, states, target, Slot("run"), joined)
        copy = when(plan.negation(target.has(joined)), copy)
        code = plan.switch(self.stepper.state(source), [(states, copy)])
        return code + table.run_indexes.refresh_triggers(source)

    def _final_states(self, table: RunTable) -> set[int]:
        """Return the states in which a run can be retired, so that only its state is kept."""
        graph = self.graph
        watched = [index.states for index in table.run_indexes.indexes]
        watched += [frozenset(group.covered) for group in table.run_indexes.triggers.values()]
        return table.states & {self.neutral} | {
            state
            for state in filter(graph.is_proper, table.states.difference(*watched))
            if not graph.live[state] and (state in graph.accepting) == self.universal
            if graph.reachable(graph.patterns, [state]) <= {state, graph.dead, graph.safe}
        }

    def _describe(self) -> None:
        """Add to the outline what this strategy stores."""
        facts, names = self.outline.facts, self.graph.names
        for shape, table in self.tables.items():
            if shape:
                facts.append(f"keeps a run for each {shape_text(shape)}")
            elif not self.complete:
                facts.append("keeps one run")
            for index in table.run_indexes.indexes:
                key = f"by {shape_text(index.variables)}" if index.variables else "together"
                facts.append(f"indexes those in {names(index.states) or 'a final state'} {key}")
        if self.graph.sharing.updates:
            facts.append(f"keeps {', '.join(self.stepper.shared)} once, for all the runs")
        if self.needs_domains and self.complete:
            facts.append("keeps every value, since one that has no run may decide the verdict")

    def _watch(self, occurrence: Occurrence, is_new: Mapping[tuple[int, str], Slot]) -> Code:
        """Return code that reports the complete bindings that decided partial runs now cover.

        Runs decided earlier are completed with the event's new values, and then runs that it has
        just decided are completed with all values.
        """
        code, later, decided = Code(), Code(), Slot("decided")
        for shape, (newly, earlier) in self.watched.items():
            table = self.tables[shape]
            for (position, name), flag in is_new.items():
                if name not in shape:
                    search = self._report(table, decided, name, occurrence.text(position))
                    code += when(present(flag), [plan.For(decided, Op.ITEMS, earlier, [search])])
            if not shape or any(within(symbol.shape, shape) for symbol in occurrence.symbols):
                body: Code = [self._report(table, decided), apply(Op.PUSH, earlier, decided)]
                later += [plan.For(decided, Op.ITEMS, newly, body), apply(Op.TRUNCATE, newly, 0)]
        return code + later

    def _report(
        self, table: RunTable, decided: Slot, fixed: str | None = None, value: Term = None
    ) -> plan.Call:
        """Return a call that reports a decided or faulted run for each binding that it covers."""
        if (table.shape, fixed) not in self._completers:
            own, cause, given = Slot("run"), Slot("cause"), Slot("value")

            def report(binding: Binding) -> Code:
                code = self.settle(not self.universal, binding)
                code += self._begin_afresh(binding) if self.restarts else []
                if self.graph.faulted in table.states:
                    is_fault = same(self.stepper.state(own), self.graph.faulted)
                    fault: Code = [apply(Op.RAISE, self.stepper.extra(own))]
                    code = when(is_fault, when(self.is_unreported(binding), fault), code)
                return code + ([] if self.collects else [apply(Op.RETURN)])

            body: Code = [move(self.stepper.cause, cause)]
            body += self._completions(table, own, {fixed: given} if fixed else {}, report)
            procedure = plan.Procedure("complete", (own, cause, given), body)
            self._completers[table.shape, fixed] = procedure
        arguments = (plan.field(decided, 0), plan.field(decided, 1), value)
        return plan.Call(self._completers[table.shape, fixed], arguments)

    def _begin_afresh(self, binding: Binding) -> Code:
        """Return code that gives a new run to a complete binding that shared a failed one."""
        table, run = self.tables[self.complete], Slot("run")
        return [
            *self.stepper.start(run, *table.tail(binding, None)),
            table.put(binding, run),
            plan.increment(self.stepper.coverage.bindings),
            *self.on_new_run(table, run, [self.graph.initial]),
        ]

    def _completions(
        self, table: RunTable, run: Slot, fixed: dict[str, Slot], visit: Callable[[Binding], Code]
    ) -> Code:
        """Return code that visits each complete binding that shares this run and has `fixed`."""
        slots = fixed | {x: Slot(x) for x in self.complete if x not in (*table.shape, *fixed)}
        binding, missing = table.binding(run) | slots, list(slots)
        code = plan.first_of([(self.admits(binding), visit(binding))])
        for depth, name in reversed(list(enumerate(missing, 1))):
            known = (*table.shape, *missing[:depth])
            overriding = self.overriding_tables(table)
            larger = [t for t in overriding if name in t.shape and within(t.shape, known)]
            is_shared = plan.conjunction(plan.negation(other.has(binding)) for other in larger)
            code = when(is_shared, code)
            if name not in fixed:
                code = [plan.For(slots[name], Op.KEYS, self.domains[name], code)]
        return code
