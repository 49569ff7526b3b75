"""Teaches a back end the shapes of one file's records, by watching that file's reader."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

from crv.backends.protocols import Route, Scanner, Source, StampCell, Stop
from crv.model import Event, TraceError
from crv.model.layouts import CellText, Record, Skeletons, Vocabulary
from crv.model.times import Time, read_time
from crv.model.tuples import NamedTuple
from crv.trace.matching import NAME_POSITION
from crv.trace.names import (
    MOST_REMEMBERED,
    NAME_HEADINGS,
    TIME_HEADINGS,
    field_key,
    fold,
    name_columns,
    placeholders,
    resembles,
)
from crv.trace.reading import FileReading
from crv.trace.scanner import Position, RecordSyntax
from crv.trace.skeleton import Syntax, find_skeleton, split_holes

LINES_BEFORE_THREAD = 50_000  # A shorter file is not worth a second thread.
# After this many scans in a row that neither took nor taught anything, most are left out.
MOST_MISSES = 64
# Later shapes do not count as taught. Learning one costs as much as reading ten records.
MOST_EAGER_SHAPES = 500
# After so many different sets of fields, one route serves many. A table's columns follow these.
MOST_EXACT_FIELD_SETS = 200
KEPT_PATHS = 64  # So many paths of a file get cells, whether or not anything reads them.
MOST_CANDIDATES = 2000
LONGEST_SKELETON_CHARACTERS = 1 << 14
MOST_CONTEXTS = 32
UNUSUAL = "the records are spelled in an unusual way"
VARIED = "the records vary too much in their names and fields"


class Needs(NamedTuple):
    """Says what the consumer of a trace's events tells apart."""

    fields: Collection[str]  # Those whose presence can change how an event is handled.
    names: Callable[[], Iterable[str]]  # Those of the events that it knows.
    is_foreign: Callable[[str], bool]  # It treats all events with foreign names alike.
    optional: Collection[str] = ()  # It warns of the fields that resemble these.
    reads_all: bool = False  # Whether it takes the values of all the other fields too.


class Lesson(NamedTuple):
    """Says how an event was handled, so that the scanner can do the same."""

    target: Any  # As in a Route.
    positions: Sequence[int | None] = ()  # As in a Match.
    by_name: bool = True  # Whether the fields that are not needed may come and go.
    on_first: Callable[[], object] | None = None  # As in a Route.


class Shared:
    """Holds what the scanners of one trace's files have in common."""

    def __init__(
        self,
        scanner: Scanner,
        needs: Needs,
        is_stream: bool,
        may_use_thread: bool,
        wait: Callable[[], bool],
    ) -> None:
        self.scanner, self.needs = scanner, needs
        self.is_stream, self.may_use_thread = is_stream, may_use_thread
        self.wait = wait  # It returns whether the check is over.
        self.is_busy = False  # Whether the scanner may have events that are not yet checked.
        self.is_over = False
        # Warnings are drawn from the first foreign names, so the reader must see each of those.
        self.foreign_names: set[str] = set()
        # Why events were left to the readers, each cause with a count and the last such event.
        self.slow_causes: dict[str, tuple[int, Event]] = {}


class FileScanner:
    """Implements `crv.trace.scanner.Scanner`. With `holds`, its events wait for a merge.

    `origin` is what the back end calls the file's line 0.
    """

    def __init__(self, shared: Shared, reading: FileReading, origin: int, holds: bool) -> None:
        self.holder: Source | None = None  # The source whose events wait for the merge.
        self.last_line = 0  # Of the last event that was scanned.
        self._shared, self._reading, self._origin, self._holds = shared, reading, origin, holds
        self._sources: dict[RecordSyntax, tuple[Source | None, int]] = {}  # With a version.
        self._missed: tuple[RecordSyntax, Source] | None = None
        self._misses = self._shapes = 0
        self._field_sets: set[tuple[str, ...]] = set()
        self._cause = UNUSUAL  # Why the last record that it was asked about is left to the reader.
        self._knows_names: set[Source] = set()
        self._is_needed = lru_cache(MOST_REMEMBERED)(self._find_need)
        self._skeletons: dict[Hashable, tuple[Source | None, Syntax]] = {}
        self._candidates: set[tuple[object, ...]] = set()
        self._last: tuple[Event, Lesson] | None = None
        self._latest: tuple[Source, object] | None = None  # The clock's, as a source has it.

    def can_cut(self, syntax: RecordSyntax) -> bool:
        return self._source(syntax) is not None

    def scan(self, syntax: RecordSyntax, block: bytes, offset: int, line: int) -> Position | None:
        if self._missed:
            self._learn_shape(None, None)
        self._misses += 1
        is_resting = self._misses > MOST_MISSES and self._misses % MOST_MISSES > 3
        source = None if is_resting else self._source(syntax)
        if source:
            source.written = syntax.written
        place = self._scan(source, block, offset, line, syntax.carried)
        if source and place:
            self._cause = VARIED if source.missed else syntax.refusal or source.refusal or UNUSUAL
            self._misses = 0 if place.offset > offset else self._misses
            self._missed = (syntax, source) if source.missed else None
        return place

    def can_learn(self) -> bool:
        """Return whether a lesson for the reader's last event could be of use."""
        return bool(self._missed or self._skeletons)

    def learn(self, event: Event, lesson: Lesson | None) -> None:
        """Learn from the event that the reader has just yielded."""
        if self._reading.clock.is_time_of_day:  # The reader looks for midnight between any two.
            self._reading.slow_cause, lesson = "--sort has times of day without dates", None
        self._last = (event, lesson) if lesson else None
        if self._missed:
            self._learn_shape(event, lesson)
        causes, cause = self._shared.slow_causes, self._cause
        causes[cause] = causes.get(cause, (0, event))[0] + 1, event

    def learn_skeleton(self, syntax: Syntax, context: Hashable, text: str, carried: int) -> None:
        if context not in self._skeletons and len(self._skeletons) < MOST_CONTEXTS:
            self._skeletons[context] = self._shared.scanner.source(Skeletons()), syntax
        source, _ = self._skeletons.get(context, (None, None))
        is_full = len(self._candidates) == MOST_CANDIDATES
        if not (source and self._last) or is_full or len(text) > LONGEST_SKELETON_CHARACTERS:
            return
        if re.search(syntax.odd, text):
            return
        event, lesson = self._last
        pieces, _, holes = split_holes(syntax, text)
        if (key := (context, event.name, *pieces, *holes)) in self._candidates:
            return
        self._candidates.add(key)
        skeleton = find_skeleton(syntax, text, event, carried)
        if skeleton and (route := self._route(event, lesson, event.name, skeleton.places)):
            source.add_skeleton(skeleton, route)

    def scan_skeletons(
        self,
        syntax: Syntax,
        context: Hashable,
        block: bytes,
        offset: int,
        line: int,
        carried: list[str],
    ) -> Position | None:
        source, _ = self._skeletons.get(context, (None, None))
        if source:
            self._skeletons[context] = source, syntax
        self._cause = (
            "the records vary in their form, or have escapes, entities or comments"
            if self._skeletons
            else "a mapping takes XML or nested records"
        )
        place = self._scan(
            None if "\0" in "".join(carried) else source, block, offset, line, carried
        )
        # The reader goes on to parse what is left of the block.
        return None if self._must_end() else place

    def final_event(self, stop: Stop) -> Event | None:
        """Return the event at which the plan stopped, as the log has it, if it is of this file."""
        line = stop.record.line - self._origin
        events = [
            *(s.event(stop.record) for s, (own, _) in self._sources.items() if own is stop.source),
            *(
                syntax.read(stop.text.decode(), stop.carried)[-1]
                for own, syntax in self._skeletons.values()
                if own is stop.source
            ),
        ]
        if not (events and (event := events[0])):
            return None
        return Event(_plain(event.name), tuple(map(_plain, event.values)), event.fields, line)

    def required_time(self, event: Event) -> Time | None:
        """Return the time of an event, if the file's order is checked and its stamps are plain."""
        clock = self._reading.clock
        column = clock.clock_column(event.fields) if clock.is_required else None
        return None if column is None else read_time(event.values[column])

    def hand_over_counts(self) -> None:
        for syntax, (source, _) in self._sources.items():
            for record, count in source.counts() if source else ():
                syntax.count(record, count)

    def _source(self, syntax: RecordSyntax) -> Source | None:
        source, version = self._sources.get(syntax, (None, -1))
        if version != syntax.version:
            source = self._shared.scanner.source(syntax.records) if version < 0 else source
            if source and not source.start_over(syntax.searches):
                source = None
            if not source:
                self._cause = "a pattern has a feature that only Python's `re` has"
            elif not self._shared.needs.reads_all:
                source.know_fields(*self._vocabulary(syntax))
            self._sources[syntax] = source, syntax.version
        return source

    def _vocabulary(self, syntax: RecordSyntax) -> tuple[Vocabulary, int]:
        """Return the keys that can matter in an object, and how many other paths are to be seen."""
        needs = self._shared.needs
        names = (*self._needed_fields(), *NAME_HEADINGS, *needs.names(), *syntax.reserved_fields())
        # A misspelt optional field gets its warning only if the reader is shown it.
        return Vocabulary(names, fold), MOST_REMEMBERED if needs.optional else KEPT_PATHS

    def _scan(
        self, source: Source | None, block: bytes, offset: int, line: int, carried: list[str]
    ) -> Position | None:
        """Let a source scan, and keep the clock. Unless it wants more, wait for its events."""
        shared, clock = self._shared, self._reading.clock
        start, wants_more = offset, False
        if source and (self.holder in (None, source) or shared.is_over):
            source.watches_clock = clock.is_required or clock.is_watched
            known = clock.greatest if clock.sorts else clock.latest
            if source.watches_clock and known and self._latest != (source, known):
                source.set_latest(known[0])
            offset, line, wants_more = self._run(
                source, block, offset, self._origin + line, carried
            )
            line -= self._origin
            self.last_line = max(self.last_line, source.last_line - self._origin)
            if latest := source.take_latest():
                known = *latest[:2], latest[2] - self._origin
                if clock.sorts:
                    clock.greatest = known
                else:
                    clock.latest = known
            self._latest = source, known
            if (
                shared.is_over and clock.sorts
            ):  # The driver may have closed, and will not ask again.
                self.hand_over_counts()
        may_go_on = (
            wants_more and offset > start and not (shared.is_stream or shared.scanner.has_stopped())
        )
        return Position(offset, line, wants_more) if may_go_on or not self._must_end() else None

    def _run(
        self, source: Source, block: bytes, offset: int, line: int, carried: list[str]
    ) -> tuple[int, int, bool]:
        shared, clock = self._shared, self._reading.clock
        if clock.sorts and self.holder is not source:
            source.allow_delay(clock.delay, clock.held_bytes)
        if self._holds:
            self.holder = source
        if shared.is_over:
            source.drop_held()
        elif not self._holds:
            shared.is_busy = True
            in_background = shared.may_use_thread and line - self._origin > LINES_BEFORE_THREAD
            return shared.scanner.scan(source, block, offset, line, carried, in_background)
        return source.hold(block, offset, line, carried)

    def _must_end(self) -> bool:
        """Wait for the scanner. A file whose order is checked is read on even after a verdict."""
        is_over = self._shared.wait()
        return is_over and (self._shared.is_stream or not self._reading.clock.is_required)

    def _learn_shape(self, event: Event | None, lesson: Lesson | None) -> None:
        """Learn the missed record's shape, if the reader has made of it what its syntax says."""
        assert self._missed
        (syntax, source), self._missed = self._missed, None
        if (record := source.missed) is None or (lesson and event and self._is_novel(event.name)):
            return
        record = record._replace(line=record.line - self._origin)
        try:
            model = syntax.event(record)
        except TraceError as error:
            self._cause = error.message
            return
        if self._sources[syntax][1] != syntax.version:
            return
        route = name_cell = None
        reads_all = self._shared.needs.reads_all
        if model:
            if not (event and lesson and self._is_alike(model, event)):
                return
            cells = [_cell(value) for value in model.values]
            if not (route := self._route(event, lesson, _cell(model.name), cells)):
                return
            name_cell = syntax.name_cell(record, model)
            if reads_all and lesson.by_name:
                route = route._replace(is_sparse=self._is_sparse(syntax, record, model))
        fields = syntax.optional_fields(record).items()
        source.ignore([cell for cell, field in fields if not self._is_needed(field)])
        name = record.cells.get(name_cell, "") if name_cell is not None else ""
        is_foreign = bool(model and self._is_foreign(syntax, source, name, model.name == name))
        needs_all_cells = bool(model and lesson and (reads_all or not lesson.by_name))
        if source.add_shape(route, name_cell, needs_all_cells, is_foreign):
            self._shapes += 1
            if self._shapes <= MOST_EAGER_SHAPES:
                self._misses = 0

    def _is_sparse(self, syntax: RecordSyntax, record: Record, event: Event) -> bool:
        """Return whether a record's route is to serve those with other sets of fields too."""
        if len(self._field_sets) < MOST_EXACT_FIELD_SETS:
            self._field_sets.add(tuple(compress(event.fields, event.values)))
            return False
        is_named = all(event.fields) and len(set(event.fields)) == len(event.values)
        return is_named and syntax.has_cell_order(record)

    def _is_novel(self, name: str) -> bool:
        """Return whether a name is foreign and comes for the first time, as free text does."""
        seen = self._shared.foreign_names
        if len(seen) > MOST_REMEMBERED or name in seen or not self._shared.needs.is_foreign(name):
            return False
        seen.add(name)
        self._misses = 0
        return True

    def _is_foreign(self, syntax: RecordSyntax, source: Source, name: str, is_kept: bool) -> bool:
        """Return whether a record can stand for all with foreign names, and prepare its source.

        `is_kept` says whether the text of its name's cell becomes the event's name.
        """
        needs = self._shared.needs

        def is_foreign(name: str) -> bool:
            return bool(name.strip()) and needs.is_foreign(name) and not syntax.is_reserved(name)

        is_early = is_kept and len(self._shared.foreign_names) <= MOST_REMEMBERED
        if is_early or not is_foreign(name):
            return False
        if source not in self._knows_names:
            self._knows_names.add(source)
            source.know_names([*needs.names(), *syntax.reserved_names()], is_foreign)
        return True

    def _is_alike(self, model: Event, event: Event) -> bool:
        """Return whether two events are the same, but for the stamps that one has had converted."""
        if (model.name, model.fields, model.line) != (event.name, event.fields, event.line):
            return False
        converted = dict(self._reading.clock.columns(_field_names(event)))
        return len(model.values) == len(event.values) and all(
            ours == theirs or column in converted
            for column, (ours, theirs) in enumerate(zip(model.values, event.values, strict=True))
        )

    def _route(
        self, event: Event, lesson: Lesson, name: int | str, places: Sequence[int | str | None]
    ) -> Route | None:
        """Return the route of an event whose name and values are these cells or fixed texts."""
        clock, stamps = self._reading.clock, []
        columns: dict[int | None, Any] = {clock.clock_column(event.fields): None}
        columns.update(clock.columns(_field_names(event)))
        for column, converter in columns.items():
            if column is not None and column < len(places) and event.values[column]:
                read = [
                    places[at] for at in lesson.positions if at not in (None, NAME_POSITION, column)
                ]
                if not isinstance(cell := places[column], int) or (converter and cell in read):
                    return None
                stamps.append(
                    StampCell(cell, converter, column == clock.clock_column(event.fields))
                )
        fixed = {None: "", NAME_POSITION: name}
        cells = [fixed[at] if at is None or at in fixed else places[at] for at in lesson.positions]
        known = [cell for cell in cells if cell is not None]
        if len(known) < len(cells):
            return None
        return Route(lesson.target, known, stamps, on_first=lesson.on_first)

    def _find_need(self, field: str) -> bool:
        """Return whether it can matter that a record has a field, as the log calls it."""
        if any(resembles(field, name) for name in self._shared.needs.optional):
            return True
        is_named = field_key(field) in map(field_key, self._needed_fields())
        return is_named or bool(name_columns([field]))

    def _needed_fields(self) -> list[str]:
        options, clock = self._reading.options, self._reading.clock
        needed = [*self._shared.needs.fields, *TIME_HEADINGS, clock.field or ""]
        needed += [name for pair in (*options.fields, *options.time_format) for name in pair]
        return list(filter(None, needed))


def _cell(value: str) -> int | str:
    """Return the cell that a value came from, or else the value."""
    return value.cell if isinstance(value, CellText) and value else _plain(value)


def _plain(text: str) -> str:
    return str.__str__(text)


def _field_names(event: Event) -> tuple[str, ...]:
    return event.fields or placeholders(len(event.values))
