"""This module decodes blocks of bytes into text, and splits the text into lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from crv.model import TraceError
from crv.trace.limits import MOST_EVENT_BYTES, TOO_LONG
from crv.trace.reading import SKIP_ADVICE

UTF8 = "utf-8-sig"
NUL_RUN = "\0" * 4  # No text has so many in a row, even in UTF-32.
LINE_END = r"\r\n?|\n"


def text_blocks(
    blocks: Iterator[bytes], encoding: str = UTF8, translate: bool = True
) -> Iterator[str]:
    """Decode the blocks. With `translate`, turn every line ending into a line feed.

    The text before a bad byte is yielded before the error is raised, as it may decide the verdict.
    """
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate)
    while True:
        block = next(blocks, b"")
        problem = None
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            decoder.setstate((b"", decoder.getstate()[1]))
            text = ""
            with suppress(UnicodeError):  # Such as for UTF-16 that lacks its byte order mark.
                text = decoder.decode(error.object[: error.start], final=True)
            problem = describe_bad_byte(error.object[error.start], encoding) + SKIP_ADVICE
        except UnicodeError as error:
            text, problem = "", f"this is not {encoding.upper()}: {error}"
        if (at := text.find("\0")) >= 0:
            text, problem = text[:at], describe_nul(text[at:]) + SKIP_ADVICE
        if text:
            yield text
        if problem:
            raise TraceError(problem)
        if not block:
            return


def describe_bad_byte(byte: int, encoding: str) -> str:
    return (
        f"byte 0x{byte:02x} is not {encoding.removesuffix('-sig').upper()}: this is binary data, "
        "or text in another encoding, which --encoding can name"
    )


def describe_nul(text: str) -> str:
    """Return the likely cause of the NUL character with which this text starts."""
    if text.startswith(NUL_RUN):
        return "a run of NUL bytes, as a crash or log rotation by copytruncate leaves"
    if re.match("(?:\0[^\0]){3}", text):
        return "a NUL byte: the text from here on is in UTF-16, and the text before it is not"
    return "a NUL byte: this is binary data"


def as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Recode blocks from the given encoding to UTF-8."""
    return (text.encode(errors="surrogatepass") for text in text_blocks(blocks, encoding, False))


class Utf8View:
    """Holds a text in UTF-8 as well, and converts offsets, which may only move forward."""

    def __init__(self, text: str, data: bytes | None = None) -> None:
        self.text, self.data = text, text.encode() if data is None else data
        self._same_place = 0, 0  # An offset in the text, and in its bytes.

    def to_bytes(self, offset: int) -> int:
        if len(self.text) == len(self.data):
            return offset
        characters, length = self._same_place
        self._same_place = offset, length + len(self.text[characters:offset].encode())
        return self._same_place[1]

    def to_characters(self, offset: int) -> int:
        if len(self.text) == len(self.data):
            return offset
        characters, length = self._same_place
        self._same_place = characters + len(self.data[length:offset].decode()), offset
        return self._same_place[0]


class Lines:
    """Gives out lines. They are kept in blocks of UTF-8, which a scanner can also read.

    Each line ends in a line feed, however it ends in the text.
    """

    def __init__(self, text: Iterator[str], is_live: bool = False) -> None:
        self._text = text
        self.is_live = is_live  # Whether more text may be long in coming.
        self._error: TraceError | None = None
        self._unfinished = b""
        self.block = b""
        self.offset = 0
        self.number = 0
        self._written = b""  # The block with its own line endings.
        self._written_lines: list[bytes] = []  # Its lines, once they are asked for.
        self._lines_before = 0  # The number of lines before the block.

    def __next__(self) -> str:
        if not self.remain():
            raise StopIteration
        start = self.offset
        self.offset = self.block.index(b"\n", start) + 1
        self.number += 1
        return self.block[start : self.offset].decode()

    def peek(self) -> str:
        """Return the next line of this block, without consuming it."""
        return self.block[self.offset : self.block.index(b"\n", self.offset) + 1].decode()

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Yield each remaining line with its number, and without its line feed."""
        while block := self.past():
            lines = block[:-1].split("\n")
            yield from enumerate(lines, self.number - len(lines) + 1)

    def past(self, pattern: bytes = rb"(?s).*") -> str:
        """Consume and return the lines up to the one in which a match of the pattern ends.

        That is at least one line, and by default the rest of the block. At the end it returns "".
        """
        if not self.remain():
            return ""
        start, found = self.offset, re.compile(pattern).match(self.block, self.offset)
        self.offset = self.block.find(b"\n", found.end() if found else start) + 1 or len(self.block)
        self.number += self.block.count(b"\n", start, self.offset)
        return self.block[start : self.offset].decode()

    def remain(self) -> bool:
        """Return whether any line is left, loading the next block if this one is used up."""
        if self.offset == len(self.block):
            self._load(self._next_block(self.number + 1))
        return bool(self.block)

    @property
    def is_mid_line(self) -> bool:
        """Return whether part of a further line has been read."""
        return bool(self._unfinished)

    def as_written(self, text: str) -> str:
        """Return the lines that were consumed last, with the endings that they have in the file."""
        if self._written is self.block:
            return text
        self._written_lines = self._written_lines or self._written.splitlines(keepends=True)
        lines, end = text.split("\n")[:-1], self.number - self._lines_before
        written = self._written_lines[end - len(lines) : end]
        endings = (line[len(line.rstrip(b"\r\n")) :].decode() for line in written)
        return "".join(map(str.__add__, lines, endings))

    @property
    def written(self) -> bytes | None:
        """Return the block with the file's own line endings, or None if it has those."""
        return None if self._written is self.block else self._written

    def put_back(self, text: str) -> None:
        """Give out the lines that were consumed last once more. `text` is as they are written."""
        data = _with_line_feeds(text.encode())
        is_in_block = len(data) <= self.offset
        rest = "" if is_in_block or self.offset == len(self.block) else self.as_written(self.past())
        self.number -= data.count(b"\n") + len(re.findall(LINE_END, rest))
        if is_in_block:
            self.offset -= len(data)
        else:
            self._load((text + rest).encode())

    def defer_rest(self) -> bool:
        """Start the next block with the rest of this one. Return False if no more is to be had.

        Line endings become line feeds. An error in reading on is raised once the rest is consumed.
        """
        rest = self.block[self.offset :]
        if self.is_live or self._error:
            return False
        try:
            more = self._next_block(self.number + rest.count(b"\n") + 1)
        except TraceError as error:
            more, self._error = b"", error
        self._load(rest + more)
        return bool(more)

    def look_further(self) -> bool:
        """Append the next block to this one, and return whether there was one.

        Call this only before the first line is consumed.
        """
        more = self._next_block(self.block.count(b"\n") + 1)
        self._load(self._written + more)
        return bool(more)

    def _load(self, written: bytes) -> None:
        self.block, self.offset = _with_line_feeds(written), 0
        self._written, self._written_lines, self._lines_before = written, [], self.number

    def _next_block(self, line: int) -> bytes:
        """Return the next block of whole lines. `line` is the number of its first, for errors."""
        if self._error:
            raise self._error
        pieces, length = [self._unfinished], len(self._unfinished)
        try:
            for data in map(str.encode, self._text):
                end = data.rfind(b"\n") + 1
                end = data.rfind(b"\r", end) + 1 or end
                first_end = re.search(LINE_END.encode(), data) if end else None
                length += first_end.start() if first_end else len(data)
                if length > MOST_EVENT_BYTES:
                    raise TraceError(TOO_LONG + SKIP_ADVICE)
                if end:
                    self._unfinished = data[end:]
                    return b"".join([*pieces, memoryview(data)[:end]])
                pieces.append(data)
        except TraceError as error:
            error.line = error.line or line  # A followed log's listener places its own.
            raise
        self._unfinished = b""
        return b"".join([*pieces, b"\n"]) if length else b""


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    # This is two to three times as fast as `bytes.replace`. Latin-1 keeps each byte as it is.
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    return decoder.decode(data.decode("latin-1"), final=True).encode("latin-1")
