"""How the commands that explain a run print their result, or why there is none."""

import sys
from collections.abc import Callable, Iterable

from crv.cli.arguments import WRONG_USAGE
from crv.cli.streams import abandon
from crv.model import CrvError
from crv.report.terminal import error_lines, printable


def attempt(work: Callable[[], int]) -> int:
    """The work's exit status, or 2. Left to Python, a failure would give 1, which is an answer."""
    try:
        return work()
    except CrvError as bad_input:
        error = bad_input
    except MemoryError:
        error = CrvError("out of memory")
    except KeyboardInterrupt:
        error = CrvError("interrupted")
    except Exception as bug:
        error = CrvError(f"a bug in crv: {bug!r}")
    print(*error_lines(error), sep="\n", file=sys.stderr)
    return WRONG_USAGE


def show(lines: Iterable[str], encoding: str | None = None) -> None:
    """On standard output. A reader that has had enough, as `head` has, is no failure."""
    text = "".join(f"{line}\n" for line in lines)
    try:
        sys.stdout.buffer.write(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as failure:
        abandon(sys.stdout)
        if not isinstance(failure, BrokenPipeError):
            raise CrvError(f"cannot write the output: {failure.strerror}") from None


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(printable(warning), file=sys.stderr)
