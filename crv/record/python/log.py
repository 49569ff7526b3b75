"""This process's file of a recording."""

import _thread
import csv
import io
import os
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from os import close, unlink, write  # A test may have mocked those of the module.
from time import monotonic

from crv.model.recording import END

BATCH = 1 << 20  # characters
PAUSE = 0.2  # seconds


class Log:
    """Each batch of rows is a gzip member of its own, so a kill loses only the last.

    Its file is made only once it is needed, so a process that is killed before any event of its
    own does not leave the recording incomplete.
    """

    def __init__(self, folder: str, first_rows: Iterable[Sequence[str]]) -> None:
        self.failure: OSError | None = None
        self._folder = folder
        self._path, self._number = "", 0
        self._text = io.StringIO()
        self._writer = csv.writer(self._text, lineterminator="\n")
        self._writer.writerows(first_rows)
        self._due = 0.0
        self._lock = _thread.RLock()

    @property
    def number(self) -> int:
        for number in count(1) if not (self._number or self.failure) else ():
            self._path = os.path.join(self._folder, f"{number}.csv.gz")
            try:
                with suppress(FileExistsError):
                    close(_open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
                    self._number = number
                    close(_open(self._sign, os.O_WRONLY | os.O_CREAT, 0o666))
                    break
            except OSError as failure:
                self.failure = failure
                break
        return self._number

    def write(self, row: Sequence[str | None]) -> None:
        with self._lock:
            self._writer.writerow(row)
            if self._text.tell() > BATCH or monotonic() > self._due:
                self._flush()

    def mark(self, name: str, message: str = "") -> None:
        self.write([name, "", "", "", message])

    def end(self) -> None:
        with self._lock:
            self.mark(END)
            self._flush()
            if not self.failure:
                with suppress(OSError):
                    unlink(self._sign)

    @property
    def _sign(self) -> str:
        return os.path.join(self._folder, f".{self._number}.running")

    def _flush(self) -> None:
        """The file is opened each time, since the program may close or count its descriptors."""
        rows = self._text.getvalue().encode("utf-8", "backslashreplace")
        self._text.seek(0)
        self._text.truncate()
        self._due = monotonic() + PAUSE
        if not rows or not self.number or self.failure:
            return
        try:
            file = _open(self._path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
            try:
                member = memoryview(zlib.compress(rows, 1, wbits=31))
                while member:
                    member = member[write(file, member) :]
            finally:
                close(file)
        except OSError as failure:  # With nothing more written, the file is incomplete.
            self.failure = failure


_open = os.open
