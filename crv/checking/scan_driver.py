"""Connects the readers of a trace's files to a back end's scanner."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing

from crv.backends.protocols import Scanner, Stop
from crv.checking.file_scanner import FileScanner, Lesson, Needs, Shared
from crv.checking.positions import Positions
from crv.model import Event, Signature, TraceError
from crv.model.times import Time
from crv.model.tuples import NamedTuple
from crv.trace import Trace
from crv.trace.clock.file_clock import Timed
from crv.trace.reading import FileReading


class Scanned(NamedTuple):
    """The result of scanning: the last event's number, and the event that ended the check."""

    events: int
    final_event: Event | None


class ScanDriver:
    """Implements `crv.trace.scanner.TraceScanner`, and counts the events of readers and scanner.

    Its user must `wait` before it handles an event from a reader, and then call `learn`. Events
    that are put in order come too late for that, so they are scanned only if it gives `preview`,
    which returns an event's lesson without handling the event.
    """

    def __init__(
        self,
        scanner: Scanner,
        needs: Needs,
        positions: Positions,
        is_stream: bool,
        preview: Callable[[Event], Lesson | None] | None = None,
    ) -> None:
        # A pipe may fall silent, and its verdict must not wait for more.
        self._shared = Shared(scanner, needs, is_stream, not is_stream and _cores() > 1, self._wait)
        self._scanner, self._positions, self._preview = scanner, positions, preview
        self._merged: list[FileScanner] = []  # Their files may be read on after `close`.
        self._sorts = False
        self._files: dict[str | None, FileScanner] = {}
        self._final_event: Event | None = None
        self._final_place: tuple[Time, int] | None = None

    def read(
        self,
        trace: Trace,
        alphabet: Sequence[Signature],
        handle: Callable[[Event], Lesson | None],
    ) -> int:
        """Scan a whole trace, and have `handle` take each event from a reader. Return the count."""
        try:
            with closing(trace.events(alphabet, self)) as events:
                for event in events:
                    number = self.wait().events + 1
                    self.learn(event, handle(event), number)
            return self.wait().events
        except TraceError:
            self.wait()
            raise
        finally:
            self.close()

    def begin_file(self, reading: FileReading, names_files: bool) -> FileScanner | None:
        if self._wait():
            return None
        self._end_files()
        return self._add_file(reading, names_files, False)

    def begin_merge(
        self, readings: Sequence[FileReading], names_files: bool
    ) -> Sequence[FileScanner | None]:
        self._sorts = readings[0].clock.sorts
        holds = self._sorts or len(readings) > 1
        if (holds and self._shared.is_stream) or (self._sorts and not self._preview):
            for reading in readings:
                reading.slow_cause = "a pipe is merged or put in order"
            return [None] * len(readings)
        self._merged = [self._add_file(reading, names_files, holds) for reading in readings]
        return self._merged

    def rank(self, number: int, event: Event) -> int:
        file = self._merged[number]
        if self._preview and not self._shared.is_over:
            file.learn(event, self._preview(event) if file.can_learn() else None)
        rank = file.holder.mark_held() if file.holder else 0
        if not rank:  # Another of the file's sources may have more luck.
            file.holder = None
        return rank

    def last_held(self, number: int, time: Time) -> Timed | None:
        file = self._merged[number]
        if not (file.holder and (found := file.holder.last_held(time))):
            return None
        stop, rank = found
        event = file.final_event(stop)
        return (stop.time, event, rank) if event and stop.time is not None else None

    def catch_up(self, time: Time | None, last: int, rank: int | None) -> tuple[Time, int] | None:
        sources = [file.holder for file in self._merged]
        if any(sources) and not self._shared.is_over:
            self._take_stop(self._scanner.merge(sources, time, last, rank))
            if time is not None and not self._sorts:
                self._merged[last].holder = None
        self._wait()
        return self._final_place

    def learn(self, event: Event, lesson: Lesson | None, number: int) -> None:
        """Take note of an event from a reader, of its number, and of how it was handled.

        There is no lesson for an event whose like must always come from the reader.
        """
        self._scanner.events = number
        if not self._sorts and (file := self._files.get(event.file)):
            file.learn(event, lesson)

    def slow_cause(self, trace: Trace) -> str | None:
        """Return the commonest reason why the readers, and no scanner, took a trace's events."""
        if stated := next((r.slow_cause for r in trace.readings if r.slow_cause), None):
            return stated
        if not (causes := self._shared.slow_causes):
            return None
        cause = max(causes, key=lambda cause: causes[cause][0])
        event = causes[cause][1]
        place = f"{event.file}:{event.line}" if event.file else f"line {event.line}"
        return f"{cause}, as in {place}"

    def follows_in_line(self, event: Event) -> bool:
        """Return whether an event from a reader shares its line with a scanned one before it."""
        return (file := self._files.get(event.file)) is not None and file.last_line == event.line

    def count(self, events: int) -> None:
        """Set the number of the last event, after one that came from no reader."""
        self._scanner.events = events

    def wait(self) -> Scanned:
        """Block until every scanned event that is due has been checked."""
        self._wait()
        return Scanned(self._scanner.events, self._final_event)

    def close(self) -> Scanned:
        """End any worker thread. Scanners then only pass over events, to check their order."""
        self._scanner.close()
        self._shared.is_over = True
        self._end_files()
        return Scanned(self._scanner.events, self._final_event)

    def _add_file(self, reading: FileReading, names_files: bool, holds: bool) -> FileScanner:
        name = reading.path if names_files else None
        origin = self._positions.pack(name, 0) if name else 0
        self._files[name] = FileScanner(self._shared, reading, origin, holds)
        return self._files[name]

    def _end_files(self) -> None:
        for file in self._files.values():
            file.hand_over_counts()
        self._files = {}

    def _wait(self) -> bool:
        """Wait for the scanner, and return whether the check is over."""
        if self._shared.is_busy and not self._shared.is_over:
            self._shared.is_busy = False
            self._take_stop(self._scanner.wait())
        return self._shared.is_over

    def _take_stop(self, stop: Stop | None) -> None:
        for number, (name, file) in enumerate(self._files.items() if stop else ()):
            if stop and (event := file.final_event(stop)):
                event.file, self._final_event, self._shared.is_over = name, event, True
                time = file.required_time(event) if stop.time is None else stop.time
                self._final_place = None if time is None else (time, number)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
