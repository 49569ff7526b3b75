"""The JSON report. docs/commands.md describes each key."""

import json

from crv.model import CrvError, Report

VERSION = 1


def json_report(report: Report, error: CrvError | None = None) -> str:
    document: dict[str, object] = {
        "version": VERSION,
        "status": report.verdict.value,
        "events": report.events,
        "violations": [
            {"property": v.property, "event": v.event, "line": v.line, "binding": v.binding}
            for v in report.violations
        ],
        "warnings": report.warnings,
    }
    if error:
        place = {"file": error.path, "line": error.line, "column": error.column}
        document["error"] = {"message": error.message, **place}
    return json.dumps(document, indent=2) + "\n"
