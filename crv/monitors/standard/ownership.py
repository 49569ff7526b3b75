"""Decides from the source which frame of a stack is to close what the innermost has opened."""

import ast
from collections.abc import Iterator
from enum import Enum, auto

from crv.monitors.calls import Frame, Stack
from crv.monitors.standard.source import Function, ancestry, name_of

CLOSERS = frozenset(
    "close aclose __exit__ __aexit__ cleanup shutdown stop disconnect terminate join".split()  # noqa: SIM905
)
# These return what they are given, or something that closes it. So does a class, by its capital.
WRAPPERS = frozenset(("cast", "closing", "cls", "wrap", "wrap_socket"))


class Fate(Enum):
    """What a function does with the resource that one of its calls gives."""

    KEPT = auto()
    RETURNED = auto()
    STORED = auto()  # In `self`, whose class can close it.


def owner(stack: Stack) -> Frame:
    """Return the innermost frame that does not hand the resource on to its caller."""
    holder = None  # The class that has stored it, whose methods all act for their caller.
    for frame in stack[:-1]:
        if holder and frame.function.startswith(holder):
            continue
        if (fate := _fate(frame, frame is stack[0])) is Fate.KEPT:
            return frame
        holder = f"{frame.function.rpartition('.')[0]}." if fate is Fate.STORED else None
    return stack[-1]


def _fate(frame: Frame, is_innermost: bool) -> Fate:
    path = ancestry(frame)
    if not (path and isinstance(call := path[0], ast.Call)):
        return Fate.KEPT
    scope = next((node for node in path if isinstance(node, Function | ast.Lambda)), None)
    if isinstance(scope, ast.Lambda):
        return Fate.RETURNED if call in _parts(scope.body) else Fate.KEPT
    if scope is None:
        return Fate.KEPT
    if name_of(call) == "__init__":
        return Fate.STORED
    parent = path[path.index(scope) + 1]
    methods = parent.body if isinstance(parent, ast.ClassDef) else []
    can_close = any(isinstance(method, Function) and method.name in CLOSERS for method in methods)
    names: set[str] = set()
    if is_innermost and isinstance(call.func, ast.Attribute) and call.func.attr == "start":
        # A thread or a process is the receiver of this call, and not its result.
        holders = _holders(call.func.value, path)
        if can_close and any(map(_is_of_self, holders)):
            return Fate.STORED
        names = {holder.id for holder in holders if isinstance(holder, ast.Name)}
        if any(parameter.arg in names for parameter in scope.args.args):
            return Fate.STORED if "self" in names else Fate.RETURNED
    statements = [node for node in ast.walk(scope) if isinstance(node, ast.stmt)]
    for statement in sorted(statements, key=lambda node: node.lineno):
        value = getattr(statement, "value", None)
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(collection, "append" | "add"), [item])):
                value, targets = item, [collection]
        parts = list(_parts(value.value if isinstance(value, ast.Yield) else value))
        if call not in parts and names.isdisjoint(p.id for p in parts if isinstance(p, ast.Name)):
            continue
        # A context manager or a fixture is to close what it yields.
        is_yielded = isinstance(value, ast.Yield) and not scope.decorator_list
        if isinstance(statement, ast.Return) or is_yielded:
            return Fate.RETURNED
        for target in (part for whole in targets for part in _parts(whole)):
            if isinstance(target, ast.Name):
                names.add(target.id)
            elif can_close and _is_of_self(target):
                return Fate.STORED
    return Fate.KEPT


def _holders(receiver: ast.expr, path: list[ast.AST]) -> list[ast.expr]:
    """Return a call's receiver, and the collection from which an enclosing loop takes it."""
    loops = (node for node in path if isinstance(node, ast.For))
    return [receiver, *(loop.iter for loop in loops if name_of(loop.target) == name_of(receiver))]


def _is_of_self(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name) and node.id == "self"


def _parts(value: ast.AST | None) -> Iterator[ast.AST]:
    """Yield an expression, and those within it whose values it passes on."""
    if value is None:
        return
    yield value
    inner: list[ast.expr] = []
    match value:
        case ast.Tuple(inner) | ast.List(inner) | ast.BoolOp(_, inner) | ast.Dict(_, inner):
            pass
        case ast.IfExp(_, first, second):
            inner = [first, second]
        case ast.Await(only) | ast.Starred(only) | ast.NamedExpr(_, only) | ast.ListComp(only):
            inner = [only]
        case ast.YieldFrom(only):
            inner = [only]
        case ast.Call(_, args, keywords):
            if name_of(value) in WRAPPERS or name_of(value).lstrip("_")[:1].isupper():
                inner = [*args, *(keyword.value for keyword in keywords)]
    for part in inner:
        yield from _parts(part)
