"""Bytes to a stream of events."""

import os
import re
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from typing import Protocol

from crv.model import Event, Signature, TraceError
from crv.trace.blocks import BLOCK, STANDARD_INPUT, Progress, file_blocks, file_size, unpacked
from crv.trace.csv_format import RowShortcut, read_csv
from crv.trace.skeleton import SkeletonShortcut
from crv.trace.text import text_blocks

FILLER = b"\xef\xbb\xbf \t\r\n"  # A byte order mark, and blanks.


class Shortcut(RowShortcut, SkeletonShortcut, Protocol):
    """A faster way through a file, in any format."""


class Trace:
    """A trace file. Each pass over it reads the file anew, an event at a time."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        progress: Progress | None = None,
        alphabet: Sequence[Signature] = (),
    ) -> None:
        self._alphabet = alphabet
        self.paths = (os.fspath(path),)
        self.path = "<stdin>" if path == STANDARD_INPUT else self.paths[0]  # For messages.
        self.can_reread = all(file_size(path) is not None for path in self.paths)
        self._progress = progress

    def __iter__(self) -> Iterator[Event]:
        return self.events(self._alphabet)

    def events(
        self, alphabet: Sequence[Signature] = (), shortcut: Shortcut | None = None
    ) -> Generator[Event, None, None]:
        """The alphabet helps to tell a CSV header from an event."""
        try:
            _, blocks = unpacked(file_blocks(self.paths[0], self._progress))
            head = b""
            for block in blocks:
                head += block
                if len(head.strip(FILLER)) > 1 or len(head) > BLOCK:
                    break
            start = head.lstrip(FILLER)
            blocks = chain([head], blocks)
            ending = self.path.lower().removesuffix(".gz").rpartition(".")[2]
            # The content decides. The ending only chooses which reader explains a broken file.
            if not start and len(head) <= BLOCK:
                return
            if re.match(rb"<[?!\w]", start) or (ending == "xml" and b"<\0" in head[:4]):
                from crv.trace.xml_format import read_xml

                yield from read_xml(blocks, shortcut)
            elif re.match(rb"\{|\[\s*([]{]|$)", start) or (ending == "json" and start[:1] == b"["):
                from crv.trace.json_format import read_json

                yield from read_json(text_blocks(blocks), shortcut)
            else:
                yield from read_csv(text_blocks(blocks), alphabet, shortcut)
        except TraceError as error:
            error.path = self.path
            raise
