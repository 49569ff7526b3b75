"""Defines how a recording stores a monitor's calls, whatever the program's language.

Rows named `Monitor.before` and `Monitor.after` have a call's parts, each as JSON. A monitor that
reads live objects runs during the recording, and has only `Monitor.@violation` rows.
"""

import json
from collections.abc import Callable
from typing import Any

from crv.model import Violation
from crv.model.recording import FRAME_SEPARATOR
from crv.model.witness import Witness, plain_step
from crv.monitors.calls import Frame, Object, Stack

# The first has every name under which the call is selected, parted by blanks.
COLUMNS = CALL, RECEIVER, ARGUMENTS, KEYWORDS, RESULT, EXCEPTION = (
    *("@call", "@receiver", "@arguments", "@keywords", "@result", "@exception"),
)
NEW, LIBRARY = "constructor", "library"  # A row's message may say what is called, and by whom.
VIOLATION = "@violation"
COUNTS = "@counts"  # This row has the events and objects of each monitor that ran in the process.
LONGEST_TEXT = 1 << 16  # characters. Longer text and bytes are cut.
LARGEST = 1 << 14000  # Python refuses to write a much longer number.


def encoded(value: Any) -> str:
    """Return one part of a call as the JSON text of a cell."""
    return json.dumps(_plain(value), separators=(",", ":"))


def decoded(cell: str, identify: Callable[[str], Object]) -> Any:
    """Return the value in a cell. `identify` gives the Object for an object's name."""

    def rich(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(rich, value))
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "keywords":
            return {name: rich(part) for name, part in content.items()}
        return _READERS[kind](content) if kind != "object" else identify(content)

    return rich(json.loads(cell)) if cell else None


def decoded_stack(cell: str) -> Stack:
    """Return the frames in the `@stack` of a `before` row, from a Python or a Java program."""
    if cell.startswith("["):
        return tuple(Frame(*frame) for frame in json.loads(cell))
    return tuple(Frame(place, "") for place in cell.split(FRAME_SEPARATOR) if place)


def encoded_violation(violation: Violation) -> str:
    """Return the message of a `@violation` row: a JSON list of twelve values, then the stack."""
    witness = violation.witness or Witness(reason="", length=0, steps=[])
    steps = [
        [s["event"], s["text"], s.get("place"), s.get("file"), s.get("line"), s.get("omitted", 0)]
        for s in witness["steps"]
    ]
    return json.dumps(
        [
            *(violation.property, violation.message, violation.place, violation.test),
            *(violation.binding, violation.trigger_text, witness["reason"]),
            *(violation.event, violation.file, violation.line, witness["length"], steps),
            *filter(None, [violation.stack]),
        ]
    )


def decoded_violation(cell: str, event: int, file: str | None, line: int | None) -> Violation:
    """Return the violation in a `@violation` row, located at that row's event, file and line."""
    stored = json.loads(cell)
    values, (stack,) = stored[:12], stored[12:13] or [None]
    name, message, place, test, binding, call, reason, live_event, _, _, length, rows = values
    steps = [
        plain_step(number, text, step_file, step_line, step_place, omitted)
        for number, text, step_place, step_file, step_line, omitted in rows
    ]
    witness = Witness(reason=reason or f"{name} reports it", length=length, steps=steps)
    return Violation(
        name,
        binding,
        event if live_event else None,  # One that was owed at the end has no event.
        line=line,
        file=file,
        message=message,
        place=place,
        test=test,
        trigger_text=call if live_event else None,
        witness=witness if steps else None,
        stack=stack,
    )


_READERS: dict[str, Callable[[str], object]] = {
    "bytes": lambda text: text.encode("latin-1"),
    "complex": complex,
    "hex": lambda text: int(text, 16),
}


def _plain(value: Any) -> Any:
    if isinstance(value, Object):
        return {"object": repr(value)}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {"keywords": {name: _plain(part) for name, part in value.items()}}
    if isinstance(value, bytes):
        return {"bytes": value[:LONGEST_TEXT].decode("latin-1")}
    if isinstance(value, complex):
        return {"complex": repr(value)}
    if isinstance(value, int) and abs(value) >= LARGEST:
        return {"hex": hex(value)}
    return value[:LONGEST_TEXT] if isinstance(value, str) else value
