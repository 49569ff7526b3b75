"""This package reads a trace's stamps as seconds, and checks or restores their order.

`TraceClock` is its entry point.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from crv.model import Event, TraceError
from crv.model.times import Time
from crv.trace.clock.file_clock import FileClock
from crv.trace.names import field_key
from crv.trace.options import TraceOptions

if TYPE_CHECKING:
    from crv.trace.merge import Merge
    from crv.trace.reading import FileReading
    from crv.trace.scanner import Scanner, TraceScanner


class TraceClock:
    """Keeps the clocks of all the files in one pass over a trace, and puts their events in order.

    `offered` is a benchmark's mapping, which the user's `stated` options override.
    """

    def __init__(self, stated: TraceOptions, offered: TraceOptions | None) -> None:
        options = stated.over(offered) if offered else stated
        names = {field_key(source): name for name, source in stated.fields}
        field = options.time_field and names.get(field_key(options.time_field), options.time_field)
        formats = tuple((names.get(field_key(own), own), text) for own, text in options.time_format)
        self.field = field  # What the events call the clock's field, if an option names it.
        self.max_delay = options.max_delay
        # Whether any field is turned into seconds, or into a plain number.
        self.converts = bool(formats or options.time_zone or options.year)
        self._options = options._replace(time_field=field, time_format=formats)
        self.sorts = bool(options.sort) or options.max_delay is not None
        # Given alone, `--time-field` asks for the order to be checked.
        self.needs_order = self.sorts or (bool(stated.time_field) and not self.converts)
        self._readings: Sequence[FileReading] = ()
        self._merge: Merge | None = None

    def begin(self, readings: Sequence["FileReading"], is_followed: bool) -> None:
        """Give each file of the pass its clock."""
        options, calendar, self._readings = self._options, None, readings
        if options.sort and is_followed:
            raise TraceError("--sort needs the log's end, which --follow lacks; give --max-delay")
        if self.converts:
            from crv.trace.clock.calendar import Calendar

            calendar = Calendar(options.time_zone, options.year)
        for reading in readings:
            reading.clock = FileClock(reading, options, calendar)
            reading.clock.is_followed = is_followed

    def merged(
        self,
        file_events: Callable[[int, "Scanner | None"], Iterator[Event]],
        scanner: "TraceScanner | None",
        names_files: bool,
    ) -> Iterator[Event]:
        """Return the events of all the files, each put in order if asked, merged by their times."""
        from crv.trace.merge import Merge, Timeline

        options, timelines = self._options, []
        for reading in self._readings:
            reading.clock.is_required = True
        scanners = scanner.begin_merge(self._readings, names_files) if scanner else ()
        for number, reading in enumerate(self._readings):
            clock, own = reading.clock, scanners[number] if scanners else None
            rank = partial(scanner.rank, number) if scanner and own and self.sorts else None
            line = Timeline(reading.path, clock.timed(file_events(number, own), rank), clock)
            if self.sorts:
                from crv.trace.clock.sorting import HELD_BYTES, DelayBuffer, sort_events

                clock.held_bytes = HELD_BYTES // len(self._readings) if own else 0
            if options.sort:
                line.events = sort_events(line.events, len(self._readings), clock.held_bytes)
            elif options.max_delay is not None:
                last_held = partial(scanner.last_held, number) if scanner and own else None
                line.buffer = DelayBuffer(options.max_delay, clock, last_held)
                line.events = line.buffer.events(line.events)
            timelines.append(line)
            field = f"'{options.time_field}'" if options.time_field else "time, timestamp or ts"
            reading.facts["sorted by" if options.sort or line.buffer else "merged by"] = field
        self._merge = Merge(timelines, options.time_zone is not None)
        return self._merge.events(scanner)

    def require_nothing_earlier(self) -> None:
        """Read on, and raise an error if an event belongs before the place where a merge ended."""
        if self._merge and not self._options.sort:
            self._merge.require_nothing_earlier()

    @property
    def latest_time(self) -> Time | None:
        """Return the latest time that a followed or ordered trace has had so far, or None."""
        times = (own for r in self._readings for own in (r.clock.latest, r.clock.greatest))
        return max((own[0] for own in times if own), default=None)

    def release(self, until: Time) -> Iterator[Event] | None:
        """Return the held events up to a time, or None unless one file is being put in order."""
        if self._merge and len(self._merge.timelines) == 1:
            return self._merge.timelines[0].release(until)
        return None

    def watch(self, event: Event, is_checked: bool = False) -> None:
        """Warn if the clock runs backwards from this event on, for the specification reads it.

        If its order `is_checked` by the specification itself, only this event is looked at.
        """
        for reading in () if self._readings[0].clock.is_read else self._readings:
            reading.clock.is_read = True
            if event.file in (None, reading.path):
                reading.clock.watch(event)
            reading.clock.is_settled |= is_checked

    def spell(self, file: str | None, field: str | None, value: str) -> str:
        """Return a value as the log writes it, if an option converted it. None is the clock."""
        # A followed log has one reading, whatever its rotated files are called.
        own = [reading for reading in self._readings if reading.path == file] or self._readings
        clocks = (reading.clock for reading in own)
        return next((text for c in clocks if (text := c.spell(field, value)) != value), value)

    def warnings(self, is_complete: bool, disorder: Sequence[str]) -> list[str]:
        """Return the warnings about time. `disorder` has those from beyond the end of the pass."""
        clocks, options = [reading.clock for reading in self._readings], self._options
        warnings = [*(doubt for clock in clocks for doubt in clock.doubts()), *disorder]
        wanted = [("--time-format", field) for field, _ in options.time_format]
        if self.converts and (options.time_field or not wanted):
            flag = "--time-zone" if options.time_zone else "--year"
            wanted.append(("--time-field" if options.time_field else flag, ""))
        for flag, field in wanted if is_complete else ():
            if not any(clock.has_seen(field) for clock in clocks):
                name = field or options.time_field
                lack = f"the field '{name}'" if name else "a clock; see --time-field"
                warnings.append(f"{flag} was not used, for no event has {lack}")
        return [*(self._merge.warnings if self._merge else ()), *dict.fromkeys(warnings)]
