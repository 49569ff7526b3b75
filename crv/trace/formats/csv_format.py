"""This module reads CSV traces, with or without a header."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise

from crv.model import Event, TraceError
from crv.model.layouts import FOUND, MOST_CELLS, Delimited, Pattern, Record, Search, Vocabulary
from crv.trace.blanks import BLANKS, ODD_BLANKS
from crv.trace.blocks import BLOCK_BYTES
from crv.trace.formats.csv_labels import Labels, has_labels, with_labels_quoted
from crv.trace.formats.csv_layout import (
    CsvLayout,
    cell_text,
    find_layout,
    mark_row_index,
    split_row,
    usual_layout,
    usual_width,
)
from crv.trace.limits import MOST_EVENT_BYTES, MOST_FIELDS, TOO_LONG, TOO_MANY_CELLS, TOO_WIDE
from crv.trace.names import MOST_REMEMBERED, STAMP, UNNAMED, fold, listed, name_columns
from crv.trace.reading import FileReading
from crv.trace.scanner import RecordSyntax, Scanner, scan_lines
from crv.trace.text import Lines, text_blocks

HEADER_SEARCH_LINES = 1000
HEADER_SEARCH_BYTES = 1 << 20
# The rule under the header of a printed table, Markdown's fence, or Excel's note of the delimiter.
RULE = re.compile(r"[-+:]*---[-+:]*|===+|```\w*|sep=.?")
STAMP_HEADINGS = ("time", "timestamp", "ts", "date", "datetime", "seq", "line", "index", "level")
WITHIN_QUOTES = rb'(?:[^"]++|"")*+'
REMARK = "a # after a value is part of it, and starts no comment"
INNER_ROWS = "a quoted value holds what looks like further rows"

csv.field_size_limit(max(csv.field_size_limit(), MOST_EVENT_BYTES))


def read_csv(
    blocks: Iterator[bytes], reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    lines = Lines(text_blocks(blocks, translate=False))
    try:
        layout, head = _layout(lines, reading)
        above = [next(lines) for _ in range(layout.lines_above)]
        _describe(layout, reading)
        may_have_labels = not layout.header and reading.options.header is None
        is_labelled = may_have_labels and has_labels(head, layout.delimiter, reading)
        layout = layout._replace(events=reading.events)
        layout = layout._replace(width=usual_width(head, layout))
        rows = _Rows(lines, layout, reading, above, Labels(reading) if is_labelled else None)
        if is_labelled:
            reading.slow_cause = "the values have labels"
        yield from rows.events(None if is_labelled else scanner)
    except csv.Error as error:
        raise TraceError(f"bad CSV: {error}", line=lines.number or None) from None


class RowSyntax(RecordSyntax):
    """Describes the rows of a table to a scanner.

    `titles` are the rows above it, as folded. A frame has None, and needs no rule of CSV's.
    The reader is to see the rows that could give it one of the warnings in `doubts`.
    """

    def __init__(
        self,
        layout: CsvLayout,
        reading: FileReading,
        titles: Iterable[tuple[str, ...]] | None = None,
        doubts: Collection[str] = (),
    ) -> None:
        names = Vocabulary(tuple(signature.name for signature in reading.alphabet), fold)
        inner_names = (layout.name_column, names) if INNER_ROWS in doubts else None
        rules = () if titles is None else (ODD_BLANKS, True, inner_names, REMARK in doubts)
        super().__init__(Delimited(layout.delimiter, *rules))
        self._layout = layout
        cells = [*map(fold, layout.header), *(cell for row in titles or () for cell in row)]
        self._headings = {*filter(None, cells), *STAMP_HEADINGS}
        if reading.yields_records:  # The column's text is then no part of a row's shape.
            headings = "|".join(map(re.escape, self._headings))
            noise = Pattern(rf"\A(?:{headings}|[-+:=]+|{RULE.pattern})\Z", re.IGNORECASE)
            self.searches.append(Search(layout.name_column, (noise,)))

    def event(self, record: Record) -> Event | None:
        layout = self._layout
        cells: list[str] = [text for cell, text in record.cells.items() if cell < MOST_CELLS]
        if not any(cells):
            return None
        width = len(cells)
        cells += [""] * (len(layout.header) - width)
        is_noise = self.searches and FOUND in record.findings[0]
        if is_noise or width not in layout.plain_widths(cells[layout.name_column]):
            raise TraceError("the row may be shifted, or a header")
        return cells_event(cells, layout, record.line)

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        fields = enumerate(self._layout.header)
        return {cell: field for cell, field in fields if cell != self._layout.name_column}

    def has_cell_order(self, record: Record) -> bool:
        return True

    def reserved_names(self) -> Sequence[str]:
        return list(self._headings)

    def is_reserved(self, name: str) -> bool:
        return fold(name) in self._headings or not name.strip("-+:=") or bool(RULE.fullmatch(name))


def cells_event(cells: list[str], layout: CsvLayout, line: int) -> Event:
    """Return the event in a row's cells. The name's cell is removed from the list."""
    name = cells.pop(layout.name_column)
    if not (name or layout.may_lack_name):
        message = "this row has values but no event name; --event-field passes over such rows"
        raise TraceError(message, line=line)
    return Event(name or UNNAMED, tuple(cells), layout.fields(), line)


def _layout(lines: Lines, reading: FileReading) -> tuple[CsvLayout, list[str]]:
    """Find the delimiter and the header by looking ahead. Return the lines that were seen, too."""
    head: list[str] = []
    while len(head) < HEADER_SEARCH_LINES and len(lines.block) < HEADER_SEARCH_BYTES:
        if not lines.look_further():
            break
        rows = lines.block.decode().split("\n", HEADER_SEARCH_LINES)[:-1]
        head = [row[:HEADER_SEARCH_BYTES] for row in rows]
        if layout := find_layout(head, reading):
            return layout, head
    return usual_layout(head, reading), head


def _describe(layout: CsvLayout, reading: FileReading) -> None:
    """Record the layout in the facts that `crv stats` shows."""
    delimiter, header, column, above, *_ = layout
    reading.facts["delimiter"] = "tab" if delimiter == "\t" else f"'{delimiter}'"
    reading.facts["header"] = f"line {above}" if above else "none"
    reading.facts["event names"] = f"column {column + 1}"
    if header:
        reading.facts["event names"] += f", {listed([header[column]])}"


def _folded(cells: Iterable[str]) -> tuple[str, ...]:
    """Return a row's cells in a form for comparison, without the empty ones at its end."""
    names = [fold(cell_text(cell)) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


class _HeaderChange(TraceError):
    """A header with other columns. It is never skipped, as the rows after it would be misread."""


class _Rows:
    """Turns the rows below the header into events, skipping comments and repeated headers."""

    def __init__(
        self,
        lines: Lines,
        layout: CsvLayout,
        reading: FileReading,
        above: list[str],
        labels: Labels | None,
    ) -> None:
        self.lines = lines
        self.labels = labels
        # The titles and the header as they are written, which a rotated log has again.
        rows = (split_row([text[:HEADER_SEARCH_BYTES]], layout.delimiter) for text in above)
        self.above = {_folded(cells) for cells in rows}
        self.layout = layout._replace(
            header=reading.renamed(mark_row_index(layout.header, layout.name_column)),
            may_lack_name=reading.options.event_field is not None or reading.yields_records,
        )
        self.reading = reading
        self.known = reading.events
        self.is_first = not layout.header
        self.ordinary: set[str] = set()  # Names that are events in any row.
        self.fields = self.layout.fields()
        self.header = list(map(fold, layout.header))
        self.heading = self.header[layout.name_column] if layout.header else None
        self.doubts = {REMARK, INNER_ROWS} if reading.alphabet else {REMARK}  # Not yet warned of.
        self.syntax = RowSyntax(self.layout, reading, self.above, self.doubts)

    def events(self, scanner: Scanner | None) -> Iterator[Event]:
        lines = self.lines
        while scan_lines(scanner, self.syntax, lines) if scanner else lines.remain():
            if not scanner and lines.offset == 0 and self._is_bare(lines.block):
                yield from self._bare_events()
                continue
            text = next(lines).removeprefix("\ufeff")  # Where files were joined end to end.
            line = lines.number
            try:
                if len(text) > MOST_FIELDS and self._width(text) > MOST_FIELDS:
                    raise TraceError(TOO_WIDE, line=line)
                if "#" in text and self._is_comment(text, line):
                    continue
                delimiter = self.layout.delimiter
                cells = self._quoted(text) if '"' in text else text[:-1].split(delimiter)
            except TraceError as error:
                self.reading.skip_or_raise(error)
                continue
            if '"' in text or " " in text or not text[:-1].isprintable():
                cells = list(map(cell_text, cells))
            if any(cells) and (event := self._unless_noise(cells, line)):
                yield event

    def _is_bare(self, block: bytes) -> bool:
        """Return whether the block has no quotes, comments or padding, and needs only splitting."""
        if len(block) > 4 * BLOCK_BYTES or b'"' in block or b"#" in block:
            return False
        text = block.decode().replace(self.layout.delimiter, ",").replace("\n", ",")
        is_padded = " ," in text or ", " in f",{text}" or not text.isprintable()
        return not is_padded and text.count(",") < MOST_FIELDS

    def _bare_events(self) -> Iterator[Event]:
        first, delimiter = self.lines.number + 1, self.layout.delimiter
        for line, text in enumerate(self.lines.past().split("\n"), first):
            if any(cells := text.split(delimiter)) and (event := self._unless_noise(cells, line)):
                yield event

    def _unless_noise(self, cells: list[str], line: int) -> Event | None:
        """Return the row's event, or None for noise, such as a repeated header, or a bad row."""
        header, column = self.layout.header, self.layout.name_column
        width = len(cells)
        cells += [""] * (len(header) - width)
        name = cells[column]
        try:
            if width != self.layout.width and self.layout.width:
                self._examine_width(cells, width, line)
            if name in self.ordinary:
                del cells[column]
                if self.labels:
                    return self.labels.event(name, cells, line)
                return Event(name, tuple(cells), self.fields, line)
            if self._is_noise(cells, line):
                return None
            if self.labels and name:
                return self.labels.event(name, cells[1:], line)
            return cells_event(cells, self.layout, line)
        except _HeaderChange:
            raise
        except TraceError as error:
            self.reading.skip_or_raise(error)
            return None

    def _examine_width(self, cells: list[str], width: int, line: int) -> None:
        """Refuse a row whose odd number of cells has moved its name, and warn of moved values."""
        column, surplus = self.layout.name_column, width - self.layout.width
        if self.known.find(cells[column]) is None:
            start, end = sorted((column, column + surplus))
            for at in range(max(start, 0), min(end + 1, width)):
                if self.known.find(cells[at]) is not None and _folded(cells) not in self.above:
                    cure = "quote a value that has the delimiter" if surplus > 0 else "add the cell"
                    message = (
                        f"this row has {width} cells, not {self.layout.width}, so the name "
                        f"'{cells[at]}' is in column {at + 1}, not {column + 1}; {cure}"
                    )
                    if column:
                        raise TraceError(message, line=line)
                    if not cells[0][:1].isdigit():  # Matching has its own warning for a number.
                        self.reading.warn(f"passed over: {message}", line)
        elif surplus > 0 and any(all(pair) for pair in pairwise(cells[column + 1 :])):
            self.reading.warn(TOO_MANY_CELLS, line)

    def _is_noise(self, cells: list[str], line: int) -> bool:
        """Return whether a row is no event. Remember the names that are events in any row."""
        column = self.layout.name_column
        name = cells[column]
        is_known = self.known.find(name) is not None
        may_be_above = (
            fold(name) == self.heading if is_known else name or not self.layout.may_lack_name
        )
        if may_be_above and _folded(cells) in self.above:
            return True
        if not is_known:
            if (name.startswith("#") and not column) or RULE.fullmatch("".join(cells)):
                return True
            if self._is_header(names := list(map(fold, cells))):
                if _folded(names) != _folded(self.header):
                    message = "a second header, with other columns than the first"
                    raise _HeaderChange(f"{message}; if that is a title, give --header", line=line)
                return True
            if self.is_first and (" " in name or name_columns([name])):
                self.reading.warn(
                    f"{listed([name])} counts as an event; "
                    "a title needs a # before it, a header --header, and a text log --pattern",
                    line,
                )
        self.is_first = False
        has_room = len(self.ordinary) < MOST_REMEMBERED and len(name) < MOST_REMEMBERED
        if has_room and name[:1].isalpha() and not self._may_head(fold(name)):
            self.ordinary.add(name)
        return False

    def _is_header(self, names: list[str]) -> bool:
        """Return whether the row repeats the header, perhaps reordered, as in concatenated logs."""
        return self.heading in names and self._may_head(names[self.layout.name_column])

    def _may_head(self, name: str) -> bool:
        """Return whether this text, in the column of event names, could be a heading."""
        return bool(name and (name in self.header or re.search(STAMP, name)))

    def _width(self, text: str) -> int:
        """Count a row's delimiters without splitting it, which takes thirty times its size."""
        delimiter = re.escape(self.layout.delimiter)
        cells = re.finditer(rf'(?:[^"{delimiter}]++|"[^"]*+"?)*+({delimiter})?', text)
        return sum(bool(cell[1]) for cell in islice(cells, MOST_FIELDS + 1))

    def _is_comment(self, text: str, line: int) -> bool:
        if not text.lstrip(BLANKS).startswith("#"):
            if " # " in text.rpartition(self.layout.delimiter)[2] and '"' not in text:
                self._warn(REMARK, line)
            return False
        cells = split_row([text], self.layout.delimiter)
        column = self.layout.name_column
        if 0 < column < len(cells) and self.known.find(cells[column]) is not None:
            message = (
                "this is a comment or an event that starts with #: remove it, or quote the cell"
            )
            raise TraceError(message, line=line)
        return True

    def _warn(self, doubt: str, line: int) -> None:
        """Give a warning, and leave further such rows to the scanner."""
        if doubt in self.doubts:
            self.doubts.remove(doubt)
            self.reading.warn(doubt, line)
            self.syntax = RowSyntax(self.layout, self.reading, self.above, self.doubts)

    def _is_event(self, text: str) -> bool:
        cells, column = text.split(self.layout.delimiter), self.layout.name_column
        return max(column, 1) < len(cells) and self.known.find(cells[column]) is not None

    def _quoted(self, text: str) -> list[str]:
        """Return the cells of a row that has quotes, reading on while a quote is open."""
        lines, delimiter = self.lines, self.layout.delimiter
        text = lines.as_written(with_labels_quoted(text, delimiter) if self.labels else text)
        line, taken = lines.number, [text]

        def further() -> Iterator[str]:
            length, width = len(text.encode()), self._width(text)
            while more := lines.past(WITHIN_QUOTES):
                taken.append(lines.as_written(more))
                length += len(more.encode())
                if (width := width + self._width('"' + more)) > MOST_FIELDS:
                    raise TraceError(TOO_WIDE, line=line)
                if length > MOST_EVENT_BYTES:
                    raise TraceError(f"a quote opens in this row, and {TOO_LONG}", line=line)
                yield taken[-1]
            raise TraceError("a quote opens in this row and is never closed", line=line)

        try:
            cells = split_row(chain([text], further()), delimiter)
            if len(taken) > 1:  # Two stray quotes would swallow the rows between them.
                split_row(taken, delimiter, strict=True)
        except (csv.Error, TraceError) as error:
            lines.put_back("".join(taken[1:]))  # Only the row's first line is known to be bad.
            if isinstance(error, TraceError):
                raise
            raise TraceError("a quote opens in this row and is not closed", line=line) from None
        if any(cell[:1] not in ' "' and cell.lstrip(BLANKS).startswith('"') for cell in cells):
            message = "a tab or a no-break space stands before a quoted value; remove it"
            raise TraceError(message, line=line)
        inner = re.split("[\r\n]+", "".join(taken), maxsplit=100)[1:-1] if taken[1:] else ()
        if any(map(self._is_event, inner)):
            self._warn(INNER_ROWS, line)
        return cells
