"""This module detects a file's format from its content, and calls that format's reader."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

from crv.model import Event, TraceError
from crv.trace.blocks import BLOCK_BYTES, decompressed, peek
from crv.trace.formats import FORMATS
from crv.trace.lookalikes import warn_of_lookalikes
from crv.trace.options import TraceOptions
from crv.trace.reading import FileReading
from crv.trace.scanner import Scanner
from crv.trace.text import UTF8, as_utf8

# A byte order mark, blanks and comments.
FILLER = rb"(?:\xef\xbb\xbf)?(?:\s++|(?:#|//)[^\n]*+\n)*+"
KEYED = rb'\[?\s*\{\s*"([^"]*)"\s*:\s*\{[^[{}]*\}'
# Lines of JSON after a banner or half a record.
JSON_AFTER_TEXT = rb'(?:[^\n]*+\n){1,100}?\{ ?"[^"\n]++" ?:[^\n]*\}\r?\n'
# How text starts in the encodings that have NUL bytes: with a byte order mark, or else with ASCII.
WIDE_ENCODINGS = {
    "utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "utf-16-le": rb"(?:[\t-~]\0){2}",
    "utf-16-be": rb"(?:\0[\t-~]){2}",
    "utf-32-le": rb"[\t-~]\0\0\0[\t-~]",
    "utf-32-be": rb"\0\0\0[\t-~]\0",
}


def read_file(
    path: str,
    blocks: Iterator[bytes],
    is_regular: bool,
    reading: FileReading,
    offered: TraceOptions | None,
    scanner: Scanner | None,
) -> Iterator[Event]:
    """Return the events of one file, after detecting its compression and format.

    A regular file may also be read by its path. `offered` is a benchmark's mapping. The user's
    options override it, and most of it is ignored for a file in one of the competition's own forms.
    """
    stated = reading.options
    compression, blocks = decompressed(blocks)
    head, blocks = peek(blocks, lambda head: len(head) >= 4 or b"\n" in head)
    binary_format = _format_starting(head, is_binary=True)
    encoding = stated.encoding or (offered and offered.encoding)
    if not binary_format:
        blocks = _as_text(path, blocks, encoding or None, reading)
    head, blocks = peek(blocks, _shows_format)
    if offered and _format(path, head) in ("json", "xml"):
        head, blocks = peek(blocks, _shows_shape)
    format = binary_format or _format(path, head)
    if format == "csv" and stated.skip_bad_lines and re.match(JSON_AFTER_TEXT, head):
        format = "json"
    if offered:
        reading.options = stated.over(_applicable(offered, stated, format, head, reading))
    options = reading.options
    format = options.trace_format or ("text" if options.is_text else format)
    reading.head, reading.is_live = b"" if binary_format else head, not is_regular
    reading.facts["format"] = ", ".join(filter(None, (format, compression, encoding)))
    if not head:
        return iter(())
    _refuse_unheeded_options(stated, format)
    if is_regular and not compression:
        reading.seekable_path = path
    return map_records(partial(_read_as, format, blocks), reading, scanner)


def map_records(
    read: Callable[[FileReading, Scanner | None], Iterator[Event]],
    reading: FileReading,
    scanner: Scanner | None,
) -> Iterator[Event]:
    """Call a reader, and make events of its records if the options ask for that."""
    if not reading.options.maps_records:
        return read(reading, scanner)
    from crv.trace.mapped_syntax import MappedScanner
    from crv.trace.records import RecordMapper

    reading.yields_records = True
    mapper = RecordMapper(reading)
    if cause := mapper.slow_cause():
        reading.slow_cause, scanner = cause, None
    return mapper.events(read(reading, MappedScanner(scanner, mapper) if scanner else None))


def _as_text(
    path: str, blocks: Iterator[bytes], encoding: str | None, reading: FileReading
) -> Iterator[bytes]:
    """Return the blocks as UTF-8, without bad lines if those are to be skipped.

    XML is left as it is unless an encoding is given, since it declares its own.
    """
    if not encoding:
        head, blocks = peek(blocks, _shows_format)
        is_xml = _format(path, head) == "xml" and not reading.options.is_text
        if is_xml:
            return blocks
        for name, start in WIDE_ENCODINGS.items():
            if re.match(start, head):
                raise TraceError(f"this text is in {name[:6].upper()}; give --encoding {name}")
    if reading.options.skip_bad_lines:
        from crv.trace.bad_lines import without_bad_lines

        return without_bad_lines(blocks, encoding or UTF8, reading)
    return as_utf8(blocks, encoding) if encoding else blocks


def _refuse_unheeded_options(stated: TraceOptions, format: str) -> None:
    if stated.pattern_field:  # The patterns then search the records of any format.
        stated = stated._replace(patterns=())
    for option in (option for other in FORMATS.values() for option in other.options):
        if getattr(stated, option) not in (None, ()) and option not in FORMATS[format].options:
            flag = option.replace("_", "-").replace("paths", "path").replace("patterns", "pattern")
            raise TraceError(f"--{flag} is not for {format}; see --trace-format")


def _read_as(
    format: str, blocks: Iterator[bytes], reading: FileReading, scanner: Scanner | None
) -> Iterator[Event]:
    """Import the format's reader, and return the events that it reads."""
    entry, paths, field = FORMATS[format], reading.options.event_paths, reading.options.event_field
    reader = entry.reader
    if paths and entry.nested_reader:
        reader = entry.nested_reader
        reading.facts["events"] = ", ".join(paths)
        reading.facts["event names"] = f"the field '{field}'" if field else "the paths"
    if not entry.is_binary:
        blocks = warn_of_lookalikes(blocks, reading)
    module, function = reader.split(".")
    read = getattr(import_module(f"crv.trace.formats.{module}"), function)
    events: Iterator[Event] = read(blocks, reading, scanner)
    return events


def _start(head: bytes) -> bytes:
    """Return the bytes after any byte order mark, blanks and comments."""
    return re.sub(FILLER, b"", head, count=1)


def _shows_format(head: bytes) -> bool:
    """Return whether these first bytes are enough to detect the format."""
    is_undecided = re.fullmatch(
        rb"(?:(?:>[^<\n]*<\s*)*[<@\xef\xbb]*|\[[\s[]*|[#/][^\n]*)", _start(head)
    )
    return not is_undecided or len(head) > BLOCK_BYTES


def _shows_shape(head: bytes) -> bool:
    """Return whether these first bytes are enough to tell standard JSON or XML from nested.

    Waiting for the first object or the second element to end delays no verdict.
    """
    return b"}" in head or head.count(b"</") > 1 or len(head) > BLOCK_BYTES


def _format(path: str, head: bytes) -> str:
    """Return the format of a text file, judged by its first bytes.

    The file's ending only chooses which reader explains a broken file.
    """
    start = _start(head)
    ending = re.sub(r"\.(gz|zst)$", "", path.lower()).rpartition(".")[2]
    if format := _format_starting(start, is_binary=False):
        return format
    if ending == "xml" and b"<\0" in head[:4]:
        return "xml"
    return "json" if ending == "json" and start[:1] == b"[" else "csv"


def _format_starting(start: bytes, is_binary: bool) -> str | None:
    """Return the binary or text format whose files start with these bytes, if there is one."""
    for name, entry in FORMATS.items():
        if entry.is_binary == is_binary and entry.start and re.match(entry.start, start):
            return name
    return None


def _applicable(
    offered: TraceOptions, stated: TraceOptions, format: str, head: bytes, reading: FileReading
) -> TraceOptions:
    """Return the part of a benchmark's mapping that applies to this file."""
    start = _start(head)
    keyed = re.match(KEYED, start)
    is_keyed = keyed and reading.events.find(keyed[1].decode(errors="replace")) is not None
    is_standard = re.match(FORMATS[format].standard_start, start, re.IGNORECASE | re.MULTILINE)
    if is_standard or is_keyed or stated.patterns or stated.is_text or stated.event_paths:
        return TraceOptions(encoding=offered.encoding, fields=offered.fields)
    return offered._replace(patterns=()) if stated.trace_format not in (None, "text") else offered
