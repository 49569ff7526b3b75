"""A table of results, as a person or a spreadsheet saved it, to one record for each row."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crv.contest.record import Outcome, RecordError, RunRecord
from crv.contest.table_numbers import POINT, decimal_marks, readings
from crv.model import CrvError, suggestion

REQUIRED = ("track", "benchmark", "tool", "outcome", "time_s", "memory_mb")
OPTIONAL = ("competition", "trace", "repetition", "hidden")
UNITS = {"time_s": "s", "memory_mb": "mb"}
DELIMITERS = ",;\t|"
# A row with this many of the required columns is meant as the header, even if it lacks the rest.
HEADER_EVIDENCE = 3
NO_VALUE = {"", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "null", "none"}
HIDDEN = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class NotATableError(RecordError):
    """A file with no header of results. In a folder, it may be a trace or a file of scores."""


class Run(NamedTuple):
    """A record and its place. Only a table's row has a line."""

    record: RunRecord
    path: str
    line: int | None = None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    def problem(self, message: str) -> RecordError:
        return RecordError(message, self.path, self.line)


@dataclass
class Reading:
    """All that was found. Reading goes on after an error, so that one pass names every one."""

    runs: list[Run] = field(default_factory=list)
    errors: list[CrvError] = field(default_factory=list)
    warnings: list[CrvError] = field(default_factory=list)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(path: Path, reading: Reading) -> None:
    """Adds the rows and their faults to `reading`. A fault of the whole file is raised."""
    lines = io.StringIO(_text(path), newline=None).readlines()
    delimiter, above = _find_header(lines, str(path))
    header, *rows = _rows(lines, above, delimiter, str(path))
    columns = _columns(header, str(path))
    rows = list(_data_rows(rows, header, str(path), reading))
    if not rows:
        reading.warnings.append(CrvError("the table has a header and no rows", str(path)))

    # A delimiter at the end of every row is a habit. On some rows, it is a cell split in two.
    width = max(len(header.cells), min((len(row.cells) for row in rows), default=0))
    named = [{name: "".join(row.cells[i : i + 1]) for name, i in columns.items()} for row in rows]
    marks = decimal_marks(_number(cells, column) for cells in named for column in UNITS)
    # With no proof, `1.792` is plain, unless commas or semicolons hint at another convention.
    if not marks and delimiter != ";" and not _any_comma(named):
        marks = {POINT}
    for row, cells in zip(rows, named, strict=True):
        try:
            if len(row.cells) > width or any(row.cells[len(header.cells) :]):
                raise ValueError(
                    f"this row has {len(row.cells)} cells and the header has {len(header.cells)}; "
                    f"put quotes around a value that holds {delimiter!r}"
                )
            reading.runs.append(Run(_record(cells, marks), str(path), row.line))
        except ValueError as error:
            reading.errors.append(RecordError(str(error), str(path), row.line))


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise RecordError(f"cannot read the table: {error.strerror}", str(path)) from None
    except UnicodeDecodeError as error:
        byte, line = error.object[error.start], error.object.count(b"\n", 0, error.start) + 1
        message = f"byte 0x{byte:02x} is not UTF-8; save the table as CSV in UTF-8"
        raise RecordError(message, str(path), line) from None


def _word(text: str) -> str:
    """`Time (s)` is `time_s`, and `GaveUp` is `gave_up`."""
    return re.sub(r"[\W_]", "", text.casefold())


_COLUMNS = {_word(name): name for name in REQUIRED + OPTIONAL}
_OUTCOMES = {_word(outcome.value): outcome for outcome in Outcome}


def _find_header(lines: list[str], path: str) -> tuple[str, int]:
    """The delimiter, and the number of title lines above the header."""
    best, found = HEADER_EVIDENCE - 1, None
    for above, line in enumerate(lines):
        if "\0" in line:
            message = "a NUL byte: this is binary data or UTF-16; save the table as CSV in UTF-8"
            raise RecordError(message, path, above + 1)
        for delimiter in (d for d in DELIMITERS if d in line):
            names = {_COLUMNS.get(_word(cell)) for cell in line.split(delimiter)}
            count = len(names.intersection(REQUIRED))
            if count == len(REQUIRED):
                return delimiter, above
            if count > best:
                best, found = count, (delimiter, above)
    if found is None:
        raise NotATableError(f"no row is the header {','.join(REQUIRED)}", path)
    return found


def _rows(lines: list[str], above: int, delimiter: str, path: str) -> Iterator[_Row]:
    # The reader is not strict, which would refuse a blank after a closing quote. So an open quote
    # would take the rest of the file in silence, were it not for this last line.
    end = "\0"
    text = [line.removesuffix("\n") + "\n" for line in lines[above:]]
    reader = csv.reader([*text, end], delimiter=delimiter, skipinitialspace=True)
    line = above + 1
    try:
        for cells in reader:
            if reader.line_num <= len(text):
                yield _Row(line, [cell.strip() for cell in cells])
                line = above + reader.line_num + 1
            elif cells != [end]:
                raise RecordError("a quote opens in this row and never closes", path, line)
    except csv.Error as error:
        raise RecordError(f"cannot read this row: {error}", path, line) from None


def _columns(header: _Row, path: str) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, cell in enumerate(header.cells):
        if name := _COLUMNS.get(_word(cell)):
            if name in columns:
                raise RecordError(f"the header has two columns '{name}'", path, header.line)
            columns[name] = index
    if missing := [name for name in REQUIRED if name not in columns]:
        message = f"the header lacks {', '.join(missing)}; it has {', '.join(header.cells)}"
        raise RecordError(message, path, header.line)
    return columns


def _data_rows(rows: list[_Row], header: _Row, path: str, reading: Reading) -> Iterator[_Row]:
    headings = [_word(cell) for cell in header.cells]
    for row in rows:
        words = [_word(cell) for cell in row.cells]
        if not any(row.cells) or words == headings:  # Joined files repeat the header.
            continue
        if not row.cells[0].startswith("#"):
            yield row
        elif any(word in _OUTCOMES for word in words):
            message = "this row starts with #, so it is a comment and is not scored"
            reading.warnings.append(CrvError(message, path, row.line))


def _record(cells: dict[str, str], marks: set[str]) -> RunRecord:
    for column in ("track", "benchmark", "tool", "outcome"):
        if not cells[column]:
            raise ValueError(f"this row has no {column}")
    outcome = _OUTCOMES.get(_word(cells["outcome"]))
    if outcome is None:
        known = [outcome.value for outcome in Outcome]
        advice = suggestion(cells["outcome"], known) or f"; the outcomes are {', '.join(known)}"
        raise ValueError(f"'{cells['outcome']}' is not an outcome{advice}")
    repetition = re.fullmatch(r"0*([1-9][0-9]{0,8})(?:[.,]0{1,2})?", cells.get("repetition") or "1")
    if repetition is None:
        raise ValueError(f"repetition is '{cells['repetition']}'; repetitions count 1, 2, 3")
    hidden = HIDDEN.get(cells.get("hidden", "").casefold())
    if hidden is None:
        raise ValueError(f"hidden is '{cells['hidden']}', not true or false")
    return RunRecord(
        competition=cells.get("competition") or None,
        track=cells["track"],
        benchmark=cells["benchmark"],
        tool=cells["tool"],
        outcome=outcome,
        trace=cells.get("trace") or None,
        hidden=hidden,
        repetition=int(repetition[1]),
        time_s=_measurement(cells, "time_s", marks),
        memory_mb=_measurement(cells, "memory_mb", marks),
    )


def _number(cells: dict[str, str], column: str) -> str:
    """The cell without its column's own unit. Any other unit stays, and is refused."""
    text = cells[column].lower()
    return text.removesuffix(UNITS[column]).rstrip() or text


def _any_comma(rows: list[dict[str, str]]) -> bool:
    return any("," in cells[column] for cells in rows for column in UNITS)


def _measurement(cells: dict[str, str], column: str, marks: set[str]) -> float | None:
    text = cells[column]
    if text.casefold() in NO_VALUE:
        return None
    values = readings(_number(cells, column))
    if not values:
        raise ValueError(f"{column} is '{text}', not a number of zero or more")
    if len(set(values.values())) > 1:
        if len(marks) != 1:
            small, large = sorted(values.values())
            raise ValueError(
                f"{column} is '{text}', which can be read in two ways; "
                f"write {small:.4f} or {large:.0f}"
            )
        return values[next(iter(marks))]
    return next(iter(values.values()))
