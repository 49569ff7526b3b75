"""Dispatches calls to the handlers of monitors, from a running program or a stored trace."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from crv.model import CrvError, SpecError, Violation
from crv.model.coverage import Coverage
from crv.monitors.calls import Call, NameLog, Object, handler_context, running_handler
from crv.monitors.definition import AFTER, BEFORE, END, Definition
from crv.monitors.selectors import Selector
from crv.monitors.witnesses import witness_of

HISTORY = "history"  # The phase of a listener that only adds to a history.
MOST_SLICES = 5  # For one property at one place.
OWN_FOLDER = os.path.dirname(__file__)


class MonitorInstance:
    """Holds one instance of a monitor class. It gets no more calls once a handler has raised."""

    def __init__(self, definition: Definition, dispatcher: "Dispatcher") -> None:
        self.definition = definition
        self.dispatcher = dispatcher
        self.is_broken = False
        self.events = 0
        self.objects = 0
        try:
            self.instance = definition.monitor()
        except Exception as error:
            raise fault(f"cannot make a {definition.name}", error) from None

    def coverage(self) -> Coverage:
        return monitor_coverage(self.definition.name, self.events, self.objects)


def monitor_coverage(name: str, events: int, objects: int) -> Coverage:
    """Return a monitor's coverage. Any call that it selects puts it to the test."""
    coverage = Coverage(property=name, events=events, bindings=objects, tested=events > 0)
    if not events:
        coverage["untested_because"] = "no call that it selects was seen"
    return coverage


class Listener(NamedTuple):
    """Connects one phase of one selector's calls to a handler.

    A recorder's listener has no monitor. `is_implied` marks a selector that was derived for a
    history and not written by the user, so it is no error if it names nothing.
    """

    phase: str
    selector: Selector
    handler: Callable[[Call], object] | None
    monitor: MonitorInstance | None = None
    receiver_filter: Callable[[Any], object] | None = None
    argument_filter: Callable[[Any, tuple[Any, ...], dict[str, Any]], object] | None = None
    is_own_only: bool = False
    is_implied: bool = False
    is_bundled: bool = False


def violation(message: str, at: Call | Object | None = None) -> None:
    """Report a violation from a handler.

    It is attributed to the call in progress, or else to `at`: a call, or an object's first call.
    """
    monitor, current = running_handler("violation()")
    if not isinstance(at, Call | Object | None):
        raise TypeError(f"a violation is at a Call or an Object, not at {at!r}")
    blamed = next(iter(at._steps), current) if isinstance(at, Object) else at or current
    monitor.dispatcher.report(monitor, str(message), blamed, current)


def fault(what: str, error: BaseException, path: str | None = None) -> SpecError:
    """Return a SpecError for an exception in a monitor, located at the monitor's own line."""
    line, trace = None, error.__traceback__
    while trace:
        file = trace.tb_frame.f_code.co_filename
        if file == path or (path is None and os.path.dirname(file) != OWN_FOLDER):
            path, line = file, trace.tb_lineno
        trace = trace.tb_next
    return SpecError(f"{what}: {type(error).__name__}: {error}", path, line)


Listeners = tuple[Listener, ...]


def are_bundled(listeners: Iterable[Listener]) -> bool:
    """Return whether all belong to bundled properties, which never need an object kept alive."""
    return all(listener.is_bundled for listener in listeners)


class Dispatcher:
    """Runs the handlers of some monitors on each call, and collects their violations.

    The caller counts the events in `events`, and lets in only one thread at a time.
    """

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self.monitors = [MonitorInstance(definition, self) for definition in definitions]
        self.listeners = [listener for monitor in self.monitors for listener in _listeners(monitor)]
        self.violations: list[Violation] = []
        self.faults: list[CrvError] = []
        self.warnings: dict[str, None] = {}
        self.events = 0
        self.recounted = 0  # How far the monitors' counts repeat `events` or each other.
        self.where: tuple[str | None, int | None] = (None, None)  # In a stored trace.
        self.identify: Callable[[object], Any] = lambda _: None  # The Object of a live object.
        self._reported = Counter[tuple[str, str | None]]()

    @property
    def calls(self) -> int:
        """Return how many calls were looked at, with those that needed no event to be cleared."""
        return self.events + sum(monitor.events for monitor in self.monitors) - self.recounted

    def before(self, call: Call) -> None:
        """Run the `before` handlers, then add the call to its receiver's slice and history."""
        call._number = self.events
        for monitor in {t.monitor for t in call._listeners if t.monitor}:
            monitor.events += 1
            self.recounted += 1
        self._run(BEFORE, call)
        if isinstance(receiver := call.receiver, Object):
            _count_object(receiver, call)
            receiver._add_step(call)
            call._position = receiver._count
            last = None
            for listener in call._listeners:
                if (monitor := listener.monitor) and monitor is not last:
                    last = monitor
                    if monitor.definition.reads_history:
                        log = receiver._logs[monitor] = receiver._logs.get(monitor) or NameLog()
                        log.names.append(call.name)

    def after(self, call: Call) -> None:
        """Run the `after` handlers of a call whose result or exception has been set."""
        if call._is_new:
            call.receiver = call.result
        if not call._position and (made := call._subject):
            made._add_step(call)
            call._position = made._count
            _count_object(made, call)
        self._run(AFTER, call)

    def end(self) -> None:
        """Run the `at_end` handlers."""
        for monitor in self.monitors:
            for name, subscriptions in monitor.definition.handlers.items():
                if any(subscription.phase == END for subscription in subscriptions):
                    self._handle(monitor, getattr(monitor.instance, name), None)

    def report(
        self, monitor: MonitorInstance, message: str, blamed: Call | None, current: Call | None
    ) -> None:
        """Record a violation by the call `blamed`, unless a library made that call.

        A bundled property may lay it to a frame further up the stack, or excuse it.
        """
        name, place = monitor.definition.name, blamed.place if blamed else None
        if blamed and monitor.definition.is_bundled:
            if (place := monitor.instance.blame(blamed)) is None:
                return
        elif blamed and not blamed._is_own:
            return
        self._reported[name, place] += 1
        witness = None
        if blamed and self._reported[name, place] <= MOST_SLICES:
            witness = witness_of(blamed, current, monitor.definition.reason or f"{name} reports it")
        subject = blamed._subject if blamed else None
        file, line = self.where if current or not blamed else (blamed._file, blamed._line)
        found = Violation(
            name,
            {"object": repr(subject)} if subject else {},
            self.events if current else None,
            line=line,
            file=file,
            message=message,
            place=place or None,
            test=(blamed and blamed.test) or (current.test if current else None),
            trigger_text=repr(blamed) if current else None,
            witness=witness,
            severity=monitor.definition.severity,
            stack=list(map(str, blamed._stack)) if blamed and blamed._stack else None,
        )
        self.violations.append(found)

    def note_miss(self, who: str, error: BaseException) -> None:
        """Warn that an exception in our own code has cost an event."""
        self.warnings[f"{who} missed a call, because of a {type(error).__name__}"] = None

    def _run(self, phase: str, call: Call) -> None:
        last = None
        for listener in call._listeners:
            # The listeners of one handler are neighbours, and it runs once however many match.
            if listener.phase == phase and (handler := listener.handler) and handler is not last:
                last = handler
                if listener.monitor:
                    self._handle(listener.monitor, handler, call)
                else:
                    handler(call)

    def _handle(
        self, monitor: MonitorInstance, handler: Callable[..., object], call: Call | None
    ) -> None:
        """Run one handler. If it raises, record the fault and disable its monitor."""
        if monitor.is_broken:
            return
        outer, handler_context.current = handler_context.current, (monitor, call)
        try:
            handler(call) if call else handler()
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Even sys.exit must not reach the program.
            if monitor.definition.is_bundled:  # A test may have mocked what the handler uses.
                self.note_miss(monitor.definition.name, error)
                return
            monitor.is_broken = True
            when = f"at {call!r}" if call else "at the end"
            when += f" ({call.place})" if call and call.place else ""
            what = f"the monitor {monitor.definition.name} is at fault, {when}"
            self.faults.append(fault(what, error))
        finally:
            handler_context.current = outer


def _count_object(subject: Object, call: Call) -> None:
    """Count an object for each of a call's monitors that has not met it before."""
    for listener in call._listeners:
        if (monitor := listener.monitor) and monitor not in subject._followers:
            subject._followers += (monitor,)
            monitor.objects += 1


def _listeners(monitor: MonitorInstance) -> Iterable[Listener]:
    for name, subscriptions in monitor.definition.handlers.items():
        handler = getattr(monitor.instance, name)
        for phase, selector, by_receiver, is_own_only, by_arguments in subscriptions:
            if phase != END:
                on_self = partial(by_receiver, monitor.instance) if by_receiver else None
                on_args = partial(by_arguments, monitor.instance) if by_arguments else None
                yield Listener(
                    *(phase, selector, handler, monitor, on_self, on_args, is_own_only),
                    is_bundled=monitor.definition.is_bundled,
                )
    for selector in monitor.definition.history_selectors:
        yield Listener(HISTORY, selector, None, monitor, is_implied=True)
