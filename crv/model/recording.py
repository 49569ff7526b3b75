"""Names the markers and fields of a recording, whatever the language of the recorded program."""

import os
from collections.abc import Iterable, Sequence

from crv.model.errors import CrvError, suggestion

VERSION = 1

# The first and the last row of each process. The message of the first is the format's version.
BEGIN, END = "@begin", "@end"
INCOMPLETE = "@incomplete"  # In place of the last, with the reason.
UNSEEN = "@unseen"  # Some of the program could not be watched.
OWNER = "@owner"  # The object in the message was handed on to this place, which is to release it.
# These follow a property's name and a dot.
START = "@start"  # The property is recorded from here. The message is a digest of its events.
THREW = "@threw"  # The property's own code failed, so an event is missing.
EVENTS = "@events"  # How many events a property had, if only its violations have rows.

PLACE, TEST, THREAD, MESSAGE = "@place", "@test", "@thread", "@message"
STACK = "@stack"
FIRST_JAVA_COLUMNS = ("event", PLACE, TEST, THREAD, MESSAGE, STACK)
FRAME_SEPARATOR = " < "  # In a Java stack. Python's is JSON.
# A Java recorder takes only so many stacks at a place, so a violation may have one of these notes.
STACK_SAMPLED = "from an earlier call at this place, in the same test"
STACK_MISSING = "not recorded"

PYTHON = "Python"  # The name of the bundled monitors of Python's standard library, all together.

# The usual files in which a project accepts violations.
BASELINE, MARKS = "crv-baseline.json", "crv-marks.json"


def check_ignored(ignored: Iterable[str], names: Sequence[str], option: str) -> None:
    """Raise if a property that is to be left out is none of `names`."""
    for name in ignored:
        if name not in names:
            raise CrvError(f"{option}: there is no property '{name}'{suggestion(name, names)}")


def names_monitors(name: str) -> bool:
    """Return whether a specification's name stands for monitors written in Python."""
    is_bundle = name.casefold() == PYTHON.casefold() and not os.path.isfile(name)
    return is_bundle or name.lower().endswith(".py")
