"""Defines the base class of the strategies, which are the ways of checking one property."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import product, takewhile

from crv import plan
from crv.languages.expr.lowering import Scope, copied
from crv.languages.part import Frame
from crv.languages.qea.analysis.graph import Graph, Symbol
from crv.languages.qea.automaton import Automaton
from crv.languages.qea.lowering.deadlines import CatchUp, Schedule
from crv.languages.qea.lowering.occurrence import Binding, Occurrence
from crv.languages.qea.lowering.outline import event_label, first_outline
from crv.languages.qea.lowering.steps import Stepper
from crv.plan import Apply, Code, Op, Slot, Term, absent, apply, move, present, when

FROM_THE_START = "no slice can pass"  # The cause, if the initial state has already failed.


def reported_variables(automaton: Automaton) -> tuple[str, ...]:
    """Return the variables whose values a violation reports.

    They are the leading Forall variables or, under negation, the leading Exists ones.
    """
    leading = takewhile(lambda q: q.universal != automaton.negated, automaton.quantifiers)
    return tuple(quantifier.variable for quantifier in leading)


def can_restart(graph: Graph) -> bool:
    """Return whether a run can begin afresh after it fails, which must then be a violation."""
    is_decisive = reported_variables(graph.automaton) == graph.automaton.variables
    return is_decisive and graph.is_proper(graph.initial)


def restarts(graph: Graph, frame: Frame) -> bool:
    """Return whether the runs of a check begin afresh after they fail."""
    is_check = frame.output is not None
    return frame.options.restart and frame.exhaustive and is_check and can_restart(graph)


class Strategy(ABC):
    """Generates the code that checks one property. A subclass decides what it stores.

    At run time, `settled` is set once the verdict is strong. `failures` is an index of the
    bindings that have failed for good, and `owed` counts those that fail if the trace ends now.
    `domains` hold the values that each quantified variable has had.
    """

    follows_every_run = True  # Whether each binding's every step is a step of some stored run.

    def __init__(self, stepper: Stepper, frame: Frame, settled: Slot) -> None:
        self.stepper = stepper
        self.graph = stepper.graph
        self.automaton = self.graph.automaton
        self.frame = frame
        self.settled = settled
        outline = first_outline(self.automaton, stepper.translator.sorts)
        self.outline = outline._replace(decided_at_end=self._is_decided_at_end())
        self.restarts = restarts(self.graph, frame)
        self.schedule = Schedule(settled)  # A subclass adds the queues of the runs that it stores.
        self.reported = reported_variables(self.automaton)
        self.failures = Slot("failures", kept=True)
        self.owed = Slot("owed", kept=True)
        # Whether to look for more violating bindings, after the first.
        is_all_wanted = frame.exhaustive or frame.options.open_end
        self.collects = is_all_wanted and bool(self.reported)
        self.domains = {
            name: Slot(f"domain_{name}", kept=True) for name in self.automaton.variables
        }

    @abstractmethod
    def setup(self) -> Code:
        """Return code that creates the strategy's data before the first event."""

    @abstractmethod
    def observe(self, occurrence: Occurrence) -> Code:
        """Return code that handles one event."""

    @abstractmethod
    def conclude(self) -> Code:
        """Return code that reports each owed binding once, and changes no run."""

    def tidy(self) -> Code:
        """Return code that is run periodically to free memory."""
        return []

    def start_findings(self) -> Code:
        """Return code that sets up `failures` and `owed`."""
        return [
            move(self.failures, apply(Op.INDEX, 0, len(self.reported) or 1)),
            move(self.owed, 0),
        ]

    def note(self, symbol: Symbol, cost: str) -> None:
        """Add to the outline what an event costs."""
        if cost not in self.outline.costs[symbol.event]:
            self.outline.costs[symbol.event].append(cost)

    def warn(self, symbol: Symbol, cost: str) -> None:
        """Add to the outline, with a warning, a cost that grows with the number of values seen."""
        pattern = self.graph.patterns[symbol][0]
        text = f"'{event_label(pattern)}' {cost}"
        if all(text != earlier for _, earlier in self.outline.warnings):
            self.outline.warnings.append((pattern.at, text))
        self.note(symbol, cost)

    def conclude_with(self, holds: bool, binding: Binding, state: Term = None) -> Code:
        """Return code that reports a binding as owed, if this final result violates the property.

        `holds` is the value of the prefix, before any negation. `state` is the failing run's.
        A plan that reports nothing adds the binding to `failures`.
        """
        if holds != self.automaton.negated:
            return []
        report = self.frame.report_owed(
            self.automaton.name, state, None, *self._reported_values(binding)
        )
        owe = [plan.increment(self.owed), *(report or self._add_failure(binding))]
        return when(self.is_unreported(binding), owe)

    def conclude_search(self, holds: bool, state: Term, binding: Binding) -> Code:
        """Return the code of `conclude_with`, and then a return unless all bindings are wanted."""
        code = self.conclude_with(holds, binding, state)
        return code + ([] if self.collects else [apply(Op.RETURN)])

    def final_cause(self, state: int | None) -> str:
        """Return in a few words why a binding is owed, given the state that its run ends in."""
        if state is None:
            inner = self.automaton.variables[len(self.reported) :]
            return f"no value of '{inner[0]}' will do" if inner else "ends in an accepting state"
        if state == self.graph.wrong:
            return FROM_THE_START
        return f"ends in {self.graph.names([state]) or 'a forked run'}"

    def settle(self, holds: bool, binding: Binding) -> Code:
        """Return code that records a strong verdict, and reports it if it is a violation."""
        frame, is_violated = self.frame, holds == self.automaton.negated
        code: Code = []
        if is_violated:
            cause, time = self.stepper.cause, self.stepper.clock.now
            code += frame.report(self.automaton.name, cause, time, *self._reported_values(binding))
            if self.restarts:
                return code
            code += self._add_failure(binding)
        if self.collects and frame.exhaustive:
            return when(self.is_unreported(binding), code)
        all_settled = plan.conjunction(map(present, frame.settled.values()))
        is_over = plan.TRUE if is_violated and not frame.exhaustive else all_settled
        code += when(is_over, [move(frame.stop, 1)])
        return when(absent(self.settled), [move(self.settled, 1), *code])

    def is_unreported(self, binding: Binding) -> Apply:
        """Return a test that a binding has not yet been reported."""
        if self.restarts or not self.collects:
            return plan.TRUE
        return plan.negation(self.has_failed(binding))

    def has_failed(self, binding: Binding) -> Apply:
        """Return a test that a binding is in `failures`."""
        return present(apply(Op.INDEX_FIND, self.failures, *self._key(binding)))

    def _is_decided_at_end(self) -> bool:
        """Return whether the property can be violated, but by no event."""
        graph, automaton = self.graph, self.automaton
        if reported_variables(automaton) != automaton.variables:
            return True
        states = graph.reachable(graph.patterns)
        owing = (q for q in states if (q in graph.accepting) == automaton.negated)
        return graph.wrong not in states and any(map(graph.is_proper, owing))

    def _reported_values(self, binding: Binding) -> list[Term]:
        return [binding[name] for name in self.reported]

    def _key(self, binding: Binding) -> list[Term]:
        return self._reported_values(binding) or [0]  # An index needs a key.

    def _add_failure(self, binding: Binding) -> Code:
        key = self._key(binding)
        return [apply(Op.INDEX_ADD, self.failures, apply(Op.RECORD, *key), *key)]

    def admits(self, binding: Binding, variables: Iterable[str] | None = None) -> Apply:
        """Return a test of the Where guards of the given variables, or by default of all."""
        chosen = set(self.automaton.variables if variables is None else variables)
        guards = [g for q in self.automaton.quantifiers if q.variable in chosen for g in q.guards]
        return self.stepper.translator.conditions(guards, Scope(dict(binding), set(binding)))

    def start_domains(self) -> Code:
        return [move(domain, apply(Op.TABLE)) for domain in self.domains.values()]

    def places(self, occurrence: Occurrence) -> list[tuple[int, str]]:
        """Return each (position, variable) at which the event adds a value to a domain.

        It does so whether or not it has the patterns' constants.
        """
        return list(dict.fromkeys(place for s in occurrence.symbols for place in s.places))

    def grow_domains(
        self, occurrence: Occurrence, on_new: Callable[[int, str], Code] | None = None
    ) -> Code:
        """Return code that adds the event's values to the domains, with `on_new` for new ones."""
        code: Code = []
        for position, name in self.places(occurrence):
            domain, value = self.domains[name], occurrence.text(position)
            add: Code = [apply(Op.PUT, domain, value, None)]
            then = on_new(position, name) if on_new else []
            code += when(plan.negation(apply(Op.HAS, domain, value)), add + then) if then else add
        return code

    def logged(self, occurrence: Occurrence, position: int) -> Term:
        """Return an event's value for storing. A collection is copied, as a stage may change it."""
        sort = self.stepper.translator.sorts.field(occurrence.event, position)
        return copied(occurrence.values[position], sort)

    def replayed_positions(self, symbol: Symbol) -> list[int]:
        """Return the positions of the values that a log must keep to replay a symbol.

        The binding gives the rest, unless the event has several symbols.
        """
        symbols = self.graph.symbols[symbol.event]
        patterns = [pattern for other in symbols for pattern in self.graph.patterns[other]]
        used = {i for pattern in patterns for i, given in enumerate(pattern.arguments) if given}
        return sorted(used - {i for i, _ in symbol.places if len(symbols) == 1})

    def replayed_place(self, symbol: Symbol) -> list[Slot]:
        """Return the event number and line slots, if a log must keep them to locate a fault."""
        return [self.frame.event, self.frame.line] if symbol.event in self._fallible else []

    def step_again(
        self,
        symbol: Symbol,
        word: Callable[[int], Term],
        run: Slot,
        binding: Binding,
        states: set[int],
        catch_up: CatchUp | None = None,
    ) -> Code:
        """Return code that steps a run by a log's entry, whose values start at `word(1)`."""
        kept = {position: Slot("value") for position in self.replayed_positions(symbol)}
        slots = enumerate([*kept.values(), *self.replayed_place(symbol)], 1)
        code: Code = [move(slot, word(offset)) for offset, slot in slots]
        known = {i: binding[name] for i, name in symbol.places} | kept
        values = [known.get(position) for position in range(self.graph.arity(symbol.event))]
        occurrence = Occurrence(self.graph, self.stepper.translator, symbol.event, values)
        step = self.stepper.step(occurrence, symbol, run, binding, states)
        return code + (catch_up.around(occurrence, step) if catch_up else step)

    @cached_property
    def _fallible(self) -> set[str]:
        steps = product(self.graph.reachable(self.graph.patterns), self.graph.patterns)
        return {symbol.event for state, symbol in steps if self.stepper.may_fault(state, symbol)}
