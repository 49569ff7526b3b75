"""Turns the program's calls into events, one thread at a time."""

import _thread
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Defaults, Object, Stack
from crv.monitors.dispatcher import Dispatcher, Listeners, are_bundled
from crv.monitors.live.identities import Identities
from crv.monitors.live.project import CallSite, Project
from crv.monitors.live.stubs import trim
from crv.monitors.selectors import CONTEXT_METHODS

ABSENT = object()  # The receiver of a function.
NEW = object()  # The receiver of a constructor in C, which is known only from its result.
# A handler, or a __del__ that interrupts it, may want a lock of a thread that waits here.
LOCK_TIMEOUT_SECONDS = 5
MOST_KEPT_CHARACTERS = 1000  # Longer text is not kept in a slice.

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
ReportedArguments = tuple[tuple[Any, ...], dict[str, Any], Defaults]


class _ThreadState(threading.local):
    """Holds the state that each thread has for itself."""

    is_inside = False  # The monitors' own calls are no events.
    imports = 0  # How many of the project's modules it is running.
    name: Object | None = None


this_thread = _ThreadState()


class CallReporter:
    """Builds a Call for each watched call, and dispatches it under a lock.

    `test` names the running test. `on_violations` is called after new violations, outside the lock.
    """

    def __init__(
        self, dispatcher: Dispatcher, project: Project, prefix: Callable[[], str], may_hold: bool
    ) -> None:
        self.dispatcher = dispatcher
        self.project = project
        self.identities = Identities(prefix)
        dispatcher.identify = lambda thing: self.identities.value(thing, False)
        self.is_on = False
        self.test: str | None = None
        self.missed = 0  # Calls for which the stack had no room.
        self.on_violations: Callable[[], None] | None = None
        self._may_hold = may_hold
        self._lock = _thread.RLock()
        self._threads = _ThreadState()

    def filter_listeners(
        self, listeners: Listeners, receiver: object, is_own: bool = True
    ) -> Listeners:
        """Return the listeners whose receiver filters accept this call.

        A filter returns None if it has not looked at the call.
        """
        if not self.is_listening:
            return ()
        accepted, last, cleared = [], None, 0
        for listener in listeners:
            if listener.is_own_only and not is_own:
                continue
            try:
                if (accepts := listener.receiver_filter) is None or (answer := accepts(receiver)):
                    accepted.append(listener)
                    last = listener.monitor
                    continue
            except (
                Exception
            ):  # An odd subclass, such as one with no hash, must not stop the program.
                continue
            if is_own and answer is not None and listener.monitor and listener.monitor is not last:
                last = listener.monitor
                last.events += 1  # Its filter has found nothing wrong with this call.
                cleared += 1
        if cleared:
            self.dispatcher.recounted += cleared if accepted else cleared - 1
        return tuple(accepted)

    def filter_arguments(
        self, listeners: Listeners, receiver: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Listeners:
        """Return the listeners whose argument filters accept this call."""
        accepted = []
        for listener in listeners:
            try:
                if (accepts := listener.argument_filter) and not accepts(receiver, args, kwargs):
                    continue
            except Exception:  # A filter is only a hint.
                pass
            accepted.append(listener)
        return tuple(accepted)

    def thread(self) -> Object:
        """Return the Object of the running thread."""
        if (name := self._threads.name) is None:
            name = self._threads.name = self.identities.new("Thread")
        return name

    @property
    def is_listening(self) -> bool:
        """Return whether what this thread does now is the program's, and is watched."""
        return self.is_on and (not this_thread.is_inside or self.identities.is_collecting)

    def call(
        self,
        listeners: Listeners,
        name: str,
        receiver: Any,
        shown: ReportedArguments,
        function: Callable[..., Any],
        given: Arguments,
        frame: FrameType,
        site: CallSite,
    ) -> Any:
        """Call `function` with the arguments `given`, and report it with the arguments `shown`."""
        call = self.begin(listeners, name, receiver, shown, frame, site) if listeners else None
        try:
            result = site.relay(frame)(function, *given)
        except BaseException as error:
            trim(2)
            if call:
                self.finish(call, receiver, None, type(error).__name__)
            raise
        if call:
            self.finish(call, receiver, result, None)
        return result

    def begin(
        self,
        listeners: Listeners,
        name: str,
        receiver: Any,
        shown: ReportedArguments,
        frame: FrameType,
        site: CallSite,
    ) -> Call | None:
        """Dispatch the start of a call. Return its Call, or None if no listener wants it."""
        if not site.is_own:
            listeners = tuple([listener for listener in listeners if not listener.is_own_only])
        if not listeners:
            return None
        call: Call | None = self.run_locked(
            self._begin, listeners, name, receiver, shown, frame, site
        )
        return call

    def finish(self, call: Call, receiver: Any, result: Any, exception: str | None) -> None:
        """Dispatch the return of a call, or its exception."""
        if self.is_on:
            self.run_locked(self._finish, call, receiver, result, exception)

    def describe(self, name: str, args: tuple[Any, ...], stack: Stack) -> Call:
        """Return a Call for what a bundled property has seen by other means than a selector."""
        call = Call(name, None, args, {}, None, stack[0].place if stack else None, self.test)
        call._stack, call._is_in_import = stack, this_thread.imports > 0
        call._number = self.dispatcher.events
        return call

    def run_locked(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Run `work` under the lock, with this thread's calls unwatched, and return its result."""
        was_inside, found = this_thread.is_inside, len(self.dispatcher.violations)
        is_locked = False
        try:
            this_thread.is_inside = True
            is_locked = self._lock.acquire(True, LOCK_TIMEOUT_SECONDS)
            return work(*arguments)
        except RecursionError:
            self.missed += 1
            return None
        except Exception as error:  # A test may have mocked what we use.
            self.dispatcher.note_miss("crv", error)
            return None
        finally:
            if is_locked:
                self._lock.release()
            try:
                if self.on_violations and len(self.dispatcher.violations) > found:
                    self.on_violations()
            finally:
                this_thread.is_inside = was_inside

    def _begin(
        self,
        listeners: Listeners,
        name: str,
        receiver: Any,
        shown: ReportedArguments,
        frame: FrameType,
        site: CallSite,
    ) -> Call | None:
        identities, (args, kwargs, defaults) = self.identities, shown
        is_new = receiver is NEW or name == "__init__"
        is_bundled = not self._may_hold or are_bundled(listeners)
        # A library may make an object on the project's behalf.
        is_wanted = site.is_own or is_new
        if is_bundled and name in CONTEXT_METHODS:  # These are many, and seldom blamed.
            is_wanted = False
        stack = self.project.stack(frame) if is_wanted else ()
        if is_new and is_bundled and not (stack or site.is_own):
            return None
        if self._may_hold:
            identities.sweep()
        value, may_hold, thread = identities.value, not is_bundled, self.thread()
        subject = None
        if is_new:
            selected = listeners[0].selector.name
            name = selected if selected != name else type(receiver).__name__
        elif receiver is not ABSENT:
            subject = identities.receiver(receiver, name, may_hold)
        call = Call(
            name,
            subject,
            tuple([value(argument, may_hold) for argument in args]) if args else (),
            {key: value(argument, may_hold) for key, argument in kwargs.items()} if kwargs else {},
            thread,
            site.place,
            self.test,
        )
        call._listeners, call._is_own, call._is_new = listeners, site.is_own, is_new
        call._defaults, call._is_in_import = defaults, this_thread.imports > 0
        call._stack = stack
        self.dispatcher.events += 1
        self.dispatcher.before(call)
        identities.borrowed.clear()
        return call

    def _finish(self, call: Call, receiver: Any, result: Any, exception: str | None) -> None:
        call.exception = exception
        if call._is_new and receiver is not NEW and not exception:
            result = receiver
        call.result = self.identities.value(
            result, self._may_hold and not are_bundled(call._listeners)
        )
        self.dispatcher.after(call)
        self.identities.borrowed.clear()
        if (subject := call._subject) and _is_bulky(call):
            subject._steps[:] = [_slim(step) if step is call else step for step in subject._steps]


def _is_bulky(call: Call) -> bool:
    for value in (*call.args, call.result):
        if (type(value) is str or type(value) is bytes) and len(value) > MOST_KEPT_CHARACTERS:
            return True
    return False


def _slim(call: Call) -> Call:
    """Return a copy of a call with its long strings cut, to keep in a slice."""

    def clipped(value: Any) -> Any:
        return value[:MOST_KEPT_CHARACTERS] if isinstance(value, str | bytes) else value

    twin = Call.__new__(Call)
    for name in Call.__slots__:
        setattr(twin, name, getattr(call, name))
    twin.args, twin.result = tuple(map(clipped, call.args)), clipped(call.result)
    return twin
