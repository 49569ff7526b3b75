"""Parses places in a program's source, as stack frames and monitors write them."""

import re
from typing import NamedTuple

# `pkg.Class.method(File.java:12)`, `pkg.Class(File.java:12)` and `pkg.Class(Unknown Source)`.
# A module may come first, and TraceMOP may add the method's first line.
_FRAME = re.compile(
    r"(?:[^\s()]*/)?(?P<name>[^\s()/]+)\((?P<file>[^():]*)(?::(?P<line>\d{1,9}))?\)[\s\d:]*"
)
_AT = re.compile(r"(?P<name>[\w$.]+)@(?P<file>[\w$]+\.\w+):(?P<line>\d{1,9})")
_PATH = re.compile(r"(?P<file>.+?):(?P<line>\d{1,9})(?::\d+)?")


class Place(NamedTuple):
    """A line of a program's source. A stack frame's `path` is like `pkg/File.java`."""

    path: str
    line: int | None = None
    method: str = ""


def parse_place(text: str) -> Place:
    """Parse a Java stack frame or `path:line`. Text of any other form is taken for a path."""
    text = text.strip()
    if frame := _FRAME.fullmatch(text) or _AT.fullmatch(text):
        return _frame(frame["name"].split("."), frame["file"], int(frame["line"] or 0) or None)
    if match := _PATH.fullmatch(text):
        return Place(match["file"].replace("\\", "/"), int(match["line"]) or None)
    return Place(text.replace("\\", "/"))


def frame_place(frame: str) -> str:
    """Return the place in one frame of a violation's stack. A Java frame is only its place."""
    return frame if frame.endswith(")") else frame.rpartition(" in ")[0]


def _frame(names: list[str], file: str, line: int | None) -> Place:
    classes = [name.partition("$")[0] for name in names]
    # Nothing but convention tells `pkg.Class` from `Class.method`.
    has_method = len(names) > 1 and (
        classes[-2][:1].isupper()
        or not (classes[-1][:1].isupper() or classes[-1] == file.rpartition(".")[0])
    )
    *package, owner = classes[:-1] if has_method else classes
    file = file if "." in file else f"{owner}.java"
    return Place("/".join([*package, file]), line, names[-1] if has_method else "")
