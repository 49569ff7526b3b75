"""Reads alarms from JSON reports, TraceMOP's `violation-counts`, and tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from crv.files.report import ReportedViolation, parse_report
from crv.files.table import DELIMITERS, NotATableError, word
from crv.files.whole import read_text
from crv.model import CrvError, Verdict
from crv.model.places import parse_place
from crv.rank.alarms import LARGEST_NUMBER, Alarm, Metrics, subject_of
from crv.rank.labels import row_label
from crv.rank.listing import AlarmListing, ListedAlarm
from crv.rank.tables import table_entries

_COUNT = re.compile(r"\s*([0-9]{1,18})\s")
# A build tool may have put its own words and colours round the message.
_MESSAGE = re.compile(
    r"Specification\s(\S+)\shas\sbeen\sviolated\son\sline\s([^\s(]*\([^()]*\)|[^\s\x1b]*\w)"
)
_CELL_END = re.compile(f"[{DELIMITERS}]")
_REPORT_COLUMNS = (
    *("count", "project", "property", "severity", "event", "file", "line"),
    *("place", "method", "binding", "tests"),
)


def read_violations(
    paths: Sequence[Path], labelled: bool = False, reports: Mapping[Path, str] = {}
) -> AlarmListing:
    """Read the violations in some files, telling each file's format from its content.

    Labels are read only on request, so that they can never reach a ranking. `reports` has the
    JSON report for each path that is a recording.
    """
    listing = AlarmListing()
    for path in paths:
        text = reports.get(path) or read_text(path, "violations")
        lines = text.split("\n" if "\n" in text else "\r")
        if not text.strip():  # TraceMOP's file, when nothing is violated.
            listing.warnings.append(CrvError("the file is empty", str(path)))
        elif text.lstrip().startswith("{") or path.suffix.lower() == ".json":
            _read_report(text, str(path), listing, labelled)
        elif _is_log(lines):
            _read_counts(lines, str(path), listing)
        else:
            try:
                listing.entries += table_entries(text, str(path), listing, labelled)
            except NotATableError:
                _read_counts(lines, str(path), listing)
    return listing


def _is_log(lines: list[str]) -> bool:
    """Return whether the lines are a log of TraceMOP's messages, and not a table.

    Any line of a log may look like a header. A table that quotes the monitor's messages has their
    property in a cell too.
    """
    messages = [message for message in map(_MESSAGE.search, lines) if message]
    return bool(messages) and not any(
        word(message[1]) in map(word, _CELL_END.split(message.string)) for message in messages
    )


def _read_report(text: str, path: str, listing: AlarmListing, labelled: bool) -> None:
    document = parse_report(text, path, partial=True)
    if (status := document.get("status")) in (Verdict.GAVE_UP.value, Verdict.TIME_OUT.value):
        listing.unfinished = status
        message = f"the check ended with {status}, so there may be more violations"
        listing.warnings.append(CrvError(message, path))
    listing.reports.append(dict(document))
    present = {key for violation in document["violations"] for key in violation}
    listing.add_columns(c for c in _REPORT_COLUMNS if c in present or c == "property")
    for violation in document["violations"]:
        place, sizes = parse_place(violation.get("place") or ""), violation.get("metrics", {})
        count, start_line = violation.get("count", 1), violation.get("start_line")
        if count < 1 or not all(
            0 <= n <= LARGEST_NUMBER for n in (*sizes.values(), start_line or 0)
        ):
            raise CrvError("this is no report of crv: a count or a metric is out of range", path)
        alarm = Alarm(
            violation["property"],
            (violation.get("severity") or "").casefold(),
            violation.get("project", ""),
            place.path,
            place.line,
            place.method or violation.get("method", ""),
            metrics=Metrics(**sizes) if sizes.keys() == set(Metrics._fields) else None,
            subject=subject_of(violation),
            start_line=start_line,
            origin=path,
        )
        is_bug = _reported_label(violation, alarm) if labelled else None
        listing.entries.append(ListedAlarm(alarm, dict(violation), count, is_bug, is_reported=True))


def _reported_label(violation: ReportedViolation, alarm: Alarm) -> bool | None:
    cells = {heading: str(cell) for heading, cell in violation.get("row", {}).items()}
    try:
        return row_label(cells | {"mark": violation.get("mark") or ""})
    except ValueError as error:
        raise CrvError(f"{alarm.property} at {alarm.where}: {error}", alarm.origin) from None


def _read_counts(lines: list[str], path: str, listing: AlarmListing) -> None:
    others = []
    for number, line in enumerate(lines, 1):
        if message := _MESSAGE.search(line):
            name, where = message.groups()
            counted = _COUNT.match(line)
            count, place = int(counted[1]) if counted else 1, parse_place(where)
            alarm = Alarm(name, path=place.path, line=place.line, method=place.method, origin=path)
            cells = {"count": count, "property": name, "place": where}
            listing.entries.append(ListedAlarm(alarm, cells, count))
        elif line.strip():
            others.append(number)
    if not any(map(_MESSAGE.search, lines)):
        raise CrvError(
            "this is not a JSON report of crv-run, TraceMOP's violation-counts, "
            "or a table with a column 'property'",
            path,
        )
    listing.add_columns(("count", "property", "place"))
    if others:
        more = f", like {len(others) - 1} more" if len(others) > 1 else ""
        problem = f"this line names no violation and is passed over{more}"
        listing.warnings.append(CrvError(problem, path, others[0]))
