"""A file's bytes and text, a block at a time."""

import codecs
import io
import os
import zlib
from collections.abc import Callable, Iterator

from crv.model import TraceError

BLOCK = 1 << 16
LONGEST_EVENT = 16 << 20
TOO_LONG = "an event may be at most 16 MB long"

# Called with the bytes read so far and the file's size, which is 0 for a pipe.
Progress = Callable[[int, int], None]


def byte_blocks(path: str, progress: Progress | None = None) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size if file.seekable() else 0
            stream: io.BufferedIOBase = file
            if file.peek(2).startswith(b"\x1f\x8b"):
                import gzip

                stream = gzip.GzipFile(fileobj=file)
            done = 0
            while block := stream.read1(BLOCK):
                yield block
                if progress:
                    done = file.tell() if size else done + len(block)
                    progress(done, size)
    except (EOFError, zlib.error) as error:
        raise TraceError(f"the gzip file is damaged or cut off: {error}") from None
    except OSError as error:
        raise TraceError(f"cannot read the trace: {error.strerror or error}") from None


def text_blocks(blocks: Iterator[bytes]) -> Iterator[str]:
    """Every line ends in \\n. The text before a bad byte comes first: it may hold the verdict."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    while True:
        block = next(blocks, b"")
        problem = None
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            decoder.setstate((b"", decoder.getstate()[1]))
            text = decoder.decode(error.object[: error.start], final=True)
            problem = (
                f"byte 0x{error.object[error.start]:02x} is not UTF-8; save the trace as UTF-8"
            )
        if "\0" in text:
            text = text.partition("\0")[0]
            problem = "a NUL byte: this is binary data or UTF-16, not UTF-8 text"
        if text:
            yield text
        if problem:
            raise TraceError(problem)
        if not block:
            return
