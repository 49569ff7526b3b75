"""Watching what is written in C, which cannot be changed, from where the project calls it.

`f.close()` is compiled as `hooks.callee(f.close)()`, and `with f:` as `with hooks.manager(f):`.
Only calls by a selected name are, or by a name that the module gives to one.
"""

import ast
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

# A constant that is exchanged for the hooks once compiled, so that no namespace gains a name.
PLACEHOLDER = "<crv hooks>"
# These call a function that they are given. Elsewhere its identity may matter.
TAKE_CALLBACKS = frozenset(
    "Thread Timer start_new_thread submit callback register addCleanup addfinalizer call_soon "  # noqa: SIM905
    "call_soon_threadsafe call_later run_in_executor to_thread raises assertRaises partial".split()
)
COMPILERS = ("jit", "vectorize", "kernel")  # A decorator such as Numba's reads the bytecode.

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Wanted(NamedTuple):
    """`every_method` is for `Class.*` while the class has yet to be imported."""

    names: frozenset[str]
    every_method: bool

    def __or__(self, other: "Wanted") -> "Wanted":
        return Wanted(self.names | other.names, self.every_method or other.every_method)


def rewrite(tree: ast.Module, wanted: Wanted) -> bool:
    """Whether anything has changed."""
    nodes = list(_walk(tree))
    names = _with_aliases(nodes, wanted.names)
    has_managers = wanted.every_method or not wanted.names.isdisjoint(("__enter__", "__exit__"))
    is_changed = False
    for node in nodes:
        if isinstance(node, ast.With) and has_managers:
            for item in node.items:
                item.context_expr, is_changed = _hooked("manager", item.context_expr), True
        elif isinstance(node, ast.Call):
            if _name(node.func) in TAKE_CALLBACKS:
                for position, argument in enumerate(node.args):
                    if _name(argument) in names:
                        node.args[position], is_changed = _hooked("callback", argument), True
                for keyword in node.keywords:
                    if keyword.arg in ("target", "function") and _name(keyword.value) in names:
                        keyword.value, is_changed = _hooked("callback", keyword.value), True
            is_method = wanted.every_method and isinstance(node.func, ast.Attribute)
            if is_method or not names.isdisjoint(_sources(node.func)):
                _keep_line(node)
                node.func, is_changed = _hooked("callee", node.func), True
    return is_changed


def linked(code: CodeType, hooks: object) -> CodeType:
    constants = (
        linked(c, hooks) if isinstance(c, CodeType) else hooks if _is_placeholder(c) else c
        for c in code.co_consts
    )
    return code.replace(co_consts=tuple(constants))


def _is_placeholder(constant: object) -> bool:
    return isinstance(constant, str) and constant == PLACEHOLDER


def _walk(tree: ast.AST) -> Iterator[ast.AST]:
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Function):
            marks = (_name(d.func if isinstance(d, ast.Call) else d) for d in node.decorator_list)
            if any(mark.endswith(COMPILERS) for mark in marks):
                continue
        for field, value in ast.iter_fields(node):
            if field not in ("annotation", "returns", "ctx"):  # An annotation may become text.
                children = value if isinstance(value, list) else [value]
                waiting += [child for child in children if isinstance(child, ast.AST)]


def _name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def _sources(node: ast.AST | None) -> Iterator[str]:
    """The names whose value this expression may have."""
    if isinstance(node, ast.IfExp):
        yield from (*_sources(node.body), *_sources(node.orelse))
    elif isinstance(node, ast.BoolOp | ast.Tuple | ast.List):
        for part in node.values if isinstance(node, ast.BoolOp) else node.elts:
            yield from _sources(part)
    elif isinstance(node, ast.Call) and _name(node.func) == "getattr" and len(node.args) > 1:
        yield str(node.args[1].value) if isinstance(node.args[1], ast.Constant) else "getattr"
    elif name := _name(node):
        yield name


def _with_aliases(nodes: list[ast.AST], names: frozenset[str]) -> set[str]:
    aliases: dict[str, list[str]] = {}
    for alias, source in (pair for node in nodes for pair in _flows(node)):
        aliases.setdefault(source, []).append(alias)
    found, waiting = set[str](), [*names, "getattr"] if names else []
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += aliases.get(name, ())
    return found


def _flows(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Pairs of a name, and one whose value it may be given."""
    pairs: list[tuple[list[str], ast.AST | None]] = []
    if isinstance(node, ast.Assign):
        pairs = [([*_sources(target)], node.value) for target in node.targets]
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
        pairs = [([*_sources(node.target)], node.value)]
    elif isinstance(node, ast.For | ast.comprehension):
        pairs = [([*_sources(node.target)], node.iter)]
    elif isinstance(node, ast.ClassDef):
        pairs = [([node.name], base) for base in node.bases]
    elif isinstance(node, ast.arguments):
        named = zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False)
        keywords = zip(node.kwonlyargs, node.kw_defaults, strict=True)
        pairs = [([parameter.arg], default) for parameter, default in (*named, *keywords)]
    elif isinstance(node, ast.alias) and node.asname:
        yield node.asname, node.name
    for aliases, value in pairs:
        yield from ((alias, source) for source in _sources(value) for alias in aliases)


def _hooked(hook: str, value: ast.expr) -> ast.expr:
    constant = ast.Constant(PLACEHOLDER)
    function = ast.Attribute(constant, hook, ast.Load())
    call = ast.Call(function, [value], [])
    for node in (constant, function, call):
        ast.copy_location(node, value)
    return call


def _keep_line(call: ast.Call) -> None:
    """Python gives a method's call the line of its name, but a hooked call is no method's."""
    method = call.func
    if isinstance(method, ast.Attribute) and method.end_lineno not in (None, call.lineno):
        call.lineno = method.end_lineno or call.lineno
        call.col_offset = max((method.end_col_offset or 0) - len(method.attr.encode()), 0)
