"""Reads a log while it is being written: a pipe, or a file that grows and is rotated."""

import os
import re
import select
import sys
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedReader
from typing import NamedTuple, Protocol, cast

from crv.model import TraceError
from crv.trace.blocks import BLOCK_BYTES, GZIP_START, STANDARD_INPUT, ZSTD_START, file_size
from crv.trace.limits import MOST_EVENT_BYTES

POLL_SECONDS = 0.05  # Two polls and a witness must fit in 0.2 s, and idling in 1% of a core.
PAUSE_SECONDS = 0.1  # After this long without input, a pipe's last record is taken to be whole.
# After this long, any gap in a followed pipe is a silence, so that a flow of lines without a time
# cannot stop the clock. Lines with a time have a new one by then, even in whole seconds.
BUSY_SECONDS = 1.1
# A server's workers reopen their log one by one, so the old file is read for a while longer.
OLD_FILE_SECONDS = 10
FINGERPRINT_BYTES = 256
LAST_TURNS = 5  # After a request to stop, for the lines that came just before it.
NOT_CAUGHT_UP = "the check was stopped before it had caught up; the log's later lines were not read"
NO_LINE_END = "the log's last line has no line end, and was not read"


class Listener(Protocol):
    """Is told when a log is silent, and decides when the reading ends."""

    def on_silence(self) -> None:
        """Do what is due, now that all of the log so far has been read."""

    def is_done(self) -> bool:
        """Return whether no further line can matter."""

    def is_stopping(self) -> bool:
        """Return whether the reading should end with the lines that are there now."""


class _Stretch(NamedTuple):
    """Some lines that were read one after another from one file."""

    before: int  # The lines of the whole log that came earlier.
    before_in_file: int
    generation: int  # How many rotations came before that file.


class _LogFile:
    """One file of a rotated log, of which only whole lines are given out."""

    def __init__(self, file: BufferedReader, generation: int) -> None:
        self.file, self.generation = file, generation
        self.lines = 0
        self.unfinished = b""
        self.read_at = time.monotonic()
        self._last_bytes = b""
        self._is_compressed = False  # Its lines then show only once it is unpacked.

    def take(self, data: bytes) -> bytes:
        """Return the lines that this data completes."""
        self.read_at = time.monotonic()
        is_first = self.generation and not (self.lines or self.unfinished)
        if not self._last_bytes:
            self._is_compressed = data.startswith(GZIP_START) or bool(re.match(ZSTD_START, data))
        self._last_bytes = (self._last_bytes + data[-FINGERPRINT_BYTES:])[-FINGERPRINT_BYTES:]
        # A writer that keeps its offset in a truncated file leaves a hole of NULs before it.
        data = self.unfinished + (data.lstrip(b"\0") if is_first else data)
        if self._is_compressed or len(data) > 2 * MOST_EVENT_BYTES:
            end = len(data)
        elif end := data.rfind(b"\n") + 1:
            # In little-endian UTF-16 and UTF-32, NULs are the rest of the line feed.
            rest = data[end : end + 3]
            end += len(rest) - len(rest.lstrip(b"\0"))
        self.unfinished = data[end:]
        return data[:end]

    def has_more_lines(self) -> bool:
        """Return whether the next read would complete a line."""
        data = self.file.raw.read(BLOCK_BYTES) or b""
        self.file.raw.seek(-len(data), os.SEEK_CUR)
        return b"\n" in data

    def was_truncated(self) -> bool:
        """Return whether the bytes last read are gone, even if the file has grown again since."""
        self.file.raw.seek(-len(self._last_bytes), os.SEEK_CUR)
        return self.file.raw.read(len(self._last_bytes)) != self._last_bytes

    def was_replaced(self, path: str) -> bool:
        """Return whether the path names another file, to which something has been written."""
        try:
            status = os.stat(path)
        except FileNotFoundError:  # It has been moved away, and its successor is yet to come.
            return False
        return status.st_size > 0 and not os.path.samestat(status, os.fstat(self.file.fileno()))


class LiveLog:
    """A source of blocks that tells a listener whenever it has to wait.

    With `follow`, a file's end is only a silence, and what replaces the file continues the log.
    """

    def __init__(self, listener: Listener, follow: bool) -> None:
        self._listener, self.follows = listener, follow
        self._path = ""
        self._lines = self._rotations = 0
        self._stretches = [_Stretch(0, 0, 0)]
        self._has_more: Callable[[], bool] = lambda: False  # Than the block last given out.
        self.warnings: list[str] = []

    def blocks(self, path: str, advance: Callable[[int], None]) -> Iterator[bytes]:
        """Yield the log's bytes. `advance` is called with the length of each, once consumed."""
        self._path = path
        if path == STANDARD_INPUT and sys.stdin is None:
            raise TraceError("cannot read the trace: standard input is closed")
        try:
            with ExitStack() as files:
                read = self._pipe if file_size(path) is None else self._growing_file
                for block in filter(None, read(files)):
                    yield block
                    advance(len(block))
        except OSError as error:
            raise TraceError(f"cannot read the trace: {error.strerror or error}") from None

    def has_paused_after(self, line: int) -> bool:
        """Return whether a line of the whole log is the last that there is for now."""
        return line >= self._lines and not self._has_more()

    def locate(self, line: int) -> tuple[str | None, int]:
        """Turn a line of the whole log into a line of one file, named if it has been rotated."""
        stretch = self._stretches[bisect_left(self._stretches, (line,)) - 1]
        age = self._rotations - stretch.generation
        name = f"{self._path} ({age} rotation{'s' * (age > 1)} ago)" if age else None
        return name, line - stretch.before + stretch.before_in_file

    def _open(self, files: ExitStack) -> BufferedReader:
        if self._path == STANDARD_INPUT:
            return cast(BufferedReader, sys.stdin.buffer)
        return files.enter_context(open(self._path, "rb"))

    def _turns(self) -> Iterator[bool]:
        """Yield, for each turn of reading, whether a silence should now end it."""
        last_turns = 0
        while not self._listener.is_done():
            is_stopping = self._listener.is_stopping()
            last_turns += is_stopping
            if last_turns > LAST_TURNS:
                self.warnings.append(NOT_CAUGHT_UP)
                return
            yield is_stopping

    def _pipe(self, files: ExitStack) -> Iterator[bytes]:
        pipe = _LogFile(self._open(files), 0)
        self._has_more = partial(_has_input, pipe.file, PAUSE_SECONDS)
        silent_at = time.monotonic()
        for is_stopping in self._turns():
            is_due = self.follows and time.monotonic() - silent_at > BUSY_SECONDS
            has_input = _has_input(pipe.file, 0 if is_stopping or is_due else POLL_SECONDS)
            if has_input and (data := pipe.file.read1(BLOCK_BYTES)):
                yield self._counted(pipe, pipe.take(data)) if self.follows else data
            elif self._listener.is_stopping():  # Ctrl-C may have ended the writer in mid-line.
                self._warn_of_unfinished(pipe)
                return
            elif not has_input:
                self._listener.on_silence()
                silent_at = time.monotonic()
            else:
                yield pipe.unfinished
                return

    def _growing_file(self, files: ExitStack) -> Iterator[bytes]:
        current, old = _LogFile(self._open(files), 0), None
        self._has_more = lambda: current.has_more_lines()
        for is_stopping in self._turns():
            if old and (data := old.file.raw.read(BLOCK_BYTES)):
                yield self._counted(old, old.take(data))
            elif current.was_truncated():
                self._abandon(current)
                current.file.raw.seek(0, os.SEEK_SET)
                current = self._successor(current.file)
            elif data := current.file.raw.read(BLOCK_BYTES):
                yield self._counted(current, current.take(data))
            elif current.was_replaced(self._path):
                yield self._retire(old)
                current.read_at = time.monotonic()
                old, current = current, self._successor(self._open(files))
            elif old and time.monotonic() - old.read_at > OLD_FILE_SECONDS:
                yield self._retire(old)
                old = None
            elif is_stopping:
                self._warn_of_unfinished(current, old)
                return
            else:
                self._listener.on_silence()
                time.sleep(POLL_SECONDS)

    def _warn_of_unfinished(self, *sources: _LogFile | None) -> None:
        if any(source and source.unfinished.strip() for source in sources):
            self.warnings.append(NO_LINE_END)

    def _successor(self, file: BufferedReader) -> _LogFile:
        self._rotations += 1
        return _LogFile(file, self._rotations)

    def _retire(self, old: _LogFile | None) -> bytes:
        """Close a rotated file, and return its last line if that has no line end."""
        if old is None:
            return b""
        old.file.close()
        return self._counted(old, old.unfinished and old.unfinished + b"\n")

    def _abandon(self, truncated: _LogFile) -> None:
        warning = "the file was truncated in the middle of a line, which was passed over"
        if truncated.unfinished and warning not in self.warnings:
            self.warnings.append(warning)

    def _counted(self, source: _LogFile, lines: bytes) -> bytes:
        """Note which file some lines come from, and return them."""
        if lines and source.generation != self._stretches[-1].generation:
            self._stretches.append(_Stretch(self._lines, source.lines, source.generation))
        count = lines.count(b"\n")
        self._lines += count
        source.lines += count
        return lines


def _has_input(pipe: BufferedReader, seconds: float) -> bool:
    """Wait so long for input, and return whether a read would return at once."""
    try:
        return bool(select.select([pipe], [], [], seconds)[0])
    except (OSError, ValueError):  # Windows cannot wait for a pipe in this way.
        return True
