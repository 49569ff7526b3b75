"""Text logs. A line is an event if a pattern is found in it. Named groups are its fields."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crv.model import Event, TraceError
from crv.trace.names import EVENT, UNNAMED, field_key
from crv.trace.reading import Reading
from crv.trace.text import Lines

COLOURS = r"\x1b\[[0-9;]*[mK]"  # Left in a log that was meant for a terminal.


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    name: str | int  # The event's, or the group that has it.
    groups: list[int]
    fields: tuple[str, ...]


def read_text(text: Iterator[str], reading: Reading) -> Iterator[Event]:
    if not reading.options.patterns:
        raise TraceError("a text log needs a --pattern for each kind of line")
    patterns = [_compile(pattern, reading) for pattern in reading.options.patterns]
    unused = dict(enumerate(reading.options.patterns))
    lines, skipped, first = Lines(text), 0, ""
    for line in lines:
        line = (re.sub(COLOURS, "", line) if "\x1b" in line else line).rstrip(" \t\n")
        for number, (regex, name, groups, fields) in enumerate(patterns):
            if found := regex.search(line):
                unused.pop(number, None)
                values = tuple([(found[group] or "").strip(" \t") for group in groups])
                event = name if isinstance(name, str) else found[name] or UNNAMED
                yield Event(event, values, fields, lines.number)
                break
        else:
            if line:
                skipped += 1
                first = first or f"line {lines.number}: {line[:200]}"
    reading.facts["lines that match no pattern"] = f"{skipped:,}" + f"; {first}" * bool(first)
    if first and len(unused) == len(patterns):
        raise TraceError(f"no line matches a pattern; here is {first}")
    if first:
        reading.warnings += [f"no line matches the pattern '{text}'" for text in unused.values()]


def _compile(text: str, reading: Reading) -> _Pattern:
    """`NAME=REGEX`, or a regular expression with a group for the name."""
    wanted = field_key(reading.options.event_field or EVENT)
    # Most other languages spell a named group without the P.
    source = re.sub(r"(\\.|\[(?:\\.|[^]])*\])|\(\?<(?=\w)", lambda m: m[1] or "(?P<", text)
    name = None
    if wanted not in map(field_key, re.findall(r"\(\?P<(\w+)>", source)):
        if not (named := re.match(r"\s*([\w.:-]+)=", source)):
            raise TraceError(f"the pattern '{text}' needs NAME= before it, or a group '{wanted}'")
        name, source = named[1], source[named.end() :]
    try:
        regex = re.compile(source)
    except (re.error, OverflowError, RecursionError) as error:
        raise TraceError(f"the pattern '{text}' is no regular expression: {error}") from None
    groups = dict(regex.groupindex)
    if name is None:
        own = [group for group in groups if field_key(group) == wanted]
        if not own:
            raise TraceError(f"the pattern '{text}' needs NAME= before it, or a group '{wanted}'")
        column = groups.pop(own[0])
        return _Pattern(regex, column, list(groups.values()), reading.renamed(tuple(groups)))
    numbers = list(groups.values() or range(1, regex.groups + 1))
    return _Pattern(regex, name, numbers, reading.renamed(tuple(groups)))
