"""This module describes the lines of a text log to a scanner."""

from collections.abc import Mapping, Sequence

from crv.model import Event, TraceError
from crv.model.layouts import (
    FOUND,
    MOST_CELLS,
    Members,
    Pattern,
    Record,
    Search,
    TextLines,
    searched_cell,
)
from crv.model.regex import Regex
from crv.trace.names import UNNAMED
from crv.trace.patterns import ODD_CHARACTERS, PatternSet, as_pattern
from crv.trace.reading import FileReading
from crv.trace.scanner import RecordSyntax

EMBEDDED_FORMATS = ("json", "logfmt")  # A group with such a name stands for the members in it.
WHOLE, TRIMMED, NEXT = range(3)  # The cells of `TextLines`.


class LineSyntax(RecordSyntax):
    """Describes the lines that are no comments, and that no line continues."""

    has_plain_values = True

    def __init__(self, comment: Regex | None, continuation: Regex | None) -> None:
        tests = (WHOLE, comment), (NEXT, continuation)
        refusals = [Search(cell, (as_pattern(regex),)) for cell, regex in tests if regex]
        if continuation and continuation.search("") is not None:  # An empty line continues too.
            refusals.append(Search(WHOLE, (Pattern(""),)))
        super().__init__(TextLines(ODD_CHARACTERS, bool(continuation)), refusals)
        self._first = len(refusals)  # The number of the first search of a subclass.

    def _require_lone_line(self, record: Record) -> None:
        if any(FOUND in findings for findings in record.findings[: self._first]):
            raise TraceError("a line is a comment, or a record has several lines")


class PatternSyntax(LineSyntax):
    """Describes a log in which a line that matches a pattern is an event."""

    def __init__(
        self,
        reading: FileReading,
        patterns: PatternSet,
        comment: Regex | None,
        continuation: Regex | None,
    ) -> None:
        super().__init__(comment, continuation)
        self._reading, self._patterns = reading, patterns
        self.searches = [*self.searches, patterns.search(TRIMMED)]

    def event(self, record: Record) -> Event | None:
        self._require_lone_line(record)
        if found := self._patterns.found_in(record, self._first):
            return Event(found.name, found.values, self._reading.renamed(found.fields), record.line)
        return None

    def count(self, record: Record, count: int) -> None:
        self._patterns.count_like(record, self._first, TRIMMED, count)


class RecordPatternSyntax(LineSyntax):
    """Describes a log in which the first record pattern to match cuts each line into fields."""

    def __init__(
        self,
        regexes: Sequence[Regex],
        comment: Regex | None,
        continuation: Regex | None,
        keeps_blanks: bool,
    ) -> None:
        super().__init__(comment, continuation)
        self._fields = [tuple(regex.compiled.groupindex) for regex in regexes]
        names = dict.fromkeys(field for fields in self._fields for field in fields)
        cells = {field: cell for cell, field in enumerate(names)}
        self._cells = {field: searched_cell(self._first, cell) for field, cell in cells.items()}
        patterns = (
            as_pattern(regex, {n: cells[field] for field, n in regex.compiled.groupindex.items()})
            for regex in regexes
        )
        untrimmed = tuple(cells.values()) if keeps_blanks else ()
        search = Search(WHOLE if keeps_blanks else TRIMMED, tuple(patterns), untrimmed=untrimmed)
        self.searches, self.has_plain_values = [*self.searches, search], not keeps_blanks
        self._embedded = next((format for format in EMBEDDED_FORMATS if format in cells), None)
        if self._embedded:
            self.has_plain_values = False  # They may have had escapes.
            self.searches.append(Members(self._cells[self._embedded], self._embedded))

    def event(self, record: Record) -> Event | None:
        self._require_lone_line(record)
        if not record.cells[TRIMMED]:
            return None
        if (number := record.findings[self._first].find(FOUND)) < 0:
            raise TraceError("the line is no record")
        fields = self._fields[number]
        pairs = [(field, record.cells.get(self._cells[field], "")) for field in fields]
        if (embedded := [field for field in fields if field in EMBEDDED_FORMATS]) not in (
            [],
            [self._embedded],
        ):
            raise TraceError("the line has another embedded format")
        event = Event(UNNAMED, tuple(value for _, value in pairs), fields, record.line)
        if not embedded:
            return event
        from crv.trace.embedded import with_members

        named = _member_fields(record).items()
        members = [(field, record.cells[cell]) for cell, field in named if cell in record.cells]
        others = [pair for pair in pairs if pair[0] != embedded[0]]
        return with_members(event, others, embedded[0], list(members))

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        own = {field.lower() for field in self._cells}
        return {cell: f for cell, f in _member_fields(record).items() if f.lower() not in own}

    def reserved_fields(self) -> Sequence[str]:
        return list(self._cells)


def _member_fields(record: Record) -> dict[int, str]:
    return {c: ".".join(map(str, path)) for c, path in record.paths.items() if c < MOST_CELLS}
