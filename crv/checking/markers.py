"""Reads the marker rows of a recording, which say how far it can be trusted."""

from collections import Counter
from collections.abc import Mapping

from crv.model import Event, TraceError
from crv.model.recording import (
    BEGIN,
    END,
    EVENTS,
    INCOMPLETE,
    MESSAGE,
    OWNER,
    PLACE,
    START,
    THREW,
    UNSEEN,
    VERSION,
)

MOST_WARNINGS = 50


class Markers:
    """Collects what the markers of one recording say: warnings, and whether it is complete.

    `digests` has the digest of each property that a recorder could have watched.
    """

    def __init__(self, digests: Mapping[str, str]) -> None:
        self.warnings: dict[str, None] = {}
        self.events = Counter[str]()  # By property, for those whose recorder counted them.
        self.owners: dict[str, str] = {}  # The place that was to release each leaked object.
        self._digests = digests
        self._open: Event | None = None
        self._break: TraceError | None = None

    def read(self, event: Event) -> bool:
        """Take note of an event if it is a marker, and return whether it is."""
        owner, _, name = event.name.strip().rpartition(".")
        if name not in (BEGIN, END, INCOMPLETE, UNSEEN, START, THREW, EVENTS, OWNER):
            return False
        cells = dict(zip(event.fields, event.values, strict=False))
        message = cells.get(MESSAGE, "")
        if name == BEGIN:
            if message != str(VERSION):
                problem = f"this recording has version '{message}', and this crv reads {VERSION}"
                raise TraceError(problem, event.file, event.line)
            self._close("it has no end")
            self._open = event
        elif name == END:
            self._open = None
        elif name == INCOMPLETE:
            self._open = event
            self._close(message)
        elif name == START and self._digests.get(owner, message) != message:
            problem = f"the events of {owner} have changed since this was recorded; record it again"
            raise TraceError(problem, event.file, event.line)
        elif name == OWNER:
            self.owners[message] = cells.get(PLACE, "")
        elif name == EVENTS:
            self.events[owner] += int(message) if message.isdecimal() and len(message) < 20 else 0
        elif len(self.warnings) < MOST_WARNINGS:
            if name == UNSEEN:
                self.warnings[f"part of the program was not recorded: {message}"] = None
            elif name == THREW and owner in self._digests:
                self.warnings[f"{owner} lacks events, for its own code failed: {message}"] = None
        return True

    def require_whole(self, path: str | None) -> None:
        self._close("it has no end")
        if self._break:
            self._break.path = self._break.path or path
            raise self._break

    def _close(self, reason: str) -> None:
        if self._open and not self._break:
            self._break = TraceError(f"the recording is incomplete: {reason}", self._open.file)
        self._open = None
