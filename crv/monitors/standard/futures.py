"""Defines the properties of errors that futures, pools and tasks keep until somebody asks."""

import threading
from types import BuiltinMethodType
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.standard.bases import ERROR, BundledProperty, after, before, each, identify
from crv.monitors.standard.processes import POOL
from crv.monitors.standard.threads import EXECUTORS
from crv.monitors.standard.weak_table import WeakTable

FUTURE = "concurrent.futures.Future"
RESULT = "multiprocessing.pool.ApplyResult"
RESULTS = "multiprocessing.pool.IMapIterator"
LOOP = "asyncio.BaseEventLoop"
FEWEST_PRUNED = 50  # Tasks. Records that are let go soon cost the garbage collector little.


class _Mapping(threading.local):
    """Holds the project's call of `Executor.map` that this thread is in."""

    call: Call | None = None


class FutureExceptionRetrieved(BundledProperty):
    """A future keeps what its task raised until `result` or `exception` is called."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        self._submitted = WeakTable[Call]()
        self._early = WeakTable[str]()
        self._lost: dict[Object, tuple[Call, str]] = {}
        # The first error to be raised ends a loop over futures, which is no fault of the loop's.
        self._raised: set[tuple[str | None, str | None]] = set()
        self._mapping = _Mapping()

    @before(*each(EXECUTORS, "map"), own=True)
    def mapping(self, call: Call) -> None:
        self._mapping.call = call

    @after(*each(EXECUTORS, "map"), own=True)
    def mapped(self, call: Call) -> None:
        self._mapping.call = None

    @after(*each(EXECUTORS, "submit"), own=True)
    @after(*each(EXECUTORS, "submit"), when=lambda self, _: self._mapping.call)
    @after("asyncio.run_coroutine_threadsafe", own=True)
    @after(*each(POOL, "apply_async map_async starmap_async imap imap_unordered"), own=True)
    def submitted(self, call: Call) -> None:
        has_callback = call.name.endswith("_async") and call.args[-1] is not None
        future = call.result.live if isinstance(call.result, Object) else None
        if future is not None and not has_callback:
            self._submitted[future] = blamed = self._mapping.call or call
            if kind := self._early.pop(future):  # The task was quicker than `submit`.
                self._lost[call.result] = (blamed, kind)

    @before(f"{FUTURE}.set_exception", f"{RESULT}._set", "multiprocessing.pool.MapResult._set")
    @before(f"{RESULTS}._set", "multiprocessing.pool.IMapUnorderedIterator._set")
    def failing(self, call: Call) -> None:
        is_success, error = (False, call.args[0]) if call.name != "_set" else call.args[1]
        if is_success:
            return
        kind = str(error).partition("#")[0]
        if submitted := self._submitted.get(call.receiver.live):
            self._lost[call.receiver] = (submitted, kind)
        else:
            self._early[call.receiver.live] = kind

    def is_submitted(self, future: Any) -> bool:
        return future in self._submitted

    @after(*each(FUTURE, "result exception"), when=is_submitted)
    @after(f"{FUTURE}.add_done_callback", when=is_submitted, own=True)
    @after(*each(RESULT, "get successful"), when=is_submitted)
    @after(f"{RESULTS}.next", when=is_submitted)
    def asked(self, call: Call) -> None:
        if call.name == "add_done_callback" and _only_forgets(call.args[0]):
            return
        future = call.receiver.live
        lost = self._lost.pop(call.receiver, None)
        if lost and call.exception:
            self._raised.add((lost[0].place, lost[0].test))
        self._submitted.pop(future)

    @at_end
    def end(self) -> None:
        for call, kind in self._lost.values():
            if (call.place, call.test) not in self._raised:
                violation(f"this task raised {kind}, and nobody asked its future", call)


def _only_forgets(callback: Any) -> bool:
    """Return whether a callback only takes its future out of a collection."""
    method = callback.live if isinstance(callback, Object) else None
    return type(method) is BuiltinMethodType and method.__name__ in ("discard", "remove", "pop")


class TaskExceptionRetrieved(BundledProperty):
    """What a task raises is only logged, unless the task is awaited or asked for its result."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        self._started: dict[Object, Call] = {}
        self._lost: list[tuple[Call, str]] = []
        self._limit = FEWEST_PRUNED

    def enter_test(self) -> None:
        super().enter_test()
        if len(self._started) > FEWEST_PRUNED:
            self.reporter.run_locked(self._prune)

    def blame(self, call: Call) -> str | None:
        from crv.monitors.standard.expectations import expects_log, is_async_test

        is_staged = call.name in ("create_future", "Future") and is_async_test(call._stack)
        return None if is_staged or expects_log(call._stack) else super().blame(call)

    @after(*each("asyncio", "create_task ensure_future gather"), own=True)
    @after("asyncio.Future", "asyncio.Task", own=True)
    @after(*each(LOOP, "create_task create_future run_in_executor"), own=True)
    def started(self, call: Call) -> None:
        if isinstance(call.result, Object):
            self._started.setdefault(call.result, call)
        if len(self._started) > self._limit:
            self._prune()

    def _prune(self) -> None:
        if not self.reporter.identities.is_collecting:  # A finaliser may be about to log one.
            self._started = {t: c for t, c in self._started.items() if t.live is not None}
            self._limit = max(FEWEST_PRUNED, 2 * len(self._started))

    @before(f"{LOOP}.call_exception_handler", when=lambda self, _: self._started)
    def logging(self, call: Call) -> None:
        context = call.args[0].live
        started = self._started.pop(identify(context.get("future")), None)
        # A program that has set a handler takes its errors there.
        if started and call.receiver.live.get_exception_handler() is None:
            self._lost.append((started, type(context.get("exception")).__name__))

    @at_end
    def end(self) -> None:
        for task, call in self._started.items():
            live = task.live
            if (
                getattr(live, "_log_traceback", False) is True
                and live._loop._exception_handler is None
            ):
                self._lost.append((call, type(live._exception).__name__))
        for call, kind in self._lost:
            violation(f"this task raised {kind}, and nobody awaited it", call)


PROPERTIES = [FutureExceptionRetrieved, TaskExceptionRetrieved]
