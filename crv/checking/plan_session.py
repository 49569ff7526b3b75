"""Checks one trace by running a specification's plan on a back end."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from crv.backends.protocols import Receiver
from crv.checking.linking import Executable
from crv.checking.positions import Positions
from crv.checking.routes import Router
from crv.checking.scan_driver import ScanDriver
from crv.checking.session import BATCH, Batch, Causes, Session, Sink
from crv.checking.specification import LinkedSpec
from crv.languages.part import Part
from crv.model import CrvError, Event, TraceError, Violation
from crv.model.coverage import Coverage
from crv.model.errors import OrderError
from crv.plan.faults import Cause, Fault
from crv.trace import Trace
from crv.trace.matching import Match

CONCLUSION_BATCH = 500  # So few violations stay in the processor's cache while they are passed on.
Record = list[Any]  # One item of a plan's output.
FILE, EVENT, LINE, DATA = range(4)  # Its fields. The part's own data start at the last.


class _OutputBatch(Batch):
    """The violations of a plan's output, which are made only if more than a count is wanted."""

    def __init__(
        self,
        output: Sequence[Record],
        parts: Sequence[Part],
        read: Callable[[Sequence[Record]], Iterator[Violation]],
    ) -> None:
        super().__init__(read(output))
        self._output, self._parts, self._read = output, parts, read

    def causes(self) -> Causes:
        causes, samples = Causes(), []
        for file, own in groupby(self._output, itemgetter(FILE)):
            part, records = self._parts[file], list(own)
            if part.kind_width is None:
                return super().causes()
            kinds = list(map(itemgetter(*range(DATA, DATA + part.kind_width)), records))
            for kind, count in Counter(kinds).items():
                samples.append(sample := records[kinds.index(kind)])
                for cause, each in Batch(part.violations(sample[DATA:])).causes().items():
                    causes[cause] += each * count
        # Reading may change the order, which decides between causes that are equally common.
        return Causes({cause: causes[cause] for cause in Batch(self._read(samples)).causes()})


class PlanSession(Session):
    """Runs one specification over one trace. It can go on after `finish`.

    Code that explains violations gives it another executable and router than the check's own.
    """

    def __init__(
        self,
        specification: LinkedSpec,
        path: str | None = None,
        exhaustive: bool = False,
        executable: Executable | None = None,
        router: Router | None = None,
    ) -> None:
        super().__init__(specification.alphabet, path, exhaustive)
        self.specification = specification
        self.router = router or Router(specification.routes)
        self.positions = Positions()
        self.is_collection = len(specification.files) > 1
        self.unscanned = 0  # How many events of a file its reader has read, and not the scanner.
        self.slow_cause: str | None = None  # The commonest reason for that.
        self._driver: ScanDriver | None = None  # While a trace is being read.
        self._trace: Trace | None = None
        self._executable = executable or specification.executable(exhaustive)
        self._final_event: Event | None = None  # The one that ended the check.
        self._is_between_events = False  # Whether the plan's output comes from `advance`.
        self._has_fault = False  # Whether the last event was only partly checked.
        try:
            self.machine = self._executable.start()
        except Fault as fault:
            raise self._error(fault) from None

    def feed(self, event: Event) -> None:
        self._catch_up()
        self._feed(event)
        if self._driver:
            self._driver.count(self.events)

    def flush(self) -> None:
        self._catch_up()
        if self._trace and self._trace.is_between_time_points:
            self._end_time_point()
        super().flush()

    def _end_time_point(self) -> None:
        if (handler := self._executable.plan.end_time_point) is not None and not self.is_over:
            self._run(handler, [], 0)

    def advance(self, time: int | Decimal) -> None:
        self._catch_up()
        plan = self._executable.plan
        if plan.end_time_point is not None and not self.is_over:
            self._run(plan.end_time_point, [], 0)
        if plan.advance is None or self.is_over:
            return
        self._found()  # What the plan outputs next is then due to the time alone.
        self._run(plan.advance, [str(time)], 0)
        self._is_between_events = True
        try:
            self._found()
        finally:
            self._is_between_events = False

    def _catch_up(self) -> None:
        """Wait for the scanners, so that the machine is free and the count of events is right."""
        if self._driver:
            self.events = max(self.events, self._driver.wait().events)

    def _feed(self, event: Event) -> Match | None:
        match = self.router.match(event)
        self.events += 1
        if match:
            cells = (*event.values, event.name)  # The name's position counts from the end.
            values = ["" if at is None else cells[at] for at in match.positions]
            line = event.line or 0
            self._run(
                match.signature,
                values,
                self.positions.pack(event.file, line) if event.file else line,
            )
            if self.is_over:
                self._final_event = self.router.sources.as_logged(event)
        return match

    def _run(self, handler: int, values: list[str], position: int) -> None:
        try:
            self.is_over = self.machine.feed(handler, values, self.events, position)
        except Fault as fault:
            self._has_fault = True
            raise self._error(fault) from None

    def _feed_trace(self, trace: Trace) -> None:
        self._trace = trace
        self.positions.locate = trace.live.locate if trace.live else None
        ahead = self.router.blank_copy() if trace.clock.sorts else None
        for router in filter(None, (self.router, ahead)):
            router.heed(trace.options)
            router.set_time_field(trace.clock.field, trace.has_stamp_last)
        trace.checks_clock = self.specification.checks_clock
        trace.needed = [s for alphabet in self.specification.routes.alphabets for s in alphabet]
        self.router.sources.converted = trace if trace.clock.converts else None
        self._driver = driver = ScanDriver(
            self.machine.scanner(),
            self.router.needs(),
            self.positions,
            not trace.can_reread,
            partial(self.router.preview, ahead) if ahead else None,
        )
        driver.count(self.events)
        try:
            self._scan(trace, driver)
        except Fault as fault:
            self._has_fault = True
            raise self._error(fault) from None
        finally:
            self._driver, scanned = None, driver.close()
            self.events = max(self.events, scanned.events)
            self.slow_cause = driver.slow_cause(trace)
            if scanned.final_event:
                self.is_over, self._final_event = True, scanned.final_event
            self._final_event = self._final_event and trace.with_all_fields(self._final_event)
        self._end_time_point()

    def _scan(self, trace: Trace, driver: ScanDriver) -> None:
        """Feed the events that the reader yields. The driver has checked those in between."""
        lines: dict[str | None, int | None] = {}  # Of the last event from each file's reader.
        reads_clock = False
        try:
            with closing(trace.events(self.alphabet, driver)) as events:
                for event in events:
                    self.events, final_event = driver.wait()
                    if final_event:
                        break
                    self.unscanned += 1
                    try:
                        match = self._feed(event)
                        lesson = None if trace.clock.sorts else self.router.lesson(event, match)
                    except TraceError as error:
                        if not error.is_skippable:
                            raise
                        is_in_line = event.line == lines.get(event.file, 0)
                        if self.events and (is_in_line or driver.follows_in_line(event)):
                            error.message = f"event {self.events + 1}: {error.message}"
                        trace.skip_or_raise(error, event)
                        match = lesson = None
                    if (
                        match
                        and not reads_clock
                        and (reads_clock := self._reads_clock(event, match))
                    ):
                        is_checked = any(part.checks_clock for part in self._executable.parts)
                        trace.clock.watch(event, is_checked)
                    if self.is_over:
                        break
                    driver.learn(event, lesson, self.events)
                    lines[event.file] = event.line
        except TraceError as error:
            if not driver.wait().final_event:  # The rows before bad input may hold the verdict.
                error.path = error.path or self.path
                raise
        driver.wait()

    def _reads_clock(self, event: Event, match: Match) -> bool:
        readings = self._executable.plan.handlers[match.signature].readings
        is_heeded = any(part.heeds_clock for part in self._executable.parts)
        return is_heeded and self.router.sources.reads_clock(event, match, readings)

    def _new_batches(self) -> Iterator[Batch]:
        ranks, events = self.specification.ranks, self.events

        def read(output: Sequence[Record]) -> Iterator[Violation]:
            found = self._read_output(output, events)
            yield from sorted(found, key=lambda one: (one.event, ranks[one.property]))

        while output := self.machine.drain(BATCH if self._sinks else None):
            # Which runs had failed before a fault depends on their order, so none of them counts.
            if self._has_fault:
                output = [record for record in output if record[EVENT] not in (None, events)]
            if output:
                yield _OutputBatch(output, self._executable.parts, read)

    def _conclude(self, on_violations: Sink, on_pending: Sink | None) -> None:
        self.router.require_whole(self.path)
        output: list[Record] = []
        parts, read = self._executable.parts, partial(self._read_output, usual_event=None)

        def hand_over() -> None:
            certain = [record for record in output if record[EVENT]] if on_pending else output
            if on_pending and (owed := [record for record in output if not record[EVENT]]):
                on_pending(_OutputBatch(owed, parts, read))
            if certain:
                on_violations(_OutputBatch(certain, parts, read))
            output.clear()

        def receive(record: Record) -> None:
            output.append(record)
            if len(output) == CONCLUSION_BATCH:
                hand_over()

        self._run_conclusion(receive)
        hand_over()

    def _coverage(self) -> list[Coverage]:
        coverage = [one for part, data in self._measure() for one in part.coverage(data)]
        for one in coverage:
            if count := self.router.recorded_counts().get(one["property"]):
                one["events"], one["tested"] = count, True
                one.pop("untested_because", None)
        return coverage

    def part_warnings(self) -> list[str]:
        """Return the doubts that the plan itself has about the trace."""
        doubts = (doubt for part, data in self._measure() for doubt in part.doubts(data))
        places = ((self.positions.unpack(position)[1], text) for position, text in doubts)
        return list(
            dict.fromkeys(f"line {line}: {text}" if line else text for line, text in places)
        )

    def _measure(self) -> list[tuple[Part, list[Any]]]:
        """Return each part's counts so far."""
        if (handler := self._executable.plan.measure_coverage) is None:
            return []
        self._found()  # This empties the plan's output, by which the counts are handed over.
        self.machine.feed(handler, (), self.events, 0)
        return [(self._executable.parts[file], data) for file, *data in self.machine.drain()]

    def _run_conclusion(self, receiver: Receiver | None = None) -> None:
        try:
            self.machine.conclude(receiver)
        except Fault as fault:
            raise self._error(fault) from None

    def _read_output(
        self, output: Sequence[Record], usual_event: int | None
    ) -> Iterator[Violation]:
        final = self._final_event
        for file, event, position, *data in output:
            for violation in self._executable.parts[file].violations(data):
                violation.event = usual_event if event is None else event
                if final and violation.event == self.events:
                    violation.trigger, violation.file, violation.line = (
                        final,
                        final.file,
                        final.line,
                    )
                elif position:
                    violation.file, violation.line = self.positions.unpack(position)
                if self._is_between_events and not position and violation.event == self.events:
                    violation.after_event = True
                if violation.time:
                    violation.time = self.router.sources.spell_time(violation.file, violation.time)
                yield violation

    def _require_a_match(self) -> None:
        self.router.require_a_match(self.path)

    def _warnings(self) -> list[str]:
        return [*self.router.warnings(), *self.part_warnings()]

    def _error(self, fault: Fault) -> CrvError:
        """Place a fault in the specification or in the trace, whichever is to blame."""
        source, at = self.specification.locate(fault.site)
        cause = fault.cause.format(fault.subject[:200])
        if not fault.event:
            return source.error(at, cause)
        file, line = self.positions.split(fault.line)
        path = file or self.path
        if fault.cause in Cause.IN_THE_SPECIFICATION:
            place = f" ({path}:{line})" if path and line else ""
            return source.error(at, f"{cause}, at event {fault.event}{place}")
        reader = f"{source.path}:{source.line(at)}"
        message = f"event {fault.event}: {cause} (at {reader})"
        if fault.cause == Cause.NOT_A_NUMBER:
            message += self.router.sources.advice(fault.subject)
            message += "".join(f". {doubt}" for doubt in self.router.binding_doubts())
        kind = OrderError if fault.cause == Cause.CLOCK_RUNS_BACKWARDS else TraceError
        return kind(message, path, line)
