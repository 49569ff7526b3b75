"""Defines the property that takes every ResourceWarning for which there is no other."""

import ast
import re
import sys
import threading
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Object, Stack
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.standard.bases import Obligation, after, each

# Other properties report these, at the call that opened them.
COVERED = re.compile(
    r"unclosed (file <_io|<socket\.socket|<ssl\.SSLSocket|event loop|running multiprocessing pool"
    r"|database|GzipFile)|subprocess \d+ is still running"
    r"|Implicitly cleaning up <(TemporaryDirectory|_TemporaryFileWrapper)"
)
SOCKET_TRANSPORT = "asyncio.selector_events._SelectorTransport"
CHILD_TRANSPORT = "asyncio.base_subprocess.BaseSubprocessTransport"
# A loop or a thread of asyncio's drops these, often in a later test.
TRANSPORTS = (
    *(SOCKET_TRANSPORT, CHILD_TRANSPORT),
    *each("asyncio.unix_events", "_UnixReadPipeTransport _UnixWritePipeTransport"),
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
        self._transports: dict[Object, Call] = {}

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

    @after(*TRANSPORTS)
    def made(self, call: Call) -> None:
        if isinstance(call.result, Object):
            self._transports[call.result] = call

    @after(*each(" ".join(TRANSPORTS), "__del__"), when=lambda self, _: self._transports)
    def finalised(self, call: Call) -> None:
        if not getattr(call.receiver.live, "_pipes", None):  # Their finalisers may come later.
            self._transports.pop(call.receiver, None)

    def _warning(self, text: str, frame: FrameType) -> None:
        reporter = self.reporter
        if not reporter.is_on or type(text) is not str or COVERED.match(text):
            return
        try:
            made = self._maker(frame) if text.startswith("unclosed transport") else None
            if made and text.startswith("unclosed transport <_Selector"):  # SocketClosed has it.
                return
            stack = reporter.project.stack(frame)
            finalisers = sum(frame.function.endswith("__del__") for frame in stack[:1])
            if reporter.identities.is_collecting:  # The other frames have nothing to do with it.
                stack = stack[:finalisers]
            else:
                stack = stack[finalisers:] or stack
            scans = self._scans if text.startswith("unclosed scandir") else []
            if stack or scans or made or self.has_tests:
                call = made if made and not stack else reporter.describe("warn", (), stack)
                if reporter.identities.is_collecting and not (stack or scans or made):
                    call.test = None  # Any test may be running, and a baseline would name it.
                self._warned.append((re.sub(r" at 0x\w+| pid=\d+", "", text), call, scans))
                self.monitor.events += 1
        except Exception as error:
            self.note_miss(error)

    def _maker(self, finaliser: FrameType) -> Call | None:
        """Return the call that made the transport of a finaliser, or the child whose pipe it is."""
        transport = finaliser.f_locals.get("self")
        protocol: Any = getattr(transport, "_protocol", None)
        if type(protocol).__module__ == "asyncio.base_subprocess":
            transport = protocol.proc
        return self._transports.get(self.reporter.identities.value(transport, False))

    @at_end
    def end(self) -> None:
        for text, call, scans in self._warned:
            call._stack = next(filter(_is_unmanaged, reversed(scans)), call._stack)
            call.place = call._stack[0].place if call._stack else None
            violation(text, call)
        # A thread keeps a child's transport while it runs, and the verdict must not depend on that.
        for transport, call in list(self._transports.items()):
            child = transport.live
            if hasattr(child, "get_pid") and not child._closed and child._loop.is_closed():
                violation(f"unclosed transport <{type(child).__name__} running>", call)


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
