"""Spares the garbage collector the objects of pytest and crv, which last the whole run anyway.

Finding leaks takes a full collection, which would otherwise spend most of its time on those.
"""

import gc
from gc import get_count, get_freeze_count, get_threshold, isenabled, unfreeze  # Mocks miss these.
from sys import _getframe
from types import FrameType
from typing import Any

from crv.monitors.live import auditing

INSPECTIONS = ("gc.get_objects", "gc.get_referrers")  # These audit events miss frozen objects.
OLDEST_GENERATION = 2


class Freezer:
    """Freezes all objects, until `stop` or until the program inspects or collects them itself."""

    def __init__(self) -> None:
        self._frozen = 0

    def start(self) -> None:
        auditing.subscribe(INSPECTIONS, self._on_inspection)
        gc.callbacks.append(self._on_collection)
        gc.freeze()
        self._frozen = get_freeze_count()

    def stop(self) -> None:
        auditing.unsubscribe(self._on_inspection)
        gc.callbacks[:] = [other for other in gc.callbacks if other != self._on_collection]
        self._unfreeze()

    def _unfreeze(self) -> None:
        if self._frozen and get_freeze_count() <= self._frozen:  # Or the program froze more.
            unfreeze()
        self._frozen = 0

    def _on_inspection(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if frame.f_globals.get("__name__") != "crv.monitors.standard.closing":  # It wants new ones.
            self._unfreeze()

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        if self._frozen and phase == "start" and info["generation"] == OLDEST_GENERATION:
            is_automatic = isenabled() and get_count()[0] > get_threshold()[0] > 0
            caller = _getframe().f_back
            module = str(caller and caller.f_globals.get("__name__"))
            if not (is_automatic or module.startswith(("crv.", "_pytest."))):
                self._unfreeze()
