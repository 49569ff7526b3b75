"""Lowers one QEA file, with its stages and properties, to its part of a plan."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from crv import plan
from crv.languages.clock import Clock
from crv.languages.expr.lowering import Translator
from crv.languages.expr.sorts import Sorts
from crv.languages.outline import Outline
from crv.languages.part import Frame, Part
from crv.languages.qea.alphabet import alphabet
from crv.languages.qea.analysis.graph import Graph
from crv.languages.qea.automaton import Document
from crv.languages.qea.lowering.arguments import Arguments
from crv.languages.qea.lowering.choice import choose_strategy
from crv.languages.qea.lowering.deadlines import Schedule
from crv.languages.qea.lowering.occurrence import Occurrence
from crv.languages.qea.lowering.outline import first_outline
from crv.languages.qea.lowering.stages import Stage
from crv.languages.qea.lowering.steps import Stepper
from crv.languages.qea.lowering.strategy import FROM_THE_START, Strategy
from crv.model import Signature, Violation
from crv.model.coverage import Coverage
from crv.model.nouns import EVENT_NAME, OTHER_EVENTS, UNMATCHED
from crv.plan import Code, Op, Slot, absent, apply, move, when


class DocumentLowering(Part):
    """The part of a plan for one QEA file. Each property has a strategy that checks it."""

    kind_width = 2

    def __init__(self, document: Document, frame: Frame, written: Document | None = None) -> None:
        self.written = written or document  # Before expansion, for the text of transitions.
        sorts = Sorts(document)
        self.alphabet = alphabet(document, sorts)
        self.document, self.frame = document, frame
        self.checks_clock = document.has_deadlines
        self.patterns = document.patterns()
        self.translator = Translator(sorts, self._emitted, frame.first_site)
        self.receivers: dict[str, plan.Procedure] = {}
        self._events: dict[str, Slot] = {}  # The count of each event that a property has.
        counts, open_end = frame.counts_transitions, frame.options.open_end and bool(frame.output)
        graphs = (
            Graph(one) if one.is_stage else Graph(one, counts_transitions=counts, open_end=open_end)
            for one in document.automata
        )
        deadlines = (one for a in document.automata for one in a.deadline_of.values())
        self.clock = Clock(self.translator.site(next((one.at for one in deadlines), 0)))
        steppers = [Stepper(graph, self.translator, self.clock) for graph in graphs]
        # What a stage emits at a deadline comes after the properties' earlier deadlines.
        self._stage_schedule = Schedule(prepare=self._expire_properties)
        self.stages = [
            Stage(stepper, self._stage_schedule)
            for stepper in steppers
            if stepper.graph.automaton.is_stage
        ]
        properties = (stepper for stepper in steppers if not stepper.graph.automaton.is_stage)
        self.strategies = [
            self._strategy(s, frame.settled[s.graph.automaton.name]) for s in properties
        ]
        self._schedules = [self._stage_schedule, *(one.schedule for one in self.strategies)]
        self._by_name = {strategy.automaton.name: strategy for strategy in self.strategies}
        self._final_cause = cache(Strategy.final_cause)
        self.handlers = list(map(self._handler, self.alphabet))

    def outlines(self) -> list[Outline]:
        stages = [first_outline(s.graph.automaton, self.translator.sorts) for s in self.stages]
        return stages + [strategy.outline for strategy in self.strategies]

    def setup(self) -> Code:
        code = [line for strategy in self.strategies for line in strategy.start_findings()]
        code += [move(count, 0) for count in self._events.values()]
        code += [line for s in self.strategies for line in s.stepper.coverage.reset()]
        code += [move(s.stepper.cause, FROM_THE_START) for s in self.strategies]
        if self.document.has_deadlines:
            code += self.clock.setup() + [line for one in self._schedules for line in one.setup()]
        code += [line for stage in self.stages for line in stage.setup()]
        code += [line for strategy in self.strategies for line in strategy.setup()]
        return self.translator.setup + code

    def tidy(self) -> Code:
        code = [line for strategy in self.strategies for line in strategy.tidy()]
        return code + [line for one in self._schedules for line in one.tidy(self.frame.sweep_floor)]

    def advance(self, time: Slot) -> Code:
        return self.clock.advance(time, self._expire(time)) if self.document.has_deadlines else []

    def conclude(self) -> Code:
        code: Code = []
        for strategy in self.strategies:
            owe: Code = [move(strategy.owed, 0)]
            owe.append(plan.Call(plan.Procedure("conclude", (), strategy.conclude())))
            # After a stop the trace has not ended, so nothing is owed: only strong verdicts count.
            code += when(plan.conjunction([absent(strategy.settled), absent(self.frame.stop)]), owe)
        return code

    def violations(self, data: Sequence[Any]) -> Iterable[Violation]:
        name, cause, time, *values = data
        strategy = self._by_name[name]
        binding = dict(zip(strategy.reported, values, strict=True))
        cause = cause if isinstance(cause, str) else self._final_cause(strategy, cause)
        time = None if time in (None, "") else plan.numbers.text(time)
        return [Violation(name, binding, time=time, cause=cause)]

    def measure_coverage(self) -> Code:
        code: Code = []
        for strategy in self.strategies:
            code += self.frame.report_coverage(
                strategy.automaton.name,
                apply(Op.PLUS, apply(Op.SIZE, strategy.failures), strategy.owed),
                apply(Op.RECORD, *self._events.values()),
                *strategy.stepper.coverage.terms(),
            )
        return code

    def coverage(self, data: Sequence[Any]) -> Iterable[Coverage]:
        name, violations, counts, *own = data
        strategy, events = self._by_name[name], dict(zip(self._events, counts, strict=True))
        counters = strategy.stepper.coverage
        coverage = counters.read(own, events, bool(violations), strategy.follows_every_run)
        if self.frame.counts_transitions:
            written = next(a for a in self.written.automata if a.name == name and not a.is_stage)
            counters.add_counts(coverage, own, written, self.written.source)
        return [coverage]

    def doubts(self, data: Sequence[Any]) -> Iterable[tuple[int, str]]:
        name, violations, *_ = data
        strategy = self._by_name[name]
        automaton, graph = strategy.automaton, strategy.graph
        # An inner quantifier is decided only at the end, where failed runs look like waiting ones.
        is_nested = strategy.reported != automaton.variables
        is_unsure = self.frame.options.open_end and violations and is_nested
        if is_unsure and graph.wrong in graph.reachable(graph.patterns):
            yield 0, f"what is pending for {name} may have failed already; only a closed end tells"

    def _strategy(self, stepper: Stepper, settled: Slot) -> Strategy:
        return choose_strategy(stepper, self.frame, settled)

    def _handler(self, signature: Signature) -> plan.Handler:
        """Return the handler of a trace's event."""
        arguments = Arguments(self.document, self.patterns, self.translator, signature.name)
        body = arguments.dispatch(self._step)
        readings = list(arguments.readings)
        if signature.takes_unmatched and body:  # Such a record only moves the clock.
            name = signature.extras.index(EVENT_NAME)
            readings[name] = plan.Reading.TEXT
            body = when(plan.same(arguments.parameters[name], UNMATCHED), [], body)
        if (time := arguments.clock) and self.document.has_deadlines:
            is_checked = signature.name != OTHER_EVENTS or signature.declared
            body[:0] = self.clock.read(time, self._expire(time), is_required=is_checked)
        elif time:
            body.insert(0, move(self.clock.now, time))
        procedure = plan.Procedure(f"on_{signature.name}", arguments.parameters, body)
        return plan.Handler(procedure, tuple(readings))

    def _step(self, event: str, values: list[Slot]) -> Code:
        """Return code that passes an event to the stages and then to the properties."""
        code = [line for stage in self.stages for line in stage.observe(event, values)]
        code += self._stage_schedule.expire(self.clock.now, self.clock.now) if code else []
        return code + self._observe(event, values)

    def _expire(self, limit: Slot) -> Code:
        """Return code that fires all the deadlines that are due before a time."""
        return self._stage_schedule.expire(self.clock.start, limit) + self._expire_properties(limit)

    def _expire_properties(self, limit: Slot) -> Code:
        start = self.clock.start
        return [line for s in self.strategies for line in s.schedule.expire(start, limit)]

    def _deliver(self, strategy: Strategy, occurrence: Occurrence) -> Code:
        """Return code that gives an event to a property, and fires what that leaves overdue."""
        code = strategy.observe(occurrence)
        durations = (
            d.time if d.is_relative else None for d in strategy.automaton.deadline_of.values()
        )
        are_ahead = all(d and d.operator == "number" and d.text[0] != "-" for d in durations)
        if are_ahead and not self.frame.options.restart:
            return code
        return code + strategy.schedule.expire(self.clock.now, self.clock.now)

    def _observe(self, event: str, values: list[Slot]) -> Code:
        """Return code that passes an event to each property that is not yet decided."""
        code: Code = []
        if any(event in strategy.graph.symbols for strategy in self.strategies):
            code.append(plan.increment(self._events.setdefault(event, Slot("events", kept=True))))
        for strategy in self.strategies:
            if event in strategy.graph.symbols:
                taken = values[: strategy.graph.arity(event)]
                occurrence = Occurrence(strategy.graph, self.translator, event, taken)
                observe = occurrence.check_numbers() + self._deliver(strategy, occurrence)
                # A lone property is settled only on the last event, unless something came first.
                has_prelude = self.stages or self.document.has_deadlines
                is_lone = len(self.frame.settled) == 1 and not has_prelude
                code += observe if is_lone else when(absent(strategy.settled), observe)
        return code

    def _emitted(self, event: str) -> plan.Procedure:
        """Return the procedure that a stage calls to emit an event."""
        if event not in self.receivers:
            arity = max(strategy.graph.arity(event) for strategy in self.strategies)
            values = [Slot("value") for _ in range(arity)]
            body = self._observe(event, values)
            self.receivers[event] = plan.Procedure(f"emit_{event}", values, body)
        return self.receivers[event]
