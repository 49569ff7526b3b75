"""MonPoly's logs: `@12 unlock(d1, 7) lock(d1)(d2)`. Each tuple is one event."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from crv.model import Event, TraceError
from crv.trace.limits import LONGEST_EVENT, MOST_FIELDS, TOO_LONG, TOO_WIDE
from crv.trace.names import MOST_REMEMBERED, TIME, placeholders
from crv.trace.reading import Reading
from crv.trace.text import Lines

WORD = r'[^\s"(),;@#<>{}]+'
STRING = r'"(?:[^"\\]++|\\.)*+"'
VALUE = re.compile(f"{STRING}|{WORD}", re.DOTALL)
TUPLE = rf"\(\s*+(?:(?:{STRING}|{WORD}+)\s*+(?:,\s*+(?:{STRING}|{WORD}+)\s*+)*+)?\)"
TOKEN = re.compile(
    rf"\s*+(?:(?P<tuple>{TUPLE})|(?P<name>{WORD}|{STRING})|@[ \t]*(?P<time>{WORD})"
    r"|(?P<comment>#[^\n]*)|(?P<end>;|>[^<\n]*<)|(?P<other>.))",
    re.DOTALL,
)
UNFINISHED = re.compile(rf'\((?:{STRING}|[^"()@])*+(?:"(?:[^"\\]++|\\.)*+)?', re.DOTALL)
# The format has no names for values. `crv convert` keeps them in comments, which MonPoly skips.
FIELDS = "# fields "


def read_monpoly(text: Iterator[str], reading: Reading) -> Iterator[Event]:
    time: str | None = None
    latest = Decimal(0)
    name: str | None = None
    bare = 0  # The line of a name that has had no tuple yet.
    declared: dict[str, tuple[str, ...]] = {}

    def event(values: list[str], line: int) -> Event:
        if time is None or name is None:
            raise TraceError("bad MonPoly log: expected @ and a timestamp, then a name", line=line)
        fields = declared.get(name, ())
        fields = fields if len(fields) == len(values) else placeholders(len(values))
        if TIME in fields:
            return Event(name, tuple(values), reading.renamed(fields), line)
        return Event(name, (*values, time), reading.renamed((*fields, TIME)), line)

    for kind, token, line in _tokens(Lines(text)):
        if kind == "comment":
            declared |= _declared(token) if len(declared) < MOST_REMEMBERED * 100 else {}
            continue
        if bare and kind != "tuple":
            yield event([], bare)
        bare = 0
        if kind == "tuple":
            if len(values := VALUE.findall(token)) > MOST_FIELDS:
                raise TraceError(TOO_WIDE, line=line)
            yield event(list(map(_unquoted, values)), line)
        elif kind == "name":
            name, bare = _unquoted(token), line
        elif kind == "time":
            if not re.fullmatch(r"[0-9]+(\.[0-9]*)?", token):
                raise TraceError(f"the timestamp '{token[:40]}' is not a number", line=line)
            if Decimal(token) < latest:
                raise TraceError(f"out of order: @{token} comes after @{latest}", line=line)
            time, name, latest = token, None, Decimal(token)
        else:
            time = name = None
    if bare:
        yield event([], bare)


def _tokens(lines: Lines) -> Iterator[tuple[str, str, int]]:
    for text in lines:
        line, offset = lines.number, 0
        while token := TOKEN.match(text, offset):
            kind = token.lastgroup or ""
            if kind == "other":
                text, offset = _continued(text[token.start(kind) :], lines, line), 0
                continue
            yield kind, token[kind], line
            line += token[kind].count("\n")
            offset = token.end()


def _continued(text: str, lines: Lines, line: int) -> str:
    """A tuple that goes on in the next lines, with the rest of the last of them."""
    if not UNFINISHED.fullmatch(text):
        raise TraceError(f"bad MonPoly log: cannot read '{text.strip()[:40]}'", line=line)
    pieces, length = [text], len(text)
    is_quoted = _ends_quoted(text)
    for more in lines:
        pieces.append(more)
        if (length := length + len(more)) > LONGEST_EVENT:
            raise TraceError(TOO_LONG, line=line)
        rest = '"' * is_quoted + more
        if not UNFINISHED.fullmatch("(" + rest):
            return "".join(pieces)
        is_quoted = _ends_quoted(rest)
    raise TraceError("the log is cut off within a tuple", line=line)


def _ends_quoted(text: str) -> bool:
    return '"' in re.sub(STRING, "", text, flags=re.DOTALL)


def _unquoted(value: str) -> str:
    if value[0] != '"':
        return value
    return re.sub(r'\\(["\\])', r"\1", value[1:-1]) if "\\" in value else value[1:-1]


def _declared(comment: str) -> dict[str, tuple[str, ...]]:
    if not comment.startswith(FIELDS + '["'):
        return {}
    try:
        name, *fields = map(str, json.loads(comment.removeprefix(FIELDS)))
    except (ValueError, RecursionError):
        return {}
    return {name: tuple(fields)}
