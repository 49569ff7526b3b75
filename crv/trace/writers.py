"""Events to a trace file, in the standard form of each format."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from html import escape
from typing import IO, TextIO

from crv.model import Signature
from crv.trace.names import fold

Events = Iterable[tuple[str, Sequence[str]]]
Fields = dict[str, list[str]]


def write_trace(
    path: str, alphabet: Sequence[Signature], events: Events, format: str, compress: bool
) -> None:
    with ExitStack() as stack:
        stream: IO[bytes] | gzip.GzipFile = stack.enter_context(open(path, "wb"))
        if compress:  # With no name and no time in the header, the bytes can be reproduced.
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        file = stack.enter_context(io.TextIOWrapper(stream, "utf-8", newline=""))
        WRITERS[format](file, _field_names(alphabet), events)


def _field_names(alphabet: Sequence[Signature]) -> Fields:
    """Values that have no name are numbered. So are all, if the names would be misread."""
    numbered = {s.name: [f"arg{i + 1}" for i in range(s.arity)] for s in alphabet}
    named = {
        s.name: [name or number for name, number in zip(s.fields, numbered[s.name], strict=True)]
        for s in alphabet
        if s.fields
    }
    names = {"event", *(name for fields in (numbered | named).values() for name in fields)}
    clash = len(set(map(fold, names))) < len(names) or any("event" in f for f in named.values())
    return numbered if clash else numbered | named


def _columns(fields: Fields) -> list[str]:
    """In order of first mention, but with each event's fields in their own order if possible."""
    pending = [list(names) for names in fields.values() if names]
    columns: list[str] = []
    while pending:
        heads = [names[0] for names in pending]
        free = (head for head in heads if not any(head in names[1:] for names in pending))
        columns.append(next(free, heads[0]))
        pending = [rest for names in pending if (rest := [n for n in names if n != columns[-1]])]
    return columns


def _write_csv(file: TextIO, fields: Fields, events: Events) -> None:
    header = ["event", *_columns(fields)]
    places = {event: [header.index(name) for name in names] for event, names in fields.items()}
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    for event, values in events:
        row = [event] + [""] * (len(header) - 1)
        for place, value in zip(places[event], values, strict=True):
            row[place] = value
        writer.writerow(row)


def _object(event: str, fields: Fields, values: Sequence[str]) -> str:
    return json.dumps({"name": event, "fields": dict(zip(fields[event], values, strict=True))})


def _write_json_lines(file: TextIO, fields: Fields, events: Events) -> None:
    file.writelines(_object(event, fields, values) + "\n" for event, values in events)


def _write_json(file: TextIO, fields: Fields, events: Events) -> None:
    file.write("[")
    for number, (event, values) in enumerate(events):
        file.write((",\n" if number else "\n") + _object(event, fields, values))
    file.write("\n]\n")


def _write_xml(file: TextIO, fields: Fields, events: Events) -> None:
    file.write("<log>\n")
    for event, values in events:
        parts = (
            f"<field><name>{escape(name)}</name><value>{escape(value)}</value></field>"
            for name, value in zip(fields[event], values, strict=True)
        )
        file.write(f"<event><name>{escape(event)}</name>{''.join(parts)}</event>\n")
    file.write("</log>\n")


WRITERS = {"csv": _write_csv, "json": _write_json, "jsonl": _write_json_lines, "xml": _write_xml}
