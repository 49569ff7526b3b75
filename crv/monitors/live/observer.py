"""Instruments this process, so that its calls reach monitors or a recorder."""

import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

from crv.model import CrvError
from crv.model.coverage import Coverage
from crv.monitors.definition import BEFORE, Definition
from crv.monitors.dispatcher import Dispatcher, Listener, Listeners, are_bundled
from crv.monitors.live import auditing, hooks, importing
from crv.monitors.live.blind_spots import PROCESS_EVENTS, BlindSpots
from crv.monitors.live.catalogue import Catalogue
from crv.monitors.live.events import (
    ABSENT,
    NEW,
    Arguments,
    CallReporter,
    ReportedArguments,
    this_thread,
)
from crv.monitors.live.pinning import pin_dependencies
from crv.monitors.live.project import WORK_ITEM, CallSite, Project
from crv.monitors.live.rewriting import STATEMENTS
from crv.monitors.live.stubs import Stub, stub_of, trim
from crv.monitors.live.targets import CONSTRUCTOR, implementation, main_name
from crv.monitors.selectors import CONTEXT_METHODS, Selector

BOUND_METHODS = (BuiltinFunctionType, MethodType, MethodWrapperType)
BYTECODE_COMPILERS = ("numba",)
SCOPED = ("eval", "exec")
EMPTY = inspect.Parameter.empty

# The listeners, name, receiver, arguments and site of a call.
Reading = tuple[Listeners, str, Any, ReportedArguments, CallSite]
Reader = Callable[[tuple[Any, ...], dict[str, Any], CallSite], Reading | None]


class Observer:
    """Watches the calls of this process for some monitors, from `start` to `stop`.

    A recorder passes its own listeners too. `prefix` returns text to put in the names of objects,
    so that those of different processes differ. With `covers_children`, the program's Python
    subprocesses have observers of their own.
    """

    def __init__(
        self,
        definitions: Iterable[Definition],
        project: Project,
        listeners: Sequence[Listener] = (),
        prefix: Callable[[], str] = str,
        covers_children: bool = False,
    ) -> None:
        pin_dependencies()
        self.dispatcher = Dispatcher(definitions)
        self.project = project
        self.is_bundled = not listeners and are_bundled(self.dispatcher.listeners)
        self.events = CallReporter(self.dispatcher, project, prefix, may_hold=not self.is_bundled)
        monitors = [m for m in self.dispatcher.monitors if m.definition.is_bundled]
        self._bundled = [monitor.instance for monitor in monitors]
        for monitor in monitors:
            monitor.instance.reporter, monitor.instance.monitor = self.events, monitor
        self.watchers = {s: [b for b in self._bundled if hasattr(b, s)] for s in STATEMENTS}
        statements = frozenset(filter(self.watchers.get, STATEMENTS))
        listeners = [*self.dispatcher.listeners, *listeners]
        if monitors:  # This filter accepts no call, so it makes no event.
            noting = Listener(BEFORE, Selector(WORK_ITEM), None, None, project.note_submission)
            listeners = [*listeners, noting._replace(is_bundled=True)]
        self.catalogue = Catalogue(listeners, self._connect, statements)
        self.blind_spots = BlindSpots()
        self._covers_children = covers_children
        self.unfinished: list[str] = []  # Modules being imported, in which selectors name things.
        self._parameters: dict[tuple[int, str], list[inspect.Parameter]] = {}
        self._restore: Callable[[], None] = lambda: None
        watchers = (self.events.identities, *self._bundled)
        self._on_collection = [w.on_collection for w in watchers if hasattr(w, "on_collection")]

    @property
    def errors(self) -> list[CrvError]:
        return [*self.catalogue.errors, *self.dispatcher.faults]

    @property
    def warnings(self) -> list[str]:
        warnings = [*self.blind_spots.warnings(), *self.dispatcher.warnings]
        if missed := self.events.missed:
            warnings.append(f"{missed:,} calls at the recursion limit were missed")
        return warnings

    @property
    def coverage(self) -> list[Coverage]:
        return [monitor.coverage() for monitor in self.dispatcher.monitors]

    def start(self, may_import: bool = False) -> None:
        """Install the instrumentation. Raise if a selector is already known to name nothing."""
        if not may_import and self.catalogue.awaits_main:
            self.unfinished += ["__main__", main_name() or "__main__"]
        self.catalogue.resolve(self.unfinished, is_last=may_import)
        if self.catalogue.errors:
            self.catalogue.remove_stubs()
            raise self.catalogue.errors[0]
        hooks.set_observers(*hooks.observers, self)
        importing.install()
        self._restore = importing.rewrite_loaded(self)
        gc.callbacks.extend(self._on_collection)
        audits = {event for bundled in self._bundled for event in bundled.audits}
        audits.update(() if self._covers_children else PROCESS_EVENTS)
        auditing.subscribe([*audits, auditing.CODE_READ], self._audit)
        for bundled in self._bundled:
            bundled.install()
        self.events.is_on = True

    def stop(self, may_import: bool = True) -> None:
        """Run the `at_end` handlers, check the unresolved selectors, and stop watching."""
        if self not in hooks.observers:
            return
        if [bundled for bundled in self._bundled if bundled.awaits_collection()]:
            gc.collect()
        self.events.is_on = False
        self.events.run_locked(self.dispatcher.end)
        self.events.run_locked(self._note_blind_spots)
        self.catalogue.resolve(is_last=may_import)
        self.abandon()

    def abandon(self) -> None:
        """Remove the instrumentation without running the `at_end` handlers."""
        self.events.is_on = False
        hooks.set_observers(*(observer for observer in hooks.observers if observer is not self))
        if not hooks.observers:
            importing.remove()
        auditing.unsubscribe(self._audit)
        for bundled in self._bundled:
            bundled.uninstall()
        self.catalogue.remove_stubs()
        self._restore()
        gc.callbacks[:] = [c for c in gc.callbacks if c not in self._on_collection]
        self.events.identities.release()

    def enter_test(self, test: str | None) -> None:
        """Attribute the calls that follow to this test."""
        self.events.test = test
        self.events.run_locked(self.events.identities.sweep, True)
        for bundled in self._bundled:
            bundled.enter_test()

    def watched(self, callee: Any, inner: Any) -> Any:
        """Return what to call in place of `callee`: a wrapper that reports the call, or `inner`.

        `inner` is the callee, with any wrappers that other observers have put around it.
        """
        catalogue, kind = self.catalogue, type(callee)
        if self.unfinished:
            self._resolve_early()
        receiver: Any = ABSENT
        if function := catalogue.functions.get(id(callee)):
            if kind is FunctionType:  # It has a stub.
                return inner
            name, listeners = function.name, function.listeners
        elif kind is MethodType and type(callee.__func__) is FunctionType:
            if catalogue.overridable:
                self._cover(callee.__self__, callee.__name__)
            return inner
        elif kind is BuiltinFunctionType or issubclass(kind, BOUND_METHODS):
            name, receiver = getattr(callee, "__name__", ""), callee.__self__
            listeners = catalogue.method_listeners(receiver, name)
        elif kind is MethodDescriptorType and callee.__name__ in catalogue.methods:
            return partial(self._unbound, callee, inner)
        elif issubclass(kind, type):
            name, receiver = CONSTRUCTOR, NEW
            listeners = catalogue.method_listeners(callee, name)
            if listeners and implementation(callee, name):
                self._cover(callee, name)
                return inner
        else:
            return inner
        if listeners and (listeners := self.events.filter_listeners(listeners, receiver)):
            return partial(self._call_c, listeners, name, receiver, callee, inner)
        return inner

    def needs_caller(self, callback: Any, is_for_worker: bool) -> bool:
        """Return whether a callback is selected, and a library would call it unreported.

        For a worker, a function or a class counts as well as a method.
        """
        if not (is_for_worker and type(callback) is not MethodType):
            return self._is_selected_method(callback)
        if type(callback) is FunctionType:
            is_selected = self.catalogue.is_stubbed(callback)
            return is_selected and not self._reports_itself(callback)
        if type(callback) is type:
            return bool(self.catalogue.method_listeners(callback, CONSTRUCTOR))
        return id(callback) in self.catalogue.functions or self._is_selected_method(callback)

    def _reports_itself(self, function: FunctionType) -> bool:
        """Return whether a function is best left as it is. A coroutine function's taker may ask."""
        return self.project.owns_function(function) or inspect.iscoroutinefunction(function)

    def _is_selected_method(self, method: Any) -> bool:
        if type(method) is MethodType:
            function: Any = method.__func__
            if not self.catalogue.is_stubbed(function) or self._reports_itself(function):
                return False
        elif not issubclass(type(method), BuiltinFunctionType):
            return False
        receiver = method.__self__
        is_method = type(receiver) is not ModuleType
        return is_method and bool(self.catalogue.method_listeners(receiver, method.__name__))

    def cover_manager(self, context: object) -> None:
        """Watch a context manager's `__enter__` and `__exit__`, if they override selected ones."""
        if self.unfinished:
            self._resolve_early()
        for name in CONTEXT_METHODS:
            self._cover(context, name)

    def _audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Handle one of Python's audit events."""
        if this_thread.is_inside or not self.events.is_on:
            return
        try:
            if event == auditing.CODE_READ:
                reader = str(frame.f_globals.get("__name__")).partition(".")[0]
                if reader in BYTECODE_COMPILERS and type(arguments[0]) is FunctionType:
                    self.events.run_locked(self._leave_to_compiler, arguments[0], reader)
            elif event in PROCESS_EVENTS:
                if self.project.stack(frame):
                    self.blind_spots.add_process(arguments, self.events.test)
            else:
                for bundled in self._bundled:
                    if event in bundled.audits:
                        bundled.on_audit(event, arguments, frame)
        except Exception as error:
            self.dispatcher.note_miss("crv", error)

    def _leave_to_compiler(self, function: FunctionType, compiler: str) -> None:
        """Give one of the project's functions its plain code, which a compiler is about to read."""
        stub = stub_of(function.__code__) if self.project.owns_function(function) else None
        if stub:
            stub.remove()
        if importing.restore_plain(function, function.__code__) or stub:
            name = f"{function.__module__}.{function.__qualname__}"
            self.blind_spots.add(f"the functions that {compiler} compiles are not watched", name)

    def _note_blind_spots(self) -> None:
        importing.note_missed_modules(self)
        if not self._covers_children:
            self.blind_spots.add_spawned()
        for selector, substitute in self.catalogue.replaced():
            home = str(getattr(substitute, "__module__", None)).partition(".")[0]
            self.blind_spots.add(f"what {home} has replaced is not watched", selector)

    def _resolve_early(self) -> None:
        """Resolve selectors in modules still being imported, which may call their own functions."""
        self.catalogue.resolve(self.unfinished, only=True)
        self.unfinished[:] = filter(self.catalogue.awaits, self.unfinished)

    def _cover(self, receiver: object, name: str) -> None:
        """Watch the receiver's override of a method, as its class may be newer than the base."""
        if name in self.catalogue.overridable and self.catalogue.method_listeners(receiver, name):
            self.catalogue.cover(_class_of(receiver), name)

    def _unbound(self, method: Any, inner: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Make and report a call of an unbound C method, such as `list.append(items, 1)`."""
        frame, name, receiver = sys._getframe(1), method.__name__, args[0] if args else ABSENT
        selected = self.catalogue.method_listeners(receiver, name)
        listeners = self.events.filter_listeners(selected, receiver)
        shown, site = (args[1:], kwargs, (None, None)), self.project.site(frame)
        listeners = () if self._is_super_call(site, receiver, name, None) else listeners
        try:
            return self.events.call(
                listeners, name, receiver, shown, inner, (args, kwargs), frame, site
            )
        except BaseException:
            trim()
            raise

    def _call_c(
        self,
        listeners: Listeners,
        name: str,
        receiver: Any,
        callee: Any,
        inner: Any,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Make and report a call of a function, method or class that is written in C."""
        frame = sys._getframe().f_back or sys._getframe()  # A new thread has no caller.
        listeners = self.events.filter_arguments(listeners, receiver, args, kwargs)
        site = self.project.site(frame)
        if listeners and self._is_super_call(site, receiver, name, None):
            listeners = ()
        given = (args, kwargs)
        if name in SCOPED and callee in (eval, exec):
            given = _with_scope(frame, args, kwargs)
        try:
            if listeners:
                shown = self._in_order(callee, receiver, name, args, kwargs)
                return self.events.call(listeners, name, receiver, shown, inner, given, frame, site)
            return site.relay(frame)(inner, *given)
        except BaseException:
            trim(1 if listeners else 2)
            raise

    def _in_order(
        self, callee: Any, receiver: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> ReportedArguments:
        """Return a C function's arguments by position, with defaults, if it has a signature."""
        is_method = receiver is not ABSENT and receiver is not NEW
        key = (id(getattr(type(receiver), name, None) if is_method else callee), name)
        if (parameters := self._parameters.get(key)) is None:
            parameters = self._parameters[key] = self.events.run_locked(_positional, callee) or []
        if len(args) >= len(parameters):
            return args, kwargs, (None, None)
        rest, values = dict(kwargs), list(args)
        for parameter in parameters[len(args) :]:
            if (value := rest.pop(parameter.name, parameter.default)) is EMPTY:
                break
            values.append(value)
        return tuple(values), rest, (tuple([p.default for p in parameters[: len(values)]]), None)

    def _connect(self, stub: Stub, names: list[str]) -> None:
        read = partial(self._read, stub, names, self.project.owns_function(stub.function))
        stub.run = partial(self._run, stub.original, read)
        stub.wait = partial(self._wait, stub.original, read)

    def _run(
        self, original: FunctionType, read: Reader, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Make and report a call of a Python function, on behalf of its stub."""
        frame = sys._getframe(1)
        frame = frame.f_back or frame
        site = self.project.site(frame)
        reading = read(args, kwargs, site)
        try:
            if reading is None:
                return site.relay(frame)(original, args, kwargs)
            listeners, name, receiver, shown, site = reading
            given = (args, kwargs)
            return self.events.call(listeners, name, receiver, shown, original, given, frame, site)
        except BaseException:
            trim(1 if reading else 2)
            raise

    async def _wait(
        self, original: FunctionType, read: Reader, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Await and report a call of a coroutine function, on behalf of its stub."""
        frame = sys._getframe(1)
        frame = frame.f_back or frame
        call = None
        if reading := read(args, kwargs, self.project.site(frame)):
            listeners, name, receiver, shown, site = reading
            call = self.events.begin(listeners, name, receiver, shown, frame, site)
        del frame
        try:
            result = await original(*args, **kwargs)
        except BaseException as error:
            trim()
            if call:
                self.events.finish(call, receiver, None, type(error).__name__)
            raise
        if call:
            self.events.finish(call, receiver, result, None)
        return result

    def _read(
        self,
        stub: Stub,
        names: list[str],
        is_own_function: bool,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        site: CallSite,
    ) -> Reading | None:
        """Return what to report of a call to a function's stub, or None if nobody listens."""
        if not site.is_own:
            if is_own_function:
                site = site._replace(is_own=True)  # As when a thread pool calls the project back.
            elif stub.is_own_only:
                return None
        catalogue, function = self.catalogue, stub.function
        name, receiver, shown = function.__name__, ABSENT, args
        listeners = watched.listeners if (watched := catalogue.functions.get(id(function))) else ()
        for method in reversed(names) if args else ():
            found = catalogue.method_listeners(args[0], method)
            if found and not self._is_super_call(site, args[0], method, function):
                if listeners:
                    found = tuple([listener for listener in found if listener not in listeners])
                listeners, name, receiver, shown = found + listeners, method, args[0], args[1:]
        listeners = self.events.filter_listeners(listeners, receiver, site.is_own)
        listeners = listeners and self.events.filter_arguments(listeners, receiver, shown, kwargs)
        if not listeners:
            return None
        defaults = (function.__defaults__, function.__kwdefaults__)
        return listeners, name, receiver, (shown, kwargs, defaults), site

    def _is_super_call(self, site: CallSite, receiver: Any, name: str, function: object) -> bool:
        """Return whether the call comes from an override, whose own call was already reported."""
        if site.code.co_name != name:
            return False
        override = implementation(_class_of(receiver), name)
        return override is not function and self.catalogue.is_stubbed(override)


def _class_of(receiver: Any) -> Any:
    return receiver if issubclass(type(receiver), type) else type(receiver)


def _positional(callee: Any) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(callee).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _with_scope(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Add the caller's namespaces to the arguments of `eval` or `exec`, which would use ours."""
    rest = dict(kwargs)
    outer = args[1] if len(args) > 1 else rest.pop("globals", None)
    inner = args[2] if len(args) > 2 else rest.pop("locals", None)
    if not args or outer is not None:
        return args, kwargs
    return (args[0], frame.f_globals, frame.f_locals if inner is None else inner, *args[3:]), rest


def _note_fork() -> None:
    for observer in hooks.observers:
        if not _is_exec_next():
            observer.blind_spots.add("forked children are not watched", observer.events.test)


def _is_exec_next() -> bool:
    """Return whether `subprocess` made this fork, as it does for a `preexec_fn`."""
    forker = sys._getframe(1).f_back
    return bool(forker and forker.f_globals.get("__name__") == "subprocess")


def _leave_fork() -> None:
    """Stop watching in a forked child, whose violations would reach nobody."""
    for observer in hooks.observers:
        observer.events.is_on = False
    hooks.set_observers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_parent=_note_fork, after_in_child=_leave_fork)
