"""This module holds the state that a reader keeps for one pass over one file."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from crv.model import Event, Signature, TraceError
from crv.model.tuples import NamedTuple
from crv.trace.clock.file_clock import FileClock
from crv.trace.names import METADATA, MOST_REMEMBERED, Names, field_column, field_key
from crv.trace.options import TraceOptions

SKIP_ADVICE = "; --skip-bad-lines passes over such lines"


class MonpolyHabits(NamedTuple):
    """Says where a log in MonPoly's format is to be read as MonPoly itself reads it."""

    keeps_escapes: bool = False
    skips_late_time_points: bool = False


class FileReading:
    """Holds one file's options and alphabet, and collects its reader's facts and warnings."""

    def __init__(self, path: str, options: TraceOptions, alphabet: Sequence[Signature]) -> None:
        self.path = path
        self.seekable_path: str | None = None  # Set for a regular file that is not compressed.
        self.is_live = False  # Whether it is a pipe, or a file that is still being written.
        # For a followed log, whose clock runs on while it is silent, so no record may be held back.
        self.has_paused_after: Callable[[int], bool] = lambda line: False
        self.head = b""  # Its first bytes, once they are unpacked.
        self.options = options
        # Whether the reader is to give records, for `crv.trace.records` to name and rename.
        self.yields_records = False
        self.first_heading: str | None = None  # A table gives its records' first cells as names.
        # Each is told whether the pass is complete, updates `facts`, and returns warnings.
        self.reporters: list[Callable[[bool], list[str]]] = []
        self.alphabet = alphabet
        self.events = Names((s.name for s in alphabet), bool(options.exact_names))
        # Every signature of a check, if no one needs the fields that those do not read.
        self.needed: Sequence[Signature] | None = None
        # If a reader leaves such fields out, this returns the event of a line with all of them.
        self.reread: Callable[[int], Event] | None = None
        self.facts: dict[str, str] = {}  # How the file is read, for people.
        self.slow_cause: str | None = None  # Why no scanner is offered the file, if none is.
        self.warnings: list[str] = []
        self._doubts: set[str] = set()
        self.is_between_time_points = False  # Whether `;` was a MonPoly log's last token.
        self.monpoly = MonpolyHabits()
        self.skipped = 0  # The number of bad lines that were passed over.
        self._first_skipped: TraceError | None = None
        self.given: set[str] = set()  # The names that the options have given to some field.
        self.clock = FileClock(self, options, None)
        self._renamed = lru_cache(MOST_REMEMBERED)(self._rename)

    @property
    def keeps_unmatched(self) -> bool:
        """Return whether a record that has a time but no event is to give the event UNMATCHED."""
        return any(signature.takes_unmatched for signature in self.needed or ())

    def warn(self, doubt: str, line: int) -> None:
        """Record a warning with its line, unless the same warning was given before."""
        if doubt not in self._doubts:
            self._doubts.add(doubt)
            self.warnings.append(f"line {line}: {doubt}")

    def skip_or_raise(self, error: TraceError, lines: int = 1) -> None:
        """Count a line or record that cannot be read, for the caller to pass over.

        Without `--skip-bad-lines`, raise the error instead, with that flag as advice.
        """
        if not self.options.skip_bad_lines:
            error.message = error.message.removesuffix(SKIP_ADVICE) + SKIP_ADVICE
            raise error from None
        self.skipped += lines
        # Decoding runs ahead of parsing, so the errors do not come in order of their lines.
        if not self._first_skipped or (error.line or 0) < (self._first_skipped.line or 0):
            self._first_skipped = error

    def all_warnings(self, is_complete: bool) -> list[str]:
        """Return the warnings, after one that counts the bad lines if any were passed over."""
        warnings = self.warnings + [w for report in self.reporters for w in report(is_complete)]
        if not (first := self._first_skipped):
            return warnings
        count = "1 bad line," if self.skipped == 1 else f"{self.skipped:,} bad lines; the first is"
        return [f"skipped {count} line {first.line}: {first.message}", *warnings]

    def name_column(self, fields: Sequence[str]) -> int | None:
        """Return the position of the field that `--event-field` names, or None."""
        return field_column(tuple(fields), self.options.event_field or "")

    def renamed(self, fields: tuple[str, ...], is_mapped: bool = False) -> tuple[str, ...]:
        """Return the field names after `--field` has been applied.

        A field whose name is given to another gets the prefix `@`, so it no longer has a position.
        A record keeps its names until it has been mapped to an event.
        """
        if self.yields_records and not is_mapped:
            return fields
        return self._renamed(fields) if self.options.fields else fields

    def _rename(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        keys = list(map(field_key, fields))
        names = {key: n for n, source in self.options.fields if (key := field_key(source)) in keys}
        taken = set(map(field_key, names.values()))
        self.given.update(names.values())
        return tuple(
            names.get(key) or (METADATA + field if key in taken else field)
            for key, field in zip(keys, fields, strict=True)
        )
