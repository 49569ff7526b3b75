"""Provides the base classes and decorators of the bundled properties."""

import gc
import sys
from collections.abc import Callable
from functools import cached_property
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

from crv.monitors.calls import Call, Object, Stack, running_handler
from crv.monitors.definition import (
    AFTER,
    BEFORE,
    ArgumentFilter,
    Handler,
    ReceiverFilter,
    at_end,
    on,
)
from crv.monitors.dispatcher import MonitorInstance, violation

if TYPE_CHECKING:
    from crv.monitors.live.events import CallReporter

CALLS_SAMPLED = 200  # Calls in each test, for what a program may call millions of times.
# The severities, as JavaMOP has them: wrong results or hangs, a leak or a delay, and a risk.
ERROR, WARNING, SUGGESTION = "error", "warning", "suggestion"
AT_EXIT = ("atexit.register", "weakref.finalize")


def before(
    *selectors: str,
    when: ReceiverFilter | None = None,
    own: bool = False,
    argument_filter: ArgumentFilter | None = None,
) -> Callable[[Handler], Handler]:
    return on(BEFORE, selectors, when, own, argument_filter)


def after(
    *selectors: str,
    when: ReceiverFilter | None = None,
    own: bool = False,
    argument_filter: ArgumentFilter | None = None,
) -> Callable[[Handler], Handler]:
    return on(AFTER, selectors, when, own, argument_filter)


def each(classes: str, methods: str) -> list[str]:
    """Return the selector of every method on every class. Both lists are separated by blanks."""
    return [f"{owner}.{method}" for owner in classes.split() for method in methods.split()]


def identify(thing: object) -> Any:
    """Return a live object as a handler would see it."""
    return running_handler("identify()")[0].dispatcher.identify(thing)


def left_to_exit(call: Call) -> tuple[Any, ...]:
    """Return the function and arguments that a call in AT_EXIT defers until the process exits."""
    return call.args[1:] if call.name == "finalize" else call.args


class BundledProperty:
    """Defines what a bundled property can do beyond a user's monitor.

    It has a budget of sampled calls, which is renewed for each test. It may take audit events, and
    watch a kind of statement by having the method that `rewriting.STATEMENTS` names. The
    observer sets `reporter` and `monitor`.
    """

    severity: ClassVar[str]
    raises: ClassVar[str | None] = None  # The exception of a violating call, if it has one.
    audits: ClassVar[tuple[str, ...]] = ()
    reporter: "CallReporter"
    monitor: MonitorInstance

    def __init__(self) -> None:
        self.has_tests = False
        self._allowance = CALLS_SAMPLED

    def install(self) -> None:
        """Set up whatever the property needs beside its selectors."""

    def uninstall(self) -> None:
        """Remove all that the property has put into the program."""

    def on_audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Handle one of the events in `audits`. This runs outside the lock of the handlers."""

    def awaits_collection(self) -> bool:
        """Prepare for a last garbage collection, and return whether it could show a violation."""
        return False

    def blame(self, call: Call) -> str | None:
        """Return the place of a violation at a call, or None if it is not to be reported."""
        from crv.monitors.standard.expectations import expects_error

        if not call._is_own or (self.raises and expects_error(call._stack, self.raises)):
            return None
        return call.place or ""

    def report(
        self,
        message: str,
        name: str,
        args: tuple[Any, ...],
        where: FrameType | Stack,
        receiver: Object | None = None,
    ) -> None:
        """Report a violation from outside a handler, as a call of `name` by a frame or stack."""
        reporter = self.reporter

        def tell() -> None:
            stack = where if isinstance(where, tuple) else reporter.project.stack(where)
            call = reporter.describe(name, args, stack)
            call.receiver = receiver
            reporter.dispatcher.report(self.monitor, message, call, call)

        if reporter.is_on:
            reporter.run_locked(tell)

    def note_miss(self, error: Exception) -> None:
        self.reporter.dispatcher.note_miss(type(self).__name__, error)

    def enter_test(self) -> None:
        self.has_tests = True
        self._allowance = CALLS_SAMPLED

    def is_sampled(self, _: object = None) -> bool | None:
        """Spend one call of the budget. Return None if there is none left, so it is not counted."""
        self._allowance -= 1
        return self._allowance >= 0 or None

    def counted(self, is_suspect: bool) -> bool:
        """Return an argument filter's answer, and count the call if it is to make no event."""
        self.monitor.events += not is_suspect
        return is_suspect

    def is_global(self, call: Call) -> bool:
        """Return whether a call was made in an import or outside the tests, to last the process."""
        return call._is_in_import or (self.has_tests and call.test is None)


class Obligation(BundledProperty):
    """Requires whatever the project opens to be closed, by any code, before the end.

    What a library opens for the project may be meant to last, so it counts only if it is dropped.
    """

    severity = WARNING
    message: str
    may_wait_for_exit = True

    def __init__(self) -> None:
        super().__init__()
        self.owed: dict[Object, Call] = {}
        # Finalisers only note these. Finding whom to blame is too much to do in a collection.
        self.dropped: list[Call] = []
        self._owners: dict[object, str | None] = {}  # The place to blame for each stack.

    def awaits_collection(self) -> bool:
        return any(not call._is_own for call in list(self.owed.values()))

    def blame(self, call: Call) -> str | None:
        from crv.monitors.standard.expectations import expects_leak
        from crv.monitors.standard.ownership import owner

        if not call._stack:
            return super().blame(call)
        key = tuple((frame.place, frame.offset) for frame in call._stack)
        if key not in self._owners:
            self._owners[key] = None if expects_leak(call._stack) else owner(call._stack).place
        return self._owners[key]

    def owes(self, _: object = None) -> bool:
        return bool(self.owed)

    def owe(self, call: Call, subject: Any = None) -> None:
        if isinstance(subject := subject or call.result, Object) and not call.exception:
            earlier = self.owed.get(subject)
            if (call._is_own or call._stack) and not (earlier and earlier._is_own):
                self.owed[subject] = call

    def drop(self, subject: Any) -> None:
        """Note that an object's finaliser is about to do what was owed."""
        if call := self.owed.pop(subject, None):
            self.dropped.append(call)

    def settle(self, subject: Any) -> None:
        self.owed.pop(subject, None)

    def is_unsettled(self, subject: Object, live: Any) -> bool:
        """Return whether an object is really still open at the end. `live` is None if freed."""
        return True

    @before(*AT_EXIT, when=owes)
    def deferring(self, call: Call) -> None:
        if not self.may_wait_for_exit:
            return
        for given in left_to_exit(call):
            if isinstance(given, Object):
                self.settle(given)
                if callable(method := given.live):
                    self.settle(identify(getattr(method, "__self__", None)))

    @at_end
    def end(self) -> None:
        for call in self.dropped:
            violation(self.message, call)
        for subject, call in list(self.owed.items()):
            live = subject.live
            if live is not None and (self.is_global(call) or not call._is_own):
                continue
            if self.is_unsettled(subject, live) and not self.is_closed_later(live):
                violation(self.message, call)

    def is_closed_later(self, live: Any) -> bool:
        """Return whether a finaliser or an exit handler may yet close an object."""
        if live is None or not self.may_wait_for_exit:
            return False
        return id(live) in self._finalised or id(live) in self._closed_at_exit

    @cached_property
    def _closed_at_exit(self) -> set[int]:
        from crv.monitors.standard.exit_handlers import closed_at_exit

        return set(map(id, closed_at_exit(self.reporter.project)))

    @cached_property
    def _finalised(self) -> set[int]:
        """Return the ids of the attributes of objects whose `__del__` may yet close them."""
        everything = gc.get_objects()
        kinds = {id(kind): kind for kind in map(type, everything)}
        chosen = {key for key, kind in kinds.items() if _cleans_up(kind)}
        parts = gc.get_referents(*(thing for thing in everything if id(type(thing)) in chosen))
        parts += gc.get_referents(*(part for part in parts if type(part) is dict))
        return set(map(id, parts))


def _cleans_up(kind: type) -> bool:
    method = next((vars(c)["__del__"] for c in kind.__mro__ if "__del__" in vars(c)), None)
    is_written = type(method) is FunctionType
    return is_written and str(method.__module__).partition(".")[0] not in sys.stdlib_module_names
