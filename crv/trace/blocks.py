"""This module reads and decompresses a file in blocks. A pipe's bytes come without delay."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from io import BufferedReader
from itertools import chain
from typing import Any, cast

from crv.model import TraceError

BLOCK_BYTES = 1 << 17
STANDARD_INPUT = "-"
UNSUPPORTED = {
    b"PK\x03\x04": "a ZIP archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xfd7zXZ": "packed with xz; pipe it in through xzcat",
    b"BZh91AY": "packed with bzip2; pipe it in through bzcat",
}
GZIP_START = b"\x1f\x8b"
ZSTD_START = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"  # A frame, or a skippable frame.
# Where zstd refuses a valid file: words of its error, and the cause.
ZSTD_REFUSALS = {
    "Dictionary mismatch": "needs a dictionary; pipe it in through zstd -dc -D DICTIONARY",
    "too much memory": "has a window of more than 2 GB, which is too large to unpack",
    "Allocation error": "has a window that does not fit in memory",
}

# Called with the bytes read so far and the file's size, which is 0 for a pipe.
Progress = Callable[[int, int], None]


def file_blocks(path: str, advance: Callable[[int], None]) -> Iterator[bytes]:
    """Yield the raw bytes of a file, or of standard input if the path is `-`.

    `advance` is called with the length of each block once that has been consumed.
    """
    if path == STANDARD_INPUT and sys.stdin is None:
        raise TraceError("cannot read the trace: standard input is closed")
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
            while block := cast(BufferedReader, file).read1(BLOCK_BYTES):
                yield block
                advance(len(block))
    except OSError as error:
        raise TraceError(f"cannot read the trace: {error.strerror or error}") from None


def file_size(path: str) -> int | None:
    """Return the size of a regular file, or None for a pipe or the like, which cannot be reread."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size if path != STANDARD_INPUT and stat.S_ISREG(status.st_mode) else None


def peek(blocks: Iterator[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """Read ahead until `enough` holds. Return those bytes, and the blocks from the start again.

    An error in reading ahead is raised only when the caller reaches that point in the blocks.
    """
    head = b""
    try:
        for block in blocks:
            head += block
            if enough(head):
                break
    except TraceError as error:
        if not head:
            raise
        return head, _failing(head, error)
    return head, chain([head] if head else [], blocks)


def _failing(head: bytes, error: TraceError) -> Iterator[bytes]:
    yield head
    raise error


def decompressed(blocks: Iterator[bytes]) -> tuple[str | None, Iterator[bytes]]:
    """Return the name of the file's compression, or None, and its decompressed blocks."""
    head, blocks = peek(blocks, lambda head: len(head) >= 8 or b"\n" in head)
    for magic, cause in UNSUPPORTED.items():
        if head.startswith(magic):
            raise TraceError(f"this is {cause}")
    if head.startswith(GZIP_START):
        import zlib

        return "gzip", _inflate("gzip", blocks, lambda: zlib.decompressobj(31), zlib.error, 4096)
    if re.match(ZSTD_START, head):
        import zstandard

        window = 1 << zstandard.WINDOWLOG_MAX  # What `zstd --long=31` writes.
        start = zstandard.ZstdDecompressor(max_window_size=window).decompressobj
        return "zstd", _inflate("zstd", blocks, start, zstandard.ZstdError, 256)
    return None, blocks


def _inflate(
    name: str,
    blocks: Iterator[bytes],
    start: Callable[[], Any],
    damage: type[Exception],
    step_bytes: int,
) -> Iterator[bytes]:
    """Decompress the blocks `step_bytes` at a time, so that a step gives a few megabytes at most.

    The libraries' file objects would wait for a full buffer from a pipe, and zstandard's takes a
    cut-off file for a whole one.
    """
    member, plain = start(), bytearray()
    for block in blocks:
        for offset in range(0, len(block), step_bytes):
            packed = block[offset : offset + step_bytes]
            try:
                while packed := packed.lstrip(b"\0") if member.eof else packed:
                    member = start() if member.eof else member
                    plain += member.decompress(packed)
                    packed = member.unused_data
            except damage as error:
                yield from _drained(plain)
                causes = (cause for words, cause in ZSTD_REFUSALS.items() if words in str(error))
                cause = next(causes, f"is damaged: {error}")
                raise TraceError(f"the {name} file {cause}") from None
            if len(plain) >= BLOCK_BYTES:
                yield from _drained(plain)
        yield from _drained(plain)
    if not member.eof:
        raise TraceError(f"the {name} file is cut off")


def _drained(plain: bytearray) -> Iterator[bytes]:
    """Yield the buffer's bytes in blocks, and then empty it."""
    for offset in range(0, len(plain), 2 * BLOCK_BYTES):
        yield bytes(plain[offset : offset + 2 * BLOCK_BYTES])
    plain.clear()
