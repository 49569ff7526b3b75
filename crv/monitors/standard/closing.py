"""Detects whether a file is closed on purpose, even by a library, or only by its finaliser.

A raw file is written in C, but has a dictionary, and closing it looks up two of its methods there.
Nothing else shows the difference once the file is gone.
"""

import gc
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from io import FileIO
from itertools import chain, compress, repeat
from operator import is_
from types import FrameType
from typing import Any

from crv.monitors.calls import Call
from crv.monitors.live.project import Project
from crv.monitors.live.stand_ins import CallableStandIn
from crv.monitors.live.stubs import trim

MOST_YOUNG_OBJECTS = 100_000  # With the collector off there may be too many to look through.


class _Detector(ABC):
    """Stands in for a raw file's `flush`, which every close calls, and for its `_dealloc_warn`."""

    def __init__(self, raw: FileIO, project: Project) -> None:
        self._raw, self._project = weakref.ref(raw), project
        for name, call in (("flush", self._flush), ("_dealloc_warn", self._warn)):
            vars(raw)[name] = CallableStandIn(partial(_method, self._raw, name), call)

    def remove(self) -> None:
        if (raw := self._raw()) is not None and detector_of(raw) is self:
            del vars(raw)["flush"], vars(raw)["_dealloc_warn"]

    def _flush(self, *args: Any, **kwargs: Any) -> None:
        raw = self._raw()  # None, if the collector is taking it.
        self._flushed(raw, sys._getframe().f_back or sys._getframe())
        try:
            if raw is not None:
                FileIO.flush(raw, *args, **kwargs)
        except BaseException:
            trim()
            raise

    def _warn(self, source: Any) -> None:
        """Note that a buffer is dropped, and have its raw file warn of that as usual."""
        frame = sys._getframe().f_back or sys._getframe()
        raw = self._raw() or getattr(getattr(source, "buffer", source), "raw", None)
        if type(raw) is FileIO and not raw.closed and raw.closefd:
            self._dropped(frame)
            self._project.site(frame).relay(frame)(vars(FileIO)["_dealloc_warn"], (raw, source), {})

    @abstractmethod
    def _flushed(self, raw: FileIO | None, frame: FrameType) -> None:
        """Note a flush, which is the only sign of a close where there is no buffer."""

    @abstractmethod
    def _dropped(self, frame: FrameType) -> None:
        """Note that the file is dropped while open, in this frame."""


class CloseDetector(_Detector):
    """Tells how a file was closed, given its outermost layer and its raw file."""

    def __init__(self, file: Any, raw: FileIO, project: Project) -> None:
        super().__init__(raw, project)
        self.is_deliberate = self._is_dropped = False
        self._file = weakref.ref(file)

    def _flushed(self, raw: FileIO | None, frame: FrameType) -> None:
        file = self._file()
        is_final = file is None or self._is_dropped or getattr(file, "_finalizing", False)
        self.is_deliberate = not is_final

    def _dropped(self, frame: FrameType) -> None:
        self._is_dropped = True


class DropDetector(_Detector):
    """Calls `on_drop` if a file is dropped while open, given only its raw file.

    That is when Python warns of it. `opener` is the frame that is opening the file.
    """

    def __init__(
        self,
        raw: FileIO,
        call: Call,
        opener: FrameType,
        project: Project,
        on_drop: Callable[[Call], None],
    ) -> None:
        super().__init__(raw, project)
        self._on_drop = on_drop
        self._call: Call | None = call
        self._owns_descriptor = False
        module = str(opener.f_globals.get("__name__"))
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        is_own = project.owns(str(opener.f_globals.get("__file__")), module)
        self._library = None if is_standard or is_own else module

    def before_collection(self) -> None:
        """Note what cannot be asked once the collector has cleared the reference."""
        if (raw := self._raw()) is not None:
            self._owns_descriptor = raw.closefd

    def note_drop(self) -> None:
        """Note that the program has dropped the file, though something else keeps it alive."""
        self._dropped(sys._getframe())

    def _flushed(self, raw: FileIO | None, frame: FrameType) -> None:
        if raw is not None:
            if getattr(raw, "_finalizing", False) and raw.closefd:
                self._dropped(frame)
        elif self._owns_descriptor and not _in_finaliser(frame):
            self._dropped(frame)

    def _dropped(self, frame: FrameType) -> None:
        call, self._call = self._call, None
        # What a library drops by itself is not the project's to mend.
        if call and not (self._library and frame.f_globals.get("__name__") == self._library):
            self._on_drop(call)


def detector_of(raw: FileIO) -> object:
    """Return the detector that stands in for a raw file's `flush`, or None."""
    flush = vars(raw).get("flush")
    return flush.__call__.__self__ if type(flush) is CallableStandIn else None


def _method(reference: "weakref.ref[FileIO]", name: str) -> Any:
    """Return a raw file's own method, which is unbound once the file is gone."""
    return getattr(FileIO, name).__get__(reference(), FileIO)


def file_being_opened() -> FileIO | None:
    """Return the raw file whose constructor is raising the audit event `open`.

    The event does not give it, but it is the collector's youngest that has no name yet.
    """
    if gc.get_count()[0] < MOST_YOUNG_OBJECTS:
        for generation in range(3):
            for raw in reversed(_raw_files(generation)):
                if raw.closed and not vars(raw):
                    return raw
    return None


def _raw_files(generation: int) -> list[FileIO]:
    """Return the raw files of one generation of the collector, the youngest last.

    All three steps run within one call into C. If another thread could run while we refer to every
    object, a tuple that it was building would fail to grow.
    """
    things: list[Any] = []
    fill = map(things.extend, map(gc.get_objects, (generation,)))
    select = compress(things, map(is_, map(type, things), repeat(FileIO)))
    clear: Iterator[Any] = iter(things.clear, None)
    return list(chain[Any](fill, select, clear))[1:]


def _in_finaliser(frame: FrameType) -> bool:
    callers = (frame, frame.f_back, frame.f_back and frame.f_back.f_back)
    return any(caller and caller.f_code.co_name == "__del__" for caller in callers)
