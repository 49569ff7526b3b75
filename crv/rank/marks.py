"""Stores the user's marks (bug or false alarm), and finds their alarms again after code moves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from crv.files.versioned import read_versioned, write_versioned
from crv.model import CrvError
from crv.rank.alarms import KEY_DIGITS, Alarm, Metrics, Number

FORMAT = "crv-rank-marks"
VERSION = 1
Judgement = Literal["bug", "false-alarm"]
BUG: Judgement = "bug"
FALSE_ALARM: Judgement = "false-alarm"


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    mark: Judgement
    property: str
    severity: str = ""
    project: str = ""
    path: str = ""
    line: Number | None = None
    method: str = ""
    subject: str = ""
    metrics: tuple[Number, Number, Number, Number] | None = None
    # Each line at which the same property was violated in the same method, with its code.
    lines: dict[Number, str] = {}

    def alarm(self) -> Alarm:
        metrics = Metrics(*self.metrics) if self.metrics else None
        place = self.path, self.line, self.method
        return Alarm(self.property, self.severity, self.project, *place, self.subject, metrics)


class _File(msgspec.Struct):
    format: str
    version: int
    marks: list[Mark]


def load_marks(path: Path) -> list[Mark]:
    return read_versioned(path, _File, "file of marks", VERSION, FORMAT).marks


def save_marks(marks: list[Mark], path: Path) -> None:
    write_versioned(path, _File(FORMAT, VERSION, marks), "marks")


class Sites:
    """Indexes the alarms of a run by all that identifies them but their line."""

    def __init__(self, alarms: Iterable[Alarm]) -> None:
        self._sites: dict[tuple[str, ...], dict[int | None, Alarm]] = defaultdict(dict)
        for alarm in alarms:
            self._sites[alarm.site].setdefault(alarm.line, alarm)

    def named(self, name: str, noun: str = "violation") -> Alarm:
        """Return the one alarm with this key or at this place, or raise an error."""
        name = name.strip()
        found = [
            alarm
            for lines in self._sites.values()
            for alarm in lines.values()
            if (len(name) > KEY_DIGITS and name.lower() == alarm.key)
            or (name and name == alarm.where)
            or f"/{alarm.path}:{alarm.line}".endswith(f"/{name}")
        ]
        if not found:
            raise CrvError(f"no {noun} has the key or place '{name}'")
        if len(found) > 1:
            choices = ", ".join(f"{alarm.key} ({alarm.property})" for alarm in found[:5])
            raise CrvError(f"{len(found)} {noun}s are at '{name}'; give a key: {choices}")
        return found[0]

    def mark(self, alarm: Alarm, judgement: Judgement) -> Mark:
        subject = "" if alarm.path else alarm.subject
        place = alarm.path, alarm.line, alarm.method
        identity = alarm.property, alarm.severity, alarm.project, *place, subject
        return Mark(judgement, *identity, alarm.metrics, self._lines(alarm))

    def find(self, mark: Mark) -> Alarm | None:
        """Return the alarm that a mark now applies to, or None if it is gone or in doubt."""
        then = mark.alarm()
        alarms = self._sites.get(then.site, {})
        if not (alarms or mark.path or mark.subject):  # It names no test, so it is the first's.
            alike = (own for site, own in self._sites.items() if site[:-1] == then.site[:-1])
            alarms = next(alike, {})
        if mark.line is None:
            return alarms.get(None)
        old, new = {mark.line: "", **mark.lines}, self._lines(then)
        if (code := old[mark.line]) and all(new.values()):
            # The same lines with other text may be the old run, read against edited sources.
            if old.keys() == new.keys() and sorted(old.values()) != sorted(new.values()):
                return alarms[mark.line] if new[mark.line] == code else None
            old, new = ({n: text for n, text in d.items() if text == code} for d in (old, new))
        line = _moved(mark.line, sorted(old), sorted(new))
        return alarms.get(line) if line else None

    def marked(self, marks: Iterable[Mark]) -> "Sites":
        """Return the alarms that these marks apply to, including those that have gone."""
        return Sites(self.find(mark) or mark.alarm() for mark in marks)

    def has_site(self, mark: Mark) -> bool:
        return mark.alarm().site in self._sites

    def _lines(self, alarm: Alarm) -> dict[int, str]:
        alarms = self._sites.get(alarm.site, {})
        return {line: alarms[line].code for line in sorted(filter(None, alarms))}


def amended(
    marks: Sequence[Mark], sites: Sites, changes: Mapping[Alarm, Judgement | None]
) -> list[Mark]:
    """Return the marks with `changes` applied. A change of None removes a mark."""

    def stays(mark: Mark) -> bool:
        alarm = sites.find(mark)
        return alarm not in changes if alarm else changes.get(mark.alarm(), BUG) is not None

    kept = list(filter(stays, marks))
    return kept + [sites.mark(alarm, change) for alarm, change in changes.items() if change]


def _moved(line: int, old: list[int], new: list[int]) -> int | None:
    """Return the line in `new` that corresponds to `line` in `old`, or None if that is unclear."""
    if not new:
        return None
    fewer, more, sign = (old, new, 1) if len(old) <= len(new) else (new, old, -1)
    present = set(more)
    # All have moved together, and some may have come or gone.
    shifts = {
        sign * (start - fewer[0])
        for start in more
        if all(number + start - fewer[0] in present for number in fewer)
    }
    if 0 in shifts:
        return line
    if shifts:
        return line + shifts.pop() if len(shifts) == 1 else None
    # Lines were added between them, unless one has kept its number and not its turn.
    if len(old) == len(new) and all(a == b or a not in new for a, b in zip(old, new, strict=True)):
        return new[old.index(line)]
    # Nothing above it has changed.
    above = old.index(line) + 1
    return line if old[:above] == new[:above] else None
