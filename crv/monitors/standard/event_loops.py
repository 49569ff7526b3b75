"""Defines the properties of event loops."""

import select
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from crv.monitors.calls import Call
from crv.monitors.definition import ReceiverFilter
from crv.monitors.dispatcher import violation
from crv.monitors.standard.bases import (
    WARNING,
    BundledProperty,
    Obligation,
    after,
    before,
    each,
)
from crv.monitors.standard.processes import POPEN, PROCESS
from crv.monitors.standard.sockets import SOCKET

BLOCKS = "{} blocks the running event loop; await it through asyncio.to_thread"
# Their queues, events, semaphores, barriers and futures all wait on a Condition.
WAITERS = ("threading", "queue", "concurrent.futures._base", "multiprocessing.pool")


class EventLoopClosed(Obligation):
    """Only `close` frees a loop's selector, sockets and executor."""

    message = "this event loop is never closed"

    @after("asyncio.BaseEventLoop")
    @after("asyncio.new_event_loop", own=True)
    def made(self, call: Call) -> None:
        # Another kind of loop may be written in C, and closed where it is not seen.
        if not call.exception and type(call.result.live).__module__.startswith("asyncio."):
            self.owe(call)

    @before("asyncio.BaseEventLoop.__del__", when=Obligation.owes)
    def dropping(self, call: Call) -> None:
        if not call.receiver.live.is_closed():
            self.drop(call.receiver)
        self.settle(call.receiver)

    @after("asyncio.BaseEventLoop.close", when=Obligation.owes)
    def closed(self, call: Call) -> None:
        if not call.exception:
            self.settle(call.receiver)


def _is_in_loop(*_: object) -> bool:
    events = sys.modules.get("asyncio.events")
    return bool(events and getattr(events, "_get_running_loop", bool)())


def _is_readable(socket: Any) -> bool:
    return socket.gettimeout() == 0 or bool(select.select([socket], [], [], 0)[0])


def _waiting(is_ready: Callable[[Any], object]) -> ReceiverFilter:
    """Return a filter for the calls in an event loop on an object that is not ready."""
    return lambda _, receiver: _is_in_loop() and not is_ready(receiver)


class EventLoopNotBlocked(BundledProperty):
    """While a coroutine blocks, every other task of its event loop is delayed."""

    severity = WARNING

    def blame(self, call: Call) -> str | None:
        from crv.monitors.standard.expectations import is_blocked_by_test

        # A test has its loop to itself, and may well wait for a thread.
        return None if is_blocked_by_test(call._stack) else super().blame(call)

    @before("time.sleep", when=_is_in_loop, own=True)
    def sleeping(self, call: Call) -> None:
        if call.args and call.args[0]:
            violation("this sleep blocks the running event loop; await asyncio.sleep instead")

    @before(
        *each("subprocess", "run call check_call check_output getoutput"),
        when=_is_in_loop,
        own=True,
    )
    @before(
        "os.system",
        "os.popen",
        *each("http.client.HTTPConnection", "connect request getresponse"),
        "socket.create_connection",
        "urllib.request.urlopen",
        when=_is_in_loop,
        own=True,
    )
    @before(
        *each("requests.api", "request get post put patch delete head"), when=_is_in_loop, own=True
    )
    @before(
        *each(POPEN, "wait communicate"),
        when=_waiting(lambda p: p.returncode is not None),
        own=True,
    )
    @before(f"{SOCKET}.connect", when=_waiting(lambda s: s.gettimeout() == 0), own=True)
    @before(*each(SOCKET, "accept recv recv_into recvfrom"), when=_waiting(_is_readable), own=True)
    def blocking(self, call: Call) -> None:
        violation(BLOCKS.format(call.name))

    @before("threading.Thread.join", when=_waiting(lambda t: not t.is_alive()), own=True)
    @before(f"{PROCESS}.join", when=_waiting(lambda p: p._popen.returncode is not None), own=True)
    def joining(self, call: Call) -> None:
        if call.args != (0,):  # It is more than a poll.
            self.blocking(call)

    @before("threading.Condition.wait", when=_is_in_loop)
    def waiting(self, call: Call) -> None:
        """Report a wait that the project makes itself, or through one of the WAITERS."""
        frame: FrameType | None = sys._getframe()
        names = []
        while frame:
            if (module := str(frame.f_globals.get("__name__"))) in WAITERS:
                names.append(frame.f_code.co_name)
            elif not module.startswith("crv.monitors."):
                break
            frame = frame.f_back
        is_poll = isinstance(timeout := call.args[0], int | float) and timeout <= 0
        # A thread's `start` waits too, but only until the thread runs.
        if frame and self.reporter.project.site(frame).is_own and not (is_poll or "start" in names):
            self.report(BLOCKS.format(names[-1]), names[-1], (), frame)

    @before("select.select", when=_is_in_loop, own=True)
    def selecting(self, call: Call) -> None:
        if call.args[3:] != (0,):
            self.blocking(call)


PROPERTIES = [EventLoopClosed, EventLoopNotBlocked]
