"""Runs monitors written as Python handlers over a recording or an ordinary trace."""

import weakref
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from crv.checking.markers import Markers
from crv.checking.session import Batch, Session, Sink
from crv.model import Event, SpecError, TraceError, Violation
from crv.model.coverage import Coverage
from crv.model.recording import (
    BEGIN,
    END,
    FIRST_JAVA_COLUMNS,
    MESSAGE,
    PLACE,
    STACK,
    STACK_MISSING,
    START,
    TEST,
    THREAD,
    THREW,
)
from crv.model.wording import listed
from crv.monitors.calls import Call, Object, TextObject
from crv.monitors.definition import AFTER, BEFORE, Definition
from crv.monitors.dispatcher import Dispatcher, Listeners, monitor_coverage
from crv.monitors.loading import load_monitors
from crv.monitors.stored import call_rows
from crv.monitors.stored.plain_calls import PlainCalls
from crv.trace import Trace


class MonitorSession(Session):
    """Runs monitors over one stored trace. Each process of a recording gets monitors of its own."""

    tolerated = TraceError  # A monitor's own fault casts doubt on what it has reported.

    def __init__(self, definitions: Sequence[Definition], exhaustive: bool) -> None:
        self._pending: list[Violation] = []  # Reported, and not yet handed over.
        self._owed: list[Violation] | None = None  # Set once a plain trace has ended.
        self._definitions = {definition.name: definition for definition in definitions}
        # A bundled property's recording has only violations, which any edition of it can show.
        self._markers = Markers({d.name: d.digest for d in definitions if not d.is_bundled})
        self._is_recording = False
        self._samples_stacks = False  # As Java's recorder does.
        self._started: set[str] = set()
        self._counts: dict[str, tuple[int, int]] = {}  # Events and objects, in earlier processes.
        self._dispatcher = Dispatcher(())
        self._start_process()
        super().__init__(self._plain.alphabet, None, exhaustive)
        self.is_collection = any(definition.is_bundled for definition in definitions)

    def feed(self, event: Event) -> None:
        if self._owed is not None:
            raise RuntimeError("the monitors' at_end handlers have run, so no event may follow")
        if self.is_over:
            return
        self.events += 1
        self._dispatcher.events, self._dispatcher.where = self.events, (event.file, event.line)
        try:
            self._dispatch(event)
        except TraceError as error:
            error.path = error.path or event.file or self.path
            raise
        if self._dispatcher.faults:
            raise self._dispatcher.faults[0]
        self.is_over = bool(self._pending) and not self.exhaustive

    def advance(self, time: int | Decimal) -> None:
        """Do nothing, since a monitor's handlers run only at calls."""

    def _feed_trace(self, trace: Trace) -> None:
        self._plain.heed(trace.options)
        super()._feed_trace(trace)

    def _new_batches(self) -> list[Batch]:
        return [Batch(new)] if (new := self._new_violations()) else []

    def _new_violations(self) -> list[Violation]:
        new = self._pending[:] if self.exhaustive else self._pending[:1]
        self._pending.clear()
        for violation in new:
            if self._samples_stacks and violation.place and not violation.stack:
                violation.stack_note = STACK_MISSING
        return new

    def _conclude(self, on_violations: Sink, on_pending: Sink | None) -> None:
        final = self._final_violations()
        if on_pending and (owed := [one for one in final if not one.event]):
            on_pending(Batch(owed))
            final = [one for one in final if one.event]
        if final:
            on_violations(Batch(final))

    def _final_violations(self) -> list[Violation]:
        if self._is_recording:
            missing = self._unrecorded()
            if len(missing) < len(self._definitions):  # Bundled ones may have been added since.
                missing = [name for name in missing if not self._definitions[name].is_bundled]
            if missing:
                raise TraceError(f"this recording was made without {missing[0]}", self.path)
            self._markers.require_whole(self.path)
            return []
        self._refuse_bundled()
        if self._owed is None:
            self._found()  # What the monitors report from here on is owed at the end.
            self._dispatcher.where = (None, None)
            self._dispatcher.end()
            self._owed = self._new_violations()
        if self._dispatcher.faults:
            raise self._dispatcher.faults[0]
        return self._owed

    def _require_a_match(self) -> None:
        if not (self._is_recording or self._plain.is_matched):
            self._refuse_bundled()
            self._plain.strangers.require_a_match(self.path)

    def _warnings(self) -> list[str]:
        unmatched = [] if self._is_recording or self.is_over else self._plain.strangers.warnings()
        return [*self._markers.warnings, *self._plain.warnings, *unmatched]

    def _coverage(self) -> list[Coverage]:
        counts = dict(self._counts)
        for monitor in self._dispatcher.monitors:
            if not (self._is_recording and monitor.definition.needs_live):
                _add(counts, monitor.definition.name, monitor.events, monitor.objects)
        return [
            monitor_coverage(name, *counts[name]) for name in self._definitions if name in counts
        ]

    def _untested(self, coverage: Sequence[Coverage]) -> list[str]:
        missing = self._unrecorded() if self._is_recording else []
        lack = [f"the recording was made without {listed(missing)}"] if missing else []
        return [*lack, *super()._untested(coverage)]

    def _unrecorded(self) -> list[str]:
        return [name for name in self._definitions if name not in self._started]

    def _start_process(self) -> None:
        """Make fresh monitors and objects, for a trace or the next process of a recording."""
        for monitor in self._dispatcher.monitors:
            if monitor.events:
                _add(self._counts, monitor.definition.name, monitor.events, monitor.objects)
        self._dispatcher = Dispatcher(d for d in self._definitions.values() if not d.is_bundled)
        self._dispatcher.violations = self._pending
        self._objects: dict[str, Object] = {}
        self._texts: weakref.WeakValueDictionary[str, TextObject] = weakref.WeakValueDictionary()
        self._plain = PlainCalls(self._dispatcher.listeners, self._text_object)
        self._listeners: dict[tuple[str, str], Listeners] = {}
        self._open: dict[tuple[str, ...], list[Call]] = {}

    def _refuse_bundled(self) -> None:
        if any(definition.is_bundled for definition in self._definitions.values()):
            raise TraceError("the bundled Python properties need a recording made by `crv record`")

    def _dispatch(self, event: Event) -> None:
        """Pass an event to the monitors, as a marker, a recorded row or a plain call."""
        if "@" in event.name and self._markers.read(event):
            self._follow_marker(event)
        elif self._is_recording:
            owner, _, phase = event.name.rpartition(".")
            if owner in self._definitions or phase == call_rows.COUNTS:
                cells = dict(zip(event.fields, event.values, strict=False))
                try:
                    self._dispatch_row(owner, phase, cells, event)
                except (ValueError, KeyError, TypeError) as error:
                    raise TraceError(f"this row is damaged: {error!r}", line=event.line) from None
        elif found := self._plain.read(event):
            call, result, exception = found
            call._file, call._line = event.file, event.line
            self._dispatcher.before(call)
            self._finish(call, result, exception)
            for subject in (call.receiver, result):
                if isinstance(subject, TextObject):  # It has a slice now, so it must be remembered.
                    self._objects[subject._name] = subject
        elif self.events == 1:
            self._refuse_bundled()

    def _follow_marker(self, event: Event) -> None:
        owner, _, name = event.name.strip().rpartition(".")
        if name == BEGIN:
            self._is_recording = True
            self._samples_stacks = event.fields[:5] == FIRST_JAVA_COLUMNS[1:]
            self._start_process()
        elif name == START:
            self._started.add(owner)
        elif name == THREW and owner in self._definitions:
            message = dict(zip(event.fields, event.values, strict=False)).get(MESSAGE, "")
            raise SpecError(f"{owner} could not be recorded: {message}")
        elif name == END:
            for monitor in self._dispatcher.monitors:
                # One that reads live objects had its end while it was recorded.
                name = monitor.definition.name
                monitor.is_broken |= monitor.definition.needs_live or name not in self._started
            self._dispatcher.end()

    def _dispatch_row(self, owner: str, phase: str, cells: dict[str, str], event: Event) -> None:
        """Replay one row of a recording: a violation, or the start or end of a call."""
        if phase == call_rows.VIOLATION:
            found = call_rows.decoded_violation(cells[MESSAGE], self.events, event.file, event.line)
            found.severity = self._definitions[owner].severity
            self._pending.append(found)
            return
        if phase == call_rows.COUNTS:
            for name, counts in call_rows.decoded(cells[MESSAGE], Object).items():
                _add(self._counts, name, *counts)
            return

        def part(column: str) -> Any:
            return call_rows.decoded(cells.get(column, ""), partial(self._object, owner))

        names = cells[call_rows.CALL]
        key = (owner, names, *(cells.get(c, "") for c in (THREAD, PLACE, *call_rows.COLUMNS[1:4])))
        if phase == BEFORE:
            call = Call(
                names.rpartition(".")[2],
                part(call_rows.RECEIVER),
                part(call_rows.ARGUMENTS) or (),
                part(call_rows.KEYWORDS) or {},
                self._object(owner, cells[THREAD]) if cells.get(THREAD) else None,
                cells.get(PLACE) or None,
                cells.get(TEST) or None,
            )
            call._listeners = self._select(owner, names)
            call._file, call._line = event.file, event.line
            call._stack = call_rows.decoded_stack(cells.get(STACK, ""))
            notes = cells.get(MESSAGE, "").split()
            call._is_new, call._is_own = call_rows.NEW in notes, call_rows.LIBRARY not in notes
            self._open.setdefault(key, []).append(call)
            self._dispatcher.before(call)
        elif phase == AFTER:
            call = self._open[key].pop()
            if not self._open[key]:
                del self._open[key]
            self._finish(call, part(call_rows.RESULT), cells.get(call_rows.EXCEPTION) or None)

    def _finish(self, call: Call, result: Any, exception: str | None) -> None:
        call.result, call.exception = result, exception
        self._dispatcher.after(call)

    def _select(self, owner: str, names: str) -> Listeners:
        """Return the listeners of the monitor `owner` that select any of these names."""
        if (owner, names) not in self._listeners:
            self._listeners[owner, names] = tuple(
                listener
                for listener in self._dispatcher.listeners
                if listener.monitor and listener.monitor.definition.name == owner
                if any(map(listener.selector.selects, names.split()))
            )
        return self._listeners[owner, names]

    def _object(self, owner: str, name: str) -> Object:
        """Return one monitor's Object for a name. A shared one would get each call twice."""
        key = f"{owner} {name}"
        return self._objects.get(key) or self._objects.setdefault(key, Object(name))

    def _text_object(self, text: str) -> TextObject:
        return self._texts.get(text) or self._texts.setdefault(text, TextObject(text))


def _add(counts: dict[str, tuple[int, int]], name: str, events: int, objects: int) -> None:
    earlier = counts.get(name, (0, 0))
    counts[name] = (earlier[0] + events, earlier[1] + objects)


def open_monitors(name: str, exhaustive: bool) -> MonitorSession:
    """Return a session for the monitors in a file, or for the bundled ones."""
    return MonitorSession(load_monitors(name), exhaustive)
