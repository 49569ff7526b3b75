"""Finds what the project's `atexit` handlers may yet close, since a test run ends before them."""

import gc
import sys
from atexit import unregister
from collections.abc import Iterator
from functools import partial
from threading import main_thread
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import ReferenceType

from crv.monitors.live.project import Project
from crv.monitors.standard.ownership import CLOSERS

ENDERS = CLOSERS | {"wait", "communicate"}
MOST_REFERENCES = 6  # From one of a handler's variables to the object.
MOST_OBJECTS = 100_000


class _Comparand:
    """Equals nothing, and keeps all that it is compared with."""

    def __init__(self) -> None:
        self.others: list[object] = []

    def __eq__(self, other: object) -> bool:
        self.others.append(other)
        return False


def closed_at_exit(project: Project) -> list[object]:
    """Return the objects within reach of a pending handler that closes something."""
    if not main_thread().is_alive():  # Python is exiting, so they have had their turn.
        return []
    # `atexit` has no list of its handlers, but compares each with one that is to be removed.
    unregister(handlers := _Comparand())  # type: ignore[arg-type]
    found: list[object] = []
    for handler in handlers.others:
        function = handler.func if type(handler) is partial else handler
        function = function.__func__ if type(function) is MethodType else function
        if type(function) is FunctionType and project.owns_function(function):
            reach = _Reach(handler, project)
            found += () if ENDERS.isdisjoint(reach.names) else reach.objects.values()
    return found


class _Reach:
    """Holds the objects that a function can get at, and the names in the code that it can run."""

    def __init__(self, function: object, project: Project) -> None:
        self._project = project
        self.names: set[str] = set()
        self.objects: dict[int, object] = {}
        known = -1
        while known < len(self.names):  # A new name may be an attribute of what was passed over.
            known = len(self.names)
            self._search(function)

    def _search(self, function: object) -> None:
        self.objects, waiting = {id(function): function}, [(function, 0)]
        for thing, distance in waiting:
            distance = 0 if type(thing) is FunctionType else distance + 1
            if distance <= MOST_REFERENCES and len(waiting) < MOST_OBJECTS:
                for part in self._parts(thing):
                    if gc.is_tracked(part) and id(part) not in self.objects:
                        self.objects[id(part)] = part
                        waiting.append((part, distance))

    def _parts(self, thing: Any) -> list[object]:
        kind = type(thing)
        if kind is FunctionType:
            return self._variables(thing) if self._project.owns_function(thing) else []
        if issubclass(kind, ReferenceType):
            return [ReferenceType.__call__(thing)]
        if issubclass(kind, type):
            return [vars(base).get(name) for base in thing.__mro__ for name in self.names]
        if issubclass(kind, ModuleType):
            members = object.__getattribute__(thing, "__dict__")
            is_own = self._project.owns(members.get("__file__") or "<>", members.get("__name__"))
            return list(map(members.get, self.names)) if is_own else []
        return gc.get_referents(thing)

    def _variables(self, function: FunctionType) -> list[object]:
        self.names.update(names := set(_names(function.__code__)))
        found = [function.__closure__, function.__defaults__, *map(function.__globals__.get, names)]
        if "active_children" in names:  # Calling it would reap those that have ended.
            found.append(getattr(sys.modules.get("multiprocessing.process"), "_children", None))
        return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _names(constant)
