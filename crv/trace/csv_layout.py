"""Finds a CSV trace's delimiter and header."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crv.model import Signature, TraceError
from crv.trace.names import EVENT, Names, field_names, fold, is_placeholder, telling

DELIMITERS = ",;\t"
NAME_HEADINGS = ("name", "type", "action", "operation", "op", "kind")


class Layout(NamedTuple):
    delimiter: str = ","
    header: tuple[str, ...] = ()
    name_column: int = 0
    lines_above: int = 0  # The titles and the header.


def split_row(lines: Iterable[str], delimiter: str, strict: bool = False) -> list[str]:
    """The cells of the first row. It takes further lines only while a quote is open."""
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])


def find_layout(lines: Iterable[str], alphabet: Sequence[Signature]) -> Layout | None:
    """None if these lines hold neither a header nor an event of the alphabet."""
    events, known = Names(signature.name for signature in alphabet), field_names(alphabet)
    headless = commented = doubtful = None
    for number, line in enumerate(lines, 1):
        for delimiter in _delimiters(line):
            cells = [cell.strip() for cell in split_row([line], delimiter)] or [""]
            names = [fold(cell) for cell in cells]
            if cells[0].startswith("#") and cells[0] != "#":
                if names[0].lstrip("# ") == EVENT and known and known <= set(names):
                    commented = commented or Layout(delimiter, (EVENT, *cells[1:]), 0, number)
                continue
            is_event = events.find(cells[0]) is not None
            is_late = bool(alphabet and headless)
            column = _despite_event(names, known) if is_event else _name_column(names, known)
            if column is not None and not is_late:
                return Layout(delimiter, tuple(cells), column, number)
            if not (is_event or is_late) and _may_be_header(names, known):
                doubtful = doubtful or number
            if is_event and len(cells) > 1:
                return _without_header(Layout(delimiter), None if is_late else commented, doubtful)
            # An event without values does not show the delimiter.
            if is_event or (not alphabet and len(cells) > 1):
                headless = headless or Layout(delimiter)
    return headless and _without_header(headless, None, doubtful)


def _delimiters(line: str) -> list[str]:
    return sorted((d for d in DELIMITERS if d in line), key=line.index) or [","]


def _without_header(plain: Layout, commented: Layout | None, doubtful: int | None) -> Layout:
    if doubtful and not commented:
        message = "this row may be a header or an event: head the column of event names 'event'"
        raise TraceError(message, line=doubtful)
    return commented or plain


def _name_column(names: list[str], known: set[str]) -> int | None:
    """The column of event names, if this row is a header."""
    others = {name for name in names[1:] if name}
    if EVENT in names:
        return names.index(EVENT)
    headings = [i for i, name in enumerate(names) if name.startswith(EVENT) and name not in known]
    if headings and known & set(names):  # `Event name`, `event_type`
        return min(headings, key=lambda i: not names[i].endswith(("name", "type")))
    has_heading = names[0] in NAME_HEADINGS and bool(known & others)
    has_fields = len(telling(known) & others) >= (1 if others <= known else 2)
    return 0 if has_heading or has_fields or _is_numbered(names) else None


def _despite_event(names: list[str], known: set[str]) -> int | None:
    """The same for a row that starts like an event: a field may be named like one."""
    has_fields = bool(known) and known <= set(names)
    return names.index(EVENT) if EVENT in names and (has_fields or _is_numbered(names)) else None


def _is_numbered(names: list[str]) -> bool:
    return any(names[1:]) and all(is_placeholder(name) for name in names[1:] if name)


def _may_be_header(names: list[str], known: set[str]) -> bool:
    has_number = any(re.match(r"[+-]?[0-9]", name) for name in names)
    return not has_number and not telling(known).isdisjoint(names[1:])
