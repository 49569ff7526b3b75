"""What rewritten code calls. Each gives back its argument, unless that is to be watched."""

import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crv.monitors.live.project import Site
    from crv.monitors.live.session import Session

sessions: "tuple[Session, ...]" = ()


def callee(function: Any) -> Any:
    watched = function
    for session in sessions:
        watched = session.watched(function, watched)
    return watched


def manager(context: Any) -> Any:
    kind = type(context)
    leave: Any = getattr(kind, "__exit__", None)
    if type(leave) is FunctionType or leave is None:
        for session in sessions:
            session.cover_manager(context)
        return context
    enter: Any = getattr(kind, "__enter__", None)
    if not (hasattr(enter, "__get__") and hasattr(leave, "__get__")):
        return context
    enter, leave = enter.__get__(context, kind), leave.__get__(context, kind)
    watched = Manager()
    watched.__enter__, watched.__exit__ = callee(enter), callee(leave)
    return context if watched.__enter__ is enter and watched.__exit__ is leave else watched


def callback(method: Any) -> Any:
    """For a method in C that is handed to a thread or the like, which will call it."""
    if not issubclass(type(method), BuiltinFunctionType) or type(method.__self__) is ModuleType:
        return method
    frame = sys._getframe(1)
    sites = {
        session: session.project.site(frame)
        for session in sessions
        if session.catalogue.method_taps(method.__self__, method.__name__)
    }
    return Callback(method, sites) if sites else method


class Manager:
    """Stands in a `with` statement, which never shows it to the program."""

    __slots__ = ("__enter__", "__exit__")
    __enter__: Any
    __exit__: Any


class Callback:
    """Passes for its method. A call of it counts as made where it was handed over."""

    __slots__ = ("_method", "_sites")

    def __init__(self, method: Any, sites: "dict[Session, Site]") -> None:
        self._method = method
        self._sites = sites

    @property
    def __call__(self) -> Any:
        watched = self._method
        for session, site in self._sites.items():
            watched = session.watched(self._method, watched, site)
        return watched

    def __getattr__(self, name: str) -> Any:
        return getattr(self._method, name)

    def __eq__(self, other: object) -> bool:
        return bool(self._method == (other._method if type(other) is Callback else other))

    def __hash__(self) -> int:
        return hash(self._method)

    def __repr__(self) -> str:
        return repr(self._method)

    def __reduce__(self) -> Any:
        return self._method.__reduce__()
