"""Provides the hooks that rewritten code calls. Each wraps its argument if that is watched."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedRandom, BufferedReader, BufferedWriter, BytesIO, StringIO, TextIOWrapper
from itertools import groupby, product
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType
from typing import Any, Protocol

from crv.monitors.dispatcher import MonitorInstance
from crv.monitors.live.blind_spots import BlindSpots
from crv.monitors.live.catalogue import Catalogue
from crv.monitors.live.events import CallReporter
from crv.monitors.live.lock_blocks import THREAD_LOCKS, LockBlock, task_lock, thread_lock
from crv.monitors.live.project import Project, Relay
from crv.monitors.live.rewriting import CATCHES, GROUPS, LOCKS, LOOPS
from crv.monitors.live.stand_ins import CallableStandIn
from crv.monitors.live.stubs import trim
from crv.monitors.live.targets import class_attribute

# Their functions only call a callback, so it may be stood in for. Others might look at it.
TAKERS = frozenset(
    "_pytest _thread asyncio atexit concurrent contextlib functools multiprocessing threading "  # noqa: SIM905
    "unittest".split()
)
# These call a function in a thread or an event loop, where there may be no frame of the project.
WORKERS = ("_thread", "asyncio", "concurrent", "multiprocessing", "threading")
CONSUMERS = (enumerate, filter, map, zip)
FILES = (BufferedRandom, BufferedReader, BufferedWriter, TextIOWrapper)
ROUTINES = (BuiltinFunctionType, FunctionType, MethodType, type)


class HookClient(Protocol):
    """Describes what these hooks and the import hooks need of an observer."""

    project: Project
    catalogue: Catalogue
    events: CallReporter
    is_bundled: bool
    unfinished: list[str]
    blind_spots: BlindSpots
    watchers: dict[str, list[Any]]  # The bundled properties that watch each kind of statement.

    def watched(self, callee: Any, inner: Any) -> Any: ...
    def needs_caller(self, callback: Any, is_for_worker: bool) -> bool: ...
    def cover_manager(self, context: object) -> None: ...


observers: tuple[HookClient, ...] = ()
# Whether a call of a function in Python may be the first sign of one that needs a stub.
_may_add_stubs = False
# A program may read or write millions of times, so these calls go straight to their one filter.
_file_filters: dict[tuple[type, str], tuple[Callable[[Any], object], MonitorInstance]] = {}


def set_observers(*running: HookClient) -> None:
    global observers, _may_add_stubs
    observers, _may_add_stubs = running, not all(observer.is_bundled for observer in running)
    _file_filters.clear()
    if len(running) == 1:
        catalogue = running[0].catalogue
        for method in product(FILES, list(catalogue.methods)):
            match catalogue.method_listeners(*method):
                case [only] if only.receiver_filter and only.monitor:
                    _file_filters[method] = (only.receiver_filter, only.monitor)
    HOOKS.switch(bool(running))


def _watchers(statement: str) -> list[Any]:
    found = []
    for observer in observers:
        if observer.events.is_listening:
            found += observer.watchers[statement]
    return found


def callee(function: Any) -> Any:
    """Return the function, or a wrapper that reports its calls if it is watched."""
    kind = type(function)
    if not _may_add_stubs:
        if kind is MethodType or kind is FunctionType:
            return function
        if kind is BuiltinFunctionType:
            owner = type(receiver := function.__self__)
            if owner is StringIO or owner is BytesIO or owner is bytes:
                return function  # No bundled property selects the methods of these.
            if type(owner) is type and (found := _file_filters.get((owner, function.__name__))):
                accepts, monitor = found
                if not accepts(receiver):
                    monitor.events += 1
                    return function
    return _watched(function, function)


def _watched(function: Any, watched: Any) -> Any:
    """Return `watched`, which stands for a function, in the wrappers of those who watch that."""
    for observer in observers:
        try:
            watched = observer.watched(function, watched)
        except Exception as error:
            observer.events.dispatcher.note_miss("crv", error)
    return watched


def looping(items: Any, line: int, consumer: object = enumerate) -> Any:
    """Return what a loop is to go over: its items, or a watched iterator if they are a list.

    `consumer` is the function that the loop gives them to, which the project may have redefined.
    """
    kind = type(items)
    if kind is not list and not (issubclass(kind, list) and kind.__iter__ is list.__iter__):
        return items
    if consumer is not iter and not (type(consumer) is type and consumer in CONSUMERS):
        return items
    iterator = iter(items)
    for observer in observers:
        for watcher in observer.watchers[LOOPS]:
            iterator = watcher.on_loop(items, iterator, line)
    return iterator


def grouping(groups: Any, loop: int | None = None) -> Any:
    """Return what to go over, when a result is stored under the key of each group.

    `loop` is the number that the loop gives to `storing`. A call of `dict` has none.
    """
    if type(groups) is groupby:
        for watcher in _watchers(GROUPS):
            groups = watcher.on_groups(groups, loop)
    return groups


def storing(key: Any, loop: int) -> Any:
    """Return the key under which a loop is about to store its latest group."""
    for watcher in _watchers(GROUPS):
        watcher.on_store(key, loop, sys._getframe(1))
    return key


def caught() -> None:
    """Show the exception that the project has just caught to those who watch for one."""
    if type(error := sys.exception()) is ValueError:
        for watcher in _watchers(CATCHES):
            watcher.reporter.run_locked(watcher.on_caught, error)


def _suppressing(leave: Callable[..., Any], *error: Any) -> Any:
    caught()
    return leave(*error)


def manager(context: Any) -> Any:
    """Return the context manager, or a proxy for it if it is watched in a way that needs one."""
    kind = type(context)
    leave: Any = getattr(kind, "__exit__", None)
    block = None
    if (lock := thread_lock(context)) is not None and (watchers := _watchers(LOCKS)):
        block = LockBlock(lock, *_methods(context, "__enter__", "__exit__"), watchers)
        if not _may_add_stubs:  # The bundled properties need no event as well.
            return block
    if type(leave) is FunctionType or leave is None:
        if _may_add_stubs:
            for observer in observers:
                observer.cover_manager(context)
            if _is_stubbed(leave) or _is_stubbed(getattr(kind, "__enter__", None)):
                return context  # A monitor must see the call come from the statement.
        if kind is suppress:
            return ManagerProxy(context.__enter__, partial(_suppressing, context.__exit__))
        return block or context
    enter: Any = getattr(kind, "__enter__", None)
    if not (hasattr(enter, "__get__") and hasattr(leave, "__get__")):
        return context
    enter, leave = enter.__get__(context, kind), leave.__get__(context, kind)
    if block:
        return ManagerProxy(_watched(enter, block.__enter__), _watched(leave, block.__exit__))
    watched = ManagerProxy(callee(enter), callee(leave))
    return context if watched.__enter__ is enter and watched.__exit__ is leave else watched


def async_manager(context: Any) -> Any:
    """Return the context manager of an `async with` statement, or a proxy if it is a lock."""
    if (lock := task_lock(context)) is None:
        return context
    if _may_add_stubs and any(
        o.catalogue.method_listeners(context, "__aenter__") for o in observers
    ):
        return context  # A monitor must see the call come from the statement.
    return LockBlock(lock, *_methods(context, "__aenter__", "__aexit__"), _watchers(LOCKS))


def _methods(context: Any, enter: str, leave: str) -> tuple[Any, Any]:
    """Return a context manager's methods as its statement finds them: on its class alone."""
    if (kind := type(context)) in THREAD_LOCKS:  # These have no attributes of their own.
        return getattr(context, enter), getattr(context, leave)
    found = (class_attribute(kind, name) for name in (enter, leave))
    first, second = (m.__get__(context, kind) if hasattr(m, "__get__") else m for m in found)
    return first, second


def _is_stubbed(function: object) -> bool:
    return any(observer.catalogue.is_stubbed(function) for observer in observers)


def handing(taker: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Return `taker` bound to its arguments, with any watched method among them wrapped.

    For example, `Thread(target=file.close)` gets a stand-in in place of `file.close`.
    """
    if not callable(taker):
        return taker
    home = getattr(taker, "__module__", None) if type(taker) in ROUTINES else None
    if (package := str(home).partition(".")[0]) in TAKERS:
        frame, is_for_worker = sys._getframe(1), package in WORKERS
        work = next(filter(callable, args), None) if is_for_worker else None  # The rest are data.
        args = tuple([_handed(argument, frame, argument is work) for argument in args])
        for name in kwargs.keys() & {"target", "function"}:
            kwargs[name] = _handed(kwargs[name], frame, is_for_worker)
    return partial(callee(taker), *args, **kwargs)


def _handed(callback: Any, frame: FrameType, is_for_worker: bool) -> Any:
    for observer in observers:
        if callable(callback) and observer.needs_caller(callback, is_for_worker):
            return _callback(callback, observer.project.site(frame).relay(frame))
    return callback


class ManagerProxy:
    """Replaces a context manager in a `with` statement, where the program cannot see it."""

    __slots__ = ("__enter__", "__exit__")

    def __init__(self, enter: Any, leave: Any) -> None:
        self.__enter__, self.__exit__ = enter, leave


def _callback(method: Any, relay: Relay) -> CallableStandIn:
    """Return a stand-in for a callback, which attributes its calls to the line that passed it."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return relay(callee(method), args, kwargs)
        except BaseException:
            trim(2)
            raise

    return CallableStandIn(lambda: method, call)


def _unchanged(value: Any = None, *_: object) -> Any:
    return value


def _bound(
    taker: Any, /, *args: Any, _bind: Any = partial, _is_callable: Any = callable, **kwargs: Any
) -> Any:
    return _bind(taker, *args, **kwargs) if _is_callable(taker) else taker


class Hooks:
    """Holds the hooks, as a constant in rewritten code. It is pickled by name."""

    __slots__ = (
        *("async_manager", "callee", "caught", "grouping", "handing", "looping", "manager"),
        *("overflow", "storing"),
    )

    def __init__(self) -> None:
        self.overflow = RecursionError
        self.switch(False)

    def switch(self, is_on: bool) -> None:
        """Switch the hooks on or off.

        When off they read no global, since a finaliser may call one after Python has cleared ours.
        """
        for hook in (async_manager, callee, caught, grouping, looping, manager, storing):
            setattr(self, hook.__name__, hook if is_on else _unchanged)
        self.handing = handing if is_on else _bound

    def __reduce__(self) -> str:
        return "HOOKS"


HOOKS = Hooks()
