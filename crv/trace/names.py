"""Matching the names in a trace with those of a specification."""

import re
from collections.abc import Iterable, Sequence

from crv.model import Event, Signature
from crv.trace.blanks import INVISIBLE

EVENT = "event"  # The heading of the column of event names.
# Where else logs keep an event's name, the likeliest first, without blanks or punctuation.
PLAIN_HEADINGS = (EVENT, "name", "eventname", "eventtype", "action", "operation")
NAME_HEADINGS = (*PLAIN_HEADINGS, "op", "msg", "message", "type", "kind")  # These may be events.
UNNAMED = "(unnamed)"  # A record of an application log that lacks the field of event names.
ASIDE = "@"  # Starts the name of a field that is about the event, and has no position in it.
TIME = "@time"
TIME_HEADINGS = ("time", "timestamp", "ts")
# A column that logs put before the event's own values.
STAMP = r"time|date|^(ts|seq|line|index|#|level|severity|logger)$"
MOST_SHOWN = 12
MOST_REMEMBERED = 1000  # So that memory does not grow with the trace.


class Names:
    """Case and surrounding blanks play no part, unless they tell two known names apart."""

    def __init__(self, known: Iterable[str | None]) -> None:
        self._exact = {name: number for number, name in enumerate(known) if name is not None}
        self._folded: dict[str, int | None] = {}
        for name, number in self._exact.items():
            self._folded[fold(name)] = None if fold(name) in self._folded else number

    def find(self, name: str) -> int | None:
        """The position of the known name that this one stands for."""
        number = self._exact.get(name.strip())
        return self._folded.get(fold(name)) if number is None else number


def fold(name: str) -> str:
    if not name.isprintable():
        name = re.sub(INVISIBLE, "", name)
    if not name.isascii():  # macOS, for one, writes an accent as a character of its own.
        from unicodedata import normalize

        name = normalize("NFKC", name)
    return name.strip().casefold()


def field_key(path: str) -> str:
    """The same for `Position/@x`, as a user may write it, and the field `position.x`."""
    return fold(path).removeprefix("./").replace(ASIDE, "").replace("/", ".")


def name_columns(fields: Sequence[str], headings: Sequence[str] = NAME_HEADINGS) -> list[int]:
    """Those whose heading suggests event names, the likeliest first."""
    words = [re.sub(r"[\W_]", "", fold(field)) for field in fields]
    return [words.index(heading) for heading in headings if heading in words]


def is_in_list(field: str) -> bool:
    """Whether it is a part of a JSON array, as `items.0.id` is."""
    return re.search(r"\.[0-9]+(\.|$)", field) is not None


def placeholders(count: int) -> tuple[str, ...]:
    return tuple(f"arg{number + 1}" for number in range(count))


def field_label(event: Event, column: int) -> str:
    return (column < len(event.fields) and event.fields[column]) or f"arg{column + 1}"


def is_placeholder(field: str) -> bool:
    """Whether a column is one of the competition's `arg1`, `arg2`, ..., which name nothing."""
    name = fold(field)
    return name.startswith("arg") and name[3:].strip(" _").isdigit()


def field_names(alphabet: Iterable[Signature]) -> set[str]:
    """What a header may call the specification's fields."""
    return {fold(field) for signature in alphabet for field in signature.fields if field}


def telling(fields: Iterable[str]) -> set[str]:
    """A single letter is as likely to be a value as a field's name."""
    return {field for field in fields if len(field) > 1}


def whole_word(word: str) -> str:
    """A regular expression. One that starts with a letter is searched for many times faster."""
    return r"{0}(?<!\w{0})(?!\w)".format(re.escape(word))


def listed(names: Sequence[str]) -> str:
    shown = [f"'{name[:40]}'" for name in names[:MOST_SHOWN]]
    return ", ".join([*shown, "..."] if len(names) > MOST_SHOWN else shown)
