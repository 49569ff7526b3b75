"""The violations that a project has accepted.

One is known by its property, file, function and line of code, so it survives edits elsewhere.
"""

import ast
import json
import tokenize
import warnings
from collections.abc import Iterable
from pathlib import Path

import msgspec

from crv.model.files import read_text
from crv.model.places import parse_place
from crv.model.stored import in_form, parse_versioned, save
from crv.report.document import ReportedViolation

FORMAT, VERSION, NOUN = "crv-baseline", 1, "baseline"
Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Entry(msgspec.Struct, frozen=True, order=True):
    file: str
    function: str
    property: str
    code: str


class _Stored(msgspec.Struct):
    format: str
    version: int
    accepted: list[Entry]


class Baseline:
    """Places are relative to `root`."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        self._root = root
        self._sources: dict[str, tuple[list[str], list[Scope]]] = {}
        self._known: dict[tuple[str, str], Entry] = {}
        self._accepted: set[Entry] = set()
        if path.exists():
            document = parse_versioned(read_text(path, NOUN), str(path), NOUN, VERSION, FORMAT)
            self._accepted = set(in_form(document, _Stored, str(path), NOUN).accepted)

    def __contains__(self, violation: ReportedViolation) -> bool:
        return bool(self._accepted) and self._entry(violation) in self._accepted

    def accept(self, violations: Iterable[ReportedViolation]) -> None:
        """Others stay, since their tests may not have run, unless their file has lost that line."""
        here = {e for e in self._accepted if (self._root / e.file).is_file()}
        kept = self._accepted - {e for e in here if e.code not in self._source(e.file)[0]}
        self._accepted = kept | set(map(self._entry, violations))
        stored = msgspec.to_builtins(_Stored(FORMAT, VERSION, sorted(self._accepted)))
        save(self.path, f"{json.dumps(stored, indent=2)}\n".encode(), NOUN)

    def _entry(self, violation: ReportedViolation) -> Entry:
        name, place = violation["property"], violation.get("place")
        if not place:
            return Entry("", "", name, violation.get("message", ""))
        if (name, place) not in self._known:
            file, line, _ = parse_place(place)
            (lines, scopes), line = self._source(file), line or 1
            inside = (s.name for s in scopes if s.lineno <= line <= (s.end_lineno or 0))
            code = "".join(lines[line - 1 : line])
            self._known[name, place] = Entry(_portable(file), ".".join(inside), name, code)
        return self._known[name, place]

    def _source(self, file: str) -> tuple[list[str], list[Scope]]:
        if file not in self._sources:
            try:
                with tokenize.open(self._root / file) as source:
                    text = source.read()
                with warnings.catch_warnings(action="ignore"):
                    scopes = [n for n in ast.walk(ast.parse(text)) if isinstance(n, Scope)]
            except (OSError, SyntaxError, ValueError):
                text, scopes = "", []
            self._sources[file] = ([line.strip() for line in text.split("\n")], scopes)
        return self._sources[file]


def _portable(file: str) -> str:
    """An included package is installed elsewhere on each machine."""
    return file.rpartition("site-packages/")[2]
