"""Rewrites the project's calls of C functions, which cannot be instrumented themselves.

`f.close()` is compiled as `hooks.callee(f.close)()`, and `with f:` as `with hooks.manager(f):`.
Only calls by a selected name, or by an alias of one, are rewritten. Some bundled properties
have hooks in loops, `async with` statements and `except` clauses too.
"""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import is_, or_
from types import CodeType
from typing import NamedTuple

from crv.monitors.live.loops import group_dictionaries, is_for_keys, iterables, overwriting_stores

# A constant that is exchanged for the hooks once compiled, so that no namespace gains a name.
PLACEHOLDER = "<crv hooks>"
COMPUTED = "<computed>"  # Stands for the name in a `getattr` that does not spell it out.
# What has one of these names may call a method that it is given.
TAKE_CALLBACKS = frozenset(
    "Thread Timer start_new_thread submit callback register addCleanup addfinalizer call_soon "  # noqa: SIM905
    "call_soon_threadsafe call_later run_in_executor to_thread raises assertRaises partial "
    "map imap imap_unordered starmap apply apply_async map_async".split()
)
# The statements that bundled properties watch, each named by the method that such a property has.
LOOPS, GROUPS, LOCKS, CATCHES = STATEMENTS = ("on_loop", "on_groups", "entered", "on_caught")
KEYWORDS = {
    LOOPS: ["for"],
    GROUPS: ["for", "groupby"],
    LOCKS: ["with"],
    CATCHES: ["except", "with"],
}
SHORTEST_WORD = 3  # Characters.
VALUE_ERRORS = ("ValueError", "Exception", "BaseException")
COMPILERS = ("jit", "vectorize", "kernel", "compile")  # Such a decorator may read the bytecode.
# Leaves only the words of a source, and its line breaks.
WORDS = bytes(b if chr(b).isalnum() or b in b"_\r\n" else ord(" ") for b in range(128)) + b" " * 128

Function = ast.FunctionDef | ast.AsyncFunctionDef


class WantedNames(NamedTuple):
    """Lists the names whose calls must be rewritten.

    `bare` has those of `names` that matter even in a call with no arguments, or only trivial ones.
    `every_method` is set while the class of a `Class.*` selector is not yet imported. `handed` has
    the names that are watched when passed as callbacks, whether written in C or in Python.
    `statements` has those of STATEMENTS that are watched.
    """

    names: frozenset[str]
    bare: frozenset[str]
    every_method: bool
    handed: frozenset[str]
    statements: frozenset[str]

    def __or__(self, other: "WantedNames") -> "WantedNames":
        return WantedNames(*map(or_, self, other))

    @property
    def has_managers(self) -> bool:
        is_selected = self.every_method or not self.names.isdisjoint(("__enter__", "__exit__"))
        return is_selected or not self.statements.isdisjoint((LOCKS, CATCHES))


class Rewriter:
    """Inserts hooks in a module's syntax tree, skipping statements that have no wanted name."""

    def __init__(self, source: bytes, wanted: WantedNames) -> None:
        self._wanted = wanted
        self._words = [line.split() for line in source.translate(WORDS).splitlines()]
        self._names = {*wanted.names, COMPUTED} if wanted.names else set()
        self._lines = self._mentions()
        self._has_groups = GROUPS in wanted.statements and b"groupby" in source
        self._dictionary_lines: set[int] = set()  # Of the dictionaries whose groups may be read.

    @property
    def has_work(self) -> bool:
        return bool(self._lines)

    def analyse(self, tree: ast.Module) -> None:
        """Note what the tree shows only as it was written, before pytest rewrites assertions."""
        calls = group_dictionaries(ast.walk(tree)) if self._has_groups else ()
        self._dictionary_lines = {call.lineno for call in calls if not is_for_keys(call, tree)}

    def rewrite(self, tree: ast.Module) -> None:
        nodes = list(_walk(tree, self._lines))
        while (names := _with_aliases(nodes, self._names)) != self._names:
            self._names = names
            if (lines := self._mentions()) != self._lines:
                self._lines, nodes = lines, list(_walk(tree, lines))
        statements = self._wanted.statements
        if self._has_groups:
            _hook_groups(nodes, self._dictionary_lines)
        if LOOPS in statements:
            for node in nodes:
                _hook_loop(node)
        handed, has_managers = names | self._wanted.handed, self._wanted.has_managers
        bare = names - (self._wanted.names - self._wanted.bare)
        for node in nodes:
            if isinstance(node, ast.With) and has_managers:
                for item in node.items:
                    item.context_expr = _hooked("manager", item.context_expr)
            elif isinstance(node, ast.AsyncWith) and LOCKS in statements:
                for item in node.items:
                    item.context_expr = _hooked("async_manager", item.context_expr)
            elif isinstance(node, ast.ExceptHandler) and CATCHES in statements:
                _hook_handler(node)
            elif isinstance(node, ast.Call):
                given = (*node.args, *(keyword.value for keyword in node.keywords))
                is_method = self._wanted.every_method and isinstance(node.func, ast.Attribute)
                watched = bare if all(map(_is_trivial, given)) else names
                if _name(node.func) in TAKE_CALLBACKS and not handed.isdisjoint(map(_name, given)):
                    _keep_line(node)
                    node.func = call = _hooked("handing", node.func)
                    call.args += node.args
                    call.keywords, node.args, node.keywords = node.keywords, [], []
                    ast.copy_location(call, node)
                elif is_method or not watched.isdisjoint(_sources(node.func)):
                    _keep_line(node)
                    node.func = _hooked("callee", node.func)

    def _mentions(self) -> list[int]:
        """Return the numbers of the lines that have a wanted name."""
        if self._wanted.every_method or not all(map(str.isascii, self._names)):
            return list(range(1, len(self._words) + 1))
        names = (*self._names, *TAKE_CALLBACKS, *["with"] * self._wanted.has_managers)
        names += tuple(word for kind in self._wanted.statements for word in KEYWORDS[kind])
        names += ("getattr",) * bool(self._names)
        words = set(map(str.encode, names))
        return [number for number, line in enumerate(self._words, 1) if not words.isdisjoint(line)]


def linked(code: CodeType, hooks: object) -> CodeType:
    """Return the code with each placeholder constant replaced by `hooks`."""
    constants = [
        linked(c, hooks)
        if type(c) is CodeType
        else hooks
        if type(c) is str and c == PLACEHOLDER
        else c
        for c in code.co_consts
    ]
    is_same = all(map(is_, constants, code.co_consts))
    return code if is_same else code.replace(co_consts=tuple(constants))


def _walk(tree: ast.AST, lines: list[int]) -> Iterator[ast.AST]:
    """Yield the nodes that may be rewritten, skipping statements that span none of `lines`."""
    waiting: list[object] = [tree]
    while waiting:
        node = waiting.pop()
        if not isinstance(node, ast.AST) or isinstance(node, ast.Name | ast.Constant):
            continue
        if isinstance(node, ast.stmt):
            decorators = getattr(node, "decorator_list", ())
            first = decorators[0].lineno if decorators else node.lineno
            if bisect_left(lines, first) == bisect_right(lines, node.end_lineno or node.lineno):
                continue
            marks = (_name(d.func if isinstance(d, ast.Call) else d) for d in decorators)
            if isinstance(node, Function) and any(mark.endswith(COMPILERS) for mark in marks):
                continue
        yield node
        for field in node._fields:
            if field not in ("annotation", "returns", "ctx"):  # An annotation may become text.
                value = getattr(node, field, None)
                waiting += value if isinstance(value, list) else (value,)


def _name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def _is_trivial(argument: ast.AST) -> bool:
    """Return whether an argument is a literal with no word in it, as no argument filter takes."""
    return isinstance(argument, ast.Constant) and not (
        isinstance(argument.value, str) and len(argument.value) >= SHORTEST_WORD
    )


def _sources(node: ast.AST | None) -> Iterator[str]:
    """Yield the names whose value this expression may have."""
    if isinstance(node, ast.IfExp):
        yield from (*_sources(node.body), *_sources(node.orelse))
    elif isinstance(node, ast.BoolOp | ast.Tuple | ast.List):
        for part in node.values if isinstance(node, ast.BoolOp) else node.elts:
            yield from _sources(part)
    elif isinstance(node, ast.Call) and _name(node.func) == "getattr" and len(node.args) > 1:
        yield str(node.args[1].value) if isinstance(node.args[1], ast.Constant) else COMPUTED
    elif name := _name(node):
        yield name


def _with_aliases(nodes: list[ast.AST], names: set[str]) -> set[str]:
    """Return the names, together with every name that may be assigned the value of one."""
    aliases: dict[str, list[str]] = {}
    for alias, source in (pair for node in nodes for pair in _flows(node)):
        aliases.setdefault(source, []).append(alias)
    found, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += aliases.get(name, ())
    return found


def _flows(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield (alias, source) for each assignment of one name to another that this node makes."""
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


def _hook(name: str, place: ast.AST) -> ast.Attribute:
    constant = ast.copy_location(ast.Constant(PLACEHOLDER), place)
    return ast.copy_location(ast.Attribute(constant, name, ast.Load()), place)


def _hooked(hook: str, value: ast.expr, *constants: int) -> ast.Call:
    more = [ast.copy_location(ast.Constant(constant), value) for constant in constants]
    return ast.copy_location(ast.Call(_hook(hook, value), [value, *more], []), value)


def _hook_groups(nodes: list[ast.AST], dictionary_lines: set[int]) -> None:
    """Hook what may be a `groupby` whose groups are stored under their keys, and those keys."""
    for number, (loop, store, field) in enumerate(list(overwriting_stores(nodes)), 1):
        loop.iter = _hooked("grouping", loop.iter, number)
        if isinstance(keys := getattr(store, field), list):
            keys[0] = _hooked("storing", keys[0], number)
        else:
            setattr(store, field, _hooked("storing", keys, number))
    for call in group_dictionaries(nodes):
        if not dictionary_lines.isdisjoint(range(call.lineno, (call.end_lineno or 0) + 1)):
            call.args[0] = _hooked("grouping", call.args[0])


def _hook_handler(handler: ast.ExceptHandler) -> None:
    """Start an `except` clause with a hook, if it may catch a ValueError."""
    if handler.type is None or any(name in VALUE_ERRORS for name in _sources(handler.type)):
        # The clause may be running at the recursion limit, where no call has room.
        hook = ast.Expr(ast.Call(_hook("caught", handler), [], []))
        excuse = ast.ExceptHandler(_hook("overflow", handler), None, [ast.Pass()])
        guarded = ast.Try([hook], [excuse], [], [])
        for node in ast.walk(guarded):
            vars(node).update(lineno=handler.lineno, end_lineno=handler.lineno)
            vars(node).update(col_offset=0, end_col_offset=0)
        handler.body.insert(0, guarded)


def _hook_loop(node: ast.AST) -> None:
    """Hook what a loop goes over, if that may be a list that its body changes."""
    for loop, position in iterables(node):
        if position is None:
            loop.iter = _hooked("looping", loop.iter, loop.iter.lineno)
        elif isinstance(call := loop.iter, ast.Call):
            call.args[position] = hook = _hooked("looping", call.args[position], call.lineno)
            hook.args.append(call.func)


def _keep_line(call: ast.Call) -> None:
    """Move a method call to the line of the method's name, where Python reports it unhooked."""
    method = call.func
    if isinstance(method, ast.Attribute) and method.end_lineno not in (None, call.lineno):
        call.lineno = method.end_lineno or call.lineno
        call.col_offset = max((method.end_col_offset or 0) - len(method.attr.encode()), 0)
