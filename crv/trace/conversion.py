"""This module converts a trace to another format, and reads it back to confirm it."""

import marshal
import os
import tempfile
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import IO

from crv.model import Event, Signature, TraceError
from crv.trace import Trace
from crv.trace.limits import TOO_MANY_CELLS
from crv.trace.names import MOST_REMEMBERED, MOST_SHOWN, TIME, is_placeholder, listed, placeholders
from crv.trace.writers import (
    MOST_COLUMNS,
    Column,
    ColumnTable,
    Fields,
    Row,
    Spelling,
    numbered_columns,
    write_rows,
)

BATCH_EVENTS = 256
TABLES = ("csv", "parquet")

Entry = tuple[Row, str | None, int | None]  # With its file and its line.


class Spool:
    """Keeps a trace's rows in a temporary file.

    A table's header needs the last event, and a pipe gives its events only once.
    """

    def __init__(self, file: IO[bytes], is_table: bool) -> None:
        self.count = 0
        # The first tuples of fields and, for a table, each later one that brings a new column.
        self.shapes: dict[Fields, None] = {}
        self._columns: set[Column] = set()
        self._file, self._is_table = file, is_table

    def fill(self, trace: Trace, alphabet: Sequence[Signature]) -> None:
        events = trace.events(alphabet)
        while batch := [(as_row(e, trace), e.file, e.line) for e in islice(events, BATCH_EVENTS)]:
            marshal.dump(marshal.dumps(batch), self._file)
            self.count += len(batch)
            for row, _, _ in batch:
                self._note(row[1], trace)

    def entries(self) -> Iterator[Entry]:
        """Yield the rows from the start."""
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < end:
            yield from marshal.loads(marshal.load(self._file))

    def __iter__(self) -> Iterator[Row]:
        return (row for row, _, _ in self.entries())

    def spelled(self, spell: Spelling) -> Iterator[bytes]:
        """Yield the text of the rows, in pieces that are each of whole rows."""
        return map(spell, self)

    def is_copy(self, trace: Trace, alphabet: Sequence[Signature]) -> bool:
        """Return whether a quick test shows that a trace has just these rows."""
        return False

    def reordered(self) -> list[str]:
        """Return the first names of the rows whose fields the written table has reordered."""
        table, names = ColumnTable(list(self.shapes)), dict[str, None]()
        for name, fields, _ in self:
            if len(names) <= MOST_SHOWN and (own := table.places(fields)) != sorted(own):
                names[name] = None
        return list(names)

    def _note(self, fields: Fields, trace: Trace) -> None:
        is_early = len(self.shapes) < MOST_REMEMBERED
        if fields in self.shapes or not (is_early or self._is_table):
            return
        columns = numbered_columns(fields)
        if is_early or not self._columns.issuperset(columns):
            self.shapes[fields] = None
            self._columns.update(columns)
        if self._is_table and len(self._columns) > MOST_COLUMNS:
            message = f"a table of over {MOST_COLUMNS:,} columns is too wide; write JSON or XML"
            raise TraceError(message, trace.path)


def convert(
    trace: Trace,
    alphabet: Sequence[Signature],
    path: str,
    format: str,
    compression: str | None,
    spool_type: type[Spool] = Spool,
) -> tuple[int, list[str]]:
    """Write the trace to `path` in this format. Return the number of events, and any warnings.

    After an error, `path` may hold an incomplete draft.
    """
    with tempfile.TemporaryFile(dir=os.path.dirname(path) or None) as file:
        spool = spool_type(file, format in TABLES)
        spool.fill(trace, alphabet)
        write_rows(path, list(spool.shapes), spool, format, compression, spool.spelled)
        if not spool.is_copy(Trace(path), alphabet):
            _confirm(spool.entries(), Trace(path).events(alphabet), format, trace)
        count, moved = spool.count, spool.reordered() if format in TABLES else []
    warnings = trace.warnings(is_complete=True)
    if moved:
        warnings.append(
            f"the columns change the order of the fields of {listed(moved)}, "
            "which matters to a specification that does not name them"
        )
    return count, warnings if count else [*warnings, "the trace has no events"]


def as_row(event: Event, trace: Trace) -> Row:
    """Return the event as a row to write: no empty values, and `argN` for unnamed ones."""
    fields, values = event.fields, event.values
    if any(values[len(fields) :]) and not all(map(is_placeholder, fields)):
        raise TraceError(TOO_MANY_CELLS, event.file or trace.path, event.line)
    if len(fields) < len(values) or "" in fields:
        values = tuple(filter(None, values)) if not fields else values
        numbers = placeholders(len(values))
        fields = (*(f or n for f, n in zip(fields, numbers, strict=False)), *numbers[len(fields) :])
    if "" in values:
        return event.name, tuple(compress(fields, values)), tuple(filter(None, values))
    return event.name, fields, values


def _confirm(entries: Iterator[Entry], again: Iterator[Event], format: str, trace: Trace) -> None:
    """Raise an error at the first event that did not read back as it was written."""
    for number, (row, file, line) in enumerate(entries, 1):
        try:
            event = next(again, None)
            copy = as_row(event, trace) if event else None
        except TraceError:
            copy = None
        if copy != row and (loss := _loss(row, copy, format)):
            message = f"{format} cannot hold {loss} of event {number}; JSON holds everything"
            raise TraceError(message, file or trace.path, line)


def _loss(row: Row, copy: Row | None, format: str) -> str | None:
    """Describe what the copy has lost of the row, or return None if they mean the same."""
    name, fields, values = row
    if copy is None or copy[0].strip() != name.strip():
        odd = [f for f, value in zip(fields, values, strict=True) if not value.isprintable()]
        return f"the value '{odd[0]}'" if odd else f"the name '{name[:40]}', or a field's,"
    ours, theirs = (
        sorted(zip(map(str.strip, side[1]), side[2], strict=True), key=lambda pair: pair[0])
        for side in (row, copy)
    )
    if format == "monpoly" and TIME not in fields:  # Every event there has a stamp.
        theirs = [pair for pair in theirs if pair[0] != TIME]
    lost = (field for field, value in ours if (field, value) not in theirs)
    return None if ours == theirs else f"the value '{next(lost, '')}'"
