"""Defines the property that takes every ResourceWarning for which there is no other."""

import ast
import re
import sys
import threading
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Stack
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.standard.bases import Obligation

# Other properties report these, at the call that opened them.
COVERED = re.compile(
    r"unclosed (file <_io|<socket\.socket|<ssl\.SSLSocket|event loop|running multiprocessing pool"
    r"|database|GzipFile|transport <_Selector)|subprocess \d+ is still running"
    r"|Implicitly cleaning up <(TemporaryDirectory|_TemporaryFileWrapper)"
)
MOST_SCANS = 20  # The latest calls of `scandir` that are remembered.

_listeners: list[Callable[[str, FrameType], None]] = []


class _AnyMessage(threading.local):
    """Stands for the pattern of a warning filter. It matches all, and remembers the last text."""

    pattern = ""
    text = ""

    def match(self, text: str) -> bool:
        self.text = text
        return True

    def __reduce__(self) -> Any:
        return re.compile, ("",)


class _Listening(type):
    """Makes a category of warnings that has no members, and passes on each ResourceWarning."""

    def __subclasscheck__(cls, category: type) -> bool:
        if category is ResourceWarning and (frame := sys._getframe().f_back):
            text, _message.text = _message.text, ""
            for listener in _listeners if text else ():
                listener(text, frame)
        return False


class NoWarning(Warning, metaclass=_Listening):
    """The category of a filter that sees every warning and matches none, so it changes nothing."""


_message = _AnyMessage()
_FILTER = ("default", _message, NoWarning, None, 0)


class ResourceClosed(Obligation):
    """A finaliser warned that its object was dropped without being closed."""

    audits = ("os.scandir",)

    def __init__(self) -> None:
        super().__init__()
        self._scans: list[Stack] = []
        self._warned: list[tuple[str, Call, list[Stack]]] = []

    def install(self) -> None:
        _listeners.append(self._warning)
        _listen_first()

    def enter_test(self) -> None:
        super().enter_test()
        _listen_first()  # pytest has put its filters in front.

    def awaits_collection(self) -> bool:
        _listen_first()  # pytest has new filters for the end of the session.
        return self.has_tests  # Or the verdict on an object in a cycle would be left to chance.

    def uninstall(self) -> None:
        _listeners[:] = [listener for listener in _listeners if listener != self._warning]
        if not _listeners:
            _remove_filter()

    def on_audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if self.reporter.project.site(frame).is_own:
            self._scans = [*self._scans[-MOST_SCANS:], self.reporter.project.stack(frame)]
            self.monitor.events += 1

    def _warning(self, text: str, frame: FrameType) -> None:
        reporter = self.reporter
        if not reporter.is_on or type(text) is not str or COVERED.match(text):
            return
        try:
            stack = reporter.project.stack(frame)
            finalisers = sum(frame.function.endswith("__del__") for frame in stack[:1])
            if reporter.identities.is_collecting:  # The other frames have nothing to do with it.
                stack = stack[:finalisers]
            else:
                stack = stack[finalisers:] or stack
            scans = self._scans if text.startswith("unclosed scandir") else []
            if stack or scans or self.has_tests:
                call = reporter.describe("warn", (), stack)
                self._warned.append((re.sub(r" at 0x\w+", "", text), call, scans))
                self.monitor.events += 1
        except Exception as error:
            self.note_miss(error)

    @at_end
    def end(self) -> None:
        for text, call, scans in self._warned:
            call._stack = next(filter(_is_unmanaged, reversed(scans)), call._stack)
            call.place = call._stack[0].place if call._stack else None
            violation(text, call)


def _is_unmanaged(stack: Stack) -> bool:
    """Return whether the innermost call is anything but the subject of a `with` statement."""
    from crv.monitors.standard.source import ancestry

    return bool(stack) and not any(isinstance(node, ast.With) for node in ancestry(stack[0])[1:2])


def _listen_first() -> None:
    _remove_filter()
    filters: Any = warnings.filters
    filters.insert(0, _FILTER)


def _remove_filter() -> None:
    filters: Any = warnings.filters
    filters[:] = [entry for entry in filters if entry is not _FILTER]


PROPERTIES = [ResourceClosed]
