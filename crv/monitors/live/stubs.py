"""Instruments Python functions by replacing their code with a stub of the same parameters.

The function stays the same object, so every reference to it is watched, whenever that was taken.
"""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from crv.monitors.live.rewriting import PLACEHOLDER, linked

KINDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
# An entry of a location table: one instruction, with no columns, on the line of the one before.
SAME_LINE = bytes((0b1_1101_000, 0))
STUB = """
def outer({cells}):
    {prefix}def stub({parameters}):
        if 0: [{cells}]
        try:
            return {call}(({positional}), {{{named}}})
        except:
            {hook}.trim()
            raise
"""


def trim(frames: int = 1) -> None:
    """Take our own frames out of the traceback of the exception that is being handled."""
    if error := sys.exception():
        trace = error.__traceback__
        for _ in range(frames):
            trace = trace and trace.tb_next
        BaseException.with_traceback(error, trace)  # Its class may forbid assignment.


class Stub:
    """Replaces a function's code with code that passes the arguments to `run`, or awaits `wait`."""

    run: Callable[[tuple[Any, ...], dict[str, Any]], Any]
    wait: Callable[[tuple[Any, ...], dict[str, Any]], Any]
    trim = staticmethod(trim)
    is_own_only = True  # Whether only the project's calls have listeners.

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.original = FunctionType(
            function.__code__, function.__globals__, function.__name__, None, function.__closure__
        )
        self.original.__qualname__ = function.__qualname__
        self._code = linked(_stub_code(function.__code__), self)

    def install(self) -> None:
        self.function.__code__ = self._code

    def remove(self) -> None:
        """Restore the original code. A stub that another has since wrapped stays, and forwards."""
        if self.function.__code__ is self._code:
            self.function.__code__ = self.original.__code__


def stub_of(code: CodeType) -> Stub | None:
    """Return the stub whose code this is, or None for any other code."""
    return next((constant for constant in code.co_consts if type(constant) is Stub), None)


def _stub_code(code: CodeType) -> CodeType:
    """Return a stub's code, with the name, parameters and free variables of `code`."""
    has_rest = bool(code.co_flags & inspect.CO_VARARGS)
    has_options = bool(code.co_flags & inspect.CO_VARKEYWORDS)
    count = code.co_argcount + code.co_kwonlyargcount
    names = [f"p{number}" for number in range(count + has_rest + has_options)]
    positional, keywords = names[: code.co_argcount], names[code.co_argcount : count]
    rest = [f"*{names[count]}"] if has_rest else []
    options = [f"**{names[-1]}"] if has_options else []
    only = code.co_posonlyargcount
    parameters = [*positional[:only], *["/"] * bool(only), *positional[only:]]
    parameters += [*(rest or ["*"] * bool(keywords)), *keywords, *options]
    spelled = dict(zip(names, code.co_varnames, strict=False))
    is_async, hook = bool(code.co_flags & inspect.CO_COROUTINE), repr(PLACEHOLDER)
    stub = _compiled(
        STUB.format(
            cells=", ".join(f"c{number:04}" for number in range(len(code.co_freevars))),
            prefix="async " * is_async,
            parameters=", ".join(parameters),
            call=f"await {hook}.wait" if is_async else f"{hook}.run",
            positional="".join(f"{name}, " for name in positional + rest),
            named=", ".join([*(f"{spelled[name]!r}: {name}" for name in keywords), *options]),
            hook=hook,
        )
    )
    # The added flags only tell `inspect` that a call gives a generator: the original's.
    return stub.replace(
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=code.co_firstlineno,
        co_varnames=tuple(spelled.values()),
        co_freevars=code.co_freevars,
        co_flags=stub.co_flags | code.co_flags & KINDS,
    )


@cache
def _compiled(source: str) -> CodeType:
    """Return the code of the stub in a source. Many functions have parameters of one shape."""
    code = _inner(_inner(compile(source, "<stub>", "exec", dont_inherit=True)))
    # To a coverage tool, only the `def` line runs.
    return code.replace(co_linetable=SAME_LINE * (len(code.co_code) // 2))


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
