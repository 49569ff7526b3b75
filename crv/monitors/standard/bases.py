"""What the bundled properties share."""

from collections.abc import Callable
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.definition import AFTER, BEFORE, Gate, Handler, Sieve, at_end, on
from crv.monitors.judge import violation

SAMPLE = 200  # Calls in each test, for what a program may call millions of times.


def before(
    *selectors: str, when: Gate | None = None, own: bool = False
) -> Callable[[Handler], Handler]:
    return on(BEFORE, selectors, when, own)


def after(
    *selectors: str, when: Gate | None = None, own: bool = False, sieve: Sieve | None = None
) -> Callable[[Handler], Handler]:
    return on(AFTER, selectors, when, own, sieve)


def each(classes: str, methods: str) -> list[str]:
    return [f"{owner}.{method}" for owner in classes.split() for method in methods.split()]


class Property:
    def __init__(self) -> None:
        self.has_tests = False
        self._allowance = SAMPLE

    def enter_test(self) -> None:
        self.has_tests = True
        self._allowance = SAMPLE

    def is_sampled(self, _: object = None) -> bool:
        self._allowance -= 1
        return self._allowance >= 0


class Obligation(Property):
    """What the project opens must be closed, by anyone, before the end."""

    message: str

    def __init__(self) -> None:
        super().__init__()
        self.owed: dict[Object, Call] = {}

    def owes(self, _: object = None) -> bool:
        return bool(self.owed)

    def owe(self, call: Call, subject: Any = None) -> None:
        if isinstance(subject := subject or call.result, Object) and not call.exception:
            self.owed.setdefault(subject, call)

    def settle(self, subject: Any) -> None:
        self.owed.pop(subject, None)

    def is_unsettled(self, subject: Object, live: Any) -> bool:
        """The last word. `live` is None for an object that is gone."""
        return True

    @before("atexit.register", when=owes)
    def left_to_exit(self, call: Call) -> None:
        """Those handlers run after the last test."""
        given = [argument.live for argument in call.args if isinstance(argument, Object)]
        held = {id(getattr(thing, "__self__", thing)) for thing in given if thing is not None}
        for subject in [subject for subject in self.owed if id(subject.live) in held]:
            self.settle(subject)

    @at_end
    def end(self) -> None:
        for subject, call in list(self.owed.items()):
            live = subject.live
            # What a module opens as it is imported, and keeps, is meant to last the process.
            is_global = self.has_tests and call.test is None and live is not None
            if not is_global and self.is_unsettled(subject, live):
                violation(self.message, call)
