"""The paths by which a mapping points into nested XML or JSON."""

import re
from typing import NamedTuple

from crv.model import TraceError
from crv.trace.names import fold

OWN_NAME = "name()"

Steps = tuple[str, ...]


class EventPath(NamedTuple):
    """`name` is None if the element itself, or a field, names the event."""

    name: str | None
    steps: Steps
    is_anchored: bool

    def selects(self, path: Steps) -> bool:
        tail = path if self.is_anchored else path[-len(self.steps) :]
        return len(tail) == len(self.steps) and all(
            step in ("*", tag) for step, tag in zip(self.steps, tail, strict=True)
        )


class Inherited(NamedTuple):
    """A field of an ancestor: `up` levels, and then down by the `tail`."""

    text: str
    up: int
    tail: Steps


def step_name(tag: str) -> str:
    """Letter case, a namespace's prefix and the `@` of an attribute play no part."""
    return fold(tag).rpartition(":")[2].lstrip("@")


def event_path(text: str) -> EventPath:
    name, path = (
        (named[1].strip(), named[2])
        if (named := re.match(r"([^=[]+)=(.*)", text))
        else (None, text)
    )
    path = path.strip()
    steps = tuple(map(step_name, path.strip("/").split("/")))
    if not all(steps) or ".." in steps or "[" in path:
        raise TraceError(f"the event path '{text}' must be names or * with / between them")
    return EventPath(name, steps, bool(re.match("/[^/]", path)))


def inherited(text: str) -> Inherited | None:
    """None for a field within the event."""
    ups = re.match(r"(?:\.\./)*", text)
    up = len(ups[0]) // 3 if ups else 0
    tail = tuple(map(step_name, text[3 * up :].split("/")))
    return Inherited(text, up, tail) if up or tail == (OWN_NAME,) else None
