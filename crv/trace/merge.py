"""This module merges several files, each in order of time, into one trace (a k-way heap merge)."""

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from crv.model import Event, TraceError
from crv.model.errors import OrderError
from crv.model.times import NUMERAL, Time, has_zone
from crv.trace.clock.file_clock import FileClock, Timed
from crv.trace.scanner import TraceScanner

if TYPE_CHECKING:
    from crv.trace.clock.sorting import DelayBuffer

EPOCH_SECONDS = (10**8, 10**11)  # Beside ISO times, other numbers must be in some other unit.
FINER_UNITS = (10**3, 10**6, 10**9)

Turn = tuple[Time, int, Event | None, int | None]  # A time, a file, an event or an error, a rank.


class Timeline:
    """Steps through the timed events of one file, and checks that their times never go back."""

    def __init__(self, path: str, events: Iterator[Timed], clock: FileClock) -> None:
        self.path = path
        self.events = events
        self.clock = clock
        self.buffer: DelayBuffer | None = None  # The one that the events come through, if any.
        self.latest: Timed | None = None
        self.reached: Time | None = None  # The time of the event before that, scanned or not.
        self.error: TraceError | None = None  # One that `advance` is to raise again.

    def advance(self) -> bool:
        """Read the next event and its time into `latest`. Return False at the end of the file."""
        if self.error:
            error, self.error = self.error, None
            raise error
        try:
            timed = next(self.events, None)
        finally:
            self.reached = self.clock.latest[0] if self.clock.latest else self.reached
        if timed is None:
            return False
        self.latest = timed
        self.clock.require_order(*timed[:2])
        return True

    def release(self, until: Time) -> Iterator[Event]:
        """Yield the events that are being held for stragglers, up to a time."""
        for time, event, _ in self.buffer.release(until) if self.buffer else ():
            self.clock.require_order(time, event)
            yield event


class Merge:
    """Merges timelines by time. Events with equal times come in the order of their files."""

    def __init__(self, timelines: Sequence[Timeline], has_zone: bool) -> None:
        self.timelines = timelines
        self._has_zone = has_zone  # Whether an option supplies the zone that a stamp lacks.
        self.warnings: list[str] = []
        self._now: tuple[Time, int] | None = None

    def events(self, scanner: TraceScanner | None) -> Iterator[Event]:
        """Yield the events that no scanner takes. It holds its own until their turn comes."""
        waiting = list(filter(None, map(self._next, range(len(self.timelines)))))
        self._require_one_clock()
        heapq.heapify(waiting)
        while waiting:
            time, number, event, rank = waiting[0]
            if self._ends_by(scanner, time, number, rank):
                return
            self._now = time, number
            if event is None:
                self.timelines[number].advance()  # This raises the error that has waited.
                return
            yield event
            if turn := self._next(number):
                heapq.heapreplace(waiting, turn)
            else:
                heapq.heappop(waiting)
        self._ends_by(scanner, None, 0, None)

    def _next(self, number: int) -> Turn | None:
        """Return the next turn of a timeline, or None at its end."""
        line = self.timelines[number]
        try:
            has_more = line.advance()
        except TraceError as error:
            if line.reached is None:
                raise
            line.error = error  # It comes after any events that a scanner holds.
            return line.reached, number, None, None
        return (line.latest[0], number, *line.latest[1:]) if has_more and line.latest else None

    def _ends_by(
        self, scanner: TraceScanner | None, time: Time | None, number: int, rank: int | None
    ) -> bool:
        """Have the scanned events checked up to a place. Return whether one ends the check."""
        place = scanner.catch_up(time, number, rank) if scanner else None
        self._now = place or self._now
        return place is not None

    def require_nothing_earlier(self) -> None:
        """Read the rest of each file, and raise an error if an event belongs before the current
        one.
        """
        for number, line in enumerate(self.timelines):
            while self._now:
                try:
                    if not line.advance():
                        break
                except OrderError:
                    if line.latest and (line.latest[0], number) < self._now:
                        raise
                except TraceError:
                    break

    def _require_one_clock(self) -> None:
        """Raise an error if the files' first times are of different kinds or in different units."""
        latest = [(line, line.clock.latest) for line in self.timelines]
        firsts = [(t.path, at[0], t.clock.spell(None, at[1]), at[2]) for t, at in latest if at]
        iso = [text for _, _, text, _ in firsts if not re.fullmatch(NUMERAL, text)]
        for path, time, text, line in firsts:
            if iso and not EPOCH_SECONDS[0] <= time < EPOCH_SECONDS[1]:
                other = [t for _, at, t, _ in firsts if EPOCH_SECONDS[0] <= at < EPOCH_SECONDS[1]]
                if others := other or (iso if text not in iso else []):
                    message = f"the time {text} cannot be compared with another file's {others[0]}"
                    raise TraceError(message, path, line)
            _, least, least_text, _ = min(firsts, key=lambda first: first[1])
            if any(_is_finer(time, least, unit) for unit in FINER_UNITS):
                message = f"the time {text} is in a finer unit than another file's {least_text}"
                raise TraceError(message, path, line)
        zoned = {has_zone(text): text for text in iso}
        if len(zoned) > 1 and not self._has_zone:
            self.warnings.append(
                f"the time {zoned[False]} has no zone, so it is merged with {zoned[True]} as UTC"
            )


def _is_finer(time: Time, other: Time, unit: int) -> bool:
    """Return whether `time` is about the same date as `other`, in a unit `unit` times as fine."""
    is_date = any(10**9 <= other / scale < 4 * 10**9 for scale in (1, *FINER_UNITS))
    return is_date and other * unit < 2 * time < 4 * other * unit
