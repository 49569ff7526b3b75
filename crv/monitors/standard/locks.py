"""Defines the properties of locks."""

import sys
import weakref
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.live.lock_blocks import THREAD_LOCKS, thread_lock
from crv.monitors.live.project import Project
from crv.monitors.standard.bases import (
    ERROR,
    BundledProperty,
    after,
    before,
    each,
)

LOCKS = "threading.Lock threading.RLock"
TASK_LOCK = "asyncio.locks.Lock"
# A class that wraps a lock may call its context methods by name, with no `with` statement.
TAKE, RELEASE = "acquire __enter__", "release __exit__"
STACK = "contextlib.ExitStack"
MOST_NESTINGS = 2000  # Different ones, in each test.
LONGEST_CYCLE = 5  # Locks.
DEEPEST_NESTING = 32  # Locks. The work grows with the cube of their number.


class _Block:
    """Describes a `with` statement that holds a lock, as a Call describes an `acquire`."""

    __slots__ = ("_frame", "_line", "_project", "thread")

    def __init__(self, thread: Object, frame: FrameType, project: Project) -> None:
        self.thread, self._frame, self._line, self._project = thread, frame, frame.f_lineno, project

    @property
    def place(self) -> str:
        return self._project.place(self._frame.f_code, self._line)


class LockReleasedByHolder(BundledProperty):
    """A lock is released by the thread that holds it. `Lock` lets any thread break in."""

    severity = ERROR
    raises = "RuntimeError"

    def __init__(self) -> None:
        super().__init__()
        # By id. A lock may have several, since a Condition releases its lock unseen while it waits.
        self._holds: dict[int, list[Call | _Block]] = {}
        self._waiting: set[tuple[int, Object]] = set()
        # A holder that waits for its own lock means it as a signal. That may show only later.
        self._signals: set[str | None] = set()
        self._suspects: list[tuple[Call, str | None]] = []

    def entering(self, lock: Any) -> None:
        if id(lock) in self._holds:
            self._waiting.add((id(lock), self.reporter.thread()))

    def entered(self, lock: Any, frame: FrameType) -> Object | None:
        if type(lock) is not THREAD_LOCKS[0]:  # An RLock refuses another thread by itself.
            return None
        self.monitor.events += 1
        thread = self.reporter.thread()
        self._hold(lock, _Block(thread, frame, self.reporter.project))
        return thread

    def leaving(self, lock: Any, thread: Object) -> Call | _Block | None:
        """Note a release. Return another thread's acquisition, if this thread had none."""
        holds = self._holds.pop(id(lock), [])
        if len(holds) == 1 and holds[0].thread is thread:
            return None
        holds = [hold for hold in holds if isinstance(hold, _Block) or hold.receiver.live is lock]
        own = [hold for hold in holds if hold.thread is thread]
        if released := (own or holds)[-1:]:
            holds.remove(released[0])
        if holds:
            self._holds[id(lock)] = holds
        return released[0] if released and not own else None

    def _hold(self, lock: Any, hold: Call | _Block) -> None:
        if self._waiting:
            self._waiting.discard((id(lock), hold.thread))
        self._holds.setdefault(id(lock), []).append(hold)

    @before(*each("threading.Lock", TAKE), when=lambda self, lock: id(lock) in self._holds)
    def waiting(self, call: Call) -> None:
        self.entering(call.receiver.live)

    @after(*each("threading.Lock", TAKE))
    def acquired(self, call: Call) -> None:
        if call.result:
            self._hold(call.receiver.live, call)
        else:
            self._waiting.discard((id(call.receiver.live), call.thread))

    @before(*each("threading.Lock", RELEASE))
    def releasing(self, call: Call) -> None:
        other = self.leaving(lock := call.receiver.live, call.thread)
        if other and (id(lock), other.thread) in self._waiting:
            self._signals.add(other.place)
        elif other and _is_locked(lock) and other.place not in self._signals:
            self._suspects.append((call, other.place))  # A Lock that is free refuses by itself.

    @at_end
    def end(self) -> None:
        for call, place in self._suspects:
            if place not in self._signals:
                violation(f"another thread holds this lock, since {place}", call)

    @after(*each(LOCKS, "release"))
    def released(self, call: Call) -> None:
        if call.exception == "RuntimeError":
            violation("this thread does not hold this lock")


class LockReleased(BundledProperty):
    """Whoever next acquires a lock that was never released blocks for ever."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        # A lock may have several, since a Condition releases its lock unseen while it waits.
        self.holders: dict[Object, list[Call]] = {}
        # By id. A lock is kept, so that the end can ask it, unless a weak reference would tell.
        self.kept: dict[int, object] = {}
        # A lock that is let go for a while inside a `with` statement is released by its end.
        self._lent: set[tuple[Object, Object]] = set()
        self._passed: set[Object] = set()  # One that another thread releases may be a signal.

    @after(*each(LOCKS, "acquire"))
    @after(f"{TASK_LOCK}.acquire", own=True)
    def acquired(self, call: Call) -> None:
        if call.result and (key := (call.receiver, call.thread)) in self._lent:
            self._lent.remove(key)
        elif call.result:
            self.holders.setdefault(call.receiver, []).append(call)
            lock = call.receiver.live
            self.kept[id(lock)] = lock if weakref.getweakrefcount(lock) == 1 else None

    @before(*each(LOCKS, "release"))
    @before(f"{TASK_LOCK}.release", when=lambda self, lock: id(lock) in self.kept)
    def releasing(self, call: Call) -> None:
        if call.receiver not in self.holders and _is_locked(call.receiver.live):
            self._lent.add((call.receiver, call.thread))
        calls = self.holders.get(call.receiver, [])
        own = [one for one in calls if one.thread is call.thread]
        if calls and not own:
            self._passed.add(call.receiver)
        if calls:
            calls.remove((own or calls)[-1])
        if not calls:
            self.holders.pop(call.receiver, None)
            self.kept.pop(id(call.receiver.live), None)

    @at_end
    def end(self) -> None:
        for lock, calls in self.holders.items():
            if lock not in self._passed and (lock.live is None or _is_locked(lock.live)):
                violation("this lock is acquired and never released", calls[-1])


def _is_locked(lock: Any) -> bool:
    if hasattr(lock, "__aenter__"):
        return bool(lock.locked())
    return repr(lock).startswith("<locked")  # An RLock has no other way to say.


def _is_given_lock(_: object, stack: object, args: tuple[Any, ...], options: object) -> bool:
    return thread_lock(args[0]) is not None


class LocksOrdered(BundledProperty):
    """Threads or tasks that take the same locks in opposite orders can deadlock."""

    severity = ERROR

    def __init__(self) -> None:
        super().__init__()
        # For each thread or task: the locks of its `with` statements, and Objects for the others.
        self._held: dict[Object, list[Any]] = {}
        self._nestings: set[tuple[int, ...]] = set()  # By the ids of their locks.
        self._stacked: dict[int, list[tuple[Object, Object]]] = {}  # By the id of an ExitStack.
        # For a lock and one taken under it: the other locks that were always held too, and where.
        self._orders: dict[Object, dict[Object, tuple[set[Object], str | None]]] = {}

    def enter_test(self) -> None:
        super().enter_test()
        self._held = {}  # A lock that was never released guards nothing.
        self._nestings, self._stacked = set(), {}

    def entering(self, lock: Any) -> None:
        """Do nothing, since an order counts only once the lock is taken."""

    def entered(self, lock: Any, frame: FrameType) -> Object:
        self.monitor.events += 1
        holder: Object = self._holder(lock)
        held = self._held.setdefault(holder, [])
        if 0 < len(held) < DEEPEST_NESTING and id(lock) not in (outer := tuple(map(id, held))):
            is_new = (nesting := (*outer, id(lock))) not in self._nestings
            # An id may have been reused, so the first few are looked at even if they seem known.
            if self.is_sampled() or (is_new and len(self._nestings) < MOST_NESTINGS):
                self._nestings.add(nesting)
                self.reporter.run_locked(self._nest, held, lock, frame)
        held.append(lock)
        return holder

    def leaving(self, lock: Any, holder: Object) -> bool:
        """Note that a thread or task releases a lock. Return whether it was known to hold it."""
        held = self._held.get(holder, [])
        if len(held) == 1 and held[0] is lock:
            del self._held[holder]
            return True
        for position in range(len(held) - 1, -1, -1):
            if _live(held[position]) is lock:
                del held[position]
                if not held:
                    self._held.pop(holder, None)
                return True
        return False

    @after(*each(LOCKS, TAKE), *each(TASK_LOCK, "acquire __aenter__"), own=True)
    def acquired(self, call: Call) -> None:
        if call.exception or call.result is False:
            return
        lock = call.receiver.live
        held = self._held.setdefault(self._holder(lock), [])
        # A caller that does not wait, or not for long, can back off.
        if held and call.args in ((), (True,), (True, -1)) and not call.kwargs:
            self._nest(held, lock, call)
        held.append(call.receiver)

    @before(
        *each(LOCKS, RELEASE),
        f"{TASK_LOCK}.release",
        when=lambda self, lock: self._holders_of(lock),
    )
    def releasing(self, call: Call) -> None:
        if not self.leaving(lock := call.receiver.live, self._holder(lock)):
            for holder in self._holders_of(lock):
                self.leaving(lock, holder)

    @after(f"{STACK}.enter_context", own=True, argument_filter=_is_given_lock)
    def stacked(self, call: Call) -> None:
        lock = thread_lock(call.args[0].live) if isinstance(call.args[0], Object) else None
        if lock is not None and not call.exception:
            held = self._held.setdefault(call.thread, [])
            self._nest(held, lock, call)
            held.append(known := self.reporter.identities.value(lock, False))
            self._stacked.setdefault(id(call.receiver.live), []).append((known, call.thread))

    @before(*each(STACK, "__exit__ pop_all"), when=lambda self, stack: id(stack) in self._stacked)
    def unstacking(self, call: Call) -> None:
        for lock, thread in self._stacked.pop(id(call.receiver.live), ()):
            self.leaving(lock.live, thread)

    def _holders_of(self, lock: Any) -> list[Object]:
        entries = list(self._held.items())
        return [holder for holder, held in entries for other in held if _live(other) is lock]

    def _holder(self, lock: Any) -> Any:
        """Return the task that uses one of asyncio's locks, or else the thread."""
        if (
            type(lock) not in THREAD_LOCKS
            and (asyncio := sys.modules["asyncio"])._get_running_loop()
        ):
            return self.reporter.identities.value(asyncio.current_task(), False)
        return self.reporter.thread()

    def _nest(self, held: list[Any], lock: Any, source: Call | FrameType) -> None:
        """Note that a call, or a frame's `with` statement, takes a lock under some others."""
        reporter = self.reporter
        # One may be freed unseen.
        recent = slice(-DEEPEST_NESTING, None)
        held[recent] = [other for other in held[recent] if _is_locked(_live(other))]
        if len(held) >= DEEPEST_NESTING:
            return
        outer = [reporter.identities.value(_live(other), False) for other in held]
        if (inner := reporter.identities.value(lock, False)) in outer:
            return
        place = source.place if isinstance(source, Call) else reporter.project.site(source).place
        for earlier in outer:
            if places := self._order(earlier, inner, set(outer) - {earlier}, place):
                message = f"these locks are taken in the opposite order at {', '.join(places)}"
                if isinstance(source, Call):
                    violation(message)
                else:
                    self.report(message, "__enter__", (), source, inner)

    def _order(
        self, first: Object, second: Object, guards: set[Object], place: str | None
    ) -> list[str]:
        """Note that `second` is taken under `first`. Return any new, unguarded way back."""
        later = self._orders.setdefault(first, {})
        if known := later.get(second):
            if known[0] <= guards:
                return []
            guards &= known[0]
        later[second] = (guards, place)
        return self._way(second, first, guards, LONGEST_CYCLE - 1)

    def _way(self, start: Object, goal: Object, guards: set[Object], steps: int) -> list[str]:
        """Return the places of a chain of acquisitions that could run beside one with `guards`."""
        for lock, (others, place) in self._orders.get(start, {}).items() if steps else ():
            if guards.isdisjoint(others):
                rest = [] if lock is goal else self._way(lock, goal, guards | others, steps - 1)
                if lock is goal or rest:
                    return [str(place), *rest]
        return []


def _live(lock: Any) -> Any:
    return lock.live if type(lock) is Object else lock


PROPERTIES = [LockReleasedByHolder, LockReleased, LocksOrdered]
