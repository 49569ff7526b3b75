"""Defines, builds and reads the JSON report of a check. The other reports are made from it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict, cast

from crv.model import CrvError, Report, Verdict, Violation
from crv.model.coverage import Coverage
from crv.model.diagram import Diagram
from crv.model.witness import Witness, event_text, value_text

VERSION = 1
JSON_LINES = ".jsonl"  # The ending of the report that has a line for each violation.


class ReportedViolation(TypedDict):
    property: str
    event: int | None
    binding: dict[str, str]
    line: NotRequired[int | None]
    file: NotRequired[str]
    trigger: NotRequired[str]
    brief_trigger: NotRequired[str]
    place: NotRequired[str]
    stack: NotRequired[list[str]]
    stack_note: NotRequired[str]
    tests: NotRequired[list[str]]
    handler: NotRequired[str]
    message: NotRequired[str]
    severity: NotRequired[str]
    time: NotRequired[str]
    after_event: NotRequired[bool]
    cause: NotRequired[str]
    witness: NotRequired[Witness]
    # From `crv rank`.
    count: NotRequired[int]
    probability: NotRequired[float]
    reasons: NotRequired[list[str]]
    mark: NotRequired[str]
    project: NotRequired[str]
    method: NotRequired[str]
    metrics: NotRequired[dict[str, int]]
    start_line: NotRequired[int]
    row: NotRequired[dict[str, Any]]


class ReportedError(TypedDict):
    message: str
    file: str | None
    line: int | None
    column: int | None


class ReportDocument(TypedDict):
    version: int
    status: str
    events: int
    violations: list[ReportedViolation]
    warnings: NotRequired[list[str]]
    trace: NotRequired[str]
    coverage: NotRequired[list[Coverage]]
    pending: NotRequired[list[ReportedViolation]]
    automata: NotRequired[dict[str, Diagram]]
    error: NotRequired[ReportedError]


def report_document(
    report: Report,
    error: CrvError | None = None,
    trace: str | None = None,
    automata: Mapping[str, Diagram] = {},
) -> ReportDocument:
    """Return a check's result in the form of the JSON report."""
    document = ReportDocument(
        version=VERSION,
        status=report.verdict.value,
        events=report.events,
        violations=list(map(reported, report.violations)),
        warnings=list(report.warnings),
    )
    if trace:
        document["trace"] = trace
    if report.coverage:
        document["coverage"] = list(report.coverage)
    if report.pending:
        document["pending"] = list(map(reported, report.pending))
    if automata:
        document["automata"] = dict(automata)
    if error:
        document["error"] = ReportedError(
            message=error.message, file=error.path, line=error.line, column=error.column
        )
    return document


def merged(documents: Sequence[ReportDocument]) -> ReportDocument:
    """Return one report for several, as of a test run's processes. The first error stands."""
    whole = ReportDocument(
        version=VERSION,
        status=Verdict.SATISFIED.value,
        events=sum(document["events"] for document in documents),
        violations=[violation for document in documents for violation in document["violations"]],
        warnings=list(dict.fromkeys(w for one in documents for w in one.get("warnings", ()))),
    )
    coverage: dict[str, Coverage] = {}
    for own in (own for document in documents for own in document.get("coverage", ())):
        earlier = coverage.get(own["property"])
        total = coverage[own["property"]] = (
            earlier if earlier and earlier["tested"] else own
        ).copy()
        if earlier:
            total["events"] = earlier["events"] + own["events"]
            total["bindings"] = earlier["bindings"] + own["bindings"]
    if coverage:
        whole["coverage"] = list(coverage.values())
    if automata := {n: a for one in documents for n, a in one.get("automata", {}).items()}:
        whole["automata"] = automata
    if whole["violations"]:
        whole["status"] = Verdict.VIOLATED.value
    for document in reversed(documents):
        if "error" in document:
            whole["status"], whole["error"] = Verdict.GAVE_UP.value, document["error"]
    return whole


def read_report(path: str) -> ReportDocument:
    """Read a JSON report. Keys that are not known here are kept."""
    from crv.files.whole import read_text

    return parse_report(read_text(path, "report"), path)


def parse_report(text: str, path: str, partial: bool = False) -> ReportDocument:
    """Return the JSON report in `text`.

    With `partial`, as for ranking, a violation needs only its `property`, and null means absent.
    """
    from crv.files.versioned import in_form, parse_versioned

    checked = document = parse_versioned(text, path, "report", VERSION)
    if partial and isinstance(violations := document.get("violations"), list):
        checked = {"status": "", "events": 0, **document}
        checked["violations"] = list(map(_completed, violations))
    in_form(checked, ReportDocument, path, "report")
    return cast(ReportDocument, document)


def _completed(violation: object) -> object:
    if not isinstance(violation, dict):
        return violation
    nullable = ("place", "severity", "start_line", "mark")
    given = {k: v for k, v in violation.items() if v is not None or k not in nullable}
    return {"event": None, "binding": {}, **given}


def by_place(violations: Iterable[ReportedViolation]) -> list[list[ReportedViolation]]:
    """Group the violations of one property at one place, in order of first appearance."""
    groups: dict[object, list[ReportedViolation]] = {}
    for number, violation in enumerate(violations):
        place = violation.get("place") or number
        groups.setdefault((violation["property"], place), []).append(violation)
    return list(groups.values())


def tests_of(violations: Iterable[ReportedViolation]) -> list[str]:
    return list(dict.fromkeys(test for one in violations for test in one.get("tests", ())))


def placing_test(violation: ReportedViolation) -> str:
    """Return the test, without its parameters, that stands for a violation's missing place."""
    tests = () if violation.get("place") else violation.get("tests", ())
    return next((re.sub(r"(::\w+)\[.*", r"\1", test) for test in tests), "")


def assignments_text(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in values.items())


def reported(violation: Violation) -> ReportedViolation:
    """Return a violation in the form of the JSON report."""
    trigger, place, brief = violation.trigger_text, violation.place, None
    if (event := violation.trigger) and not (trigger and place):
        brief, trigger = trigger, event_text(event.name, event.fields, event.values)
    entry: ReportedViolation = {
        "property": violation.property,
        "event": violation.event,
        "line": violation.line,
        "binding": violation.binding,
    }
    # A loop over the keys would take five times as long, and a report may have millions of these.
    if violation.file:
        entry["file"] = violation.file
    if trigger:
        entry["trigger"] = trigger
    if brief and brief != trigger:
        entry["brief_trigger"] = brief
    if place:
        entry["place"] = place
    if violation.stack:
        entry["stack"] = violation.stack
    if violation.stack_note:
        entry["stack_note"] = violation.stack_note
    if violation.test:
        entry["tests"] = [violation.test]
    if violation.handler:
        entry["handler"] = violation.handler
    if violation.message:
        entry["message"] = violation.message
    if violation.severity:
        entry["severity"] = violation.severity
    if violation.time:
        entry["time"] = violation.time
    if violation.after_event:
        entry["after_event"] = violation.after_event
    if violation.cause:
        entry["cause"] = violation.cause
    if violation.witness:
        entry["witness"] = violation.witness
    return entry
