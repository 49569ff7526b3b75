"""Defines events, and what a check says about them.

These are not dataclasses because importing that module would add a fifth to a short check.
"""

from enum import Enum
from typing import TYPE_CHECKING

from crv.model.tuples import NamedTuple

if TYPE_CHECKING:
    from crv.model.coverage import Coverage
    from crv.model.witness import Witness

# The name of the signature that takes every event for which its alphabet has no other.
OTHER_EVENTS = "(other)"
# The name of the event that has only the time of a record from which no other event comes.
UNMATCHED = "(unmatched)"
# The name of the event that stands for a time point with no events.
EMPTY_TIME_POINT = "(empty)"
# In the name of an event's variant, this precedes the fields that it lacks.
WITHOUT = " (without "
# The extras of a signature that are not fields of the trace under these names.
CLOCK = "@time"  # The event's time, whichever field has it.
TIME_POINT = "@point"  # The number of its time point, where the trace groups events.
EVENT_NAME = "@event"


class _Comparable:
    """Gives a class equality and a repr by its slots. Unlike a tuple, it can gain a field."""

    __slots__: tuple[str, ...] = ()
    _shown_if_set: tuple[str, ...] = ()
    # These only describe the rest, so programs that compare with a value they built can omit them.
    _uncompared: tuple[str, ...] = ()
    _absent: object = None  # The value of a field that was not given.

    def _values(self) -> dict[str, object]:
        names = (name for name in self.__slots__ if name not in self._uncompared)
        return {name: getattr(self, name) for name in names}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __setstate__(self, state: tuple[None, dict[str, object]]) -> None:
        """Restore a pickle, which may come from a release with fewer fields."""
        for name in self.__slots__:
            setattr(self, name, state[1].get(name, self._absent))

    def __repr__(self) -> str:
        values = self._values()
        shown = (name for name in values if values[name] or name not in self._shown_if_set)
        parts = ", ".join(f"{name}={values[name]!r}" for name in shown)
        return f"{type(self).__name__}({parts})"


class Event(_Comparable):
    """One entry of a trace. An empty value is an absent one.

    `fields` names the values, where the trace does; `line` is where the event starts in its file.
    `file` names that file, where a trace has several.
    """

    __slots__ = ("name", "values", "fields", "line", "file")  # noqa: RUF023 (the order of the repr)

    def __init__(
        self,
        name: str,
        values: tuple[str, ...] = (),
        fields: tuple[str, ...] = (),
        line: int | None = None,
        file: str | None = None,
    ) -> None:
        self.name = name
        self.values = values
        self.fields = fields
        self.line = line
        self.file = file


class Signature(NamedTuple):
    """What a specification needs of the events of one name.

    Its handler takes `arity` values, and then one for each of the `extras`. A signature named
    OTHER_EVENTS has only extras. It is `declared` if it checks those events, and not only their
    times.
    """

    name: str
    arity: int
    # A name for each position, None where it is never read; empty if only positions are known.
    fields: tuple[str | None, ...]
    declared: bool
    # Where undeclared patterns disagree on names: each name, and a position that it has.
    variables: tuple[tuple[str, int], ...] = ()
    optional: frozenset[int] = frozenset()  # The positions whose value may be empty.
    extras: tuple[str, ...] = ()  # Fields that are found by name alone, and may be empty.
    lists: tuple[str, ...] = ()  # The fields that are read as lists, in the form of JSON arrays.
    takes_unmatched: bool = False  # Whether OTHER_EVENTS is also for UNMATCHED, to learn its time.
    needs_time: bool = False  # Whether an event whose extra CLOCK is empty is bad input.

    @property
    def width(self) -> int:
        """Return the number of values that the handler takes."""
        return self.arity + len(self.extras)


class Verdict(Enum):
    """The result of a check. Its value is the word on the competition's status line."""

    SATISFIED = "Satisfied"
    VIOLATED = "Violated"
    GAVE_UP = "GaveUp"
    TIME_OUT = "TimeOut"


class Violation(_Comparable):
    """One failure of a property, for one binding of its variables.

    `event` counts from 1. It and `line` are None for what is owed at the end of the trace.
    `trigger` is the event itself, if the check ended with it. `file` is as for an Event. With
    JavaMOP, `handler` is the category that fired, and `since` the event that created its monitor.

    The keyword arguments explain it. `place` is in the monitored program's source, `test` is the
    test that was running, and `trigger_text` shows the violating event or call. `time` is the
    clock's reading, and `cause` says in a few words how it failed, alike for all that failed so.
    `stack` has the program's own frames, innermost first: `PLACE in FUNCTION` for Python, and a
    place for Java. `stack_note` says that it is a sample or is missing.
    `after_event` says that it came when time passed after `event`, with no further event.
    """

    __slots__ = (
        *("property", "binding", "event", "line", "trigger", "file", "handler", "since"),
        *("message", "place", "test", "severity", "trigger_text", "witness", "time", "cause"),
        *("stack", "after_event", "stack_note"),
    )
    _shown_if_set = __slots__[8:]
    _uncompared = ("time", "cause", "stack", "after_event", "stack_note")

    def __init__(
        self,
        property: str,
        binding: dict[str, str],
        event: int | None = None,
        trigger: Event | None = None,
        line: int | None = None,
        file: str | None = None,
        handler: str | None = None,
        since: int | None = None,
        *,
        message: str | None = None,
        place: str | None = None,
        test: str | None = None,
        severity: str | None = None,
        trigger_text: str | None = None,
        witness: "Witness | None" = None,
        time: str | None = None,
        cause: str | None = None,
        stack: list[str] | None = None,
        after_event: bool = False,
        stack_note: str | None = None,
    ) -> None:
        self.property = property
        self.binding = binding
        self.event = event
        self.line = trigger.line if trigger else line
        self.trigger = trigger
        self.file = trigger.file if trigger else file
        self.handler = handler
        self.since = since
        self.message = message
        self.place = place
        self.test = test
        self.severity = severity
        self.trigger_text = trigger_text
        self.witness = witness
        self.time = time
        self.cause = cause
        self.stack = stack
        self.stack_note = stack_note
        self.after_event = after_event

    def __str__(self) -> str:
        if self.message is None:
            return repr(self)
        return ": ".join([*filter(None, [self.place]), self.property, self.message])


class Report(_Comparable):
    """The outcome of a check. It is `strong` if no further event could change the verdict.

    `coverage` says how far each property was exercised. `pending` has what is owed at the end of a
    trace that was cut, not finished.
    """

    __slots__ = (*("verdict", "events", "violations", "warnings", "strong"), "coverage", "pending")
    _uncompared = ("coverage", "pending")
    _absent = ()

    def __init__(
        self,
        verdict: Verdict,
        events: int,
        violations: tuple[Violation, ...] = (),
        warnings: tuple[str, ...] = (),
        strong: bool = False,
        *,
        coverage: "tuple[Coverage, ...]" = (),
        pending: tuple[Violation, ...] = (),
    ) -> None:
        self.verdict = verdict
        self.events = events
        self.violations = violations
        self.warnings = warnings
        self.strong = strong
        self.coverage = coverage
        self.pending = pending
