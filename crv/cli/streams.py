"""The standard streams, which may no longer be writable."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from crv.model import CrvError
from crv.report.terminal import printable


def abandon(stream: TextIO) -> None:
    """After a failed write. Python would otherwise try again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str, noun: str, is_file: bool) -> None:
    """A file is UTF-8 whatever the locale. A terminal gets escapes for what it cannot show."""
    encoding = "utf-8" if is_file else sys.stdout.encoding
    try:
        sys.stdout.buffer.write(text.encode(encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        abandon(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise CrvError(f"cannot write the {noun}: {error.strerror}") from None


def warn(warnings: Iterable[CrvError]) -> None:
    tell(str(CrvError(f"warning: {w.message}", w.path, w.line)) for w in warnings)


def tell(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)
