"""What a plan keeps and what each event costs, in words."""

from typing import NamedTuple


class Outline(NamedTuple):
    """Of one property."""

    name: str
    facts: list[str]
    costs: dict[str, list[str]]  # For each event.
    warnings: list[tuple[int, str]]  # What may be slow, and its offset in the specification.
