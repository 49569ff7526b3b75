"""Keeps a long sequence in a temporary file, so that its length costs no memory."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Generic, TypeVar

from crv.model import CrvError

Item = TypeVar("Item")
BATCH = 10_000


class Spool(Generic[Item]):
    """A sequence that only grows. All its full batches but the first are on disk.

    `as_json` is given each of those, with its number. If it returns a JSON array, that is kept in
    the batch's place, and a report can take it as it is.
    """

    def __init__(self, as_json: Callable[[list[Item], int], str | None] | None = None) -> None:
        self._as_json = as_json
        self._first: list[Item] = []
        self._last: list[Item] = []
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []  # Where each batch starts in the file.

    def __len__(self) -> int:
        return len(self._first) + BATCH * len(self._offsets) + len(self._last)

    def __iter__(self) -> Iterator[Item]:
        for batch in self.batches():
            yield from from_json(batch) if isinstance(batch, str) else batch

    def extend(self, items: Iterable[Item]) -> None:
        self._last += items
        room = BATCH - len(self._first)
        self._first += self._last[:room]
        del self._last[:room]
        while len(self._last) >= BATCH:
            batch = self._last[:BATCH]
            text = self._as_json(batch, 1 + len(self._offsets)) if self._as_json else None
            self._store(text or batch)
            del self._last[:BATCH]

    def extend_by_json(self, text: str) -> None:
        """Add a batch that another spool has kept as JSON."""
        if self._last or len(self._first) < BATCH:
            self.extend(from_json(text))
        else:
            self._store(text)

    def batches(self) -> Iterator[list[Item] | str]:
        """Yield the items in order, at most BATCH at a time, as a list or as JSON."""
        yield from filter(None, [self._first])
        for offset in self._offsets:
            assert self._file
            with _on_disk():
                self._file.seek(offset)
                batch = pickle.load(self._file)
            yield batch
        yield from filter(None, [self._last])

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _store(self, batch: list[Item] | str) -> None:
        with _on_disk():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            offset = self._file.seek(0, 2)
            pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
        self._offsets.append(offset)


def to_json(batch: list[Any], _number: int = 0) -> str:
    from crv.files.json_text import dump_json  # A check with few violations needs no orjson.

    return dump_json(batch, indent=False)


def from_json(text: str) -> list[Any]:
    from crv.files.json_text import load_json

    return list(load_json(text))


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrvError(f"cannot keep a temporary file: {error.strerror}; see TMPDIR") from None
