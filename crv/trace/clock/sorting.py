"""This module puts timed events in order, stably: all of a file's, or those that are a bit late."""

import heapq
import marshal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from decimal import Decimal
from operator import itemgetter
from typing import IO

from crv.model import Event, TraceError
from crv.model.times import EXACT, Time
from crv.trace.clock.file_clock import FileClock, Timed

MEMORY_BYTES = 64 << 20  # For the events of all the files that are being sorted.
HELD_BYTES = 56 << 20  # The part of that for scanners, whose events cannot go to disk.
EVENT_BYTES, VALUE_BYTES = 350, 60  # What Python needs to hold each, besides its characters.
MOST_MERGED = 64  # Runs at a time. Each has a batch in memory, and an open file.


def sort_events(events: Iterable[Timed], shares: int = 1, held_bytes: int = 0) -> Iterator[Timed]:
    """Yield the events in order of time (an external merge sort), in one share of the memory.

    `held_bytes` of that share are left to a scanner.
    """
    budget = MEMORY_BYTES // shares - held_bytes
    with ExitStack() as files:
        runs: list[tuple[int, IO[bytes]]] = []  # Each with the number of merges that made it.

        def spill(level: int, ordered: Iterable[Timed]) -> None:
            try:
                file = tempfile.TemporaryFile()  # noqa: SIM115
                files.callback(_discard, file)
                _write_run(file, ordered, budget // MOST_MERGED // 2)
            except OSError as error:
                where = f"a temporary file in {tempfile.gettempdir()}"
                message = f"--sort cannot write {where}: {error.strerror}; TMPDIR names the folder"
                raise TraceError(message) from None
            runs.append((level, file))

        rest = iter(events)
        while True:
            held, is_full = _take(rest, budget)
            held.sort(key=itemgetter(0))
            if not is_full:
                break
            spill(0, held)
            held.clear()
            while len(runs) >= MOST_MERGED and (level := runs[-MOST_MERGED][0]) == runs[-1][0]:
                last = [_read_run(file) for _, file in runs[-MOST_MERGED:]]
                del runs[-MOST_MERGED:]
                spill(level + 1, heapq.merge(*last, key=itemgetter(0)))
        yield from heapq.merge(*(_read_run(file) for _, file in runs), held, key=itemgetter(0))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing flushes, which fails again on a full disk.
        file.close()


def _take(events: Iterator[Timed], budget: int) -> tuple[list[Timed], bool]:
    """Return the next events that fit in so many bytes, and whether there may be more."""
    taken = []
    for timed in events:
        taken.append(timed)
        values = timed[1].values
        budget -= EVENT_BYTES + VALUE_BYTES * len(values) + len("".join(values))
        if budget <= 0:
            return taken, True
    return taken, False


def _write_run(file: IO[bytes], events: Iterable[Timed], batch_bytes: int) -> None:
    rest = iter(events)
    while batch := _take(rest, batch_bytes)[0]:
        rows = [
            (t if type(t) is int else str(t), rank, e.name, e.values, e.fields, e.line, e.file)
            for t, e, rank in batch
        ]
        marshal.dump(marshal.dumps(rows), file)
    file.flush()


def _read_run(file: IO[bytes]) -> Iterator[Timed]:
    with file:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            for time, rank, *parts in marshal.loads(marshal.load(file)):
                yield time if type(time) is int else Decimal(time), Event(*parts), rank


class DelayBuffer:
    """Holds each event until one arrives that is `delay` seconds later.

    An event that is later than that passes straight through, out of order. A scanner holds its own
    events, and `last_held` returns the last of them up to a time.
    """

    def __init__(
        self, delay: Decimal, clock: FileClock, last_held: Callable[[Time], Timed | None] | None
    ) -> None:
        self._delay, self._clock, self._last_held = delay, clock, last_held
        self._held: list[tuple[Time, int, Timed]] = []
        self._released: tuple[Time, int] | None = None  # The last event's time and rank.

    def events(self, events: Iterable[Timed]) -> Iterator[Timed]:
        clock = self._clock
        try:
            for number, timed in enumerate(events):
                if not clock.greatest or timed[0] > clock.greatest[0]:
                    clock.greatest = timed[0], "", timed[1].line
                due = EXACT.subtract(clock.greatest[0], self._delay)
                if timed[0] < due:
                    yield from self._catch_up(due)
                heapq.heappush(self._held, (timed[0], number, timed))
                yield from self.release(due)
        except TraceError:
            if clock.greatest:
                yield from self._catch_up(EXACT.subtract(clock.greatest[0], self._delay))
            raise
        if clock.greatest:
            yield from self.release(clock.greatest[0])

    def release(self, until: Time) -> Iterator[Timed]:
        """Yield the held events up to a time, in order, and hold them no longer."""
        while self._held and self._held[0][0] <= until:
            time, _, rank = timed = heapq.heappop(self._held)[2]
            self._released = time, rank or 0
            yield timed

    def _catch_up(self, due: Time) -> Iterator[Timed]:
        """Yield the events that scanned ones have made due, and have the clock pass those too."""
        yield from self.release(due)
        if last := self._last_held and self._last_held(due):
            time, event, rank = last
            if self._released is None or (time, rank or 0) >= self._released:
                self._clock.pass_scanned(time, event)
