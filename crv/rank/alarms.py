"""An alarm is a violation as ranking sees it: a bug or a false alarm, not yet known which."""

import builtins
import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

import msgspec

from crv.files.report import ReportedViolation, placing_test
from crv.files.table import word

KEY_DIGITS = 8
LARGEST_NUMBER = 10**9
Number = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_NUMBER)]
Identity = tuple[tuple[str, ...], int | None]
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Metrics(NamedTuple):
    """Holds the size and complexity of the method that contains an alarm, as lizard counts them."""

    lines: int
    complexity: int
    tokens: int
    parameters: int


@dataclass(frozen=True, slots=True)
class Alarm:
    """Describes one violation by the features that ranking uses.

    All but the property may be unknown, and is then empty or None.
    """

    property: str
    severity: str = ""
    project: str = ""
    path: str = ""
    line: int | None = None
    method: str = ""
    # What tells it from others where it has no place: its binding, its test, or its row.
    subject: str = ""
    metrics: Metrics | None = None
    # The first line of its method.
    start_line: int | None = None
    # The text of its line, where the source was found.
    code: str = ""
    # The file that it was read from.
    origin: str = ""

    @builtins.property
    def owner(self) -> str:
        """Return the method's name.

        A Java lambda, whose number may change, counts as its method.
        """
        return self.method.split("$")[1] if self.method.startswith("lambda$") else self.method

    @builtins.property
    def site(self) -> tuple[str, ...]:
        """Return what identifies the alarm, apart from its line."""
        subject = "" if self.path else self.subject
        return self.project, property_name(self.property), self.path, self.owner, subject

    @builtins.property
    def identity(self) -> Identity:
        """Return the site and the line, which repeats of a violation at one place share."""
        return self.site, self.line

    @builtins.property
    def key(self) -> str:
        """Return the short hash that a user types to mark the alarm.

        Rarely, two alarms share one.
        """
        identity = json.dumps([*self.site, self.line]).encode()
        # The letter keeps a spreadsheet from reading `0123e456` as a number.
        return "v" + hashlib.sha256(identity).hexdigest()[:KEY_DIGITS]

    @builtins.property
    def enclosure(self) -> tuple[object, ...] | None:
        """Return a key that the alarms of one method share. With no path, metrics stand for it."""
        if not self.path:
            return (self.project, self.metrics) if self.metrics else None
        # A Java class has one name in all the projects that use its library.
        project = "" if self.path.endswith(".java") and "/" in self.path else self.project
        if self.start_line:
            return project, self.path, self.start_line, self.metrics
        method = self.owner
        return project, self.path, method, self.metrics or (not method and self.line)

    @builtins.property
    def where(self) -> str:
        """Return the place in short form, such as `Shop.java:12`."""
        name = self.path.removesuffix("/").rpartition("/")[2]
        return f"{name}:{self.line}" if name and self.line else name or self.subject


def subject_of(violation: ReportedViolation) -> str:
    """Return what tells a violation from the others of its property, if it has no place."""
    binding = ", ".join(f"{name}={value}" for name, value in violation.get("binding", {}).items())
    test = placing_test(violation)
    return binding or (test and f"{test}: {violation.get('message', '')}".removesuffix(": "))


@cache
def property_name(property: str) -> str:
    """Normalise a property's name, so that case and punctuation do not matter."""
    return word(property)


@cache
def name_parts(property: str) -> tuple[frozenset[str], frozenset[str]]:
    """Split a property's name into the words of its topic and its rule: `Iterator`, `Has Next`.

    A name with no underscore stands for both.
    """
    spaced = _WORD_START.sub(" ", property).casefold()
    topic, _, rule = spaced.partition("_")
    first, second = (frozenset(re.findall(r"[^\W_]+", part)) for part in (topic, rule))
    whole = first | second or frozenset([property])
    return first or whole, second or whole
