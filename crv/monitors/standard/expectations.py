"""Decides from a test's source whether it expects an error or a warning."""

import ast
import builtins
from functools import lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE
from itertools import pairwise

from crv.monitors.calls import Stack
from crv.monitors.standard.source import Function, ancestry, name_of, names_in

EXPECT_ERRORS = frozenset(
    ("raises", "RaisesExc", "RaisesGroup", "assertRaises", "assertRaisesRegex", "assert_raises")
)
SUSPENDS = CO_COROUTINE | CO_ASYNC_GENERATOR
READ_LOGS = frozenset(("caplog", "assertLogs"))
EXPECT_WARNINGS = frozenset(("warns", "assertWarns", "assertWarnsRegex"))


def expects_error(stack: Stack, error: str) -> bool:
    """Return whether a built-in exception, raised from this stack, would reach a test for it."""
    catchers = {kind.__name__ for kind in getattr(builtins, error).__mro__}
    for frame in stack:
        path = ancestry(frame)
        function = next((node for node in path if isinstance(node, Function)), None)
        for inner, node in pairwise([*path[:1], *path]):
            if (is_expected := _fate(inner, node, catchers, function)) is not None:
                return is_expected
            if node is function:
                break
    return False


def expects_leak(stack: Stack) -> bool:
    """Return whether a function on this stack checks that there is a ResourceWarning."""
    for frame in stack:
        function = next((node for node in ancestry(frame) if isinstance(node, Function)), None)
        if function and _checks_for_leak(function):
            return True
    return False


@lru_cache(maxsize=1024)
def _checks_for_leak(function: Function) -> bool:
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    checks = (call for call in calls if name_of(call) in EXPECT_WARNINGS)
    return "ResourceWarning" in names_in(*checks)


def is_async_test(stack: Stack) -> bool:
    """Return whether a stack is all in one file, and starts at a test that is a coroutine."""
    codes = [frame.code for frame in stack if frame.code]
    if not (codes and codes[-1].co_name.startswith("test") and codes[-1].co_flags & CO_COROUTINE):
        return False
    return all(code.co_filename == codes[-1].co_filename for code in codes)


def is_blocked_by_test(stack: Stack) -> bool:
    """Return whether the only coroutines on a stack are a test, and those of its file."""
    return is_async_test(
        tuple(f for f in stack if f.code and f.code.co_flags & SUSPENDS) + stack[-1:]
    )


def expects_log(stack: Stack) -> bool:
    """Return whether a function on this stack looks at what is logged."""
    functions = (node for frame in stack for node in ancestry(frame) if isinstance(node, Function))
    return any(not READ_LOGS.isdisjoint(names_in(function)) for function in functions)


def _fate(
    inner: ast.AST, node: ast.AST, catchers: set[str], function: Function | None
) -> bool | None:
    """Return whether a node expects an error from its child, or None if it lets the error pass."""
    if isinstance(node, ast.Call):
        return True if name_of(node) in EXPECT_ERRORS else None
    if isinstance(node, ast.With) and inner in node.body:
        for manager in (item.context_expr for item in reversed(node.items)):
            if name_of(manager) in EXPECT_ERRORS or _is_test_parameter(manager, function):
                return True
            if name_of(manager) == "suppress" and catchers & names_in(manager):
                return False
    if isinstance(node, ast.Try) and inner in node.body:
        for handler in node.handlers:
            if handler.type is None or catchers & names_in(handler.type):
                if isinstance(handler.body[-1], ast.Raise):
                    return None
                return any(map(_is_assertion, (node.body[-1], *node.orelse, *handler.body)))
    if isinstance(node, Function):
        marks = (mark for mark in node.decorator_list if name_of(mark) in ("xfail", "raises"))
        return True if any(catchers & names_in(mark) for mark in marks) else None
    return None


def _is_test_parameter(manager: ast.expr, function: Function | None) -> bool:
    """Return whether a context manager is a parameter that the test's decorators may make raise."""
    if not (isinstance(manager, ast.Name) and function):
        return False
    is_parameter = any(parameter.arg == manager.id for parameter in function.args.args)
    return is_parameter and not EXPECT_ERRORS.isdisjoint(names_in(*function.decorator_list))


def _is_assertion(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(error):
            return name_of(error) == "AssertionError"
        case ast.Expr(call):
            return name_of(call) == "fail" or name_of(call).startswith("assert")
    return isinstance(statement, ast.Assert)
