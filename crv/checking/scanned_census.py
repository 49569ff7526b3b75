"""Takes the census of a trace through the kernel's scanner."""

from crv.backends.kernel.machine import Census, FieldTally, Scanner
from crv.checking.file_scanner import Lesson, Needs
from crv.checking.positions import Positions
from crv.checking.routes import Router
from crv.checking.scan_driver import ScanDriver
from crv.model import Event
from crv.trace import Trace, census
from crv.trace.census import Kind, TraceCensus
from crv.trace.names import MOST_REMEMBERED


class ScannedCensus(TraceCensus):
    """Leaves the counting of values to the kernel, and with it all events of a known shape."""

    def __init__(self, router: Router | None) -> None:
        self._router, self._census = router, Census(census.MOST_VALUES)
        self._scanned: dict[Kind, FieldTally] = {}  # Each only counts events.
        match, alphabet = (router.match, router.alphabet) if router else (None, ())
        super().__init__(match, alphabet, self._census.tally)

    def read(self, trace: Trace) -> None:
        known = self._router.needs() if self._router else Needs((), list, lambda _: True)

        def is_foreign(name: str) -> bool:
            is_left_out = self.others > 0 and name[:MOST_REMEMBERED] not in self.events
            return is_left_out and known.is_foreign(name)

        def names() -> list[str]:
            return [*self.events, *known.names()]

        needs = Needs(known.fields, names, is_foreign, known.optional, reads_all=True)
        driver = ScanDriver(Scanner(self._census), needs, Positions(), not trace.can_reread)
        try:
            driver.read(trace, self._alphabet, self._add)
        finally:
            for kind, tally in self._scanned.items():
                self.count_events(kind, tally.count)

    def _add(self, event: Event) -> Lesson | None:
        kind, fields = self.add(event)
        if self._router and not self._router.lesson(event, None):
            return None
        if kind not in self._scanned:
            self._scanned[kind] = self._census.tally()
        _, is_matched, is_refused = kind
        match = self._router.match(event) if self._router and is_matched else None
        by_name = not is_refused and (match is None or match.by_name)
        return Lesson([self._scanned[kind], *fields.values()], list(fields), by_name)
