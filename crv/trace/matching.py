"""How a trace meets a specification: which event is which, and which value goes where."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crv.model import Event, Signature, TraceError
from crv.trace.names import EVENT, Names, field_names, fold, is_placeholder, telling

# What is remembered of a trace is bounded, so that memory does not grow with it.
MOST_REMEMBERED = 1000
LONGEST_NAME = 200
MOST_SHOWN = 12
NEARLY = 0.75
STAMP = (
    r"time|date|^(ts|seq|line|index|#)$"  # A column that logs put before the event's own values.
)


class Match(NamedTuple):
    """`positions` says which of the event's values fills each argument; None if it is not read."""

    signature: int
    positions: tuple[int | None, ...]
    by_name: bool


class Matcher:
    """Matches the events of one trace with an alphabet."""

    def __init__(self, alphabet: Sequence[Signature]) -> None:
        self.alphabet = alphabet
        self._events = Names(signature.name for signature in alphabet)
        self._declared = {fold(f) for s in alphabet if s.declared for f in s.fields if f}
        self._matches: dict[tuple[object, ...], Match] = {}
        self._passed_over: dict[str, None] = {}
        self._named: dict[int, bool] = {}  # How each signature's named values have been bound.
        self._uses_declared = False
        self._places: dict[tuple[int, str], int] = {}
        self._warnings: dict[int, str] = {}
        self._matched = False

    def match(self, event: Event) -> Match | None:
        """None for an event outside the alphabet."""
        key = (event.name, event.fields, *map(bool, event.values))
        match = self._matches.get(key)
        if match is None:
            signature = self._events.find(event.name)
            if signature is None:
                self._pass_over(event)
                return None
            self._matched = True
            match = self._bind(signature, event)
            if len(self._matches) < MOST_REMEMBERED:
                self._matches[key] = match
        return match

    def require_a_match(self, path: str | None) -> None:
        """A misread trace matches nothing, and must not come out Satisfied."""
        if self._passed_over and not self._matched:
            raise TraceError(
                "none of the trace's events is in the specification: "
                f"the trace has {_listed(list(self._passed_over))}; "
                f"the specification has {_listed([s.name for s in self.alphabet])}. "
                "In CSV the names are in the column headed 'event', or else in the first",
                path,
            )

    def warnings(self) -> list[str]:
        warnings = list(self._warnings.values())
        if self._passed_over:
            from difflib import get_close_matches

            known = {fold(signature.name): signature.name for signature in self.alphabet}
            for name in self._passed_over:
                word = fold(name).partition(" ")[0]
                for close in get_close_matches(word, known, n=1, cutoff=NEARLY):
                    warnings.append(f"passed over '{name}', which nearly matches '{known[close]}'")
        return warnings[:MOST_SHOWN]

    def _pass_over(self, event: Event) -> None:
        if event.name in self._passed_over:
            return
        word = re.split(r"[,;|\t(]", event.name, maxsplit=1)[0]
        if self._events.find(word) is not None:
            separator = event.name[len(word)]
            message = (
                f"'{event.name[:LONGEST_NAME]}' looks like the event '{word.strip()}' "
                f"with its values, but {separator!r} is not this trace's delimiter"
            )
            raise TraceError(message, line=event.line)
        if not event.fields and self._is_header(event):
            message = "this looks like a header, which must come first and have a cell 'event'"
            raise TraceError(message, line=event.line)
        if len(self._passed_over) < MOST_REMEMBERED:
            self._passed_over[event.name[:LONGEST_NAME]] = None

    def _is_header(self, event: Event) -> bool:
        cells, known = set(map(fold, (event.name, *event.values))), field_names(self.alphabet)
        if EVENT in cells:
            return not known.isdisjoint(cells) or any(map(is_placeholder, cells))
        return len(telling(known) & set(map(fold, event.values))) > 1

    def _bind(self, number: int, event: Event) -> Match:
        signature = self.alphabet[number]
        if not event.fields:
            return Match(number, self._by_position(number, event), False)
        columns = self._columns(signature, event)
        if signature.declared:
            self._uses_declared |= any(fold(field) in self._declared for field in event.fields)
            by_name = self._uses_declared and not all(map(is_placeholder, event.fields))
        else:
            wanted = sum(field is not None for field in signature.fields)
            by_name = 0 < wanted == len(columns) or self._named.get(number, False)
        if self._named.setdefault(number, by_name) != by_name and signature.arity:
            message = f"the fields of '{event.name}' have other names here than earlier"
            raise TraceError(message, line=event.line)
        if by_name:
            return Match(number, self._by_name(signature, event, columns), True)
        positions = self._by_position(number, event)
        self._warn_of_names(number, event, positions, columns)
        return Match(number, positions, False)

    def _columns(self, signature: Signature, event: Event) -> dict[int, list[int]]:
        """For each argument, the fields of the event that bear its name."""
        names = Names(signature.fields)
        columns: dict[int, list[int]] = {}
        for column, field in enumerate(event.fields):
            if (argument := names.find(field)) is not None:
                columns.setdefault(argument, []).append(column)
        return columns

    def _by_name(
        self, signature: Signature, event: Event, columns: dict[int, list[int]]
    ) -> tuple[int | None, ...]:
        if any(event.values[len(event.fields) :]):
            message = (
                "this row has more cells than the header; quote a value that has the delimiter"
            )
            raise TraceError(message, line=event.line)
        for argument, field in enumerate(signature.fields):
            found = columns.get(argument, [])
            if field is None or (len(found) == 1 and event.values[found[0]]):
                continue
            message = f"'{event.name}' has no value for '{field}'"
            if len(found) > 1:
                message = f"'{event.name}' has two fields named '{field}'"
            elif not found:
                message += f"; its fields are {_listed(event.fields)}"
            raise TraceError(message, line=event.line)
        return tuple(columns.get(argument, [None])[0] for argument in range(signature.arity))

    def _by_position(self, number: int, event: Event) -> tuple[int, ...]:
        signature = self.alphabet[number]
        filled = [column for column, value in enumerate(event.values) if value]
        if len(filled) < signature.arity:
            fields = ", ".join(field or "_" for field in signature.fields)
            names = f" ({fields})" if fields else ""
            message = (
                f"'{event.name}' lacks a value: it has {len(filled)} "
                f"and needs {signature.arity}{names}"
            )
            raise TraceError(message, line=event.line)
        for place, column in enumerate(filled):
            key = (number, fold(event.fields[column]) if column < len(event.fields) else "")
            if not key[1] or (key not in self._places and len(self._places) >= MOST_REMEMBERED):
                continue
            earlier = self._places.setdefault(key, place)
            if earlier != place and min(earlier, place) < signature.arity:
                message = (
                    f"'{event.fields[column]}' is value {place + 1} of '{event.name}' here but "
                    f"value {earlier + 1} earlier: a value is missing, or the order of the fields "
                    "varies. Name the fields with an Event line in the specification"
                )
                raise TraceError(message, line=event.line)
        return tuple(filled[: signature.arity])

    def _warn_of_names(
        self, number: int, event: Event, positions: tuple[int, ...], columns: dict[int, list[int]]
    ) -> None:
        """Position decides, though the trace's own names suggest something else."""
        signature = self.alphabet[number]
        used = [event.fields[column] for column in positions if column < len(event.fields)]
        crossed = any(positions[argument] not in found for argument, found in columns.items())
        fields = [fold(field) for field in event.fields]
        crossed |= any(
            fold(name) in fields and positions[place] != fields.index(fold(name))
            for name, place in signature.variables
        )
        has_surplus = sum(map(bool, event.values)) > len(positions)
        takes_stamp = (
            has_surplus and not columns and any(re.search(STAMP, fold(f)) for f in used[:1])
        )
        if crossed or takes_stamp or (signature.declared and not all(map(is_placeholder, used))):
            self._warnings.setdefault(
                number,
                f"'{signature.name}' takes its values by position, from {_listed(used)}; "
                "an Event line with the trace's field names would bind them by name",
            )


def _listed(names: Sequence[str]) -> str:
    shown = [f"'{name[:40]}'" for name in names[:MOST_SHOWN]]
    return ", ".join([*shown, "..."] if len(names) > MOST_SHOWN else shown)
