"""The Python back end's source of delimited rows."""

from collections.abc import Iterable

from crv.backends.protocols import Route, Stop
from crv.backends.python.program import Check
from crv.backends.python.scanning import PythonSource, ScanState, converts_stamps
from crv.backends.python.source import compound
from crv.model.layouts import CellText, Delimited, Record
from crv.model.times import Time, read_time
from crv.plan.faults import Fault

MOST_NAMES = 4096
MOST_FOREIGN_NAMES = 256  # Free text has new ones without end, and each costs a function.
MOST_SHAPES_OF_A_NAME = 32


class SplitSource(PythonSource):
    """Cuts rows with `str.split`. It leaves every row that has a quote to the reader."""

    def __init__(self, scanner: ScanState, layout: Delimited) -> None:
        super().__init__(scanner)
        self._layout = layout
        self._name_cell = 0
        self._ignored: set[int] = set()
        self._checks: dict[str, Check] = {}
        self._shapes: dict[str, int] = {}  # How many each name has.
        self._block = b""
        self._rows: list[str] = []
        self._first_line = 0
        self._is_plain = False  # Whether the block has only ASCII, and no quote, comment or blank.
        self._clock_cell: int | None = None
        self._latest: Time | None = None
        # The latest time with its text and line, until `take_latest` hands it to the reader.
        self._latest_stamp: tuple[Time, str, int] | None = None

    def can_keep_clock(self) -> bool:
        return self._clock_cell is not None

    def set_latest(self, time: Time) -> None:
        self._latest = time

    def take_latest(self) -> tuple[Time, str, int] | None:
        stamp, self._latest_stamp = self._latest_stamp, None
        return stamp

    def ignore(self, cells: Iterable[int]) -> None:
        self._ignored.update(cells)

    def add_shape(
        self, route: Route | None, name_cell: int | None, needs_all_cells: bool, is_foreign: bool
    ) -> bool:
        if not (route and self.missed) or converts_stamps(route) or len(self._shapes) == MOST_NAMES:
            return False
        if name_cell is None and not self._checks:
            return False
        if route.target is None and len(self._shapes) >= MOST_FOREIGN_NAMES:
            return False
        clock = next((stamp.cell for stamp in route.stamps if stamp.is_clock), self._clock_cell)
        if self._clock_cell not in (None, clock):
            return False
        self._clock_cell = clock
        self._name_cell = self._name_cell if name_cell is None else name_cell
        cells = self.missed.cells
        name = str.__str__(cells.get(self._name_cell, ""))
        self._shapes[name] = self._shapes.get(name, 0) + 1
        if self._shapes[name] > MOST_SHAPES_OF_A_NAME:
            return False
        ignored = {self._name_cell} | (set() if needs_all_cells else self._ignored)
        tests = [f"len(cells) == {len(cells)}", *([] if name else ["any(cells)"])]
        tests += [f"{'' if cells[at] else 'not '}cells[{at}]" for at in cells if at not in ignored]
        checks = compound(
            f"if not ({' and '.join(tests)}):", ["return other and other(cells, event)"]
        )
        self._machine.globals["earlier"] = self._checks.get(name)
        self._checks[name] = self._machine.define_check(route.target, route.cells, checks)
        return True

    def scan(self, block: bytes, offset: int, line: int, carried: list[str]) -> tuple[int, int]:
        if block is not self._block:
            self._block, self._first_line = block, line
            self._rows = block[offset:].decode().split("\n")[:-1]
            odd = f'"# \t{self._layout.odd_blanks}'.replace(self._layout.delimiter, "")
            self._is_plain = block.isascii() and not any(c.encode() in block for c in odd)
        scanner, machine = self._scanner, self._machine
        start, before = line - self._first_line, scanner.events
        machine.globals["lines_ahead"] = line - before - 1
        try:
            cells, is_stop = self._check_rows(start)
        except Fault as fault:
            raise machine.locate(
                fault, scanner.events, line + scanner.events - before - 1
            ) from None
        taken = self._rows[start : start + scanner.events - before]
        line += len(taken)
        if cells is not None:
            record = Record({n: CellText(text, n) for n, text in enumerate(cells)}, line - is_stop)
            if is_stop:
                scanner.stop = Stop(self, record, b"", [])
            else:
                self.missed = record
        return offset + len("".join(taken).encode()) + len(taken), line

    def _check_rows(self, start: int) -> tuple[list[str] | None, bool]:
        """Check the block's rows from `start` while they have shapes.

        Return the cells of the row that has none or that stopped the plan, and which it is.
        """
        find, name_cell = self._checks.get, self._name_cell
        delimiter, odd_blanks, *_ = self._layout
        rows, is_plain, event = self._rows, self._is_plain, self._scanner.events
        clock = self._clock_cell if self.watches_clock else None
        latest_text, time, lines_ahead = None, None, self._machine.globals["lines_ahead"]
        try:
            for row in map(rows.__getitem__, range(start, len(rows))) if start else rows:
                cells = row.split(delimiter)
                if not is_plain:
                    cells = [cell.strip(" \t") for cell in cells]
                    if '"' in row or " # " in row or cells[0].startswith("#"):
                        break
                    if not row.isprintable() and any(c != c.strip(odd_blanks) for c in cells):
                        break
                check = find(cells[name_cell]) if not name_cell or name_cell < len(cells) else None
                if check is None:
                    return cells, False
                if clock is not None and (clock >= len(cells) or cells[clock] != latest_text):
                    latest_text = cells[clock] if clock < len(cells) else ""
                    time = read_time(latest_text)
                    if time is None or (self._latest is not None and time < self._latest):
                        break
                event += 1
                stop = check(cells, event)
                if time is not None and stop is not None:
                    self._latest = time
                    self._latest_stamp = time, cells[clock or 0], event + lines_ahead
                if stop is not False:
                    event -= stop is None
                    return cells, bool(stop)
        finally:
            self._scanner.events = event
        return None, False
