"""The Python back end's scanner. It cuts delimited rows and skeletons, and converts no stamps."""

from collections.abc import Sequence

from crv.backends.protocols import Progress, Source, Stop
from crv.backends.python.scanning import PythonSource, ScanState
from crv.model.layouts import Delimited, Records, Skeletons
from crv.model.times import Time


class PythonScanner(ScanState):
    """Checks each event as soon as its source has cut it."""

    def source(self, records: Records) -> Source | None:
        if isinstance(records, Delimited):
            from crv.backends.python.rows import SplitSource

            return SplitSource(self, records)
        if isinstance(records, Skeletons):
            from crv.backends.python.skeletons import RegexSource

            return RegexSource(self)
        return None

    def scan(
        self,
        source: Source,
        block: bytes,
        offset: int,
        line: int,
        carried: list[str],
        in_background: bool = False,
    ) -> Progress:
        assert isinstance(source, PythonSource)
        source.missed = None
        if not source.watches_clock or source.can_keep_clock():
            offset, line = source.scan(block, offset, line, carried)
            self.machine.tidy(self.events)
        return offset, line, offset == len(block)

    def has_stopped(self) -> bool:
        return self.stop is not None

    def wait(self) -> Stop | None:
        return self.stop

    def merge(
        self, sources: Sequence[Source | None], time: Time | None, last: int, rank: int | None
    ) -> Stop | None:
        """Do nothing, since its sources hold no events."""
        return None

    def close(self) -> None:
        """Do nothing, since there is no worker thread."""
