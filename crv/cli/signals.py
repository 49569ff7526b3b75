"""Handles the signals that ask crv to stop."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

GRACE_S = 2  # For the clean-up. After that, another signal interrupts one that is stuck.


class Interruption:
    """Raises KeyboardInterrupt for a signal, unless the code that runs has asked it to wait.

    Signals that come close together count as one: `timeout` and a closing terminal each send two.
    """

    def __init__(self) -> None:
        self.is_requested = False
        self._last = -math.inf
        self._holders = 0

    def __call__(self, *_: object) -> None:
        if (now := monotonic()) - self._last > GRACE_S:
            is_first, self._last, self.is_requested = not self.is_requested, now, True
            if not (is_first and self._holders):
                raise KeyboardInterrupt

    @contextmanager
    def held(self) -> Iterator[None]:
        """Let the first signal only set `is_requested`."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1

    @contextmanager
    def heeded(self) -> Iterator[None]:
        """Let the first signal raise again, within code that holds it."""
        holders, self._holders = self._holders, 0
        try:
            yield
        finally:
            self._holders = holders


@contextmanager
def stop_signals_interrupt() -> Iterator[Interruption]:
    """Make TERM and HUP act like Ctrl-C, so that the same clean-up follows, unless ignored."""
    interrupt = Interruption()
    before = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if (handler := signal.getsignal(number)) in (signal.SIG_DFL, signal.default_int_handler)
        and threading.current_thread() is threading.main_thread()
    }
    for number in before:
        signal.signal(number, interrupt)
    try:
        yield interrupt
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
