"""Defines the properties of files, descriptors, folders and archives."""

import codecs
import io
import re
import sys
import weakref
from os import fstat
from threading import get_ident, main_thread
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.live.project import is_relay
from crv.monitors.standard.bases import (
    AT_EXIT,
    ERROR,
    SUGGESTION,
    BundledProperty,
    Obligation,
    after,
    before,
    each,
    left_to_exit,
)
from crv.monitors.standard.closing import (
    CloseDetector,
    DropDetector,
    detector_of,
    file_being_opened,
)
from crv.monitors.standard.weak_table import WeakTable

OPENERS = ("open", "pathlib.Path.open", "os.fdopen", "io.FileIO")
WRAPPERS = (
    *("codecs.open", "gzip.open", "bz2.open", "lzma.open", "tempfile.NamedTemporaryFile"),
    *("gzip.GzipFile", "bz2.BZ2File", "lzma.LZMAFile"),
)
# Where each layer of a file keeps the next, which it closes when it is closed.
LAYERS = {
    "_io.TextIOWrapper": "buffer",
    **dict.fromkeys(each("_io", "BufferedReader BufferedWriter BufferedRandom"), "raw"),
    "gzip.GzipFile": "myfileobj",
    "tempfile._TemporaryFileWrapper": "file",
    **dict.fromkeys(("bz2.BZ2File", "lzma.LZMAFile"), "_fp"),
}
FILES = "io.TextIOWrapper io.BufferedReader io.BufferedWriter io.BufferedRandom io.FileIO"
FILE_TYPES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
FILE_USES = "read readline readlines write writelines flush seek tell truncate"
CLOSED = re.compile(r"I/O operation on closed file\.?|(read|readline) of closed file")


class FileClosed(Obligation):
    """An open file holds a descriptor, and any writes to it may not reach the disk."""

    message = "this file is never closed"
    audits = ("open",)

    def __init__(self) -> None:
        super().__init__()
        self._closings: dict[Object, CloseDetector] = {}
        # A WeakSet could not be gone through while another thread adds to it.
        self._drops: set[weakref.ref[DropDetector]] = set()

    def on_audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Watch a file that is opened in a way that no selector shows."""
        path, mode, _ = arguments
        if mode is None or is_relay(frame):  # It is only a descriptor, or `opened` will have it.
            return
        if mode != "r" and frame.f_globals.get("__name__") == "tarfile":  # ArchiveClosed has it.
            return
        project = self.reporter.project
        stack = project.stack(frame)
        if (stack or (self.reporter.test and _is_in_background())) and (raw := file_being_opened()):
            shown = path if type(path) in (str, bytes, int) else type(path).__name__
            call = self.reporter.describe("open", (shown, mode), stack)
            detector = DropDetector(raw, call, frame, project, self.dropped.append)
            self._drops.add(weakref.ref(detector, self._drops.discard))
            self.monitor.events += 1
            self.monitor.objects += 1

    def on_collection(self, phase: str, _: object) -> None:
        if phase == "start":
            for detector in self._drop_detectors():
                detector.before_collection()

    def _drop_detectors(self) -> list[DropDetector]:
        return [detector for reference in self._drops.copy() if (detector := reference())]

    def awaits_collection(self) -> bool:
        return bool(self._drops)

    def uninstall(self) -> None:
        for detector in (*self._closings.values(), *self._drop_detectors()):
            detector.remove()

    @after(*OPENERS, *WRAPPERS, own=True)
    def opened(self, call: Call) -> None:
        file = call.result.live if isinstance(call.result, Object) else None
        if call.receiver in (None, call.result) and call.args and _is_stream(call.args[0]):
            return  # It only wraps a file, which stays its opener's.
        file = file.stream if type(file) is codecs.StreamReaderWriter else file
        raw = _innermost(file)
        if type(raw) is not io.FileIO or not raw.closefd:
            return
        if (
            type(earlier := detector_of(raw)) is DropDetector
            and weakref.ref(earlier) in self._drops
        ):
            earlier.remove()
            self.monitor.events -= 1
            self.monitor.objects -= 1
        if "flush" not in vars(raw):
            self._closings[call.result] = CloseDetector(file, raw, self.reporter.project)
            self.owe(call)

    @before(*each(FILES, "close __exit__"), *each(FILES.removesuffix("io.FileIO"), "detach"))
    def closing(self, call: Call) -> None:
        self.settle(call.receiver)

    def settle(self, subject: Any) -> None:
        super().settle(subject)
        if closing := self._closings.pop(subject, None):
            closing.remove()

    def is_unsettled(self, subject: Object, live: Any) -> bool:
        if live is None:
            return not self._closings[subject].is_deliberate
        return _is_closed(self, live) is False

    @at_end
    def end(self) -> None:
        # `subprocess` keeps a child that was dropped while it ran, and so its pipes. They count as
        # dropped too, or the verdict would depend on how soon the child had ended.
        for child in list(getattr(sys.modules.get("subprocess"), "_active", None) or ()):
            for name in ("stdin", "stdout", "stderr"):
                # The two references are the child's and the argument's.
                if sys.getrefcount(getattr(child, name, None)) == 2:
                    raw = _innermost(getattr(child, name))
                    is_open = type(raw) is io.FileIO and not raw.closed
                    if is_open and type(detector := detector_of(raw)) is DropDetector:
                        detector.note_drop()
        super().end()


def _is_in_background() -> bool:
    """Return whether this is a thread or a task, which a test may have started on a library."""
    events = sys.modules.get("asyncio.events")
    return get_ident() != main_thread().ident or bool(events and events._get_running_loop())


def _innermost(file: Any) -> Any:
    while inner := LAYERS.get(f"{type(file).__module__}.{type(file).__name__}"):
        file = getattr(file, inner, None)
    return file


def _is_stream(argument: object) -> bool:
    return isinstance(argument, Object) and issubclass(type(argument.live), io.IOBase)


def _is_closed(_: object, file: Any) -> bool | None:
    try:
        return file.closed is True
    except Exception:  # It has been detached, or is of a subclass.
        return None


class FileNotUsedAfterClose(BundledProperty):
    """Any operation on a closed file raises ValueError, which is easily swallowed."""

    severity = ERROR
    raises = "ValueError"

    def __init__(self) -> None:
        super().__init__()
        self._caught: set[tuple[str, str | None]] = set()  # A handler may raise an error again.

    def on_caught(self, error: ValueError) -> None:
        """Report a loop over a closed file, which makes no call that could be watched."""
        if error.args and type(text := error.args[0]) is str and CLOSED.fullmatch(text):
            from crv.monitors.standard.source import is_iterating

            stack = self.reporter.project.raising_stack(error.__traceback__)
            key = (stack[0].place if stack else "", self.reporter.test)
            if stack and key not in self._caught and is_iterating(stack[0]):
                self._caught.add(key)
                self.monitor.events += 1
                self.report("this file has been closed", "next", (), stack)

    def is_given_closed(self, _: object, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
        file = options.get("file", args[-1] if args else None)
        return id(type(file)) in map(id, FILE_TYPES) and _is_closed(self, file) is True

    @before("print", argument_filter=is_given_closed)
    @before("json.dump", "json.load", own=True, argument_filter=is_given_closed)
    def passing(self, call: Call) -> None:
        file = call.kwargs.get("file") if call.name == "print" else call.args[-1]
        if (
            isinstance(file, Object)
            and type(file.live) in FILE_TYPES
            and _is_closed(self, file.live)
        ):
            violation("this file has been closed")

    @before(*each(FILES, FILE_USES), when=_is_closed)
    @before(*each(FILES.removeprefix("io.TextIOWrapper"), "readinto"), when=_is_closed)
    def using(self, call: Call) -> None:
        violation("this file has been closed")


class DescriptorClosed(Obligation):
    """`mkstemp`, `os.open` and `os.pipe` give bare descriptors, which no collector closes."""

    def __init__(self) -> None:
        super().__init__()
        self._opened: dict[int, tuple[Call, object]] = {}

    @after("tempfile.mkstemp", *each("os", "open pipe openpty dup"), own=True)
    def opened(self, call: Call) -> None:
        for descriptor in call.result if isinstance(call.result, tuple) else [call.result]:
            if isinstance(descriptor, int) and not self.is_global(call):
                self._opened[descriptor] = (call, _file_at(descriptor))

    @before("os.close", *OPENERS, when=lambda self, _: self._opened)
    def handing_over(self, call: Call) -> None:
        if call.args and isinstance(call.args[0], int):
            self._opened.pop(call.args[0], None)

    @before(*AT_EXIT, when=lambda self, _: self._opened)
    def deferring(self, call: Call) -> None:
        for given in left_to_exit(call):
            if type(given) is int:
                self._opened.pop(given, None)

    @at_end
    def end(self) -> None:
        for descriptor, (call, file) in self._opened.items():
            if file and file == _file_at(descriptor):
                violation(f"the descriptor {descriptor} is never closed", call)


def _file_at(descriptor: int) -> object:
    try:
        status = fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class TemporaryDirectoryCleanedUp(Obligation):
    """Otherwise the folder vanishes whenever its object is collected, perhaps while in use."""

    message = "this temporary directory is never cleaned up"

    @after("tempfile.TemporaryDirectory")
    def made(self, call: Call) -> None:
        if call.kwargs.get("delete", True):
            self.owe(call)

    @before("tempfile.TemporaryDirectory.cleanup", when=Obligation.owes)
    def cleaning(self, call: Call) -> None:
        self.settle(call.receiver)


class ArchiveClosed(Obligation):
    """A zip or tar file gets its last records only when it is closed."""

    severity = ERROR
    message = "this archive is written and never closed"

    @after("zipfile.ZipFile", "tarfile.TarFile.open", own=True)
    def opened(self, call: Call) -> None:
        if not call.exception and getattr(call.result.live, "mode", "r") != "r":
            self.owe(call)

    @before("zipfile.ZipFile.__del__", when=Obligation.owes)
    def dropping(self, call: Call) -> None:
        self.drop(call.receiver)

    @before(
        "zipfile.ZipFile.close", *each("tarfile.TarFile", "close __exit__"), when=Obligation.owes
    )
    def closing(self, call: Call) -> None:
        self.settle(call.receiver)


class ShelfClosed(Obligation):
    """A shelf is not sure to be written back unless it is closed."""

    severity = ERROR
    message = "this shelf is never closed"

    @after("shelve.open", own=True)
    def opened(self, call: Call) -> None:
        self.owe(call)

    @before("shelve.Shelf.__del__", when=Obligation.owes)
    def dropping(self, call: Call) -> None:
        self.drop(call.receiver)

    @before("shelve.Shelf.close", when=Obligation.owes)
    def closing(self, call: Call) -> None:
        self.settle(call.receiver)


class CsvFileKeepsNewlines(BundledProperty):
    """Unless its file is opened with `newline=""`, `csv` writes an extra `\\r` on Windows."""

    severity = SUGGESTION

    def __init__(self) -> None:
        super().__init__()
        self._translating = WeakTable[str | None]()

    @after("open", "pathlib.Path.open", own=True)
    def opened(self, call: Call) -> None:
        file = call.result.live if isinstance(call.result, Object) else None
        newline = call.args[5 if call.receiver is None else 4] if file else ""
        if type(file) is io.TextIOWrapper and newline is None and file.writable():
            self._translating[file] = call.place

    @after("io.TextIOWrapper.reconfigure")
    def reconfigured(self, call: Call) -> None:
        if call.kwargs.get("newline") is not None and type(call.receiver.live) is io.TextIOWrapper:
            self._translating.pop(call.receiver.live)

    @after("csv.writer", "csv.DictWriter", own=True)
    def writing(self, call: Call) -> None:
        file = call.args[0].live if call.args and isinstance(call.args[0], Object) else None
        place = self._translating.get(file) if type(file) is io.TextIOWrapper else None
        if place and not call.exception:
            writer = getattr(call.result.live, "writer", call.result.live)
            if "\r" in writer.dialect.lineterminator:
                violation(f'this file is opened without newline="", at {place}')


PROPERTIES = [
    FileClosed,
    FileNotUsedAfterClose,
    DescriptorClosed,
    TemporaryDirectoryCleanedUp,
    ArchiveClosed,
    ShelfClosed,
    CsvFileKeepsNewlines,
]
