"""Holds what the strategies for a uniform prefix share: one that is all Forall or all Exists.

Under such a prefix, a single binding can decide the verdict.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from crv import plan
from crv.languages.expr.lowering import may_fault
from crv.languages.expr.syntax import Expression
from crv.languages.indexes.run_indexes import Index
from crv.languages.part import Frame
from crv.languages.qea.analysis.graph import DEADLINE_SYMBOL, Shape, Symbol
from crv.languages.qea.analysis.overlap import narrowing_guards
from crv.languages.qea.analysis.repetition import is_moved_repeatedly
from crv.languages.qea.analysis.shapes import within
from crv.languages.qea.lowering.deadlines import DeadlineQueue, Fire
from crv.languages.qea.lowering.occurrence import Binding, Occurrence
from crv.languages.qea.lowering.steps import Stepper
from crv.languages.qea.lowering.strategy import Strategy
from crv.languages.qea.lowering.tables import Origin, RunTable
from crv.plan import Apply, Code, Op, Slot, Term, apply, move, present, same, when

if TYPE_CHECKING:
    from crv.languages.qea.lowering.configurations import ConfigurationIndex
    from crv.languages.qea.lowering.triggers import Triggers

VISITS_BETWEEN_SWEEPS = 8  # For each run that a table may hold before its next sweep.


class Uniform(Strategy):
    """Steps stored runs as the events come. A subclass decides which bindings are stored.

    A run's origin is the run that its binding would share if it were not stored.

    `joins` has the states in which a symbol must find runs that lack some of its variables. Where
    that is `forced` it finds them all, and otherwise only those that it would move.
    """

    sweeps = True  # Whether a sweep may drop the runs that are just like their origin.

    def __init__(
        self,
        stepper: Stepper,
        frame: Frame,
        settled: Slot,
        states: dict[Shape, set[int]],
        joins: Mapping[tuple[Shape, Symbol], frozenset[int]] = {},
        forced: Container[tuple[Shape, Symbol]] = (),
    ) -> None:
        super().__init__(stepper, frame, settled)
        graph = self.graph
        self.complete = self.automaton.variables
        self.universal = all(quantifier.universal for quantifier in self.automaton.quantifiers)
        self.neutral, self.decisive = (
            (graph.safe, graph.dead) if self.universal else (graph.dead, graph.safe)
        )
        if self.complete in states and any(q.guards for q in self.automaton.quantifiers):
            states[self.complete].add(self.neutral)
        self._due = Slot("due", kept=True)
        self._failed = Slot("failed", kept=True)  # The runs to restart after the current event.
        self._limits = {shape: Slot("limit", kept=True) for shape in states}
        self._indexes: dict[tuple[Shape, Symbol], Index] = {}
        self._triggers: dict[tuple[Shape, Symbol], Triggers] = {}
        by_branch = self._branch_triggers(states.get(self.complete, set()))
        for (shape, symbol), split in joins.items():
            self._plan_join(shape, symbol, split, (shape, symbol) in forced)
        has_extra = any(among & {graph.many, graph.faulted} for among in states.values())
        self.tables: dict[Shape, RunTable] = {}
        self._queues: dict[Shape, DeadlineQueue] = {}
        for shape, among in states.items():
            visited = among - {graph.many} if by_branch and shape == self.complete else among
            self._plan_visits(shape, visited)
            indexes = [i for (s, _), i in self._indexes.items() if s == shape]
            triggers = [group for (s, _), group in self._triggers.items() if s == shape]
            table = RunTable(stepper, shape, among, has_extra, indexes, triggers)
            self.tables[shape] = table
            if queue := self._queue(table, visited, partial(self._fire_run, table)):
                self._queues[shape] = queue
        self.configurations: ConfigurationIndex | None = None
        if by_branch:
            table = self.tables[self.complete]
            queue = self._queue(table, table.states - {graph.many}, self._fire_configuration)
            from crv.languages.qea.lowering import configurations

            self.configurations = configurations.ConfigurationIndex(
                stepper, table, by_branch, queue
            )

    def setup(self) -> Code:
        code: Code = [move(self._due, apply(Op.LIST)), *(move(s, 0) for s in self._limits.values())]
        code += [move(self._failed, apply(Op.LIST))] if self.restarts else []
        code += [statement for table in self.tables.values() for statement in table.setup()]
        if template := self.tables.get(()):
            code += self._enqueue(template, template.runs, [self.graph.initial])
        return code + (self.configurations.setup() if self.configurations else [])

    def tidy(self) -> Code:
        """Return code that sweeps each table that has doubled in size since its last sweep."""
        code: Code = []
        for shape, table in self.tables.items():
            origin = self.origin(table) if self.sweeps else None
            work = table.sweep(origin)
            load: Term = apply(Op.PLUS, table.size(), table.run_indexes.entries)
            if work or table.run_indexes.triggers:
                work += table.run_indexes.rebuild(table.each)
            if self.configurations and shape == self.complete:
                each, count = self.configurations.each, self.configurations.run_indexes.entries
                work += self.configurations.run_indexes.rebuild(each)
                load = apply(Op.PLUS, load, count)
                # Not every configuration has an entry, but the next rebuild must read them all.
                work += each(Slot("branch"), [move(count, apply(Op.PLUS, count, 1))])
            limit = self._limits[shape]
            doubled = apply(Op.PLUS, apply(Op.PLUS, load, load), self.frame.sweep_floor)
            is_due = apply(Op.BELOW, limit, load)
            if origin:  # Idle runs may be what the visits are spent on.
                allowance = apply(Op.MULTIPLY, limit, VISITS_BETWEEN_SWEEPS)
                is_overvisited = apply(Op.BELOW, allowance, table.run_indexes.visits)
                is_due = plan.disjunction([is_due, is_overvisited])
            code += when(is_due, [*work, move(limit, doubled)] if work else [])
        return code

    def origin(self, table: RunTable) -> Origin | None:
        """Return how to find a run's origin, or None if the table's runs cannot be dropped."""
        return None

    def idle_states(self, table: RunTable, symbol: Symbol) -> set[int]:
        """Return the states in which a run that equals its origin is dropped instead of stepped."""
        return set()

    def remove_run(self, table: RunTable, run: Slot) -> Code:
        """Return code that removes a run from its table."""
        return table.remove_run(run)

    def on_state(self, table: RunTable, run: Slot, state: int) -> Code:
        """Return code that reacts to a run's new state, by reporting a verdict or a fault."""
        if state == self.graph.faulted:
            return [apply(Op.RAISE, self.stepper.extra(run))]
        if state == self.graph.many and self.configurations:
            return self.configurations.adopt(run)
        if state == self.decisive or (state == self.neutral and not self.complete):
            code = self.settle(state == self.graph.safe, table.binding(run))
            is_listed = self.restarts and table.shape
            return [*code, apply(Op.PUSH, self._failed, run)] if is_listed else code
        return []

    def after_steps(self, occurrence: Occurrence) -> Code:
        """Return the code that follows the steps of an event, or that of a deadline.

        It restarts the runs that have failed, if they begin afresh.
        """
        if not self.restarts:
            return []
        table = self.tables[self.complete]
        run = Slot("run") if self.complete else table.runs
        code = table.run_indexes.track_members(run, self.stepper.restart(run))
        code += self.on_new_run(table, run, [self.graph.initial])
        if not self.complete:
            return when(same(self.stepper.state(run), self.graph.wrong), code)
        return [plan.For(run, Op.ITEMS, self._failed, code), apply(Op.TRUNCATE, self._failed, 0)]

    def on_new_run(self, table: RunTable, run: Slot, states: Iterable[int]) -> Code:
        """Return code that indexes a new run and reacts to its state, which is among `states`."""
        cases = [([state], self._enter(table, run, None, state, {})) for state in sorted(states)]
        entered = cases[0][1] if len(cases) == 1 else plan.switch(self.stepper.state(run), cases)
        return entered + table.run_indexes.refresh_triggers(run) + self._enqueue(table, run, states)

    def unless_excluded(self, run: Slot, binding: Binding, code: Code) -> Code:
        """Return code that runs `code` if the Where guards admit a new complete binding.

        Otherwise its run is put in a state that cannot affect the verdict.
        """
        excluded: Code = [self.stepper.set_state(run, self.neutral)]
        return plan.first_of([(self.admits(binding), code)], excluded)

    def fetch(self, occurrence: Occurrence, symbol: Symbol, run: Slot) -> Code:
        """Return code that looks up the run whose binding equals the event's."""
        table = self.tables[symbol.shape]
        moved = self.graph.moved(table.final, occurrence.symbols)
        starts = bool(self.graph.successors(self.graph.initial, symbol) - {self.decisive})
        return table.fetch(run, occurrence.binding(symbol), moved, starts)

    def step_runs(self, occurrence: Occurrence, symbol: Symbol, own: Slot | None = None) -> Code:
        """Return code that steps every run whose binding includes the event's.

        `own` holds the run whose binding equals the event's, if that has been looked up already.
        """
        code: Code = []
        for shape, table in self.tables.items():
            if shape == symbol.shape:
                run = (own or Slot("run")) if shape else table.runs
                step = self._step(occurrence, symbol, table, run, table.states)
                if step and shape:
                    self.note(symbol, f"looks up the run for {shape_text(shape)}")
                    lookup = [] if own else self.fetch(occurrence, symbol, run)
                    step = lookup + when(present(run), step)
                code += step
            elif within(symbol.shape, shape):
                code += self.visit(
                    occurrence, symbol, table, partial(self._step, occurrence, symbol, table)
                )
        if not self.configurations:
            return code
        gather = self.configurations.gather(occurrence, symbol)
        return gather + code + self._step_configurations(occurrence, symbol)

    def visit(
        self,
        occurrence: Occurrence,
        symbol: Symbol,
        table: RunTable,
        act: Callable[[Slot, Iterable[int]], Code],
    ) -> Code:
        """Return code that applies `act` to each run of a table that the event may move.

        `act` is given the run and its possible states, and must refresh the run's triggers.
        """
        run, run_indexes, code = Slot("run"), table.run_indexes, Code()
        if index := self._indexes.get((table.shape, symbol)):
            code = run_indexes.visit(index, occurrence.binding(symbol), run, act(run, index.states))
        if (group := run_indexes.triggers.get(symbol)) is not None:
            # The due runs are gathered before any other can join them, and move after the rest.
            given = occurrence.binding(symbol)
            gather = run_indexes.collect_triggered(
                group, occurrence.values, given, self._due, table.each
            )
            due = plan.For(run, Op.ITEMS, self._due, act(run, group.covered))
            code = [*gather, *code, due, apply(Op.TRUNCATE, self._due, 0)]
        return code

    def decides(self, table: RunTable, run: Slot) -> Apply:
        """Return a test that the run, if the trace ended now, would fail a Forall or meet an
        Exists.
        """
        accepts = self.stepper.accepts(run, table.states)
        return plan.negation(accepts) if self.universal else accepts

    def may_decide(self, table: RunTable) -> bool:
        """Return whether any run of a table could decide the verdict at the end of the trace."""
        states = table.states - {self.graph.many, self.graph.faulted}
        # A complete run that was decided for good has already been reported.
        states -= {self.decisive} if table.shape and table.shape == self.complete else set()
        return any((state in self.graph.accepting) != self.universal for state in states)

    def search_complete(self) -> Code:
        """Return code that looks for stored complete bindings that decide the verdict."""
        table = self.tables.get(self.complete)
        if not table or not self.may_decide(table):
            return []
        run = Slot("run") if table.shape else table.runs
        found = self.conclude_search(
            not self.universal, self.stepper.state(run), table.binding(run)
        )
        search = when(self.decides(table, run), found)
        return table.each(run, search) if table.shape else search

    def _enter(
        self, table: RunTable, run: Slot, source: int | None, target: int, known: Binding
    ) -> Code:
        """Return code that indexes a run that has just entered a state, and reacts to that."""
        index = table.run_indexes.add_on_transition(run, source, target, known)
        return index + self.on_state(table, run, target)

    def _step_configurations(self, occurrence: Occurrence, symbol: Symbol) -> Code:
        """Return code that steps the configurations of forked runs that have been collected."""
        assert self.configurations
        table = self.configurations.table
        states = table.states - {self.graph.many, self.graph.faulted}
        return self.configurations.step(
            occurrence, symbol, lambda run: self.on_new_run(table, run, states)
        )

    def _queue(self, table: RunTable, states: set[int], fire: Fire) -> DeadlineQueue | None:
        """Return a queue for records that are laid out as in a table, if there are deadlines."""
        if not self.automaton.has_deadlines:
            return None
        self.note(DEADLINE_SYMBOL, "finds the runs that are due, by a priority queue")
        return DeadlineQueue(self.schedule, self.stepper, states, table.first_queue_field, fire)

    def _enqueue(self, table: RunTable, run: Slot, states: Iterable[int]) -> Code:
        """Return code that queues a run, in one of some states, under its next deadline."""
        return self._queues[table.shape].add(run, states) if self._queues else []

    def _fire_run(self, table: RunTable, run: Slot, occurrence: Occurrence) -> Code:
        step = self._step(occurrence, DEADLINE_SYMBOL, table, run, table.states)
        return step + self.after_steps(occurrence)

    def _fire_configuration(self, branch: Slot, occurrence: Occurrence) -> Code:
        assert self.configurations
        step = self._step_configurations(occurrence, DEADLINE_SYMBOL)
        return self.configurations.select(branch) + step + self.after_steps(occurrence)

    def _find_triggers(
        self, symbol: Symbol, shape: Shape, states: Iterable[int], where: Iterable[Expression] = ()
    ) -> Triggers:
        """Return a symbol's triggers. Many properties need none, so their code is loaded late."""
        from crv.languages.qea.lowering.triggers import Triggers

        return Triggers(self.stepper, symbol, shape, states, where)

    def _branch_triggers(self, states: set[int]) -> dict[Symbol, Triggers]:
        """Return the triggers that find forked runs' configurations, if indexing those helps."""
        graph = self.graph
        if graph.many not in states or not self.stepper.registers:
            return {}
        moved = {symbol: graph.moved(states, [symbol]) for symbol in graph.patterns}
        groups = {s: self._find_triggers(s, self.complete, moved[s]) for s in graph.event_symbols}
        is_simple = len(graph.patterns) == len(graph.symbols)
        if is_simple and any(group.states for group in groups.values()):
            for symbol, group in groups.items():
                self._note_visits(group, "the branches of forked runs", moved[symbol])
            return groups
        for symbol, group in groups.items():
            if group.covered or group.unindexed:
                self.warn(symbol, "tries its guard on every branch of a run that has forked")
        return {}

    def _plan_visits(self, shape: Shape, states: set[int]) -> None:
        """Choose the indexes by which each symbol finds the runs of a larger shape."""
        graph = self.graph
        for symbol in graph.event_symbols:
            if shape == symbol.shape or not within(symbol.shape, shape):
                continue
            symbols = [s for s in graph.symbols[symbol.event] if within(s.shape, shape)]
            moved = graph.moved(
                states, [symbol] if graph.has_exclusive_symbols(symbol.event) else symbols
            )
            group = self._triggers[shape, symbol] = self._find_triggers(symbol, shape, moved)
            self._note_visits(group, f"the runs for {shape_text(shape)}", moved)
            if moved - group.covered:
                self._indexes[shape, symbol] = Index(symbol.shape, moved - group.covered)

    def _plan_join(
        self, shape: Shape, symbol: Symbol, states: frozenset[int], is_forced: bool
    ) -> None:
        """Choose the indexes by which a symbol finds the runs to join its values with."""
        runs = f"the runs for {shape_text(shape)}"
        # Only the joins that Where admits are violations, so the others must not be made.
        is_fatal = all(self.graph.successors(q, symbol) == {self.decisive} for q in states)
        where = narrowing_guards(self.automaton, {*shape, *symbol.shape})
        group = self._find_triggers(
            symbol, shape, () if is_forced else states, where if is_fatal else ()
        )
        self._triggers[shape, symbol] = group
        self._note_visits(group, runs, frozenset())
        if rest := states - group.covered:
            self._indexes[shape, symbol] = Index(group.variables, rest)
        if joined := rest - group.unindexed:
            joins = f"joins its values with all {runs} in {self.graph.names(joined)}"
            if group.variables:
                self.note(symbol, f"{joins} that have its {shape_text(group.variables)}")
            elif not narrowing_guards(self.automaton, set(self.complete)) and all(
                self.graph.successors(q, symbol) == {self.decisive} for q in joined
            ):
                self.note(symbol, joins)  # Each of those is a violation, so there can be few.
            else:
                self.warn(symbol, joins)

    def _note_visits(self, group: Triggers, runs: str, moved: frozenset[int]) -> None:
        """Add to the outline how a symbol finds its runs, and warn if that may be slow."""
        symbol, names = group.symbol, self.graph.names
        runs += f" with its {shape_text(group.variables)}" if group.variables else ""
        for trigger, states in group.states.items():
            from crv.languages.indexes.trigger_indexes import index_for

            index = (
                "an index of members" if trigger.is_membership else index_for(trigger).description
            )
            self.note(symbol, f"finds {runs} in {names(states)} that meet its guard, by {index}")
        if sure := set(filter(self.graph.is_proper, moved)) - group.covered - group.unindexed:
            general = () if group.variables else sure
            again = {q for q in general if is_moved_repeatedly(self.graph, q, symbol)}
            if once := sure - again:
                self.note(symbol, f"moves all {runs} in {names(once)}")
            if again:
                self.warn(symbol, f"moves all {runs} in {names(again)}, again and again")
        if group.inexact:
            self.warn(symbol, f"can index only part of its guard in {names(group.inexact)}")
        if group.unindexed:
            self.warn(symbol, f"tries its guard on all {runs} in {names(group.unindexed)}")

    def _step(
        self,
        occurrence: Occurrence,
        symbol: Symbol,
        table: RunTable,
        run: Slot,
        among: Iterable[int],
    ) -> Code:
        """Return code that steps one stored run and keeps its table's indexes up to date."""

        def enter(source: int | None, target: int) -> Code:
            return self._enter(table, run, source, target, binding)

        binding, states = table.binding(run) | occurrence.binding(symbol), set(table.states)
        # This is the only run: once it is decided, no event reaches it.
        if isinstance(run, plan.Singleton):
            states = set(filter(self.graph.is_proper, states))
        if self.configurations and table.shape == self.complete:
            among = set(among) - {self.graph.many}
        code = self.stepper.step(occurrence, symbol, run, binding, states, enter, among)
        if table.shape != self.complete and self.graph.faulted in states and may_fault(code):
            # A partial binding may stand for no binding at all, so its fault waits until it does.
            fault, faulted = Slot("fault"), self.graph.faulted
            keep: Code = [plan.store(self.stepper.extra(run), fault)]
            keep.append(self.stepper.set_state(run, faulted))
            code = [plan.Try(code, fault, [*keep, *enter(None, faulted)])]
        if code:
            code = table.run_indexes.track_members(run, code)
            code += table.run_indexes.refresh_triggers(run)
        if code and self._queues and symbol != DEADLINE_SYMBOL:
            steps = product(states, occurrence.symbols)
            targets = {target for step in steps for target in self.graph.successors(*step)}
            code += self._enqueue(table, run, states if self.graph.many in states else targets)
        idle = self.idle_states(table, symbol).intersection(among)
        if idle and (origin := self.origin(table)):
            find, other = origin(table.binding(run))
            remove_run = find + when(self.stepper.alike(run, other), self.remove_run(table, run))
            drop_idle = plan.switch(self.stepper.state(run), [(idle, remove_run)])
            code = drop_idle + when(table.holds(run), code)
        return code


def shape_text(shape: Shape) -> str:
    """Return a shape as text, such as "(c, i)"."""
    return f"({', '.join(shape)})"
