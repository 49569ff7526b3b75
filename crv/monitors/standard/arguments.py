"""Defines the properties of calls whose arguments are wrong, though Python accepts them."""

import os
from itertools import pairwise
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.dispatcher import violation
from crv.monitors.live.rewriting import SHORTEST_WORD
from crv.monitors.standard.bases import ERROR, WARNING, BundledProperty, after, before, each

ITEMS_CHECKED = 32  # Items of a list, so that a call stays cheap however long that is.


def _items(argument: Any) -> list[Any]:
    """Return the first items of a list, if comparing them runs none of the program's code."""
    live = argument.live if type(argument) is Object else argument
    items = live[:ITEMS_CHECKED] if type(live) is list else []
    kinds = set(map(type, items))
    return items if kinds <= {int, float} or kinds == {str} else []


class NoMktemp(BundledProperty):
    """Another process may take the name that `mktemp` gives before the file is made."""

    severity = WARNING

    @before("tempfile.mktemp", own=True)
    def naming(self, call: Call) -> None:
        violation("another process may take this name first; use mkstemp or NamedTemporaryFile")


class ShellGetsOneString(BundledProperty):
    """With `shell=True` only a list's first item is the command. The rest go to the shell."""

    severity = ERROR

    @before(*each("subprocess", "Popen run call check_call check_output"), own=True)
    def running(self, call: Call) -> None:
        is_shell = call.args[8] if call.name == "Popen" else call.kwargs.get("shell")
        command = call.args[0] if call.args else call.kwargs.get("args")
        words = command if isinstance(command, tuple) else _items(command)
        if is_shell is True and len(words) > 1 and "$" not in str(words[0]) and os.name == "posix":
            violation(f"the shell runs only {words[0]!r}, without the other items")


class BisectOnSorted(BundledProperty):
    """`bisect` assumes that its list is sorted, and otherwise gives a wrong place."""

    severity = ERROR

    def may_be_unsorted(self, _: object, args: tuple[Any, ...], options: object) -> bool:
        items = _items(args[0])
        return self.counted(items != sorted(items))

    @before(
        *each("bisect", "bisect_left bisect_right insort_left insort_right"),
        when=BundledProperty.is_sampled,
        argument_filter=may_be_unsorted,
    )
    @before(
        *each("bisect", "bisect insort"),
        when=BundledProperty.is_sampled,
        argument_filter=may_be_unsorted,
    )
    def searching(self, call: Call) -> None:
        is_whole = call.args[2:] in ((), (0,), (0, None)) and not any(call.kwargs.values())
        if call.args and is_whole and any(b < a for a, b in pairwise(_items(call.args[0]))):
            violation("this list is not sorted")


class HeapOrdered(BundledProperty):
    """`heapq` takes the first item for the smallest, which holds only if the list is a heap."""

    severity = ERROR

    def may_be_no_heap(self, _: object, args: tuple[Any, ...], options: object) -> bool:
        return self.counted(_is_misplaced(_items(args[0]), 1))

    @before(
        *each("heapq", "heappop heappushpop heapreplace"),
        when=BundledProperty.is_sampled,
        argument_filter=may_be_no_heap,
    )
    def popping(self, call: Call) -> None:
        items = _items(call.args[0]) if call.args else []
        # To change the root's priority, a caller overwrites it and has `heapreplace` sift it down.
        first = 3 if call.name == "heapreplace" and items[:1] == list(call.args[1:]) else 1
        if _is_misplaced(items, first):
            violation("this list is no heap; call heapify first")


def _is_misplaced(items: list[Any], first: int) -> bool:
    """Return whether any item of a heap, from the position `first` on, is less than its parent."""
    return any(items[at] < items[(at - 1) // 2] for at in range(first, len(items)))


class StripGetsCharacters(BundledProperty):
    """`strip` and its kin take a set of characters, and go on past a prefix or a suffix."""

    severity = ERROR

    def strips_word(self, _: object, args: tuple[Any, ...], options: object) -> bool:
        word = args[0] if args and type(args[0]) is str else ""
        if len(word) < SHORTEST_WORD:
            return self.counted(False)
        letters = [letter for letter in word if letter.isalpha()][:3]
        is_alphabet = all(ord(b) - ord(a) == 1 for a, b in pairwise(letters))
        return self.counted(not is_alphabet)

    @after(
        *each("str", "strip lstrip rstrip"),
        when=BundledProperty.is_sampled,
        argument_filter=strips_word,
    )
    def stripped(self, call: Call) -> None:
        if (
            type(call.receiver) is not str
            or call.exception
            or not self.strips_word(0, call.args, 0)
        ):
            return
        text, word = call.receiver, call.args[0]
        is_prefix = call.name != "rstrip" and text.startswith(word)
        is_suffix = call.name != "lstrip" and text.endswith(word)
        meant = text
        while is_prefix and meant.startswith(word):
            meant = meant.removeprefix(word)
        while is_suffix and meant.endswith(word):
            meant = meant.removesuffix(word)
        if meant not in (text, call.result):
            better = "removesuffix" if is_suffix else "removeprefix"
            violation(f"this strips more than {word!r}; use {better}")


PROPERTIES = [NoMktemp, ShellGetsOneString, BisectOnSorted, HeapOrdered, StripGetsCharacters]
