"""sqlite3."""

import re
from typing import Any

from crv.monitors.calls import Call, Object
from crv.monitors.judge import running_monitor, violation
from crv.monitors.standard.bases import Obligation, after, before, each

CONNECTION, CURSOR = "sqlite3.Connection", "sqlite3.Cursor"
# A conflict may roll back, where the statement says so.
KEEPS_OPEN = re.compile(r"(?i)\s*(?:select|insert|update|delete)\s++(?!or\s+rollback)")
CHANGE = re.compile(
    r"(?is)(?:\s|--[^\n]*|/\*.*?\*/)*+(?:with\b.*?\)\s*)?"
    r"(?:insert|update|delete|replace|create|drop|alter)\s"
)


def _connection(receiver: Any) -> Any:
    return getattr(receiver, "connection", None) or receiver


def _is_in_transaction(connection: Any) -> bool:
    try:
        return bool(connection.in_transaction)
    except Exception:  # It is closed.
        return False


class TransactionEnded(Obligation):
    """Closing a connection commits nothing, so the changes of an open transaction are lost."""

    message = "this change is neither committed nor rolled back, so it is lost"

    def __init__(self) -> None:
        super().__init__()
        self._owing: dict[int, Object] = {}  # By the connection's id, which may have been reused.

    @after("sqlite3.connect", own=True)
    def connected(self, call: Call) -> None:
        """It starts the connection's slice."""

    def may_matter(self, receiver: Any, arguments: tuple[Any, ...]) -> bool:
        """Only a transaction's first change does, and what may end it."""
        statement = arguments[0] if arguments and type(arguments[0]) is str else ""
        connection = _connection(receiver)
        subject = self._owing.get(id(connection))
        if subject is None or subject not in self.owed:
            return bool(CHANGE.match(statement))
        is_open = subject.live is connection and _is_in_transaction(connection)
        return not (is_open and KEEPS_OPEN.match(statement))

    @after(*each(f"{CONNECTION} {CURSOR}", "executescript"))
    @after(*each(f"{CONNECTION} {CURSOR}", "execute executemany"), sieve=may_matter)
    def executed(self, call: Call) -> None:
        connection = _connection(call.receiver.live)
        subject = running_monitor("this").judge.identify(connection)
        if not _is_in_transaction(connection):
            self.settle(subject)
        elif call.args and CHANGE.match(str(call.args[0])):
            self._owing[id(connection)] = subject
            self.owe(call, subject)

    @after(*each(CONNECTION, "commit rollback"), when=Obligation.owes)
    @after(f"{CONNECTION}.__exit__")
    def ended(self, call: Call) -> None:
        if not call.exception:
            self.settle(call.receiver)

    @before(f"{CONNECTION}.close", when=Obligation.owes)
    def closing(self, call: Call) -> None:
        change = self.owed.pop(call.receiver, None)
        if change and _is_in_transaction(call.receiver.live):
            violation(self.message, change)

    def is_unsettled(self, subject: Object, live: Any) -> bool:
        return live is None or _is_in_transaction(live)


PROPERTIES = [TransactionEnded]
