"""Defines what a handler receives: a call, the objects in it, and their histories."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple, overload

FIRST_STEPS, LAST_STEPS = 4, 8  # What is kept of an object's slice.
LONGEST_VALUE = 60

# Those of the last positional parameters, and of the others by name.
Defaults = tuple[tuple[Any, ...] | None, dict[str, Any] | None]


class _HandlerContext(threading.local):
    """Holds the monitor whose handler this thread is running, and the call that it handles."""

    current: "tuple[Any, Call | None] | None" = None


handler_context = _HandlerContext()


def running_handler(asked: str) -> "tuple[Any, Call | None]":
    """Return the running handler's monitor and call. `asked` names the caller, for the error."""
    if handler_context.current is None:
        raise RuntimeError(f"{asked} works only while a monitor's handler runs")
    return handler_context.current


class Frame(NamedTuple):
    """Describes one of the project's frames on a call stack. A stored trace has no `code`."""

    place: str
    function: str
    code: CodeType | None = None
    offset: int = 0  # Of the instruction that was running.

    def __str__(self) -> str:
        return f"{self.place} in {self.function}" if self.function else self.place


Stack = tuple[Frame, ...]  # The innermost comes first.


class NameLog:
    """Lists the names of the calls on one object. It only grows, so a History is a prefix."""

    __slots__ = ("_filtered", "names")

    def __init__(self) -> None:
        self.names: list[str] = []
        self._filtered: dict[frozenset[str], tuple[NameLog, int]] = {}

    def filtered(self, wanted: frozenset[str], length: int) -> "NameLog":
        """Return the wanted names among the first `length`.

        The result is cached and extended, so that filtering at every call takes linear time in all.
        """
        log, done = self._filtered.get(wanted) or (NameLog(), 0)
        if done > length:
            log, done = NameLog(), 0
        log.names += [name for name in self.names[done:length] if name in wanted]
        self._filtered[wanted] = (log, length)
        return log


class History(Sequence[str]):
    """Lists the methods called on an object so far, oldest first. It equals a list of names."""

    __slots__ = ("_length", "_log")

    def __init__(self, log: NameLog) -> None:
        self._log = log
        self._length = len(log.names)

    def filter(self, *names: str) -> "History":
        """Return the history of only these methods."""
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"filter takes the names of methods, not {name!r}")
        return History(self._log.filtered(frozenset(names), self._length))

    def count(self, name: str) -> int:
        return len(self.filter(name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.count(name) > 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return islice(self._log.names, self._length)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        names, positions = self._log.names, range(self._length)
        if isinstance(index, slice):
            return [names[position] for position in positions[index]]
        return names[positions[index]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History | list | tuple):
            return NotImplemented
        return len(other) == self._length and list(other) == list(self)

    def __repr__(self) -> str:
        return repr(list(self))


class Object:
    """Stands for one object of the program, without keeping it alive."""

    def __init__(self, name: str, reach: Callable[[], Any] | None = None) -> None:
        self._name = name
        self._reach = reach
        self._logs: dict[object, NameLog] = {}
        self._steps: list[Call] = []
        self._count = 0
        self._followers: tuple[object, ...] = ()  # The monitors that have had a call on it.

    def history(self) -> History:
        """Return the methods called on this object so far.

        The call in progress is included in an `after` handler, but not in a `before` handler.
        """
        monitor, _ = running_handler("history()")
        if not monitor.definition.reads_history:
            raise RuntimeError("history() must be called from the monitor's own file")
        return History(self._logs.get(monitor) or NameLog())

    @property
    def live(self) -> Any:
        """Return the program's own object, or None once it has been freed."""
        if self._reach is None:
            raise RuntimeError(f"{self._name} is from a stored trace, so it has no live object")
        return self._reach()

    def __repr__(self) -> str:
        return self._name

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            hint = "" if name.startswith("_") else f"; for the object's own, write .live.{name}"
            raise AttributeError(f"an Object has only history() and live, not '{name}'{hint}")

    def _add_step(self, call: "Call") -> None:
        """Add a call to this object's slice, of which only the first and last few are kept."""
        self._count += 1
        self._steps.append(call)
        if len(self._steps) > FIRST_STEPS + LAST_STEPS:
            del self._steps[FIRST_STEPS]


class TextObject(Object, str):
    """Represents text in an ordinary trace, which may be either a string or an object's name."""


class Call:
    """Describes one call of a method, a constructor or a function.

    None, booleans, numbers, text, bytes and tuples are given as they are, and all else as Objects.
    `exception` is the name of the class of what the call raised.
    """

    __slots__ = (
        *("name", "receiver", "args", "kwargs", "result", "exception", "thread", "place", "test"),
        *(
            "_defaults",
            "_file",
            "_is_new",
            "_is_own",
            "_line",
            "_number",
            "_position",
            "_listeners",
        ),
        *("_is_in_import", "_stack"),
    )

    def __init__(
        self,
        name: str,
        receiver: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        thread: Any,
        place: str | None,
        test: str | None,
    ) -> None:
        self.name = name
        self.receiver = receiver
        self.args = args
        self.kwargs = kwargs
        self.result: Any = None
        self.exception: str | None = None
        self.thread = thread
        self.place = place
        self.test = test
        self._listeners: Sequence[Any] = ()  # The dispatcher's, for this call.
        self._defaults: Defaults = (None, None)  # A repr leaves these out.
        self._is_new = False  # Whether it is a constructor's.
        self._is_own = True  # Whether a violation here is the project's.
        self._is_in_import = False
        self._stack: Stack = ()
        self._number = 0  # Among all events.
        self._position = 0  # In its subject's slice.
        self._file: str | None = None  # Where a stored trace has it.
        self._line: int | None = None

    def __repr__(self) -> str:
        args, (defaults, named) = list(self.args), self._defaults
        for default in reversed(defaults or ()):
            if not (args and _is_same(args[-1], default)):
                break
            args.pop()
        options = (
            kv for kv in self.kwargs.items() if not _is_same(kv[1], (named or {}).get(kv[0], self))
        )
        given = [*map(_shown, args), *(f"{name}={_shown(value)}" for name, value in options)]
        is_method = self.receiver is not None and not self._is_new
        prefix = f"{_shown(self.receiver)}." if is_method else ""
        text = f"{prefix}{self.name}({', '.join(given)})"
        if self.exception:
            return f"{text} raised {self.exception}"
        return text if self.result is None else f"{text} = {_shown(self.result)}"

    @property
    def _subject(self) -> Object | None:
        """Return the object whose slice has this call: the receiver, or else the result."""
        subject = self.result if self.receiver is None else self.receiver
        return subject if isinstance(subject, Object) else None


def _is_same(value: object, default: object) -> bool:
    if isinstance(value, tuple):  # Comparing its members could run the program's code.
        return value is default
    return type(value) is type(default) and value == default


def _shown(value: object) -> str:
    """Return a value's repr, shortened for a report."""
    if isinstance(value, tuple):
        text = f"({', '.join(map(_shown, value[:LONGEST_VALUE]))}{',' * (len(value) == 1)})"
    elif isinstance(value, Object):
        text = repr(value)
    elif isinstance(value, int) and value.bit_length() > 1000:  # Python refuses to print these.
        text = hex(value)
    else:
        text = repr(value[:LONGEST_VALUE] if isinstance(value, str | bytes) else value)
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."
