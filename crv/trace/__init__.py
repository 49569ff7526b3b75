"""This package turns trace files into a stream of events. `Trace` is its entry point."""

import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from crv.model import Event, Signature, TraceError
from crv.model.times import Time
from crv.trace.blocks import STANDARD_INPUT, Progress, file_blocks, file_size
from crv.trace.clock import TraceClock
from crv.trace.formats.detection import map_records, read_file
from crv.trace.names import listed
from crv.trace.options import TraceOptions
from crv.trace.reading import FileReading, MonpolyHabits
from crv.trace.scanner import Scanner, TraceScanner

if TYPE_CHECKING:
    import polars as pl

    from crv.trace.following import LiveLog
    from crv.trace.lists import ListFields

StrPath = str | os.PathLike[str]
# A recording is a folder with such a file for each process.
NUMBERED = r"(?i)([0-9]+)\.(csv|tsv|jsonl?|ndjson|xml|parquet)(\.gz|\.zst)?"
EARLY_EVENTS = 100
NO_OPTIONS = TraceOptions()


class Trace:
    """Reads the events of one trace from a file, several files, a recording or a polars frame.

    Each iteration reads the source anew, an event at a time. `offered` is a benchmark's mapping,
    which the user's `options` override. `readings` describes each file of the latest pass, and
    `clock` keeps that pass's time.
    """

    def __init__(
        self,
        source: "StrPath | Sequence[StrPath] | pl.DataFrame | pl.LazyFrame",
        progress: Progress | None = None,
        alphabet: Sequence[Signature] = (),
        options: TraceOptions = NO_OPTIONS,
        offered: TraceOptions | None = None,
    ) -> None:
        self.progress = progress
        self.monpoly = MonpolyHabits()
        self.on_block: Callable[[], None] | None = None  # Called after each block is consumed.
        self.live: LiveLog | None = None
        self.needed: Sequence[Signature] | None = None  # As in `FileReading`, for the next pass.
        self._alphabet = alphabet
        self.options = options
        self.offer(offered)
        self.readings: list[FileReading] = []
        self._lists: ListFields | None = None
        self._frame = None
        if isinstance(source, str | os.PathLike):
            source = [source]
        elif not isinstance(source, Sequence):
            self._frame, source = source, []
        given = [os.fspath(path) for path in source]
        self.path = ", ".join(map(shown_path, given)) or "<frame>"  # For messages.
        self.paths = tuple(file for path in given for file in _files(path))
        if len(self.paths) > 1:
            _refuse_repeats(self.paths)
        self.checks_clock = False  # Whether the check refuses a time that it cannot read.
        self.can_reread = all(file_size(path) is not None for path in self.paths)
        self._is_series = len(given) == 1 and self.paths != tuple(given)

    def offer(self, offered: TraceOptions | None) -> None:
        """Take a benchmark's mapping, for the passes to come."""
        self.offered, self.clock = offered, TraceClock(self.options, offered)

    def __iter__(self) -> Iterator[Event]:
        return self.events(self._alphabet)

    def events(
        self, alphabet: Sequence[Signature] = (), scanner: TraceScanner | None = None
    ) -> Generator[Event, None, None]:
        """Yield the events in order, except those that the scanner consumes.

        The alphabet helps to tell a header from an event, and to find the field of event names.
        """
        self._lists = None
        if any(signature.lists for signature in alphabet):
            from crv.trace.lists import ListFields

            self._lists = ListFields(alphabet)
            # A scanner then learns only the events that the joining leaves as they are. Those that
            # wait to be put in order are shown to it before they are joined.
            scanner = None if self.clock.sorts else scanner
            yield from self._lists.joined(self._events(alphabet, scanner))
        else:
            yield from self._events(alphabet, scanner)

    def _events(
        self, alphabet: Sequence[Signature], scanner: TraceScanner | None
    ) -> Iterator[Event]:
        self.clock = TraceClock(self.options, self.offered)
        names = list(map(shown_path, self.paths)) or [self.path]
        self.readings = [FileReading(name, self.options, alphabet) for name in names]
        needed, self.needed = self.needed, None
        for reading in self.readings:
            reading.needed, reading.monpoly = needed, self.monpoly
            reading.slow_cause = "the specification reads a list" if self._lists else None
        with closing(self._all_events(scanner)) as events:
            if first := next(events, None):
                yield first
                yield from events
                self._require_fields(first)

    def _all_events(self, scanner: TraceScanner | None) -> Generator[Event, None, None]:
        self._done = 0
        self.clock.begin(self.readings, bool(self.live and self.live.follows))
        for reading in self.readings:
            reading.clock.skips_bad_times = self.checks_clock and bool(self.options.skip_bad_lines)
        if self.clock.needs_order or (len(self.readings) > 1 and not self._is_series):
            yield from self.clock.merged(self._part, scanner, self._has_files())
        else:
            for number, reading in enumerate(self.readings):
                own = scanner.begin_file(reading, self._has_files()) if scanner else None
                if scanner and not own:
                    return
                yield from self._part(number, own)

    @property
    def is_between_time_points(self) -> bool:
        """Return whether the log has said that its latest time point is whole."""
        if len(self.readings) != 1 or self.readings[0].options.sort:
            return False
        return (
            self.readings[0].is_between_time_points and self.readings[0].options.max_delay is None
        )

    @property
    def has_stamp_last(self) -> bool:
        """Return whether the files' names say, as DejaVu's do, that each row ends with its time."""
        return bool(self.paths) and all(".timed." in os.path.basename(p) for p in self.paths)

    def release(self, until: Time) -> Iterator[Event]:
        """Yield the events that `--max-delay` holds, up to a time, while a lone file is silent."""
        if events := self.clock.release(until):
            yield from self._lists.joined(events) if self._lists else events

    def read_from(self, live: "LiveLog") -> None:
        """Take the bytes of this trace's one file from a log that is still being written."""
        self.live, self.can_reread = live, False

    def require_order(self) -> None:
        """Raise an error if an unread event belongs before the point where a merge stopped.

        A check calls this after a strong verdict. A pipe is not read on, since it may never end.
        """
        if self.can_reread:
            self.clock.require_nothing_earlier()

    def skip_or_raise(self, error: TraceError, event: Event) -> None:
        """Treat an event that does not fit the specification as a bad line of its file."""
        self._reading_of(event).skip_or_raise(error)

    def require_nothing_skipped(self) -> None:
        """Raise an error if any bad line was passed over. A check that got no event calls this."""
        for reading in self.readings:
            if reading.skipped:
                skipped = reading.all_warnings(is_complete=False)[0]
                raise TraceError(f"no event is left: {skipped}", reading.path)

    def with_all_fields(self, event: Event) -> Event:
        """Return an event with the fields that were left out since the check did not need them."""
        reread = self._reading_of(event).reread
        if not (reread and event.line):
            return event
        try:
            whole = reread(event.line)
        except TraceError:  # A column that the verdict does not depend on is damaged.
            return event
        own = dict(zip(event.fields, event.values, strict=False))
        values = tuple(map(own.get, whole.fields, whole.values))
        return Event(event.name, values, whole.fields, event.line, event.file)

    def _reading_of(self, event: Event) -> FileReading:
        return next((r for r in self.readings if r.path == event.file), self.readings[0])

    def _require_fields(self, example: Event) -> None:
        """Raise an error if `--field` names a field that no event had."""
        found = {name for reading in self.readings for name in reading.given}
        for name, source in self.options.fields:
            if name in self.options.required_fields and name not in found:
                own = listed(example.fields) or "no named fields"
                message = f"no event has the field '{source}', which was to be '{name}'"
                raise TraceError(f"{message}; the first has {own}", self.path)

    def warnings(self, is_complete: bool) -> list[str]:
        """Return the warnings of the latest pass. `is_complete` is false if it stopped early."""
        prefix = "{}: " if len(self.readings) > 1 else ""
        warnings = [
            prefix.format(r.path) + w for r in self.readings for w in r.all_warnings(is_complete)
        ]
        warnings += self.clock.warnings(is_complete, [] if is_complete else self._early_disorder())
        warnings += self._lists.warnings() if self._lists and is_complete else []
        warnings += self.live.warnings if self.live else []
        found = {name for reading in self.readings for name in reading.given}
        for name, source in self.options.fields:
            if is_complete and name not in found:
                warnings.append(f"no event has the field '{source}', which was to be '{name}'")
        return warnings

    def suggest_mapping(self) -> str | None:
        """Return a bundled mapping that fits the latest pass's first file, and is not in use."""
        from crv.trace.mappings import suggest_mapping

        first = next((reading for reading in self.readings if reading.head), None)
        return suggest_mapping(first.head, first.options) if first else None

    def advise(self, error: TraceError) -> None:
        """Add to the error's message any bundled mapping that would read this trace."""
        # An event that lacks a value may have been meant to take it from a mapping's record.
        lacks_record = error.is_skippable and not self.options.record_patterns
        if error.line and (
            self.options.event_paths or (self.options.patterns and not lacks_record)
        ):
            return  # The user has said how to read it, and that has worked up to this line.
        if name := self.suggest_mapping():
            error.message += f". For this kind of log, try --mapping {name}"

    def _has_files(self) -> bool:
        """Return whether events and errors must say which of the trace's files they are from."""
        return len(self.paths) > 1 or self._is_series

    def _early_disorder(self) -> list[str]:
        """Return a warning if the clock runs backwards soon after a check that ended early.

        In a log with its newest event first, the very first may seem to be a violation.
        """
        if not self.can_reread or len(self.readings) != 1:
            return []
        clock = self.readings[0].clock
        line = clock.latest and clock.latest[2]
        if not clock.is_read or clock.disorder or clock.is_required:
            return []
        if not line or line > EARLY_EVENTS:
            return []
        from copy import copy

        again = copy(self)
        again.progress = again.on_block = None
        with suppress(TraceError), closing(again.events(self.readings[0].alphabet)) as events:
            for event in islice(events, EARLY_EVENTS):
                again.clock.watch(event)
        disorder = again.readings[0].clock.disorder
        return [disorder] if disorder else []

    def _part(self, number: int, scanner: Scanner | None) -> Iterator[Event]:
        """Yield the events of one file, and put its name on them and on any error."""
        reading = self.readings[number]
        try:
            events = reading.clock.events(self._open(number, reading, scanner))
            if not self._has_files():
                yield from events
                return
            for event in events:
                event.file = reading.path
                yield event
        except TraceError as error:
            error.path = reading.path
            raise

    def _open(self, number: int, reading: FileReading, scanner: Scanner | None) -> Iterator[Event]:
        if self._frame is None:
            size = sum(file_size(path) or 0 for path in self.paths) if self.progress else 0
            advance = partial(self._advance, size if self.can_reread else 0)
            path = self.paths[number]
            blocks = (self.live.blocks if self.live else file_blocks)(path, advance)
            if self.live and self.live.follows:
                reading.has_paused_after = self.live.has_paused_after
            is_regular = not self.live and file_size(path) is not None
            return read_file(path, blocks, is_regular, reading, self.offered, scanner)
        from crv.trace.formats.frames import read_frame

        if self.offered:
            reading.options = self.options.over(TraceOptions(fields=self.offered.fields))
        return map_records(partial(read_frame, self._frame), reading, scanner)

    def _advance(self, size: int, length: int) -> None:
        """Report the progress over all files, given that `length` more bytes have been read."""
        if self.progress:
            self._done += length
            self.progress(self._done, size)
        if self.on_block:
            self.on_block()


def shown_path(path: str) -> str:
    """Return what messages call a trace's file."""
    return "<stdin>" if path == STANDARD_INPUT else path


def _files(path: str) -> list[str]:
    """Return the path itself, or the numbered files in it if it is a recording's folder."""
    if path == STANDARD_INPUT or not os.path.isdir(path):
        return [path]
    try:
        found = filter(None, (re.fullmatch(NUMBERED, name) for name in os.listdir(path)))
    except OSError as error:
        raise TraceError(f"cannot read the trace: {error.strerror}", path) from None
    if not (names := sorted((int(name[1]), name[0]) for name in found)):
        message = "cannot read the trace: this folder is no recording; name the trace's files"
        raise TraceError(message, path)
    return [os.path.join(path, name) for _, name in names]


def _refuse_repeats(paths: Sequence[str]) -> None:
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise TraceError("this file is given twice", shown_path(path))
        seen.add(real)
