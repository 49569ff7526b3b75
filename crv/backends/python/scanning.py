"""What the Python back end's scanner and its sources have in common."""

from collections.abc import Callable, Iterable, Sequence

from crv.backends.protocols import Progress, Route, Stop
from crv.backends.python.program import Execution
from crv.model.layouts import Record, Step, Vocabulary
from crv.model.skeleton import Skeleton
from crv.model.times import Time


class ScanState:
    """Holds a machine, the number of events that it has had, and the one at which it stopped."""

    def __init__(self, machine: Execution) -> None:
        self.events = 0
        self.machine = machine
        self.stop: Stop | None = None


class PythonSource:
    """The base of the Python back end's sources. It leaves all that it can to the reader."""

    def __init__(self, scanner: ScanState) -> None:
        self.missed: Record | None = None
        self.last_line = 0
        self.watches_clock = False
        self.written: bytes | None = None
        self.refusal: str | None = None
        self._scanner, self._machine = scanner, scanner.machine

    def scan(self, block: bytes, offset: int, line: int, carried: list[str]) -> tuple[int, int]:
        """Check events up to the first of an unknown shape. Return the new offset and line."""
        raise NotImplementedError

    def can_keep_clock(self) -> bool:
        """Return whether `scan` heeds `watches_clock`."""
        return False

    def start_over(self, searches: Sequence[Step]) -> bool:
        return not searches

    def ignore(self, cells: Iterable[int]) -> None:
        pass

    def know_fields(self, vocabulary: Vocabulary, kept: int) -> None:
        pass

    def add_shape(
        self, route: Route | None, name_cell: int | None, needs_all_cells: bool, is_foreign: bool
    ) -> bool:
        return False

    def know_names(self, names: Iterable[str], is_foreign: Callable[[str], bool]) -> None:
        pass

    def add_skeleton(self, skeleton: Skeleton, route: Route) -> None:
        pass

    def counts(self) -> list[tuple[Record, int]]:
        return []

    def set_latest(self, time: Time) -> None:
        pass

    def take_latest(self) -> tuple[Time, str, int] | None:
        return None

    def allow_delay(self, delay: Time | None, share: int) -> None:
        pass

    def mark_held(self) -> int:
        return 0

    def last_held(self, time: Time) -> tuple[Stop, int] | None:
        return None

    def hold(self, block: bytes, offset: int, line: int, carried: list[str]) -> Progress:
        self.missed = None
        return offset, line, False

    def drop_held(self) -> None:
        pass


def converts_stamps(route: Route) -> bool:
    return any(stamp.column for stamp in route.stamps)
