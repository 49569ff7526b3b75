"""What a command shows while it works, and if it fails."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from crv.cli.arguments import WRONG_USAGE
from crv.cli.streams import tell
from crv.model import CrvError
from crv.report.terminal import error_lines
from crv.trace.blocks import Progress


def attempt(work: Callable[[], int]) -> int:
    """The work's exit status, or 2. Left to Python, a failure would give 1, which is an answer."""
    try:
        return work()
    except (Exception, KeyboardInterrupt) as failure:
        tell(error_lines(as_error(failure)))
        return WRONG_USAGE


def as_error(failure: BaseException, path: str | None = None) -> CrvError:
    if isinstance(failure, CrvError):
        return failure
    if isinstance(failure, MemoryError | KeyboardInterrupt):
        return CrvError(
            "out of memory" if isinstance(failure, MemoryError) else "interrupted", path
        )
    return CrvError(f"a bug in crv: {failure!r}", path)


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes millions of objects and keeps them, which a collector only slows."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def progress_bar(trace: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from crv.cli.progress import ProgressBar

    with closing(ProgressBar(trace)) as bar:
        yield bar.update
