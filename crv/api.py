"""Defines what `crv` exports: ways to check a whole trace, or one event at a time."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import date
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

from crv.benchmark import find_mapping
from crv.checking.plan_session import PlanSession
from crv.checking.session import Session
from crv.checking.specification import LinkedSpec, load, read_sources
from crv.languages import LANGUAGES, find_bundled
from crv.languages.part import NO_OPTIONS, CheckOptions
from crv.languages.source import Source
from crv.model import CrvError, Event, Report, Verdict, Violation
from crv.model.recording import names_monitors
from crv.model.times import read_time
from crv.trace import StrPath, Trace
from crv.trace.mappings import read_mapping
from crv.trace.options import TraceOptions, make_options

if TYPE_CHECKING:
    import polars as pl

Files: TypeAlias = "StrPath | Sequence[StrPath] | pl.DataFrame | pl.LazyFrame"
Field = str | int | float | Decimal | date | None


class Specification:
    """Properties that are ready to check traces. `load_spec` or `parse_spec` makes it."""

    def __init__(
        self,
        sources: Source | Sequence[Source],
        backend: str | None,
        exhaustive: bool = False,
        options: CheckOptions = NO_OPTIONS,
    ) -> None:
        files = [sources] if isinstance(sources, Source) else sources
        self._linked = LinkedSpec(files, backend, exhaustive, options)
        self._name: str | None = None  # What `load_spec` was given, if that is bundled.
        self.backend = self._linked.backend
        self.warnings = self._linked.warnings

    @property
    def properties(self) -> tuple[str, ...]:
        return self._linked.properties

    def __repr__(self) -> str:
        return f"<Specification {', '.join(self.properties)}>"


def load_spec(
    benchmark: str | os.PathLike[str],
    *,
    backend: str | None = None,
    matches: bool = False,
    signature: StrPath | None = None,
    group_by_time: bool = False,
) -> Specification:
    """Load a file, a folder of them, a benchmark folder, or a bundled benchmark by its name.

    The last three keywords are for temporal logic, and act as the options of `crv-run` do.
    """
    path = None if signature is None else os.fspath(signature)
    options = CheckOptions(matches=matches, signature=path, group_by_time=group_by_time)
    spec = Specification(read_sources(name := os.fspath(benchmark)), backend, options=options)
    spec._name = name if not os.path.isfile(name) and find_bundled(name) else None
    return spec


def parse_spec(
    text: str,
    *,
    backend: str | None = None,
    language: str = "qea",
    matches: bool = False,
    group_by_time: bool = False,
) -> Specification:
    """Load a specification from its text. `language` is the ending that its file would have."""
    if (ending := "." + language.lower().lstrip(".")) not in LANGUAGES:
        raise ValueError(f"the language '{language}' is none of {', '.join(LANGUAGES)}")
    options = CheckOptions(matches=matches, group_by_time=group_by_time)
    return Specification(
        Source("<spec>", text.replace("\r\n", "\n"), ending), backend, options=options
    )


class Monitor:
    """Checks one event at a time. After a strong verdict it takes no notice of further events.

    With `exhaustive`, it goes on, and reports every failing binding. With `restart` it also lets
    that binding begin afresh. With `open_end`, what is owed at the end is pending, not violated.
    """

    def __init__(
        self,
        spec: Specification | StrPath,
        *,
        allow_unmatched: bool = False,
        exhaustive: bool = False,
        restart: bool = False,
        open_end: bool = False,
    ) -> None:
        self._allow_unmatched, self._open_end = allow_unmatched, open_end
        exhaustive |= restart
        linked = _linked(spec, exhaustive, CheckOptions(restart=restart, open_end=open_end))
        self._session = PlanSession(linked, exhaustive=exhaustive)
        self._error: CrvError | None = None

    def step(self, event: Event | str, /, *values: Field, **fields: Field) -> Verdict | None:
        """Give an Event, or a name with values by position or by field name.

        Returns the verdict once it is strong, and None until then. An exhaustive monitor
        returns it only once no further event could be a violation.
        """
        if isinstance(event, str) and not (values and fields):
            event = Event(event, tuple(map(_text, values or fields.values())), tuple(fields))
        elif not isinstance(event, Event) or values or fields:
            raise TypeError("step takes an Event, or a name with values all by position or by name")
        return self._run(partial(self._session.feed, _as_text(event)))

    def advance(self, time: str | int | float | Decimal | date) -> Verdict | None:
        """Move the clock on without an event, so that the deadlines before this time fire.

        The time is in seconds, or in ISO 8601. It returns what `step` does.
        """
        text = _text(time)
        if (seconds := read_time(text)) is None:
            raise ValueError(f"the time '{text}' is neither a number nor in ISO 8601")
        return self._run(partial(self._session.advance, seconds))

    def drain(self) -> list[Violation]:
        """Return the violations found since the last call, at a cost that follows their number."""
        return self._session.drain()

    def report(self) -> Report:
        """Return the verdict as if the trace ended here. The monitor can go on afterwards."""
        if self._error:
            raise self._error
        return self._session.finish(self._allow_unmatched, self._open_end)

    def _run(self, step: Callable[[], None]) -> Verdict | None:
        if self._error:
            raise self._error
        if not self._session.is_over:
            try:
                step()
            except CrvError as error:
                self._error = error  # A verdict on a trace with a gap in it could be wrong.
                raise
        return self._session.finish(True).verdict if self._session.is_over else None


def check(
    spec: Specification | StrPath,
    trace: "Files | Iterable[Event]",
    *,
    allow_unmatched: bool = False,
    exhaustive: bool = False,
    restart: bool = False,
    open_end: bool = False,
) -> Report:
    """Check a file, several files of one trace, a polars frame, or any events.

    Bad input raises a CrvError. So does a trace with none of the specification's events, unless
    that is allowed. An exhaustive check reports every violation, not only the first.
    `spec` may also name a file of monitors that are written in Python. `restart` and `open_end`
    are as for a Monitor.
    """
    exhaustive |= restart
    session: Session
    offered = None
    if not isinstance(spec, Specification) and names_monitors(os.fspath(spec)):
        from crv.monitors.stored.session import open_monitors

        session = open_monitors(os.fspath(spec), exhaustive)
    else:
        paths = [os.fspath(trace)] if isinstance(trace, str | os.PathLike) else []
        linked = _linked(spec, exhaustive, CheckOptions(restart=restart, open_end=open_end), paths)
        session, offered = PlanSession(linked, exhaustive=exhaustive), linked
    events = Trace(trace) if _is_files(trace) else trace
    if isinstance(events, Trace):
        events = copy(events)
        if offered and events.offered is None:
            events.offer(_offered(offered))
        session.read(events)
    else:
        session.read(_checked_events(cast(Iterable[object], events)))
    return session.finish(allow_unmatched, open_end)


def read_trace(
    path: Files,
    spec: Specification | StrPath | None = None,
    *,
    mapping: StrPath | None = None,
    trace_format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: int | None = None,
    columns: Sequence[str] = (),
    event_field: str | None = None,
    event_paths: Sequence[str] = (),
    fields: Mapping[str, str] | None = None,
    patterns: Sequence[str] = (),
    pattern_field: str | None = None,
    event_name: str | None = None,
    record_patterns: Sequence[str] = (),
    continuation: str | None = None,
    skip_bad_lines: bool | None = None,
    exact_names: bool | None = None,
    time_field: str | None = None,
    time_format: str | Sequence[str] | Mapping[str, str] = (),
    time_zone: str | None = None,
    year: int | None = None,
    sort: bool | None = None,
    max_delay: int | float | Decimal | str | None = None,
) -> Iterable[Event]:
    """Return the events of a file, of several merged by time, or of a frame, to be read lazily.

    The keywords are the keys of a mapping file, and override it. With a specification, a header is
    also known by the names of its fields, and a benchmark's own mapping applies.
    """
    given = locals()
    if not _is_files(path):
        raise TypeError(f"read_trace takes paths or a polars frame, not {type(path).__name__}")
    options = make_options({key: given[key] for key in TraceOptions._fields if key in given})
    loaded = None if spec is None else _linked(spec)
    alphabet = loaded.alphabet if loaded else ()
    if mapping is not None:
        options = options.over(read_mapping(os.fspath(mapping)))
        return Trace(path, None, alphabet, options, TraceOptions())
    return Trace(path, None, alphabet, options, _offered(loaded) if loaded else None)


def _is_files(trace: object) -> TypeGuard[Files]:
    if isinstance(trace, list | tuple):
        return bool(trace) and all(isinstance(part, str | os.PathLike) for part in trace)
    polars = sys.modules.get("polars")  # Whoever has a frame has imported it.
    frames = (polars.DataFrame, polars.LazyFrame) if polars else ()
    return isinstance(trace, (str, os.PathLike, *frames))


def _offered(spec: LinkedSpec) -> TraceOptions | None:
    """Return the mapping of the benchmark that a specification belongs to, if it has one."""
    mapping = find_mapping(spec.files[0].source.path)
    return read_mapping(mapping) if mapping else None


def _linked(
    spec: Specification | StrPath,
    exhaustive: bool = False,
    options: CheckOptions = NO_OPTIONS,
    traces: Sequence[str] = (),
) -> LinkedSpec:
    if not isinstance(spec, Specification):
        return load(os.fspath(spec), None, exhaustive, options, traces)
    linked = spec._linked
    options = linked.options._replace(restart=options.restart, open_end=options.open_end)
    loaded = [file.source for file in linked.files]
    sources = read_sources(spec._name, traces) if spec._name and traces else loaded
    if options == linked.options and [s.path for s in sources] == [s.path for s in loaded]:
        return linked
    return LinkedSpec(sources, linked.backend, exhaustive, options)


def _checked_events(events: Iterable[object]) -> Iterator[Event]:
    for event in events:
        if not isinstance(event, Event):
            raise TypeError(f"a trace holds Events, not {type(event).__name__}")
        yield _as_text(event)


def _text(value: Field) -> str:
    """Return a value as it would be read from a JSON trace."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, Field):
        kinds = "a str, int, float, Decimal, datetime or None"
        raise TypeError(f"an event's value must be {kinds}, not {type(value).__name__}")
    if isinstance(value, int) and value.bit_length() > 64:
        value = Decimal(value)  # `str` refuses a very long int.
    return "" if value is None else str(value)


def _as_text(event: Event) -> Event:
    if not all(isinstance(part, tuple | list) for part in (event.values, event.fields)):
        raise TypeError(f"the values and fields of '{event.name}' must each be a tuple")
    if event.fields and len(event.fields) > len(event.values):
        raise ValueError(f"the event '{event.name}' has more field names than values")
    return Event(
        event.name, tuple(map(_text, event.values)), tuple(event.fields), event.line, event.file
    )
