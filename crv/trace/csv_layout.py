"""Finds a CSV trace's delimiter and header."""

import csv
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crv.model import Signature
from crv.trace.names import Names, fold, is_placeholder

DELIMITERS = ",;\t"
EVENT = "event"
# With one of these over the first column, a single known field is enough to mark a header.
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
    events = Names(signature.name for signature in alphabet)
    seen_event = False
    for number, line in enumerate(lines, 1):
        for delimiter in _delimiters(line):
            cells = [cell.strip() for cell in split_row([line], delimiter)]
            if not cells or (cells[0].startswith("#") and cells[0] != "#"):
                continue
            is_event = events.find(cells[0]) is not None
            column = None if seen_event else _name_column(cells, is_event, number == 1, alphabet)
            if column is not None:
                return Layout(delimiter, tuple(cells), column, number)
            if is_event and len(cells) > 1:
                return Layout(delimiter)
            seen_event |= is_event  # An event without values does not show the delimiter.
    return Layout() if seen_event else None


def _delimiters(line: str) -> list[str]:
    return sorted((d for d in DELIMITERS if d in line), key=line.index) or [","]


def _name_column(
    cells: list[str], is_event: bool, is_first: bool, alphabet: Sequence[Signature]
) -> int | None:
    """The column of event names, if this row is a header."""
    names = [fold(cell) for cell in cells]
    others = {name for name in names[1:] if name}
    known = {fold(field) for signature in alphabet for field in signature.fields if field}
    numbered = bool(others) and all(map(is_placeholder, others))
    if is_event:
        # Either the data holds the word, as in `input,event`, or a field is named like an event.
        is_header = EVENT in names and (numbered or (bool(known) and known <= set(names)))
        return names.index(EVENT) if is_header else None
    if EVENT in names and (alphabet or is_first or names[0] == EVENT):
        return names.index(EVENT)
    headings = [i for i, name in enumerate(names) if name.startswith(EVENT) and name not in known]
    if headings and known & set(names):  # `Event name`, `event_type`
        return min(headings, key=lambda i: not names[i].endswith(("name", "type")))
    plain = known <= others and any(len(name) > 1 for name in known)
    if (numbered and (alphabet or is_first)) or plain:
        return 0
    return 0 if names[0] in NAME_HEADINGS and known & others else None
