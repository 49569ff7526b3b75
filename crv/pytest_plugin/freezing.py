"""Spares the garbage collector the objects of pytest and crv, which last the whole run anyway.

Finding leaks takes a full collection, which would otherwise spend most of its time on those.
"""

import gc
from types import FrameType
from typing import Any

from crv.monitors.live import auditing

INSPECTIONS = ("gc.get_objects", "gc.get_referrers")  # These audit events miss frozen objects.


def freeze() -> None:
    """Freeze all objects, until `unfreeze` is called or the program looks through them."""
    auditing.subscribe(INSPECTIONS, _on_inspection)
    gc.freeze()


def unfreeze() -> None:
    auditing.unsubscribe(_on_inspection)
    gc.unfreeze()


def _on_inspection(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if frame.f_globals.get("__name__") != "crv.monitors.standard.closing":  # It wants new objects.
        unfreeze()
