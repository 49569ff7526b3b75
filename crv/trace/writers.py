"""This module writes events to a trace file, in the standard form of each format."""

import csv
import gzip
import io
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import orjson
from lxml import etree

from crv.model import Signature, TraceError
from crv.model.times import NUMERAL, read_time
from crv.trace.blanks import BLANKS
from crv.trace.formats import monpoly_format, xml_parser
from crv.trace.names import EVENT, MOST_REMEMBERED, TIME, fold, placeholders, time_column

Fields = tuple[str, ...]
Row = tuple[str, Fields, Sequence[str]]  # An event's name, fields and values.
Spelling = Callable[[Row], bytes]
Column = tuple[str, int]  # A field, and how many of that name come before it in an event.

MOST_COLUMNS = 10_000
ORDERING_SHAPES = 200  # The order of a table's columns follows so many tuples of fields.
PARQUET_PART_BYTES = 1 << 23  # In memory at a time.
FORMULA_SIGNS = "-=+@\uff0b\uff0d\uff1d\uff20"
NEEDS_CARE = re.compile(rf"(?:^|\0)[{FORMULA_SIGNS}{BLANKS}]|[{BLANKS}](?:\0|$)")

# XML text with markup or a carriage return in it, or with a blank at either end.
NEEDS_ESCAPE = re.compile(rf"[&<>\r]|\A[{xml_parser.BLANKS}]|[{xml_parser.BLANKS}]\Z")
STAMP = re.compile(r"([0-9]+)(\.[0-9]*)?")
MONPOLY_WORD = re.compile(r"[\w\[\]/:.!-]+", re.ASCII)


class TextForm(NamedTuple):
    """Describes a format in which each row has a spelling of its own."""

    head: bytes
    spell: Spelling
    tail: bytes = b""
    separator: bytes = b""  # Each spelling starts with this, which the first row does without.


def write_rows(
    path: str,
    shapes: Sequence[Fields],
    rows: Iterable[Row],
    format: str,
    compression: str | None,
    spelled: Callable[[Spelling], Iterator[bytes]] | None = None,
) -> None:
    """Write the rows to a file.

    `shapes` lists their tuples of field names, most important first. `spelled` is a faster way to
    get their text.
    """
    spelled = spelled or (lambda spell: map(spell, rows))
    if format in WRITERS:
        form = WRITERS[format](shapes)
        write_texts(path, form, spelled(form.spell), compression)
        return
    with open_output(path, compression) as stream:
        if format == "parquet":
            _write_parquet(stream, shapes, spelled, os.path.dirname(path))
        else:
            stream.writelines(map(_utf8, _monpoly_text(shapes, rows)))


def write_texts(path: str, form: TextForm, texts: Iterable[bytes], compression: str | None) -> None:
    """Write a file of rows that have been spelled already."""
    rest = filter(None, texts)
    with open_output(path, compression) as stream:
        stream.write(form.head + next(rest, b"").removeprefix(form.separator))
        stream.writelines(rest)
        stream.write(form.tail)


@contextmanager
def open_output(path: str, compression: str | None) -> Iterator[Any]:
    """Open a file for writing bytes, which are compressed if that is asked for."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(open(path, "wb"))
        if compression == "gzip":
            # With no name and no time in the header, the bytes can be reproduced.
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        elif compression == "zstd":
            import zstandard

            compressor = zstandard.ZstdCompressor(write_checksum=True)
            stream = stack.enter_context(compressor.stream_writer(stream, closefd=False))
        yield stack.enter_context(io.BufferedWriter(stream)) if compression else stream


def field_names(alphabet: Sequence[Signature]) -> dict[str, Fields]:
    """Return each event's field names, with `argN` for an unnamed value.

    If the names would be misread, as `event` would, or `X` beside `x`, all values are numbered.
    """
    numbered = {s.name: placeholders(s.arity) for s in alphabet}
    named = {
        s.name: tuple(name or n for name, n in zip(s.fields, numbered[s.name], strict=True))
        for s in alphabet
        if s.fields
    }
    names = {EVENT, *(name for fields in (numbered | named).values() for name in fields)}
    clash = len(set(map(fold, names))) < len(names) or any(EVENT in f for f in named.values())
    return numbered if clash else numbered | named


class ColumnTable:
    """Assigns a column to each field, for CSV and Parquet.

    Columns come in order of first mention, but keep each event's own order where that is possible.
    """

    def __init__(self, shapes: Sequence[Fields]) -> None:
        every = dict.fromkeys(column for fields in shapes for column in numbered_columns(fields))
        if len(every) > MOST_COLUMNS:
            raise TraceError(f"a table of {len(every):,} columns is too wide; write JSON or XML")
        pending = [
            numbered_columns(fields) for fields in shapes[:ORDERING_SHAPES] if 0 < len(fields) < 200
        ]
        ordered: list[Column] = []
        while pending and len(ordered) < 1000:
            later = {column for columns in pending for column in columns[1:]}
            ordered.append(next((c[0] for c in pending if c[0] not in later), pending[0][0]))
            pending = [rest for own in pending if (rest := [c for c in own if c != ordered[-1]])]
        self.numbers = {column: n + 1 for n, column in enumerate(dict.fromkeys([*ordered, *every]))}
        self.header = [EVENT, *(field for field, _ in self.numbers)]
        self.places = lru_cache(MOST_REMEMBERED)(self._places)

    def _places(self, fields: Fields) -> list[int]:
        return [self.numbers[column] for column in numbered_columns(fields)]

    def cells(self, row: Row) -> list[str]:
        """Return the row's name and values, spread over the columns."""
        name, fields, values = row
        cells = [name] + [""] * (len(self.header) - 1)
        for place, value in zip(self.places(fields), values, strict=True):
            cells[place] = value
        return cells


def numbered_columns(fields: Fields) -> list[Column]:
    """Return each field, with how many of its name come before it."""
    counts = Counter[str]()
    columns = []
    for field in fields:
        columns.append((field, counts[field]))
        counts[field] += 1
    return columns


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _csv_form(shapes: Sequence[Fields]) -> TextForm:
    table = ColumnTable(shapes)
    # The writer quotes a carriage return only if that is part of its own line ending.
    file = SimpleNamespace(write=lambda text: _utf8(text[:-2]) + b"\n")
    line = csv.writer(file, lineterminator="\r\n").writerow

    def spell(row: Row) -> bytes:
        cells = table.cells(row)
        text: bytes = line(map(_cell, cells) if NEEDS_CARE.search("\0".join(cells)) else cells)
        return text

    return TextForm(line(map(_cell, table.header)), spell)


def _cell(text: str) -> str:
    """Escape a CSV cell, so that its blanks survive and no spreadsheet takes it for a formula.

    A leading space marks text for a spreadsheet, and readers of traces drop it.
    """
    if text != text.strip(BLANKS):
        return '="' + text.replace('"', '""') + '"'
    return f" {text}" if NEEDS_CARE.match(text) and not re.fullmatch(NUMERAL, text) else text


def _json_spelling(start: bytes, end: bytes) -> Spelling:
    """Return the spelling of an event as a JSON object, between `start` and `end`.

    Every value is a string, so a number keeps its spelling. The values fill a template, because
    a dict would lose a repeated field, and building one for each event is slower.
    """

    @lru_cache(MOST_REMEMBERED)
    def template(name: str, fields: Fields) -> bytes:
        event, *keys = (_json_string(text).replace(b"%", b"%%") for text in (name, *fields))
        members = b", ".join(key + b": %b" for key in keys)
        return b'%b{"name": %b, "fields": {%b}}%b' % (start, event, members, end)

    def spell(row: Row) -> bytes:
        name, fields, values = row
        try:
            strings = tuple(map(orjson.dumps, values))
        except orjson.JSONEncodeError:
            strings = tuple(map(_json_string, values))
        return template(name, fields) % strings

    return spell


def _json_string(text: str) -> bytes:
    try:
        return orjson.dumps(text)
    except orjson.JSONEncodeError:  # It refuses half a surrogate pair, which JSON can hold.
        return json.dumps(text).encode()


def _json_lines_form(shapes: Sequence[Fields]) -> TextForm:
    return TextForm(b"", _json_spelling(b"", b"\n"))


def _json_form(shapes: Sequence[Fields]) -> TextForm:
    return TextForm(b"[", _json_spelling(b",\n", b""), b"\n]\n", b",")


def _xml_element(tag: str, text: str) -> str:
    """Return an element that holds the text. lxml serialises it, unless the text is plain."""
    if NEEDS_ESCAPE.search(text):
        element = etree.Element(tag)
        if text != text.strip(xml_parser.BLANKS):
            element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        # lxml refuses what XML cannot hold. Reading the draft back will locate that value.
        with suppress(ValueError):
            element.text = text
            return etree.tostring(element, encoding="unicode")
    return f"<{tag}>{text}</{tag}>"


def _xml_form(shapes: Sequence[Fields]) -> TextForm:
    """Spell the events through templates. A tree for each event would take four times as long."""

    @lru_cache(MOST_REMEMBERED)
    def template(name: str, fields: Fields) -> str:
        name, *keys = (_xml_element("name", text).replace("%", "%%") for text in (name, *fields))
        return f"<event>{name}{''.join(f'<field>{key}%s</field>' for key in keys)}</event>\n"

    def spell(row: Row) -> bytes:
        name, fields, values = row
        return _utf8(template(name, fields) % tuple([_xml_element("value", v) for v in values]))

    return TextForm(b"<log>\n", spell, b"</log>\n")


def _word(text: str) -> str:
    """Return a name or a value as MonPoly spells it, in quotes if it needs them."""
    if MONPOLY_WORD.fullmatch(text):
        return text
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _monpoly_text(shapes: Sequence[Fields], rows: Iterable[Row]) -> Iterator[str]:
    """Yield a MonPoly log in pieces. An event without a time gets the previous timestamp.

    If no event has a time, each is stamped with its number.
    """
    declared: dict[str, Fields] = {}
    columns = lru_cache(MOST_REMEMBERED)(lambda fields: time_column(fields, None))
    is_timed = any(columns(fields) is not None for fields in shapes)
    stamp, latest = None, 0
    for number, (name, fields, values) in enumerate(rows, 1):
        column = columns(fields)
        time = read_time(values[column]) if column is not None else None
        latest = max(latest, int(time or 0)) if is_timed else number
        text = str(latest)
        own = STAMP.fullmatch(values[-1]) if fields[-1:] == (TIME,) else None
        if own and own[1] == text:
            text, fields, values = values[-1], fields[:-1], values[:-1]
        if text != stamp:
            yield f"{'' if stamp is None else chr(10)}@{text}"
            stamp = text
        if fields != (declared[name] if name in declared else placeholders(len(fields))):
            declared[name] = fields
            yield f" {monpoly_format.FIELDS}{json.dumps([name, *fields])}\n "
        yield f" {_word(name)}({', '.join(map(_word, values))})"
    yield "\n"


def _write_parquet(
    stream: IO[bytes],
    shapes: Sequence[Fields],
    spelled: Callable[[Spelling], Iterator[bytes]],
    folder: str,
) -> None:
    """Write Parquet in bounded memory, by way of temporary files in the folder."""
    import polars as pl

    table = ColumnTable(shapes)
    if twice := [name for name, count in Counter(table.header).items() if count > 1]:
        raise TraceError(f"Parquet cannot hold two columns '{twice[0]}'; write JSON or XML")
    schema = dict.fromkeys(table.header, pl.String)
    texts = spelled(partial(_quoted_line, table))
    with tempfile.TemporaryDirectory(dir=folder or None) as parts, _system_errors():
        paths: list[str] = []
        while (batch := _joined(texts, PARQUET_PART_BYTES)) or not paths:
            paths.append(os.path.join(parts, str(len(paths))))
            part = (
                pl.read_csv(batch, has_header=False, schema=schema)
                if batch
                else pl.DataFrame(schema=schema)
            )
            part.write_parquet(paths[-1])
        pl.scan_parquet(paths, glob=False, hive_partitioning=False).sink_parquet(stream)


def _quoted_line(table: ColumnTable, row: Row) -> bytes:
    """Spell a row as a line of CSV for polars, with each value in quotes, and nothing for none."""
    cells = (cell and '"' + cell.replace('"', '""') + '"' for cell in table.cells(row))
    try:
        return (",".join(cells) + "\n").encode()
    except UnicodeError:
        raise TraceError("Parquet cannot hold half a surrogate pair; write JSON") from None


def _joined(texts: Iterator[bytes], least: int) -> bytes:
    """Join the next texts, until they have this length or there are no more."""
    joined = bytearray()
    while len(joined) < least and (text := next(texts, b"")):
        joined += text
    return bytes(joined)


@contextmanager
def _system_errors() -> Iterator[None]:
    """Raise the system's error, such as a full disk, which polars only quotes in one of its own."""
    try:
        yield
    except Exception as error:
        if number := re.search(r"\(os error ([0-9]+)\)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from None
        raise


# The formats with a TextForm. A key is the value of --format, and a file's ending.
WRITERS = {"csv": _csv_form, "json": _json_form, "jsonl": _json_lines_form, "xml": _xml_form}
OUTPUT_FORMATS = (*WRITERS, "monpoly", "parquet")
