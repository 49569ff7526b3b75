"""The interface that each back end offers: a machine, and a scanner that feeds it from bytes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from crv.model.layouts import Record, Records, Step, Vocabulary
from crv.model.skeleton import Skeleton
from crv.model.stamps import Column
from crv.model.times import Time
from crv.model.tuples import NamedTuple

# How far a scan got: an offset, the line in which it lies, and whether only more bytes are lacking.
Progress = tuple[int, int, bool]
Receiver = Callable[[list[Any]], None]


class StampCell(NamedTuple):
    """Names a cell that holds a stamp, and the column that converts it, if it is converted."""

    cell: int
    column: Column | None
    is_clock: bool


class Route(NamedTuple):
    """Says what becomes of the records of one shape."""

    target: Any  # For a machine, a handler, or None for events that are only counted.
    cells: Sequence[int | str]  # The cell or the fixed text of each of the target's values.
    stamps: Sequence[StampCell] = ()
    # Whether it also serves records that fill other ignored cells, if such routes have had those.
    # The target then gets the name, and the values of the filled cells in the file's order.
    is_sparse: bool = False
    on_first: Callable[[], object] | None = None  # `merge` calls it before its first event.


class Stop(NamedTuple):
    """Describes the event at which a plan stopped."""

    source: "Source"
    record: Record
    text: bytes  # From the start of its scan to its own end.
    carried: list[str]  # As they were at that start.
    time: Time | None = None  # If it was merged.


class Source(Protocol):
    """Cuts one file into records, and knows the route for each shape of record.

    A record's shape is its name, which cells it has, which of those are filled, and what the
    searches found. A source knows no rule of reading or matching: it stops at a record of a new
    shape, and is then told what became of that.
    """

    missed: Record | None  # The record of a new shape at which the last scan stopped.
    last_line: int  # Of the last event that it has cut, where lines can hold several.
    watches_clock: bool  # Whether a scan stops at a time that is unreadable or before the latest.
    written: bytes | None  # The next scan's block with the file's line endings, if those differ.

    @property
    def refusal(self) -> str | None:
        """Return why the last scan left a record to the reader, if it can tell."""

    def start_over(self, searches: Sequence[Step]) -> bool:
        """Forget all shapes, and make these searches from now on. Return False if it cannot."""

    def ignore(self, cells: Iterable[int]) -> None:
        """Give these cells no say in a shape, unless that needs all its cells."""

    def know_fields(self, vocabulary: Vocabulary, kept: int) -> None:
        """Say which fields can matter, so that the keys of objects need not each have a cell.

        A member may be passed over if its key is not in the vocabulary, once such a member of the
        same object has been ignored. The first `kept` paths do get cells.
        """

    def add_shape(
        self, route: Route | None, name_cell: int | None, needs_all_cells: bool, is_foreign: bool
    ) -> bool:
        """Add the shape of the missed record, and return whether that could be done.

        Records without a route are no events. With `is_foreign`, any foreign name has the shape.
        """

    def know_names(self, names: Iterable[str], is_foreign: Callable[[str], bool]) -> None:
        """Say which names are foreign, so that free text needs no shape for each name.

        A name may be taken for foreign unasked if it has no `@` after a dot or at its start, and if
        its letters and digits, up to its end or any punctuation, are not those of one of `names`.
        """

    def add_skeleton(self, skeleton: Skeleton, route: Route) -> None:
        """Add the shape of the records that fit a skeleton."""

    def counts(self) -> list[tuple[Record, int]]:
        """Return a sample of each searched shape, and how many came since the last call."""

    def set_latest(self, time: Time) -> None:
        """Set the time that no record may precede while the clock is watched."""

    def take_latest(self) -> tuple[Time, str, int] | None:
        """Return the last time that the last scan read, with its text and its line."""

    def allow_delay(self, delay: Time | None, share: int) -> None:
        """Let held events come so much before the latest time, or with None at any time.

        In that case they all wait for the file's end, so it holds only `share` bytes of them. In
        both, it takes at most an eighth of that more than the reader would for the same events.
        """

    def hold(self, block: bytes, offset: int, line: int, carried: list[str]) -> Progress:
        """Scan, but keep the events for `Scanner.merge`. It also stops when it has no more room."""

    def mark_held(self) -> int:
        """Make room after an event from the reader. Return its rank: the count held before it."""

    def last_held(self, time: Time) -> tuple[Stop, int] | None:
        """Return the last waiting event up to a time, and the count that were held before it."""

    def drop_held(self) -> None:
        """Forget the held events that no later one may precede, but keep one for `last_held`."""


class Scanner(Protocol):
    """Feeds the events of sources to its machine. To scan, merge or wait may raise a Fault."""

    events: int  # The number that have been checked. It is out of date until `wait` returns.

    def source(self, records: Records) -> Source | None:
        """Return a source for a file of such records, or None if this back end cannot cut them."""

    def scan(
        self,
        source: Source,
        block: bytes,
        offset: int,
        line: int,
        carried: list[str],
        in_background: bool = False,
    ) -> Progress:
        """Take records from an offset that lies in `line`, and bring `carried` up to date.

        Their events may be checked later, and with `in_background` by a worker thread. Nothing else
        may use the machine before `wait`.
        """

    def has_stopped(self) -> bool:
        """Return whether the plan is already known to have stopped or failed."""

    def wait(self) -> Stop | None:
        """Check every event that has been scanned, up to the one at which the plan stops."""

    def merge(
        self, sources: Sequence[Source | None], time: Time | None, last: int, rank: int | None
    ) -> Stop | None:
        """Check held events by time, source and rank, up to such a place in the source `last`.

        With no rank, that is after all its events of this time. With no time, check them all.
        """

    def close(self) -> None:
        """End the worker thread, if there is one."""


class Machine(Protocol):
    """One execution of a plan. Each method may raise a Fault."""

    def feed(self, handler: int, values: Sequence[str], event: int, line: int) -> bool:
        """Run a handler, with a value for each of its readings. Return whether the plan stopped."""

    def conclude(self, receiver: Receiver | None = None) -> None:
        """Run the plan's `conclude` procedure.

        A receiver gets the record of each OUTPUT at once, in the form that `drain` would give it.
        It must not use the machine. What it raises ends the procedure.
        """

    def drain(self, most: int | None = None) -> list[Any]:
        """Take the items out of the plan's output list: all, or at most so many of the first.

        A table comes as a dict, and a list or a record as a list.
        """

    def scanner(self) -> Scanner: ...
