"""Defines the properties of databases."""

import re
import threading
import weakref
from functools import partial
from types import FrameType
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.definition import at_end
from crv.monitors.dispatcher import violation
from crv.monitors.live.identities import statement_cache
from crv.monitors.standard.bases import (
    AT_EXIT,
    ERROR,
    BundledProperty,
    Obligation,
    after,
    before,
    each,
    identify,
    left_to_exit,
)

CONNECTION, CURSOR = "sqlite3.Connection", "sqlite3.Cursor"
CONNECTING, CONNECTED = "sqlite3.connect", "sqlite3.connect/handle"  # These are audit events.
SCRATCH = re.compile(r"|:memory:|file:(?!.*cache=shared)(:memory:|.*mode=memory).*")
# A conflict may roll back, where the statement says so.
KEEPS_OPEN = re.compile(r"(?i)\s*(?:select|insert|update|delete)\s++(?!or\s+rollback)")
CHANGE = re.compile(
    r"(?is)(?:\s|--[^\n]*|/\*.*?\*/)*+(?:with\b.*?\)\s*)?"
    r"(?:insert|update|delete|replace|create|drop|alter)\s"
)


def _connection(receiver: Any) -> Any:
    return getattr(receiver, "connection", None) or receiver


def _is_in_transaction(connection: Any) -> bool | None:
    """Return whether a connection has an open transaction, or None if it is closed or gone."""
    try:
        return bool(connection.in_transaction)
    except Exception:
        return None


def _has_changed(call: Call) -> bool:
    """Return whether a statement changed rows. Assume that one with RETURNING did."""
    statement = str(call.args[0]) if call.args else ""
    rows = getattr(call.result.live, "rowcount", -1) if isinstance(call.result, Object) else -1
    return bool(CHANGE.match(statement)) and (rows != 0 or "returning" in statement.lower())


class _Connecting(threading.local):
    """Remembers the database that this thread is connecting to, between two audit events."""

    name = ""

    def note(self, database: object) -> None:
        self.name = database if type(database) is str else type(database).__name__


class ConnectionClosed(Obligation):
    """An open connection keeps its files and locks until the garbage collector comes to it."""

    message = "this connection is never closed"
    audits = (CONNECTING, CONNECTED)

    def __init__(self) -> None:
        super().__init__()
        self._connecting = _Connecting()
        # By id: the connection's statement cache, its call, and whether the project made that.
        self._open: dict[int, tuple[weakref.ref[Any], Call, bool]] = {}
        self._collected: dict[int, Call] = {}  # In the collection that is under way.

    def on_audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        project, (subject,) = self.reporter.project, arguments
        if event == CONNECTING:
            self._connecting.note(subject)
        elif (stack := project.stack(frame)) and (cache := statement_cache(subject)):
            call = self.reporter.describe("connect", (self._connecting.name,), stack)
            reference = weakref.ref(cache, partial(self._freed, id(subject)))
            self._open[id(subject)] = (reference, call, project.site(frame).is_own)
            self.monitor.events += 1
            self.monitor.objects += 1

    def _freed(self, key: int, _: object) -> None:
        """Note that a cache is freed. It is in a cycle, so outside a collection `close` did it."""
        if (entry := self._open.pop(key, None)) and self.reporter.identities.is_collecting:
            self._collected[key] = entry[1]

    def on_collection(self, phase: str, _: object) -> None:
        self.dropped += self._collected.values()
        self._collected.clear()

    def awaits_collection(self) -> bool:
        return bool(self._open)

    @before(f"{CONNECTION}.close", when=lambda self, live: id(live) in self._collected)
    def closing(self, call: Call) -> None:
        """Excuse a connection that its owner's finaliser closes, in the same collection."""
        self._collected.pop(id(call.receiver.live), None)

    def owes(self, _: object = None) -> bool:
        return bool(self._open)

    @before(*AT_EXIT, when=owes)
    def deferring(self, call: Call) -> None:
        for given in left_to_exit(call):
            live = given.live if isinstance(given, Object) else None
            self._open.pop(id(getattr(live, "__self__", live)), None)

    @at_end
    def end(self) -> None:
        for cache, call, is_own in list(self._open.values()):
            live = getattr(cache(), "__wrapped__", None)
            is_due = is_own and not self.is_global(call) and not self.is_closed_later(live)
            if is_due and _is_in_transaction(live) is not None:
                self.dropped.append(call)
        super().end()


class TransactionEnded(Obligation):
    """Closing a connection commits nothing, so the changes of an open transaction are lost."""

    message = "this change is neither committed nor rolled back, so it is lost"
    severity = ERROR
    audits = (CONNECTING, CONNECTED)

    def __init__(self) -> None:
        super().__init__()
        self._connecting = _Connecting()
        self._scratch: set[int] = set()  # The ids of connections whose database ends with them.
        self._owing: dict[int, Object] = {}  # By the connection's id, which may have been reused.
        self._ended: set[Object] = set()  # Those that a library has committed or rolled back.

    def on_audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == CONNECTING:
            self._connecting.note(arguments[0])
        elif SCRATCH.fullmatch(self._connecting.name):
            self._scratch.add(id(arguments[0]))
        else:
            self._scratch.discard(id(arguments[0]))

    def blame(self, call: Call) -> str | None:
        return BundledProperty.blame(self, call)  # A change is not handed on to a caller.

    def on_collection(self, phase: str, _: object) -> None:
        """Note which transactions have ended, before the collector frees dropped connections."""
        if phase != "start":
            return
        for key, subject in list(self._owing.items()):
            if not (is_pending := _is_in_transaction(subject.live)):
                self._owing.pop(key, None)
            if is_pending is False and subject in self.owed:
                self._ended.add(subject)

    def settle(self, subject: Any) -> None:
        super().settle(subject)
        self._ended.discard(subject)

    @after("sqlite3.connect", own=True)
    def connected(self, call: Call) -> None:
        """Do nothing. Selecting this call puts it at the start of the connection's slice."""

    def may_matter(self, receiver: Any, arguments: tuple[Any, ...], _: object) -> bool:
        """Return whether a statement is a transaction's first change, or may end it."""
        statement = arguments[0] if arguments and type(arguments[0]) is str else ""
        connection = _connection(receiver)
        if id(connection) in self._scratch:
            return False
        subject = self._owing.get(id(connection))
        if subject is None or subject not in self.owed:
            return bool(CHANGE.match(statement))
        is_open = subject.live is connection and _is_in_transaction(connection)
        return not (is_open and KEEPS_OPEN.match(statement))

    @after(*each(f"{CONNECTION} {CURSOR}", "executescript"))
    @after(*each(f"{CONNECTION} {CURSOR}", "execute executemany"), argument_filter=may_matter)
    def executed(self, call: Call) -> None:
        connection = _connection(call.receiver.live)
        subject, is_pending = identify(connection), _is_in_transaction(connection)
        if not is_pending or subject in self._ended:
            self.settle(subject)
        if is_pending and id(connection) not in self._scratch and _has_changed(call):
            self._owing[id(connection)] = subject
            self.owe(call, subject)

    @after(*each(CONNECTION, "commit rollback"), when=Obligation.owes)
    @after(f"{CONNECTION}.__exit__")
    def ended(self, call: Call) -> None:
        if not call.exception:
            self.settle(call.receiver)

    @before(f"{CONNECTION}.close", when=Obligation.owes)
    @before("contextlib.closing.__exit__", when=lambda self, c: id(c.thing) in self._owing)
    def closing(self, call: Call) -> None:
        connection = call.receiver.live if call.name == "close" else call.receiver.live.thing
        change = self.owed.get(subject := identify(connection))
        if change and self.is_unsettled(subject, connection):
            violation(self.message, change)
        self.settle(subject)

    def is_unsettled(self, subject: Object, live: Any) -> bool:
        return subject not in self._ended and (live is None or bool(_is_in_transaction(live)))


PROPERTIES = [ConnectionClosed, TransactionEnded]
