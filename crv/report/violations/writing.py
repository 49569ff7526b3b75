"""Writes the report of a check, in the format that the file's name asks for.

To add a report format, write a function from a `ReportDocument` to text, and list it in `FORMATS`.
Every command that writes a report then accepts that ending.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import cast

from crv.files.json_text import dump_json, dump_json_lines
from crv.files.report import JSON_LINES, VERSION, ReportDocument, ReportedViolation
from crv.files.spool import BATCH, Spool, to_json
from crv.files.versioned import save
from crv.report.violations.counts import violation_counts

MOST_VIOLATIONS_INDENTED = 1000  # A longer report is read by programs, and is kept small.


def _json(document: ReportDocument) -> str:
    return dump_json(document, indent=_is_short(document))


def json_lines(violations: Iterable[ReportedViolation]) -> str:
    """Return a line of JSON for each violation. Each has the version, for a file may be cut."""
    return dump_json_lines([{"version": VERSION, **one} for one in violations])


def _html(document: ReportDocument) -> str:
    from crv.report.violations.page import violations_page

    return violations_page(document)


def _sarif(document: ReportDocument) -> str:
    from crv.report.violations.sarif import sarif_text

    return sarif_text(document, indent=_is_short(document))


# The report formats, by how the file's name ends. A format with slow imports loads them on use.
FORMATS: dict[str, Callable[[ReportDocument], str]] = {
    ".json": _json,
    JSON_LINES: lambda document: json_lines(document["violations"]),
    ".html": _html,
    ".sarif": _sarif,
    "violation-counts": violation_counts,
}


def write_report(
    path: str, document: ReportDocument, spools: Mapping[str, Spool[ReportedViolation]] = {}
) -> None:
    """Write a report in the format that `path` ends in. The violations keep their order.

    `spools` has the lists of the document that may be too long for memory, by their keys.
    """
    written = next(text for ending, text in FORMATS.items() if path.lower().endswith(ending))
    if written is _json and any(len(spool) > BATCH for spool in spools.values()):
        save(Path(path), map(str.encode, _json_pieces({**document, **spools})), "report")
    else:
        whole = {**document, **{key: list(spool) for key, spool in spools.items()}}
        save(Path(path), written(cast(ReportDocument, whole)).encode(), "report")


def _json_pieces(document: Mapping[str, object]) -> Iterator[str]:
    """Yield a document's JSON, with only one batch of each spool in memory at a time."""
    for number, (key, value) in enumerate(document.items()):
        yield f'{"," if number else "{"}"{key}":'
        if isinstance(value, Spool):
            arrays = (one if isinstance(one, str) else to_json(one) for one in value.batches())
            items = (array[1:-2] for array in arrays)
            yield "["
            yield from (f",{text}" if later else text for later, text in enumerate(items))
            yield "]"
        else:
            yield dump_json(value, indent=False).rstrip()
    yield "}\n"


def report_problem(
    path: str, inputs: Iterable[str], endings: Iterable[str] = FORMATS
) -> str | None:
    """Return why a report cannot be written to `path`, or None. Ask before the long work."""
    *others, last = known = tuple(endings)
    if not path.lower().endswith(known):
        choices = f"{', '.join(others)} or {last}" if others else last
        return f"the name must end in {choices}"
    if not os.path.isdir(os.path.dirname(path) or "."):
        return "there is no such folder"
    present = filter(os.path.exists, inputs)
    if os.path.exists(path) and any(os.path.samefile(path, one) for one in present):
        return "that would overwrite the trace or another input"
    return None


def _is_short(document: ReportDocument) -> bool:
    return len(document["violations"]) <= MOST_VIOLATIONS_INDENTED
