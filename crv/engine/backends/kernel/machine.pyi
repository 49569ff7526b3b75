from collections.abc import Sequence
from enum import IntEnum

from crv.engine.backends.kernel.assembler import Assembly

Opcode: type[IntEnum]

class Machine:
    def __init__(self, assembly: Assembly, least_budget: int) -> None: ...
    def feed(self, handler: int, values: Sequence[str], event: int, line: int) -> bool: ...
    def conclude(self) -> list[tuple[str, ...] | None]: ...

class CsvScanner:
    def __init__(self, machine: Machine, delimiter: str, name_cell: int) -> None: ...
    def teach(
        self, name: str, handler: int | None, cells: Sequence[int | None], cared: int, wanted: int
    ) -> None: ...
    def scan(
        self, block: bytes, offset: int, line: int, events: int
    ) -> tuple[int, int, int, int]: ...
