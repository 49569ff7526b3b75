"""This module lets a scanner work beneath a `RecordMapper`, by describing what that makes."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from crv.model import Event, TraceError
from crv.model.layouts import (
    FOUND,
    INNER_CELLS,
    MOST_CELLS,
    CellText,
    Members,
    Pattern,
    Record,
    Search,
    Step,
    searched_cell,
)
from crv.model.times import NUMERAL
from crv.trace.names import field_key
from crv.trace.patterns import ODD_CHARACTERS, Found, PatternSet
from crv.trace.rules import ORDERINGS, Condition
from crv.trace.scanner import Position, RecordSyntax, Scanner
from crv.trace.skeleton import Syntax

if TYPE_CHECKING:
    from crv.trace.records import RecordMapper

PLAIN_TEXT = Pattern(rf"\A((?:[^{ODD_CHARACTERS}]*[^{ODD_CHARACTERS} \t\n])?)[ \t\n]*\Z", 0, (0,))
CHOMPED = Pattern(r"\A((?:.*[^\r\n])?)", re.DOTALL, (0,))
JSON_OBJECT = Pattern(r"\A\s*(\{.*)", re.DOTALL, (0,))
UNSIGNED = r"[0-9]{1,40}+(?:\.[0-9]{0,40}+)?"
OTHER_NUMERAL = Pattern(rf"\A(?:{NUMERAL})\Z")
TEXT_TESTS = {
    "=": r"\A{}\Z",
    "!=": r"\A{}\Z",
    "contains": "{}",
    "startswith": r"\A{}",
    "endswith": r"{}\Z",
}


class MappedScanner:
    """Gives a reader of records a scanner that takes events."""

    def __init__(self, scanner: Scanner, mapper: "RecordMapper") -> None:
        self._scanner, self._mapper = scanner, mapper
        self._syntaxes: dict[RecordSyntax, MappedSyntax] = {}

    def can_cut(self, syntax: RecordSyntax) -> bool:
        return self._scanner.can_cut(self._mapped(syntax))

    def scan(self, syntax: RecordSyntax, block: bytes, offset: int, line: int) -> Position | None:
        if self._mapper.is_holding:
            return Position(offset, line)
        return self._scanner.scan(self._mapped(syntax), block, offset, line)

    def learn_skeleton(self, syntax: Syntax, context: Hashable, text: str, carried: int) -> None:
        """Do nothing, since a skeleton does not show what a mapper tests."""

    def scan_skeletons(
        self,
        syntax: Syntax,
        context: Hashable,
        block: bytes,
        offset: int,
        line: int,
        carried: list[str],
    ) -> Position | None:
        return Position(offset, line)

    def _mapped(self, syntax: RecordSyntax) -> "MappedSyntax":
        if syntax not in self._syntaxes:
            self._syntaxes[syntax] = MappedSyntax(syntax, self._mapper)
        self._syntaxes[syntax].keep_up()
        return self._syntaxes[syntax]


class MappedSyntax(RecordSyntax):
    """Describes a reader's records as the events that a mapper makes of them.

    It has the mapper rehearse each sample, and adds a search for every value that this looks into.
    """

    def __init__(self, inner: RecordSyntax, mapper: "RecordMapper") -> None:
        super().__init__(inner.records, inner.searches)
        self.carried = inner.carried
        self._inner, self._mapper = inner, mapper
        self._state = inner.version, mapper.name_field
        self._name: str | None = None  # The value that decided the last sample's name.

    def keep_up(self) -> None:
        """Start over if the reader or the mapper now treats records in another way."""
        self.written = self._inner.written
        if self._state != (state := (self._inner.version, self._mapper.name_field)):
            self._state = state
            self.version += 1

    def event(self, record: Record) -> Event | None:
        return self._rehearse(_Inspector(self, record, self._mapper.patterns))

    def name_cell(self, record: Record, event: Event) -> int | None:
        return self._name.cell if isinstance(self._name, CellText) else None

    def optional_fields(self, record: Record) -> Mapping[int, str]:
        outer, members = self.split(record)
        own = self._inner.event(outer)
        taken = {field.lower() for field in own.fields} if own else set()
        fields = {cell: field for cell, field in members.items() if field.lower() not in taken}
        # Whether a member is renamed depends on the record's own fields.
        fields |= {} if self._unpacks() else self._inner.optional_fields(outer)
        used = self._mapper.used_fields()
        return {
            c: field for c, field in fields.items() if not f"{field_key(field)}.".startswith(used)
        }

    def reserved_fields(self) -> Sequence[str]:
        return [*self._inner.reserved_fields(), *self._mapper.used_fields()]

    def count(self, record: Record, count: int) -> None:
        inspector = _Inspector(self, record, patterns := self._mapper.patterns)
        self._rehearse(inspector)
        if patterns and inspector.searched:
            patterns.count_like(record, *inspector.searched, count)

    def split(self, record: Record) -> tuple[Record, dict[int, str]]:
        """Return a record without its unpacked members, and the field of each of those."""
        inner = range(INNER_CELLS, MOST_CELLS) if self._unpacks() else ()
        cells = {cell: text for cell, text in record.cells.items() if cell not in inner}
        paths = {cell: path for cell, path in record.paths.items() if cell not in inner}
        members = {c: ".".join(map(str, path)) for c, path in record.paths.items() if c in inner}
        return record._replace(cells=cells, paths=paths), members

    def number(self, record: Record, step: Step) -> int:
        """Return the number of a search that the record has had. A new one is added for later."""
        if step not in self.searches:
            is_wide = any(INNER_CELLS <= cell < MOST_CELLS for cell in record.cells)
            if isinstance(step, Members) and (is_wide or self._unpacks()):
                raise TraceError("there are no cells for the members")
            self.searches = [*self.searches, step]
            self.version += 1
        if (number := self.searches.index(step)) >= len(record.findings):
            raise TraceError("the record lacks a search")
        return number

    def _unpacks(self) -> bool:
        return any(isinstance(step, Members) and step.is_inner for step in self.searches)

    def _rehearse(self, inspector: "_Inspector") -> Event | None:
        if (own := self._inner.event(self.split(inspector.record)[0])) is None:
            return None
        inspector.is_plain = self._inner.has_plain_values
        events, self._name = self._mapper.rehearse(own, inspector)
        if len(events) > 1:
            raise TraceError("the record has several events")
        return events[0] if events else None


class _Inspector:
    """Implements `crv.trace.records.Inspector` by the searches that one record has had."""

    def __init__(self, syntax: MappedSyntax, record: Record, patterns: PatternSet | None) -> None:
        self.record = record
        self.is_plain = False  # As `has_plain_values`.
        self.searched: tuple[int, int] | None = None  # The search for patterns, and its cell.
        self._syntax, self._patterns = syntax, patterns

    def find(self, text: str, line: int) -> Found | None:
        assert self._patterns
        cell = _cell(text)
        if not self.is_plain and (cell := self._group(cell, PLAIN_TEXT)) < 0:
            raise TraceError("a text that patterns search has an unusual blank")
        self.searched = self._syntax.number(self.record, self._patterns.search(cell)), cell
        return self._patterns.found_in(self.record, self.searched[0])

    def holds(self, condition: Condition, value: str) -> bool:
        if isinstance(value, CellText) and value and condition.test != "present":
            patterns = _test_patterns(condition)
            search = self._syntax.number(self.record, Search(value.cell, patterns))
            taker = self.record.findings[search].find(FOUND)
            if taker >= 0 and patterns[taker] is OTHER_NUMERAL:
                raise TraceError("no pattern decides how the number compares")
        return condition.holds(value)

    def find_members(self, text: str, format: str) -> list[tuple[str, str]]:
        if not text or (cell := self._group(_cell(text), JSON_OBJECT)) < 0:
            return []
        self._syntax.number(self.record, Members(cell, format, is_inner=True))
        self.is_plain, members = False, self._syntax.split(self.record)[1]
        cells = self.record.cells
        return [(field, cells[cell]) for cell, field in members.items() if cell in cells]

    def chomp(self, text: str) -> str:
        return self.record.cells.get(self._group(_cell(text), CHOMPED), "")

    def _group(self, cell: int, pattern: Pattern) -> int:
        """Search a cell for a pattern. Return the cell of its group, or -1 if it is absent."""
        step = Search(cell, (pattern,), untrimmed=(0,), drops_colours=pattern is PLAIN_TEXT)
        search = self._syntax.number(self.record, step)
        return searched_cell(search, 0) if FOUND in self.record.findings[search] else -1


def _cell(text: str) -> int:
    if not isinstance(text, CellText):
        raise TraceError("the text is in no cell")
    return text.cell


def _test_patterns(condition: Condition) -> tuple[Pattern, ...]:
    """Return patterns whose first match decides a condition, or none if it takes the value."""
    if condition.test in ORDERINGS and re.fullmatch(UNSIGNED, condition.operand):
        return _ordering_patterns(condition.operand)
    if condition.test in TEXT_TESTS:
        return (Pattern(TEXT_TESTS[condition.test].format(re.escape(condition.operand))),)
    if condition.regex and not re.match(r"\(\?[a-zA-Z]+\)", condition.regex.compiled.pattern):
        compiled = condition.regex.compiled
        return (Pattern(rf"\A(?:{compiled.pattern})\Z", compiled.flags),)
    return ()


def _ordering_patterns(bound: str) -> tuple[Pattern, ...]:
    """Return patterns that, tried in turn, find the numerals above a bound, at it and below it."""
    whole, _, fraction = bound.partition(".")
    whole, fraction = whole.lstrip("0"), fraction.rstrip("0")
    digits = f"{whole}.{fraction}"
    # A greater numeral with as many whole digits has a greater digit where it first differs.
    starts = [
        f"{re.escape(digits[:place])}[{int(digit) + 1}-9]"
        for place, digit in enumerate(digits)
        if digit not in ".9"
    ]
    starts.append(f"{re.escape(digits)}0*+[1-9]")
    greater = f"[0-9]{{{len(whole) + 1}}}|(?=[0-9]{{{len(whole)}}})(?:{'|'.join(starts)})"
    sign = "-?" if digits == "." else ""
    decimals = rf"\.{fraction}0*+" if fraction else r"(?:\.0*+)?"
    return (
        Pattern(rf"\A(?={UNSIGNED}\Z)0*+(?:{greater})"),
        Pattern(rf"\A{sign}(?=[0-9])0*+{whole}{decimals}\Z"),
        Pattern(rf"\A-?{UNSIGNED}\Z"),
        OTHER_NUMERAL,
    )
