"""Finds the syntax that a frame is running, for the rules that decide whom to blame."""

import ast
import dis
import warnings
from functools import lru_cache
from itertools import islice

from crv.monitors.calls import Frame
from crv.monitors.live.project import files

Function = ast.FunctionDef | ast.AsyncFunctionDef

ITERATING_INSTRUCTIONS = frozenset(
    "GET_ITER FOR_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND CONTAINS_OP "  # noqa: SIM905
    "GET_YIELD_FROM_ITER SEND".split()
)
ITERATING_CALLS = frozenset(
    "all any dict enumerate extend filter islice iter join list map max min next reader set sorted "  # noqa: SIM905
    "sum tuple zip DictReader".split()
)


@lru_cache(maxsize=1024)
def ancestry(frame: Frame) -> list[ast.AST]:
    """Return the nodes around a frame's instruction, from the innermost up to the module.

    The list is empty if the source cannot be read.
    """
    if frame.code is None or (tree := _parsed(frame.code.co_filename)) is None:
        return []
    _, line, _, column = next(islice(frame.code.co_positions(), frame.offset // 2, None))
    end = (line or frame.code.co_firstlineno, column or 0)
    path: list[ast.AST] = [tree]
    while inner := next((n for n in _children(path[-1]) if _spans(n, end)), None):
        path.append(inner)
        if isinstance(inner, ast.Call) and (inner.end_lineno, inner.end_col_offset) == end:
            break
    return path[::-1]


def is_iterating(frame: Frame) -> bool:
    """Return whether a frame's instruction goes over an iterable, or is a call that does."""
    instructions = dis.get_instructions(frame.code) if frame.code else ()
    operation = [one.opname for one in instructions if one.offset <= frame.offset][-1:]
    if operation in (["CALL"], ["PRECALL"], ["CALL_KW"]):
        return any(name_of(node) in ITERATING_CALLS for node in ancestry(frame)[:1])
    return not ITERATING_INSTRUCTIONS.isdisjoint(operation)


def name_of(node: ast.AST | None) -> str:
    """Return the last name in a name, an attribute or a call of one, and otherwise nothing."""
    node = node.func if isinstance(node, ast.Call) else node
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def names_in(*nodes: ast.AST) -> set[str]:
    return {name_of(part) for node in nodes for part in ast.walk(node)}


@lru_cache(maxsize=64)
def _parsed(path: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(files.get_data(path))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


def _children(node: ast.AST) -> list[ast.AST]:
    """Return a node's children, looking through those that have no position, as a `withitem`."""
    found: list[ast.AST] = []
    for child in ast.iter_child_nodes(node):
        found += [child] if hasattr(child, "lineno") else _children(child)
    return found


def _spans(node: ast.AST, position: tuple[int, int]) -> bool:
    where = vars(node)
    start = (where["lineno"], where["col_offset"])
    return bool(start < position <= (where["end_lineno"], where["end_col_offset"]))
