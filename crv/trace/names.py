"""Matching the names in a trace with those of a specification."""

from collections.abc import Iterable

from crv.model import Signature

EVENT = "event"  # The heading of the column of event names.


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
    return name.strip().casefold()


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
