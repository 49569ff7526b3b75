"""Passes Python's audit events to observers. They show calls into C, however those are reached."""

import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

# Not an event of Python's: an attribute's read is audited under one name, for all attributes.
CODE_READ = "function.__code__"
Handler = Callable[[str, tuple[Any, ...], FrameType], None]

_handlers: dict[str, tuple[Handler, ...]] = {}
_is_installed = False


def subscribe(events: Iterable[str], handler: Handler) -> None:
    """Call a handler, which must not raise, with each of these events and its frame."""
    global _is_installed
    for event in events:
        _handlers[event] = (*_handlers.get(event, ()), handler)
    if not _is_installed:  # An audit hook cannot be removed, so there is only ever one.
        _is_installed = True
        sys.addaudithook(_audit)


def unsubscribe(handler: Handler) -> None:
    for event, handlers in list(_handlers.items()):
        _handlers[event] = tuple(other for other in handlers if other != handler)


def _audit(
    event: str,
    arguments: tuple[Any, ...],
    handlers: dict[str, tuple[Handler, ...]] = _handlers,  # Globals may be gone at the exit.
    get_frame: Callable[[], FrameType] = sys._getframe,
) -> None:
    if event == "object.__getattr__":  # By far the most frequent.
        if arguments[1] != "__code__":
            return
        event = "function.__code__"
    elif event not in handlers:
        return
    if frame := get_frame().f_back:
        for handler in handlers.get(event, ()):
            handler(event, arguments, frame)
