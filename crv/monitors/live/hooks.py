"""What rewritten code calls. Each gives back its argument, unless that is to be watched."""

import sys
from functools import partial
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from crv.monitors.live.stubs import trim

if TYPE_CHECKING:
    from crv.monitors.live.project import Relay
    from crv.monitors.live.session import Session

# Their functions only call a callback, so it may be stood in for. Others might look at it.
TAKERS = frozenset(
    "_pytest _thread asyncio atexit concurrent contextlib functools threading unittest".split()  # noqa: SIM905
)
ROUTINES = (BuiltinFunctionType, FunctionType, MethodType, type)

sessions: "tuple[Session, ...]" = ()
# Whether a call of a function in Python may be the first sign of one that needs a stub.
_is_learning = False


def set_sessions(*running: "Session") -> None:
    global sessions, _is_learning
    sessions, _is_learning = running, not all(session.is_bundled for session in running)


def callee(function: Any) -> Any:
    kind = type(function)
    if (kind is MethodType or kind is FunctionType) and not _is_learning:
        return function
    watched = function
    for session in sessions:
        watched = session.watched(function, watched)
    return watched


def manager(context: Any) -> Any:
    kind = type(context)
    leave: Any = getattr(kind, "__exit__", None)
    if type(leave) is FunctionType or leave is None:
        for session in sessions if _is_learning else ():
            session.cover_manager(context)
        return context
    enter: Any = getattr(kind, "__enter__", None)
    if not (hasattr(enter, "__get__") and hasattr(leave, "__get__")):
        return context
    enter, leave = enter.__get__(context, kind), leave.__get__(context, kind)
    watched = Manager()
    watched.__enter__, watched.__exit__ = callee(enter), callee(leave)
    return context if watched.__enter__ is enter and watched.__exit__ is leave else watched


def handing(taker: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The call, ready to be made, of a thread or the like that may be given a watched method."""
    if not callable(taker):
        return taker
    home = getattr(taker, "__module__", None) if type(taker) in ROUTINES else None
    if str(home).partition(".")[0] in TAKERS:
        frame = sys._getframe(1)
        args = tuple([_handed(argument, frame) for argument in args])
        for name in kwargs.keys() & {"target", "function"}:
            kwargs[name] = _handed(kwargs[name], frame)
    return partial(callee(taker), *args, **kwargs)


def _handed(method: Any, frame: FrameType) -> Any:
    for session in sessions:
        if session.needs_caller(method):
            return Callback(method, session.project.site(frame).relay(frame))
    return method


class Manager:
    """Stands in a `with` statement, which never shows it to the program."""

    __slots__ = ("__enter__", "__exit__")
    __enter__: Any
    __exit__: Any


class Callback:
    """Passes for its method. A call of it counts as made where it was handed over."""

    __slots__ = ("_method", "_relay")

    def __init__(self, method: Any, relay: "Relay") -> None:
        self._method = method
        self._relay = relay

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._relay(callee(self._method), args, kwargs)
        except BaseException:
            trim(2)
            raise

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


class Hooks:
    """The constant in rewritten code. Tools that pickle a function's code take it by its name."""

    __slots__ = ("callee", "handing", "manager")

    def __init__(self) -> None:
        self.callee, self.handing, self.manager = callee, handing, manager

    def __reduce__(self) -> str:
        return "HOOKS"


HOOKS = Hooks()
