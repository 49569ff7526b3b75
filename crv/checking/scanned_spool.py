"""Holds the events of a conversion by way of the kernel's scanner."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO

from crv.backends.kernel.machine import RowSpeller, RowSpool, Scanner
from crv.checking.file_scanner import Lesson, Needs
from crv.checking.positions import Positions
from crv.checking.scan_driver import ScanDriver
from crv.model import Event, Signature, TraceError
from crv.trace import Trace
from crv.trace.conversion import Entry, Spool, as_row
from crv.trace.matching import NAME_POSITION
from crv.trace.names import MOST_REMEMBERED, MOST_SHOWN, Names
from crv.trace.templates import find_template
from crv.trace.writers import Column, ColumnTable, Fields, Row, Spelling, numbered_columns


class ScannedSpool(Spool):
    """Saves, spells and confirms in the kernel all rows of a known shape with ordinary values."""

    def __init__(self, file: IO[bytes], is_table: bool) -> None:
        super().__init__(file, is_table)
        self._positions = Positions()
        self._numbers: dict[Column, int] = {}  # Of each field. A row's name has the number 0.
        self._digest = 0
        self._speller = RowSpeller()

    def fill(self, trace: Trace, alphabet: Sequence[Signature]) -> None:
        def number(fields: Fields) -> list[int]:
            self._note(fields, trace)
            known = self._numbers
            return [known.setdefault(one, len(known) + 1) for one in numbered_columns(fields)]

        self.count, self._digest = self._scan(trace, alphabet, number, RowSpool(self._file.write))

    def entries(self) -> Iterator[Entry]:
        for item in self._items(RowSpeller()):
            assert not isinstance(item, bytes)
            row, position = item
            yield row, *self._positions.split(position)

    def spelled(self, spell: Spelling) -> Iterator[bytes]:
        table = ColumnTable(list(self.shapes)) if self._is_table else None
        self._speller = RowSpeller(find_template(spell, list(self._numbers), table), MOST_SHOWN + 1)
        for item in self._items(self._speller):
            yield item if isinstance(item, bytes) else spell(item[0])

    def is_copy(self, trace: Trace, alphabet: Sequence[Signature]) -> bool:
        known = {(field.strip(), nth): number for (field, nth), number in self._numbers.items()}

        def number(fields: Fields) -> list[int]:
            columns = numbered_columns(tuple(map(str.strip, fields)))
            return [known.get(one, len(self._numbers) + 1) for one in columns]

        with suppress(TraceError):
            return self._scan(trace, alphabet, number, RowSpool(None)) == (self.count, self._digest)
        return False

    def reordered(self) -> list[str]:
        return self._speller.reordered

    def _scan(
        self,
        trace: Trace,
        alphabet: Sequence[Signature],
        number: Callable[[Fields], list[int]],
        spool: RowSpool,
    ) -> tuple[int, int]:
        """Give a trace's rows to a spool. Return their count and their digest."""
        names = [signature.name for signature in alphabet]
        needs = Needs((), lambda: names, partial(_is_unknown, Names(names)), reads_all=True)
        find_target = lru_cache(MOST_REMEMBERED)(lambda fields: [0, *number(fields)])

        def add(event: Event) -> Lesson:
            name, fields, values = as_row(event, trace)
            target, line = find_target(fields), event.line or 0
            position = self._positions.pack(event.file, line) if event.file else line
            spool.add(target, (name, *values), position)
            filled = [at for at, value in enumerate(event.values) if value]
            return Lesson(target, [NAME_POSITION, *filled])

        driver = ScanDriver(Scanner(spool), needs, self._positions, not trace.can_reread)
        count = driver.read(trace, alphabet, add)
        spool.flush()
        return count, spool.digest

    def _items(self, speller: RowSpeller) -> Iterator[bytes | tuple[Row, int]]:
        """Yield the text that a speller makes, and each other row with its position."""
        names = ["", *(field for field, _ in self._numbers)]
        fields = lru_cache(MOST_REMEMBERED)(lambda numbers: tuple(names[n] for n in numbers[1:]))
        self._file.seek(0)
        while length := int.from_bytes(self._file.read(8), "little"):
            for item in speller.spell(self._file.read(length)):
                if isinstance(item, bytes):
                    yield item
                else:
                    numbers, position, (name, *values) = item
                    yield (name, fields(numbers), tuple(values)), position


def _is_unknown(names: Names, name: str) -> bool:
    return names.find(name) is None
