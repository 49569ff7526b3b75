"""The protocol by which any reader lets a scanner take events straight from a file's bytes.

The reader describes its records with a `RecordSyntax`, and offers the scanner its bytes before it
reads each record itself. The scanner takes the records whose shapes it knows, and learns a new
shape by watching what the reader makes of one record.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from crv.model import Event
from crv.model.layouts import CellText, Record, Records, Step
from crv.model.times import Time
from crv.model.tuples import NamedTuple
from crv.trace.clock.file_clock import Timed
from crv.trace.reading import FileReading
from crv.trace.skeleton import Syntax
from crv.trace.text import Lines


class Position(NamedTuple):
    """Says how far a scanner got in a block."""

    offset: int
    line: int  # In which the offset lies.
    wants_more: bool = False  # Whether it only stopped because the block ends.


class RecordSyntax:
    """Tells a scanner how a file's records are cut, and what its reader makes of each.

    What it says of a record must hold for all with the same name, the same cells, the same empty
    ones and the same findings.
    """

    has_plain_values = False  # Whether no value has colours, odd blanks, or a blank at its end.
    refusal: str | None = None  # Why a record does not fit the layout, if it is always the same.
    written: bytes | None = None  # The next block with the file's line endings, if those differ.

    def __init__(self, records: Records, searches: Sequence[Step] = ()) -> None:
        self.records = records
        self.searches = list(searches)
        self.carried: list[str] = []  # A scan starts with these cells, and brings them up to date.
        self.version = 0  # Raising it makes the scanner forget its shapes, and take new searches.

    def event(self, record: Record) -> Event | None:
        """Return what the reader makes of a record, or None if it passes over it.

        Each value must be one of the record's own cells, or text that is the same for all such
        records. Raise a TraceError for a record that the reader must always judge itself.
        """
        raise NotImplementedError

    def name_cell(self, record: Record, event: Event) -> int | None:
        """Return the cell whose text decides the event's name, if any does."""
        return event.name.cell if isinstance(event.name, CellText) else None

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        """Return the field in each cell that means nothing to the reader, filled or not."""
        return {}

    def has_cell_order(self, record: Record) -> bool:
        """Return whether the event's values are the cells in their order, whichever are filled."""
        return False

    def reserved_fields(self) -> Sequence[str]:
        """Return the fields that mean something to the reader, beside the specification's."""
        return ()

    def reserved_names(self) -> Sequence[str]:
        """Return the names that mean something to the reader, beside the specification's."""
        return ()

    def is_reserved(self, name: str) -> bool:
        return False

    def count(self, record: Record, count: int) -> None:
        """Take note that the scanner has consumed so many records like this one."""


class Scanner(Protocol):
    """Consumes the records of one file that resemble those which its reader has read.

    It stops at the first that is new or odd. A scan returns None when the check is over.
    """

    def can_cut(self, syntax: RecordSyntax) -> bool:
        """Return whether the back end can cut such records at all."""

    def scan(self, syntax: RecordSyntax, block: bytes, offset: int, line: int) -> Position | None:
        """Consume records from an offset that lies in `line`."""

    def learn_skeleton(self, syntax: Syntax, context: Hashable, text: str, carried: int) -> None:
        """Learn the fixed text of the event that was yielded last.

        `text` runs from the end of the event before it. `context` says where in the document's
        structure that text begins and ends, and `carried` counts the values from its ancestors.
        """

    def scan_skeletons(
        self,
        syntax: Syntax,
        context: Hashable,
        block: bytes,
        offset: int,
        line: int,
        carried: list[str],
    ) -> Position | None:
        """Consume events that fit a learnt skeleton, from an offset that lies in `line`."""


class TraceScanner(Protocol):
    """Gives out a scanner for each file of a trace. `names_files` is for a trace of several."""

    def begin_file(self, reading: FileReading, names_files: bool) -> Scanner | None:
        """Start on the next file. Return None if the check is over."""

    def begin_merge(
        self, readings: Sequence[FileReading], names_files: bool
    ) -> Sequence[Scanner | None]:
        """Start on files that are to be merged, each in order of time or to be put in that."""

    def rank(self, number: int, event: Event) -> int:
        """Take note of an event from a file's reader, which is held until its time has come.

        Return how many of that file's events have been scanned before it.
        """

    def last_held(self, number: int, time: Time) -> Timed | None:
        """Return the last of a file's scanned events up to a time, if it is not yet checked."""

    def catch_up(self, time: Time | None, last: int, rank: int | None) -> tuple[Time, int] | None:
        """Check the scanned events of a merge, up to this time and rank in the file `last`.

        With no time, check them all. If the check is over, return the time and the file of the
        event that ended it.
        """


def scan_lines(scanner: Scanner, syntax: RecordSyntax, lines: Lines) -> bool:
    """Let a scanner take all the lines that it can. Return whether one is left to read."""
    while lines.remain():
        start, syntax.written = lines.offset, lines.written
        place = scanner.scan(syntax, lines.block, start, lines.number + 1)
        if place is None:
            return False
        lines.offset, lines.number = place.offset, place.line - 1
        # A scan that takes nothing waits for the earlier ones, which the reader must do too.
        is_cut_short = place.wants_more and lines.offset < len(lines.block)
        if is_cut_short and (lines.defer_rest() or place.offset > start):
            continue
        if lines.offset < len(lines.block):
            return True
    return False
