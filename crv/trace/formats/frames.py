"""This module reads Parquet files and polars frames. Rows are events, and columns are as in CSV."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO

import polars as pl

from crv.model import Event, Signature, TraceError
from crv.trace.formats.csv_format import RowSyntax, cells_event
from crv.trace.formats.csv_layout import CsvLayout, column_of_names, mark_row_index
from crv.trace.formats.frame_text import column_texts
from crv.trace.limits import MOST_EVENT_BYTES, TOO_LONG
from crv.trace.names import METADATA, TIME_HEADINGS, Names, field_key, fold, name_columns, resembles
from crv.trace.reading import FileReading
from crv.trace.scanner import Scanner

BATCH_ROWS = 1 << 17
SCAN_ROWS = 1 << 12  # Rows that a scanner gets at a time.
DELIMITER = "\x1f"
ODD = r'["\n\r\x00\x1f]|^[ \t]|[ \t]$'  # What would not read back from a plain CSV row.
MAGIC = b"PAR1"  # A Parquet file starts and ends with this.
# Without this variable polars refuses a whole file for one zone that it lacks, such as +05:30.
ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
CONTEXT_HEADINGS = ("place", "location", "test", "thread")  # A witness shows these.


def read_parquet(
    blocks: Iterator[bytes], reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    """Yield the events of a Parquet file.

    A stream is saved first, as Parquet is read from its end.
    """
    path = reading.seekable_path
    with open(path, "rb") if path else _saved(blocks) as file:
        file.seek(-len(MAGIC), os.SEEK_END)
        if file.read() != MAGIC:
            raise TraceError("the table is cut off, damaged or unreadable: it has no footer")
        frame = pl.scan_parquet(os.path.abspath(file.name), glob=False, hive_partitioning=False)
        yield from read_frame(frame, reading, scanner)


def read_frame(
    frame: pl.DataFrame | pl.LazyFrame, reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    """Yield an event for each row of the frame that the scanner does not consume."""
    with _using_polars():
        yield from _events(frame.lazy(), reading, scanner)


@contextmanager
def _saved(blocks: Iterator[bytes]) -> Iterator[IO[bytes]]:
    """Yield a temporary file that holds the blocks."""
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(blocks)
            file.flush()
            yield file
    except OSError as error:
        raise TraceError(f"cannot save the table in a temporary file: {error.strerror}") from None


@contextmanager
def _using_polars() -> Iterator[None]:
    """Let polars accept any time zone, and turn its failures into a TraceError."""
    is_ours = ANY_ZONE not in os.environ
    os.environ.setdefault(ANY_ZONE, "1")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        is_damaged = "out of specification" in cause.lower()
        problem = "the table is damaged" if is_damaged else "polars cannot read the table"
        raise TraceError(f"{problem}: {cause}") from None
    finally:
        if is_ours:
            os.environ.pop(ANY_ZONE, None)


def _events(frame: pl.LazyFrame, reading: FileReading, scanner: Scanner | None) -> Iterator[Event]:
    schema = frame.collect_schema()
    columns = [
        c for at, name in enumerate(schema) for c in column_texts(name, pl.nth(at), schema[name])
    ]
    if not columns:
        return
    header = tuple(name for name, _ in columns)
    column = column_of_names(header, reading)
    if any(fold(name) == "fields" and schema[name] == pl.Struct for name in schema):
        # The competition's JSON, as polars reads it.
        inner = [fold(name).startswith("fields.") for name in header]
        header = tuple(n[7:] if i else METADATA + n for n, i in zip(header, inner, strict=True))
    reading.facts["event names"] = f"column {column + 1}, '{columns[column][0]}'"
    header = reading.renamed(mark_row_index(header, column))
    may_lack_name = bool(reading.options.event_field) or reading.yields_records
    layout = CsvLayout(DELIMITER, header, column, 0, may_lack_name)
    texts = [text.fill_null("").alias(str(at)) for at, (_, text) in enumerate(columns)]
    if len(kept := _needed_columns(layout, reading)) < len(header):
        reading.reread = partial(_reread, frame.select(texts), layout)
        header, texts = tuple(header[at] for at in kept), [texts[at] for at in kept]
        layout = layout._replace(header=header, name_column=kept.index(column))
    done, syntax = 0, RowSyntax(layout, reading)
    syntax.refusal = "a value has a quote or a line break, or starts or ends with a blank"
    for batch in _batches(frame, texts):
        for lot, lines in _slices(batch):
            block = (lines.str.join("\n").item() + "\n").encode()
            rows: list[tuple[str, ...]] = []
            at = offset = taken = 0
            while at < lot.height:
                if scanner:
                    if (place := scanner.scan(syntax, block, offset, done + at + 1)) is None:
                        return
                    offset, at = place.offset, place.line - done - 1
                    if at == lot.height:
                        break
                    offset = block.index(b"\n", offset) + 1
                if (taken := taken + 1) == 16:  # Many rows are cheaper at once.
                    rows = lot.rows()
                cells = list(rows[at] if rows else lot.row(at))
                at += 1
                try:
                    if sum(map(len, cells)) > MOST_EVENT_BYTES:
                        raise TraceError(TOO_LONG, line=done + at)
                    event = cells_event(cells, layout, done + at) if any(cells) else None
                except TraceError as error:
                    reading.skip_or_raise(error)
                    continue
                if event:
                    yield event
            done += lot.height


def _needed_columns(layout: CsvLayout, reading: FileReading) -> list[int]:
    """Return the columns on which a check may depend: all, if any value binds by position."""
    header, options, signatures = layout.header, reading.options, reading.needed
    likely_names = name_columns(header)
    is_name_sure = options.event_field or layout.name_column in likely_names
    if signatures is None or reading.yields_records or not is_name_sure:
        return list(range(len(header)))
    if not all(_binds_by_name(signature, layout.fields()) for signature in signatures):
        return list(range(len(header)))
    names = [name for s in signatures for name in (*s.fields, *s.extras, *s.lists) if name]
    names += [name for pair in (*options.fields, *options.time_format) for name in pair]
    names += [*TIME_HEADINGS, *CONTEXT_HEADINGS, options.time_field or ""]
    wanted = tuple(f"{field_key(name)}." for name in names)  # With the parts of a struct.
    optional = [s.fields[place] or "" for s in signatures for place in s.optional]
    return [
        at
        for at, heading in enumerate(header)
        if at in (layout.name_column, *likely_names)
        or heading.startswith(METADATA)
        or f"{field_key(heading)}.".startswith(wanted)
        or any(resembles(heading, name) for name in optional)  # It may get a warning.
    ]


def _binds_by_name(signature: Signature, fields: Sequence[str]) -> bool:
    """Return whether a signature is sure to take no value of these fields by its position."""
    found = set(map(Names(signature.fields).find, fields)) - {None}
    named = sum(name is not None for name in signature.fields)
    return not signature.arity or (bool(found) and (signature.declared or len(found) == named))


def _reread(texts: pl.LazyFrame, layout: CsvLayout, line: int) -> Event:
    """Return the event in the row of this number, with all its columns."""
    with _using_polars():
        return cells_event(list(texts.slice(line - 1, 1).collect().row(0)), layout, line)


def _batches(frame: pl.LazyFrame, texts: list[pl.Expr]) -> Iterator[pl.DataFrame]:
    """Yield the rows as text, and then make sure that those were all.

    If one of polars' threads panics, the batches end as though the table did.
    """
    count = 0
    for batch in frame.select(texts).collect_batches(chunk_size=BATCH_ROWS):
        count += batch.height
        yield batch
    if count != (total := frame.select(pl.len()).collect().item()):
        raise TraceError(f"polars could read only {count:,} of the table's {total:,} rows")


def _slices(batch: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Split a batch into slices of bounded size, each with its rows as lines for a scanner.

    The size is checked first: a table stores a repeated value once, but each line has a copy.
    """
    lengths = pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))
    if batch.select(lengths.sum()).item() <= MOST_EVENT_BYTES:
        lines = batch.select(_line()).to_series()
        for start in range(0, batch.height, SCAN_ROWS):
            yield batch.slice(start, SCAN_ROWS), lines.slice(start, SCAN_ROWS)
    elif batch.height == 1:
        yield batch, pl.Series(['"'])
    else:
        yield from _slices(batch.head(batch.height // 2))
        yield from _slices(batch.slice(batch.height // 2))


def _line() -> pl.Expr:
    """Return an expression that joins a row into a line for a scanner.

    A row that would not read back becomes a lone quote, which the scanner leaves to the reader.
    """
    is_odd = pl.any_horizontal(pl.all().str.contains(ODD))
    return pl.when(is_odd).then(pl.lit('"')).otherwise(pl.concat_str(pl.all(), separator=DELIMITER))
