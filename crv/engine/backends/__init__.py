"""The two executors of plans: the kernel where it is built, and generated Python everywhere."""

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Protocol

from crv.engine.plan import Plan
from crv.model import CrvError
from crv.trace.skeleton import Skeleton

KERNEL = "kernel"
PYTHON = "python"
SETTING = "CRV_BACKEND"


class Scanner(Protocol):
    """Checks events like those it has been taught, from their bytes. See `kernel/batch.pxi`."""

    events: int

    def scan(self, block: bytes, offset: int, line: int) -> tuple[int, int, int]: ...


class CsvScanner(Scanner, Protocol):
    def teach(
        self, name: str, handler: int | None, cells: Sequence[int | None], cared: int, wanted: int
    ) -> None: ...


class SkeletonScanner(Scanner, Protocol):
    def teach(
        self, skeleton: Skeleton, handler: int | None, cells: Sequence[int | None]
    ) -> None: ...


class Machine(Protocol):
    """One execution of a plan. Each method may raise a Fault."""

    def feed(self, handler: int, values: Sequence[str], event: int, line: int) -> bool:
        """Whether to stop. `values` has one for each of the handler's readings."""

    def conclude(self) -> list[tuple[str, ...] | None]:
        """The plan's findings."""

    def csv_scanner(self, delimiter: str, name_cell: int) -> CsvScanner: ...

    def skeleton_scanner(self) -> SkeletonScanner | None: ...


def choose_backend(wanted: str | None = None) -> str:
    has_kernel = find_spec("crv.engine.backends.kernel.machine") is not None
    name = wanted or os.environ.get(SETTING) or (KERNEL if has_kernel else PYTHON)
    if name not in (KERNEL, PYTHON):
        raise CrvError(f"there is no back end '{name}', only '{KERNEL}' and '{PYTHON}'")
    if name == KERNEL and not has_kernel:
        raise CrvError("the kernel is not built: install a C compiler, then install crv again")
    return name


def prepare(plan: Plan, backend: str) -> Callable[[], Machine]:
    """Translate a plan once. Each call of the result starts a new execution."""
    if backend == PYTHON:
        from crv.engine.backends.generated.machine import Program

        return Program(plan).start
    from crv.engine.backends.kernel.assembler import Assembly

    return Assembly(plan).start
