"""Keeps track of which listeners each function and method has, and installs the stubs."""

import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from types import FunctionType
from typing import NamedTuple

from crv.model import CrvError, SpecError
from crv.monitors.dispatcher import Listener, Listeners
from crv.monitors.live.rewriting import WantedNames
from crv.monitors.live.stubs import Stub
from crv.monitors.live.targets import (
    CONSTRUCTOR,
    Function,
    Method,
    NotImported,
    Target,
    Undefined,
    implementation,
    main_name,
    resolve,
)
from crv.monitors.selectors import ALL

# What the bundled properties select here has a stub, so the project's `join` or `map` is let be.
IN_PYTHON = frozenset(
    "asyncio bz2 codecs concurrent contextlib gzip lzma multiprocessing pathlib shelve subprocess "  # noqa: SIM905
    "http json requests tarfile tempfile urllib weakref zipfile".split()
)
ALSO_IN_PYTHON = ("threading.Thread.", "threading.Condition.", "os.popen")
YET_IN_C = ("asyncio.Future", "asyncio.Task")


class WatchedFunction(NamedTuple):
    """Holds a selected function that has no receiver, with its listeners and their indexes."""

    function: object
    name: str
    numbers: frozenset[int]
    listeners: Listeners


class Catalogue:
    """Maps functions and methods to their listeners, resolving selectors as modules load.

    `connect` is called with each new stub before it is installed. `statements` is as in
    WantedNames.
    """

    def __init__(
        self,
        listeners: Sequence[Listener],
        connect: Callable[[Stub, list[str]], None],
        statements: frozenset[str],
    ) -> None:
        self.functions: dict[int, WatchedFunction] = {}
        self.methods: dict[str, list[tuple[type, int]]] = {}
        self.overridable: set[str] = set()  # Methods whose overrides in subclasses count.
        self.in_c: dict[str, Listener] = {}  # The names that are seen only where they are called.
        self.errors: list[CrvError] = []
        self._listeners = listeners
        self._connect = connect
        self._statements = statements
        self._targets: dict[int, list[Target]] = {}
        self._selected = frozenset(listener.selector.name for listener in listeners)
        self._pending = dict(enumerate(listeners))
        self._awaited = _prefixes(listeners)
        self._wanted: WantedNames | None = None
        heedless = (t for t in listeners if not t.argument_filter)
        self._needing_arguments = self._selected - {t.selector.name for t in heedless}
        self._stubs: dict[FunctionType, tuple[Stub, list[str]]] = {}
        self._matched: dict[tuple[int, str], tuple[Listeners, object]] = {}

    @property
    def wanted(self) -> WantedNames:
        if self._wanted is None:
            pending = [t.selector.name for t in list(self._pending.values()) if may_be_in_c(t)]
            names = frozenset((*pending, *self.in_c, *self.overridable)) - {CONSTRUCTOR}
            bare = names if ALL in self._selected else names - self._needing_arguments
            self._wanted = WantedNames(
                names, bare, ALL in pending, self._selected, self._statements
            )
        return self._wanted

    def awaits(self, module: str) -> bool:
        """Return whether an unresolved selector names something in this module."""
        return module in self._awaited

    @property
    def awaits_main(self) -> bool:
        return self.awaits("__main__") or self.awaits(main_name() or "__main__")

    def resolve(
        self, unfinished: Iterable[str] = (), is_last: bool = False, only: bool = False
    ) -> None:
        """Resolve each pending selector that can be, and note those that name nothing.

        The `unfinished` modules are still loading, and may define more. With `only`, just their
        selectors are tried. With `is_last`, missing modules are imported.
        """
        running = tuple(f"{module}." for module in unfinished)
        pending = list(self._pending.items())
        for number, listener in pending:
            text = listener.selector.text
            is_early = text.startswith(running)
            if only and not is_early:
                continue
            is_standard = text.partition(".")[0] in sys.stdlib_module_names
            try:
                may_import = (is_last or is_standard) and not (listener.is_bundled or is_early)
                targets = resolve(listener.selector, may_import, is_early)
            except NotImported:
                continue
            except SpecError as error:
                if (is_early and isinstance(error, Undefined)) or listener.is_bundled:
                    continue
                targets = []
                if not listener.is_implied and str(error) not in map(str, self.errors):
                    self.errors.append(error)
            if self._pending.pop(number, None):
                self._targets[number] = targets
                for target in targets:
                    self._add(target, number)
        if len(self._pending) < len(pending):
            self._awaited, self._wanted = _prefixes(list(self._pending.values())), None

    def replaced(self) -> Iterator[tuple[str, object]]:
        """Yield each selector that now names something unwatched, with that thing.

        A library such as gevent may have put its own class in place of the one that was resolved.
        """
        resolved = ((self._listeners[n].selector, t) for n, t in list(self._targets.items()))
        for selector, earlier in {pair[0].text: pair for pair in resolved}.values():
            with suppress(NotImported, SpecError):
                for old, new in zip(earlier[:1], resolve(selector, False), strict=False):
                    is_subclass = isinstance(old[0], type) and _derives([new[0]], old[0])
                    if old[0] is not new[0] and old[0] != new[0] and not is_subclass:
                        is_method = isinstance(new, Method) and new.name != CONSTRUCTOR
                        yield selector.owner if is_method else selector.text, new[0]

    def method_listeners(self, receiver: object, name: str) -> Listeners:
        """Return the listeners of a method on a receiver, which may be an instance or a class."""
        kind: object = type(receiver)
        if found := self._matched.get(key := (id(kind), name)):
            return found[0]
        if issubclass(type(receiver), type):  # Never found above, since its key is negative.
            kind, key = receiver, (-id(receiver), name)
        if found := self._matched.get(key):
            return found[0]
        kinds = (type(receiver), kind)
        numbers = {n for owner, n in self.methods.get(name, ()) if _derives(kinds, owner)}
        listeners = tuple(self._listeners[number] for number in sorted(numbers))
        self._matched[key] = (listeners, weakref.ref(kind, lambda _: self._matched.pop(key, None)))
        return listeners

    def is_stubbed(self, function: object) -> bool:
        return type(function) is FunctionType and function in self._stubs

    def cover(self, kind: type, name: str, is_own_only: bool = False) -> None:
        """Watch the function that this class has for a selected method."""
        if function := implementation(kind, name):
            names = self._stub(function, is_own_only)
            if name not in names:
                names.insert(0 if name == function.__name__ else len(names), name)

    def remove_stubs(self) -> None:
        for stub, _ in self._stubs.values():
            stub.remove()

    def _add(self, target: Target, number: int) -> None:
        listener = self._listeners[number]
        if isinstance(target, Function):
            function, name = target
            earlier = self.functions.get(id(function)) or WatchedFunction(
                function, name, frozenset(), ()
            )
            numbers = earlier.numbers | {number}
            listeners = tuple(self._listeners[n] for n in sorted(numbers))
            self.functions[id(function)] = earlier._replace(numbers=numbers, listeners=listeners)
            if type(function) is FunctionType:
                self._stub(function, listener.is_own_only)
            else:
                self._note_in_c(name, listener)
            return
        owner, name = target
        self.methods.setdefault(name, []).append((owner, number))
        self._matched.clear()
        spelling = listener.selector.name if name == CONSTRUCTOR else name
        if not implementation(owner, name):
            self._note_in_c(spelling, listener)
        kinds = [owner]
        if not listener.is_bundled:
            self.overridable.update((name, spelling))
            for kind in kinds:
                kinds += type.__subclasses__(kind)
        for kind in kinds:
            self.cover(kind, name, listener.is_own_only)

    def _note_in_c(self, name: str, listener: Listener) -> None:
        if name not in self.in_c or not listener.is_implied:
            self.in_c[name] = listener

    def _stub(self, function: FunctionType, is_own_only: bool) -> list[str]:
        if function not in self._stubs:
            self._stubs[function] = (Stub(function), [])
            self._connect(*self._stubs[function])
            self._stubs[function][0].install()
        stub, names = self._stubs[function]
        stub.is_own_only &= is_own_only
        return names


def may_be_in_c(listener: Listener) -> bool:
    """Return whether a listener's selector may name something that is written in C."""
    text = listener.selector.text
    is_in_python = text.partition(".")[0] in IN_PYTHON or text.startswith(ALSO_IN_PYTHON)
    return not (listener.is_bundled and is_in_python and text not in YET_IN_C)


def _prefixes(listeners: Iterable[Listener]) -> set[str]:
    """Return every dotted name that may be the module of one of these listeners' selectors."""
    found: set[str] = set()
    for listener in listeners:
        name = listener.selector.text
        while (name := name.rpartition(".")[0]) and name not in found:
            found.add(name)
    return found


def _derives(kinds: Iterable[object], owner: type) -> bool:
    for kind in kinds:
        with suppress(Exception):  # A Protocol may refuse to say, and a metaclass may fail.
            if isinstance(kind, type) and (owner in kind.__mro__ or issubclass(kind, owner)):
                return True
    return False
