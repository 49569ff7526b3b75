"""Finds the loops in a syntax tree that two bundled properties watch."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

Loop = ast.For | ast.comprehension

_CONSUMERS = ("enumerate", "filter", "iter", "map", "zip")
_DICTIONARIES = ("dict", "OrderedDict", "update")
_KEY_READERS = frozenset(
    "enumerate extend filter frozenset iter join len list map max min reversed set sorted sum "  # noqa: SIM905
    "tuple zip".split()
)
_REFERENCES = (ast.Name, ast.Attribute, ast.Subscript, ast.BoolOp)
_RUNS_CODE = (ast.Call, ast.Delete, ast.Await, ast.Yield, ast.YieldFrom, ast.Slice)


def iterables(node: ast.AST) -> Iterator[tuple[Loop, int | None]]:
    """Yield a node's loops over what may be a shared list, if their bodies could shorten it.

    Each comes with the list's position among the arguments of one of _CONSUMERS, or None.
    """
    loops: Sequence[Loop]
    if isinstance(node, ast.For):
        loops, body = [node], list[ast.AST](node.body)
    elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
        # An ORM may read a generator's bytecode, which has all of its loops but the first.
        loops = node.generators[: 1 if isinstance(node, ast.GeneratorExp) else None]
        loops = [loop for loop in loops if not loop.is_async]
        body = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        body += (test for loop in loops for test in loop.ifs)
    else:
        return
    if not any(isinstance(part, _RUNS_CODE) for top in body for part in ast.walk(top)):
        return
    for loop in loops:
        match loop.iter:
            case ast.Call(ast.Name("iter"), [_, _, *_]):  # A function and its sentinel.
                pass
            case ast.Call(ast.Name(name), args) if name in _CONSUMERS:
                iterated = range(name in ("filter", "map"), 1 if name == "enumerate" else len(args))
                shared = [n for n in iterated[: len(args)] if isinstance(args[n], _REFERENCES)]
                yield from ((loop, position) for position in shared)
            case ast.Call(ast.Attribute(attr=name), []) if name in ("items", "keys", "values"):
                pass
            case ast.Call(ast.Name(name)) if name in ("range", "sorted", "list", "reversed"):
                pass
            case source if isinstance(source, (*_REFERENCES, ast.Call)):
                yield loop, None


def overwriting_stores(nodes: Sequence[ast.AST]) -> Iterator[tuple[Loop, ast.expr, str]]:
    """Yield the loops over pairs that store something under a key, whatever was there.

    Each comes with the node that has the key, and its field. In a list, the key is first.
    """
    for node in nodes:
        match node:
            case ast.DictComp(key, value, [loop]) if _stores_groups(loop, key, value):
                yield loop, node, "key"
            case ast.Call(
                ast.Name(name) | ast.Attribute(attr=name),
                [
                    ast.GeneratorExp(ast.Tuple([key, value]) as pair, [loop])
                    | ast.ListComp(ast.Tuple([key, value]) as pair, [loop])
                ],
            ) if name in _DICTIONARIES and _stores_groups(loop, key, value):
                yield loop, pair, "elts"
            case ast.For(body=body) if _reads_group(node, body):
                for store, field in islice(_overwrites(body, node), 1):
                    yield node, store, field


def group_dictionaries(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """Yield the calls that make a dictionary straight from what may be a `groupby`."""
    for node in nodes:
        match node:
            case ast.Call(
                ast.Name("dict" | "OrderedDict") | ast.Attribute(attr="OrderedDict"),
                [ast.Call() | ast.Name()],
            ):
                yield node


def is_for_keys(call: ast.Call, tree: ast.AST) -> bool:
    """Return whether a call's dictionary, or the variable that gets it, is read only for keys."""
    scope = tree
    for node in ast.walk(tree):  # Outer functions come first.
        if isinstance(
            node, ast.FunctionDef | ast.AsyncFunctionDef
        ) and node.lineno <= call.lineno <= (node.end_lineno or 0):
            scope = node
    parts, uses = list(ast.walk(scope)), list[ast.AST]([call])
    for node in parts:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                value is call
            ):
                names = (part for part in parts if isinstance(part, ast.Name) and part.id == name)
                uses = [part for part in names if isinstance(part.ctx, ast.Load)] or uses
    return {operand for node in parts for operand in _read_for_keys(node)}.issuperset(uses)


def _read_for_keys(node: ast.AST) -> Sequence[ast.AST]:
    """Return the operands of which a node would read only the keys, were they dictionaries."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args) if name in _KEY_READERS:
            return args
        case (
            ast.Attribute(operand, "keys")
            | ast.Starred(operand)
            | ast.YieldFrom(operand)
            | ast.For(iter=operand)
            | ast.comprehension(iter=operand)
            | ast.Compare(_, [ast.In() | ast.NotIn()], [operand])
        ):
            return [operand]
    return ()


def _stores_groups(loop: ast.comprehension, key: ast.expr, value: ast.expr) -> bool:
    is_plain = not loop.is_async and all(_heeds_only_key(test, loop) for test in loop.ifs)
    return is_plain and _is_key(key, loop) and _reads_group(loop, [value])


def _heeds_only_key(test: ast.expr, loop: Loop) -> bool:
    """Return whether a condition reads none of a loop's variables but its key.

    One that does may choose among the groups of a key on purpose.
    """
    return _names([test]).isdisjoint(_assigned(loop) - _key_names(loop))


def _names(code: Sequence[ast.AST]) -> set[str]:
    return {part.id for top in code for part in ast.walk(top) if isinstance(part, ast.Name)}


def _assigned(loop: Loop) -> set[str]:
    names = (part for part in ast.walk(loop) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _key_names(loop: Loop) -> set[str]:
    match loop.target:
        case ast.Tuple([key, _]):
            return _names([key])
    return set()


def _reads_group(loop: Loop, code: Sequence[ast.AST]) -> bool:
    """Return whether some code uses a loop's group. If it does not, only the keys matter."""
    match loop.target:
        case ast.Tuple([_, ast.Name(group)]):
            return group in _names(code)
    return True


def _is_key(value: ast.expr, loop: Loop) -> bool:
    """Return whether an expression depends on a loop's key."""
    is_value = not any(
        isinstance(part, ast.Slice | ast.Starred) for part in (value, *getattr(value, "elts", ()))
    )
    return is_value and not _names([value]).isdisjoint(_key_names(loop))


def _overwrites(statements: list[ast.stmt], loop: ast.For) -> Iterator[tuple[ast.expr, str]]:
    """Yield each store under the key in a result that the loop neither reads nor renews."""
    for statement in statements:
        match statement:
            case ast.If(test, body, orelse) if _heeds_only_key(test, loop):
                yield from _overwrites([*body, *orelse], loop)
            case ast.Assign([ast.Subscript(result, key) as store]):
                if _is_key(key, loop) and _is_only_written(result, loop):
                    yield store, "slice"
            case ast.Expr(ast.Call(ast.Attribute(result, "update"), [ast.Dict([key]) as pair])):
                if key and _is_key(key, loop) and _is_only_written(result, loop):
                    yield pair, "keys"


def _is_only_written(result: ast.expr, loop: ast.For) -> bool:
    spelling = ast.unparse(result)
    alike = (part for part in ast.walk(loop) if type(part) is type(result))
    is_renewed = not _names([result]).isdisjoint(_assigned(loop) - _key_names(loop))
    return not is_renewed and sum(ast.unparse(part) == spelling for part in alike) == 1
