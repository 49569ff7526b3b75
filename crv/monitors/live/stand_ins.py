"""Provides the objects that the program may find in place of its own."""

from operator import itemgetter
from typing import Any


class StandIn:
    """Is compared, shown, listed and pickled as the object that its `_original` returns."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        return dir(_original(self))

    def __eq__(self, other: object) -> bool:
        return bool(_original(self) == (_original(other) if type(other) is type(self) else other))

    def __hash__(self) -> int:
        return hash(_original(self))

    def __repr__(self) -> str:
        return repr(_original(self))

    def __reduce_ex__(self, _: object) -> Any:
        return itemgetter(0), ((_original(self),),)


class CallableStandIn(StandIn):
    """Looks like the callable that it replaces, to everything but `type` and `is`.

    `original` returns that callable, and `call` is called in its place. Even `__class__` and
    `__doc__` are the original's, so `inspect`, `functools.wraps` and `mock` see no difference.
    """

    __slots__ = ("__call__", "__weakref__", "_original")
    __call__: Any

    def __init__(self, original: Any, call: Any) -> None:
        object.__setattr__(self, "_original", original)
        object.__setattr__(self, "__call__", call)

    def __getattribute__(self, name: str) -> Any:
        if name in ("__call__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        return getattr(_original(self), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(_original(self), name, value)


def _original(stand_in: object) -> Any:
    return object.__getattribute__(stand_in, "_original")()
