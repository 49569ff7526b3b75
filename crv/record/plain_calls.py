"""The events of an ordinary trace, read as finished calls."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from crv.model import Event, Signature, TraceError
from crv.monitors.calls import Call, Word
from crv.monitors.judge import Tap
from crv.monitors.selectors import ALL, is_public
from crv.trace.matching import Matcher
from crv.trace.names import ASIDE, MOST_REMEMBERED, fold

PARTS = ("receiver", "result", "exception", "thread", "place", "location", "test")
CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
# Only what would be written back the same, so that `007` stays apart from `7`.
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-][0-9]+)")


class PlainCalls:
    """An event is named by a selector, or by as much of its end as the trace likes."""

    def __init__(self, taps: Sequence[Tap], identify: Callable[[str], Word]) -> None:
        written = dict.fromkeys(t.selector.name for t in taps if t.selector.name != ALL)
        self.alphabet = [Signature(name, 0, (), False) for name in written]
        self.strangers = Matcher(self.alphabet)
        self.is_matched = False
        self._taps = taps
        self._identify = identify
        self._found: dict[str, tuple[str, tuple[Tap, ...]]] = {}
        self._layouts: dict[tuple[str, ...], dict[int, str]] = {}

    def read(self, event: Event) -> tuple[Call, Any, str | None] | None:
        """The call, its result and its exception. None if no selector has this event."""
        name, taps = self._found.get(event.name) or self._find(event.name)
        if all(tap.is_implied for tap in taps):
            self.strangers.match(event)
            if not taps:
                return None
        else:
            self.is_matched = True
        layout = self._layout(event.fields)
        parts = {layout[at]: v for at, v in enumerate(event.values) if v and layout.get(at)}
        values = [v for at, v in enumerate(event.values) if v and at not in layout]
        selector = next((t.selector for t in taps if not t.is_implied), taps[0].selector)
        is_new = selector.looks_like_constructor
        subject = parts.get("receiver") or (parts.get("result") if is_new else None)
        if subject is None and (is_new or selector.looks_like_method):
            if not values and not all(tap.is_implied for tap in taps):
                message = f"'{event.name}' has no value for its object, as {selector.text} needs"
                raise TraceError(message, event.file, event.line)
            subject = values.pop(0) if values else None
        receiver = self._identify(subject) if subject else None
        call = Call(
            name,
            None if is_new else receiver,
            tuple(map(self._value, values)),
            {},
            self._identify(parts["thread"]) if "thread" in parts else None,
            parts.get("place") or parts.get("location"),
            parts.get("test"),
        )
        call._taps, call._is_new = taps, is_new
        result = receiver if is_new else self._value(parts.get("result", "null"))
        return call, result, parts.get("exception")

    def _find(self, spelled: str) -> tuple[str, tuple[Tap, ...]]:
        owner, _, name = spelled.strip().rpartition(".")
        names = [signature.name for signature in self.alphabet]
        if name not in names:
            name = next((known for known in names if fold(known) == fold(name)), name)
        near = [t for t in self._taps if f".{fold(t.selector.owner)}".endswith(f".{fold(owner)}")]
        taps = [tap for tap in (near if owner else self._taps) if tap.selector.name in (name, ALL)]
        is_method = is_public(name) and name.isidentifier()
        if any(t.selector.name == name and not t.selector.looks_like_method for t in taps):
            is_method = False
        found = (name, tuple(tap for tap in taps if tap.selector.name != ALL or is_method))
        if len(self._found) < MOST_REMEMBERED:
            self._found[spelled] = found
        return found

    def _layout(self, fields: tuple[str, ...]) -> dict[int, str]:
        """The fields that are no arguments, each with the part of a call that it is, if any."""
        if (layout := self._layouts.get(fields)) is None:
            names = [fold(field).lstrip(ASIDE) for field in fields]
            layout = {
                at: name if name in PARTS else ""
                for at, name in enumerate(names)
                if name in (*PARTS, "time", "timestamp", "ts") or fields[at].startswith(ASIDE)
            }
            if len(self._layouts) < MOST_REMEMBERED:
                self._layouts[fields] = layout
        return layout

    def _value(self, text: str) -> Any:
        if text in CONSTANTS:
            return CONSTANTS[text]
        if INTEGER.fullmatch(text):
            return int(text)
        return float(text) if DECIMAL.fullmatch(text) else self._identify(text)
