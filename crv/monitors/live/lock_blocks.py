"""Shows the bundled properties each `with` statement on a lock, at less cost than an event."""

import _thread
import sys
import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, Protocol

from crv.monitors.live.stubs import trim

THREAD_LOCKS = (_thread.LockType, vars(_thread)["RLock"])


class LockWatcher(Protocol):
    """Describes a property that follows these statements. No lock of ours is held."""

    def entering(self, lock: Any) -> None: ...
    def entered(self, lock: Any, frame: FrameType) -> object: ...
    def leaving(self, lock: Any, entry: Any) -> None: ...
    def note_miss(self, error: Exception) -> None: ...


class LockBlock:
    """Enters and leaves a lock or its condition for one statement, and tells the watchers.

    What a watcher returns from `entered` is given back to it in `leaving`.
    """

    __slots__ = ("_enter", "_entries", "_leave", "_lock", "_watchers")

    def __init__(
        self,
        lock: Any,
        enter: Callable[[], Any],
        leave: Callable[..., Any],
        watchers: Sequence[LockWatcher],
    ) -> None:
        self._lock, self._enter, self._leave, self._watchers = lock, enter, leave, watchers
        self._entries: list[tuple[LockWatcher, object]] = []

    def __enter__(self) -> Any:
        self._entering()
        try:
            result = self._enter()
        except BaseException:
            trim()
            raise
        self._entered(sys._getframe(1))
        return result

    def __exit__(self, *error: object) -> Any:
        self._leaving()
        try:
            return self._leave(*error)
        except BaseException:
            trim()
            raise

    async def __aenter__(self) -> Any:
        try:
            result = await self._enter()
        except BaseException:
            trim()
            raise
        self._entered(sys._getframe(1))
        return result

    def __aexit__(self, *error: object) -> Any:
        self._leaving()
        return self._leave(*error)

    def _entering(self) -> None:
        for watcher in self._watchers:
            try:
                watcher.entering(self._lock)
            except Exception as error:
                watcher.note_miss(error)

    def _entered(self, frame: FrameType) -> None:
        for watcher in self._watchers:
            try:
                if (entry := watcher.entered(self._lock, frame)) is not None:
                    self._entries.append((watcher, entry))
            except Exception as error:
                watcher.note_miss(error)

    def _leaving(self) -> None:
        for watcher, entry in self._entries:
            try:
                watcher.leaving(self._lock, entry)
            except Exception as error:
                watcher.note_miss(error)


def thread_lock(context: Any) -> Any:
    """Return the lock of `threading` that a `with` statement on an object takes, or None."""
    if issubclass(type(context), threading.Condition):
        context = vars(context).get("_lock")
    kind = type(context)
    return context if kind is THREAD_LOCKS[0] or kind is THREAD_LOCKS[1] else None


def task_lock(context: Any) -> Any:
    """Return the lock of `asyncio` that an `async with` statement on an object takes, or None."""
    if (locks := sys.modules.get("asyncio.locks")) is None:
        return None
    if locks.Condition in type(context).__mro__:
        context = vars(context).get("_lock")
    return context if locks.Lock in type(context).__mro__ else None
