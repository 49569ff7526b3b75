"""Defines the properties of loops, which get their events from hooks and not from selectors."""

import sys
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from itertools import chain, islice
from types import FrameType
from typing import Any

from crv.monitors.calls import Stack
from crv.monitors.live.identities import PLAIN
from crv.monitors.standard.bases import ERROR, BundledProperty

LOOPS_SAMPLED = 50  # For each line number, in each test.
ITEMS_WATCHED = 1000  # In each loop.
KEYS_REMEMBERED = 100_000
VALUE_MODULES = (
    "datetime",
    "decimal",
    "fractions",
    "ipaddress",
    "pathlib",
    "pathlib._local",
    "uuid",
)
_length, _item = list.__len__, list.__getitem__  # A subclass may have its own.


class ListNotShrunkInLoop(BundledProperty):
    """A loop over a list goes by position, so it passes over an item for each that is removed."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        self._loops: dict[int, int] = {}

    def enter_test(self) -> None:
        super().enter_test()
        self._loops.clear()

    def on_loop(self, items: list[Any], iterator: Iterator[Any], line: int) -> Iterator[Any]:
        """Return an iterator to use in place of a list's own."""
        count = self._loops[line] = self._loops.get(line, 0) + 1
        if count > LOOPS_SAMPLED:
            return iterator
        self.monitor.events += 1
        self.monitor.objects += 1
        # The checks come between the items, which never pass through a frame of ours.
        return chain.from_iterable(self._steps(items, iterator))

    def _steps(self, items: list[Any], iterator: Iterator[Any]) -> Iterator[Iterator[Any]]:
        known: list[int] = []  # Ids, so that a removed item is freed as soon as it would be.
        length = 0
        for position in range(ITEMS_WATCHED):
            if (now := _length(items)) != length:
                # Only an item that was yet to come, and is now behind, is passed over.
                # A slice cannot fail if another thread has shortened the list again.
                end = min(position, now)
                behind = next(map(id, _item(items, slice(max(end - 1, 0), end))), None)
                if behind in known[position : position + max(length - now, 0)]:
                    message = (
                        f"this list shrinks from {length} to {now} items, and the loop goes on"
                    )
                    self.report(message, "next", (), sys._getframe(1))
                    break
                known, length = list(map(id, _item(items, slice(2 * ITEMS_WATCHED)))), now
            if length <= position + 1:  # Removing the last item passes over nothing.
                break
            yield islice(iterator, 1)
        yield iterator


class GroupsNotOverwritten(BundledProperty):
    """`groupby` starts a new group whenever the key changes, so it needs its input sorted."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        # By a frame's id and its loop's number: what to do if the latest group is stored.
        self._latest: dict[tuple[int, int], Callable[[object], None]] = {}

    def enter_test(self) -> None:
        super().enter_test()
        self._latest.clear()

    def on_groups(self, groups: Iterator[Any], loop: int | None) -> Iterator[Any]:
        """Return an iterator to use in place of a `groupby` whose keys are to index a result.

        A loop tells `on_store` of each group that it stores. Without one, all are stored.
        """
        self.monitor.events += 1
        self.monitor.objects += 1
        seen: set[object] = set()
        stored: set[tuple[object, object]] = set()  # A group's key, and what it was stored under.
        is_over = False

        def store(key: object, stack: Stack, index: object) -> None:
            nonlocal is_over
            if _is_plain(index):
                if (key, index) in stored:
                    message = "this key comes back, and its group overwrites the earlier one"
                    self.report(
                        message, "groupby", (self.reporter.identities.value(key, False),), stack
                    )
                    is_over = True
                stored.add((key, index))

        def note(pair: tuple[Any, Any]) -> tuple[Any, Any]:
            frame = sys._getframe(1)
            self._latest.pop((id(frame), loop or 0), None)
            if not is_over and len(seen) < KEYS_REMEMBERED and _is_plain(key := pair[0]):
                stack = self.reporter.project.stack(frame) if key in seen else ()
                seen.add(key)
                if loop is None:
                    store(key, stack, key)
                else:
                    self._latest[id(frame), loop] = partial(store, key, stack)
            return pair

        return map(note, groups)

    def on_store(self, index: object, loop: int, frame: FrameType) -> None:
        if store := self._latest.pop((id(frame), loop), None):
            store(index)


def _is_plain(key: object) -> bool:
    """Return whether a key can be hashed and compared by Python's own rules."""
    kind = type(key)
    if type(kind) is type and kind.__hash__ in (tuple.__hash__, frozenset.__hash__):
        is_unchanged = kind.__eq__ in (tuple.__eq__, frozenset.__eq__)
        return is_unchanged and all(map(_is_plain, key))  # type: ignore[call-overload]
    if type(kind) is type and (kind in PLAIN or kind is type):
        return True
    if kind.__module__ in VALUE_MODULES:
        try:
            hash(key)
        except Exception:  # As for a signalling NaN, or a time whose zone has no offset.
            return False
        return True
    return issubclass(kind, Enum) and kind.__hash__ is Enum.__hash__


PROPERTIES = [ListNotShrunkInLoop, GroupsNotOverwritten]
