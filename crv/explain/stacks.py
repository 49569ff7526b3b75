"""Finds the call stacks that a Java recording has for some violations."""

import csv
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from crv.model import TraceError, Violation
from crv.model.recording import FIRST_JAVA_COLUMNS, FRAME_SEPARATOR, STACK_MISSING, STACK_SAMPLED
from crv.trace.blocks import decompressed, file_blocks, peek

SHOWN_FRAMES = 8
HEADING = ",".join(FIRST_JAVA_COLUMNS).encode()


class _Stack(NamedTuple):
    """The frames that stand for one event's stack, and how they fall short of it, if they do."""

    frames: list[str]
    note: str | None


def add_stacks(paths: Sequence[str], violations: Sequence[Violation]) -> None:
    """Give each violation the stack of its event or, if that has no place, of its creation."""
    placed = [violation for violation in violations if violation.place]
    events = {event for one in placed for event in (one.event, one.since) if event}
    stacks = _read_stacks(paths, events) if events else {}
    for violation in placed:
        if stack := stacks.get(violation.event or 0) or stacks.get(violation.since or 0):
            frames, violation.stack_note = stack
            depth = frames.index(violation.place) if violation.place in frames else 0
            violation.stack = frames[: max(SHOWN_FRAMES, depth + 1)] or None


def _read_stacks(paths: Sequence[str], events: Collection[int]) -> dict[int, _Stack]:
    """Return the stack of each of these events that has a place."""
    stacks: dict[int, _Stack] = {}
    latest: dict[tuple[str, str], str] = {}
    last = max(events)
    for event, row in enumerate(_rows(paths), 1):
        # Parsing every row would be slow. A place has one parenthesis, and a stack has more.
        if event in events or row.count(b"(") > 1:
            cells = next(csv.reader([row.decode(errors="replace")]))
            _, place, test, _, _, own, *_ = *cells, *[""] * len(FIRST_JAVA_COLUMNS)
            if own:
                latest[place, test] = own
            if place and event in events:
                known = latest.get((place, test))
                frames = known.split(FRAME_SEPARATOR) if known else []
                note = STACK_SAMPLED if known else STACK_MISSING
                stacks[event] = _Stack(frames, None if own else note)
        if event == last:
            break
    return stacks


def _rows(paths: Sequence[str]) -> Iterator[bytes]:
    """Yield a recording's rows, as far as its files are those of a recorder that takes stacks."""
    with suppress(TraceError):  # The check has reported a file that is cut off.
        for path in paths:
            head, blocks = peek(decompressed(file_blocks(path, lambda length: None))[1], bool)
            if not head.startswith(HEADING):
                return
            yield from islice(_lines(blocks), 1, None)


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        yield from lines
    yield from filter(None, [rest])
