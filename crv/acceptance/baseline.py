"""Reads and writes the baseline, the file of violations that a project has accepted.

A violation is identified by its property, file, function and call, so that it survives
reformatting, and edits elsewhere. One that has no place is identified by its test and its message.
"""

import ast
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from crv.acceptance.sources import Sources, parse_python
from crv.files.report import ReportedViolation, placing_test
from crv.files.versioned import read_versioned, write_versioned
from crv.model.places import parse_place
from crv.rank.alarms import Alarm

FORMAT, VERSION, NOUN = "crv-baseline", 1, "baseline"


class BaselineEntry(msgspec.Struct, frozen=True, order=True):
    """Identifies one accepted violation, without a line number."""

    file: str
    function: str
    property: str
    code: str


class _Stored(msgspec.Struct):
    """Describes the JSON of a baseline file."""

    format: str
    version: int
    accepted: list[BaselineEntry]


class Baseline:
    """Holds the accepted violations of a project. Its file need not exist yet."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self.path = path
        self._sources = sources
        self._known: dict[tuple[str, str], BaselineEntry] = {}
        self.entries: set[BaselineEntry] = set()
        if path.exists():
            stored = read_versioned(path, _Stored, NOUN, VERSION, FORMAT)
            self.entries = set(map(_respelt, stored.accepted))

    def accept(self, added: Iterable[BaselineEntry], replaced: Iterable[BaselineEntry]) -> None:
        """Add some entries in place of others, and save the baseline.

        Any other entry stays, since its test may not have run, unless its file no longer has that
        call.
        """
        kept = set(filter(self._is_current, self.entries)).difference(replaced)
        self.entries = kept.union(added)
        write_versioned(self.path, _Stored(FORMAT, VERSION, sorted(self.entries)), NOUN)

    def entry(self, violation: ReportedViolation) -> BaselineEntry:
        """Return the entry that accepts a violation."""
        if place := violation.get("place"):
            return self.entry_at(violation["property"], place)
        test, message = placing_test(violation), violation.get("message", "")
        return BaselineEntry("", test, violation["property"], message)

    def entry_for_any_test(self, violation: ReportedViolation) -> BaselineEntry:
        """Return the entry that accepts a violation with no place, whichever test has it."""
        return self.entry(violation | {"tests": []})

    def entry_at(self, name: str, place: str) -> BaselineEntry:
        if (name, place) not in self._known:
            file, line, method = parse_place(place)
            source, line = self._sources.get(file), line or 1
            function = Alarm(name, method=method).owner or (
                source.function_at(line) if source else ""
            )
            code = "".join(source.code[line - 1 : line]) if source else ""
            self._known[name, place] = BaselineEntry(_portable(file), function, name, code)
        return self._known[name, place]

    def _is_current(self, entry: BaselineEntry) -> bool:
        source = self._sources.get(entry.file)
        return source is None or entry.code in source.code


def _respelt(entry: BaselineEntry) -> BaselineEntry:
    """Return the entry with its call as this version of Python unparses it."""
    with suppress(SyntaxError, ValueError, RecursionError):
        match parse_python(entry.code).body:
            case [ast.Expr(ast.Call() as call)] if entry.file.endswith(".py"):
                return msgspec.structs.replace(entry, code=ast.unparse(call))
    return entry


def _portable(file: str) -> str:
    """Return a path relative to site-packages, whose location differs between machines."""
    return file.rpartition("site-packages/")[2]
