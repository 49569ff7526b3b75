"""Defines the handler decorators, and reads the handlers of a monitor class."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

from crv.model import SpecError
from crv.monitors.selectors import ALL, Selector, problem_with

BEFORE, AFTER, END = "before", "after", "end"
MARKS = "_crv_triggers"

Handler = TypeVar("Handler", bound=Callable[..., object])
# Takes the monitor and the live receiver. A false result saves building an event.
ReceiverFilter = Callable[[Any, Any], object]
# Also takes the live arguments of a call into C. It is only a hint, and may be ignored.
ArgumentFilter = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], object]


class Subscription(NamedTuple):
    """Says at which phase of which calls a handler runs, as one decorator declared it."""

    phase: str
    selector: Selector
    receiver_filter: ReceiverFilter | None = None
    is_own_only: bool = False
    argument_filter: ArgumentFilter | None = None


def before(*selectors: str) -> Callable[[Handler], Handler]:
    """Run this method before each selected call. It takes the Call."""
    return on(BEFORE, selectors)


def after(*selectors: str) -> Callable[[Handler], Handler]:
    """Run this method after each selected call has returned or raised. It takes the Call."""
    return on(AFTER, selectors)


def at_end(handler: Handler) -> Handler:
    """Run this method once, when the program, the test run or the trace ends."""
    _mark(handler, [Subscription(END, Selector(""))], "self")
    return handler


def on(
    phase: str,
    selectors: Iterable[str],
    receiver_filter: ReceiverFilter | None = None,
    own: bool = False,
    argument_filter: ArgumentFilter | None = None,
) -> Callable[[Handler], Handler]:
    """Return a decorator that subscribes a handler to one phase of the selected calls.

    With `own`, calls made by libraries are ignored.
    """
    frame = sys._getframe(1)
    while frame.f_globals is globals() and frame.f_back:
        frame = frame.f_back
    path, line = frame.f_code.co_filename, frame.f_lineno
    texts = list(selectors)
    for text in texts or [""]:
        if problem := problem_with(text):
            raise SpecError(problem, path, line)

    def decorate(handler: Handler) -> Handler:
        subscriptions = [
            Subscription(phase, Selector(text, path, line), receiver_filter, own, argument_filter)
            for text in texts
        ]
        _mark(handler, subscriptions, "self, call")
        return handler

    return decorate


def _mark(handler: object, subscriptions: list[Subscription], parameters: str) -> None:
    """Attach the subscriptions to a handler, or raise SpecError if it cannot take `parameters`."""
    if not isinstance(handler, FunctionType):
        raise SpecError(f"a handler must be a plain method, not {handler!r}")
    code = handler.__code__
    try:
        count = parameters.count(",") + 1
        if code.co_argcount != count or code.co_kwonlyargcount:  # The usual form needs no more.
            inspect.signature(handler).bind(*range(count))
    except TypeError:
        message = f"the handler {handler.__name__} must take ({parameters})"
        raise SpecError(message, code.co_filename, code.co_firstlineno) from None
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        message = f"the handler {handler.__name__} would never run: it is async, or yields"
        raise SpecError(message, code.co_filename, code.co_firstlineno)
    setattr(handler, MARKS, [*subscriptions, *getattr(handler, MARKS, ())])


class Definition:
    """Describes a monitor class: its handlers, and what they need from a run.

    `handlers` maps each handler's name to its subscriptions, in source order. `needs_live` is true
    if the class reads the program's own objects, which a stored trace lacks.
    """

    def __init__(self, monitor: type) -> None:
        self.monitor = monitor
        self.name = monitor.__name__
        self.reason = " ".join((monitor.__doc__ or "").strip().partition("\n\n")[0].split())
        self.handlers = _handlers(monitor)
        self.subscriptions = [
            subscription
            for subscriptions in self.handlers.values()
            for subscription in subscriptions
        ]
        self.is_bundled = monitor.__module__.startswith("crv.monitors.standard")
        self.severity: str | None = getattr(monitor, "severity", None) if self.is_bundled else None
        codes = [] if self.is_bundled else list(_code_of(monitor))
        names = {name for code in codes for name in code.co_names}
        self.reads_history = "history" in names
        self.needs_live = self.is_bundled or "live" in names
        # The names that it may look for in a history.
        texts = (text for code in codes for text in _texts(code.co_consts))
        self.words = sorted(set(filter(str.isidentifier, texts))) if self.reads_history else []

    @property
    def selectors(self) -> list[Selector]:
        """Return the selectors that the handlers name, each once."""
        written = {t.selector.text: t.selector for t in self.subscriptions if t.phase != END}
        return list(written.values())

    @property
    def history_selectors(self) -> list[Selector]:
        """Return a `Class.*` selector for each class that the monitor names, if it reads histories.

        A history lists every public method, not only those that have a handler.
        """
        written = self.selectors if self.reads_history else []
        texts = ((s, f"{owner}.{ALL}") for s in written for owner in (s.owner, s.text) if owner)
        return list({t: s._replace(text=t) for s, t in texts if not t.endswith("*.*")}.values())

    @property
    def digest(self) -> str:
        """Return a hash of all that decides what a recording holds. Recordings store it."""
        import hashlib

        phases = sorted(
            {
                (subscription.phase, subscription.selector.text)
                for subscription in self.subscriptions
            }
        )
        facts = ([p for p in phases if p[0] != END], self.reads_history, self.needs_live)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def has_handlers(candidate: object) -> bool:
    return isinstance(candidate, type) and bool(_handlers(candidate))


def _handlers(monitor: type) -> dict[str, list[Subscription]]:
    members = {name: m for base in reversed(monitor.__mro__) for name, m in vars(base).items()}
    functions = {name: m for name, m in members.items() if isinstance(m, FunctionType)}
    return {name: getattr(f, MARKS) for name, f in functions.items() if hasattr(f, MARKS)}


def _code_of(monitor: type) -> Iterator[CodeType]:
    """Yield the code of a class, and of the functions and classes that it refers to."""
    waiting: list[object] = [monitor]
    seen: dict[int, object] = {}
    homes = {base.__module__ for base in monitor.__mro__[:-1]}
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, type) and item.__module__ in homes:
            waiting += [*item.__bases__, *vars(item).values()]
        elif isinstance(item, property):
            waiting.append(item.fget)
        elif isinstance(item, FunctionType):
            codes = list(nested_code(item.__code__))
            yield from codes
            if item.__module__ in homes:
                waiting += (item.__globals__.get(name) for code in codes for name in code.co_names)
                for cell in item.__closure__ or ():
                    with suppress(ValueError):  # It is empty.
                        waiting.append(cell.cell_contents)
        if isinstance(item, FunctionType | staticmethod | classmethod):
            waiting.append(getattr(item, "__wrapped__", None))


def nested_code(code: CodeType | None) -> Iterator[CodeType]:
    """Yield a code object and all those nested in it."""
    if code:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from nested_code(constant)


def _texts(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, tuple | frozenset):
            yield from _texts(constant)
        elif isinstance(constant, str):
            yield constant
