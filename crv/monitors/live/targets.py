"""Resolves selectors to the functions and methods of the running program."""

import _thread
import builtins
import inspect
import sys
from functools import cache
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from crv.model import SpecError, suggestion
from crv.monitors.selectors import ALL, CONTEXT_METHODS, Selector, is_public

CONSTRUCTOR = "__init__"
# These are functions in some versions of Python, but people think of them as classes.
FACTORIES = {"threading.Lock": _thread.LockType, "threading.RLock": vars(_thread)["RLock"]}
# A call of these depends on its frame, which a watched call does not have.
FRAMED = (dir, globals, locals, super, vars)

_module_name = cache(inspect.getmodulename)


class Method(NamedTuple):
    """Identifies a method or constructor, which is watched on every instance of `owner`."""

    owner: type
    name: str


class Function(NamedTuple):
    """Identifies a function or static method, which has no receiver."""

    function: Any
    name: str


Target = Method | Function


class NotImported(Exception):
    """Signals that a selector's module has not been imported yet."""


class Undefined(SpecError):
    """Signals that a selector's name is missing, though a module still loading may define it."""


def resolve(selector: Selector, may_import: bool, is_early: bool = False) -> list[Target]:
    """Return the functions and methods that a selector names.

    Its module is imported only with `may_import`, since an early import could change the program's
    behaviour. `is_early` says that the module is still loading.
    """
    parts = selector.text.split(".")
    if hasattr(builtins, parts[0]) and parts[0] not in sys.modules:
        parts.insert(0, "builtins")
    if may_import:
        _import(selector, parts)
    main = main_name()
    known = ".".join(parts)
    while known and not (known == main or sys.modules.get(known)):
        known = known.rpartition(".")[0]
    if not known:
        if may_import:
            raise _nothing(selector, f"there is no module '{parts[0]}'")
        raise NotImported
    owner: Any = None
    found: Any = sys.modules.get(known) or sys.modules["__main__"]
    for position in range(known.count(".") + 1, len(parts)):
        prefix, name = ".".join(parts[:position]), parts[position]
        owner = FACTORIES.get(prefix, found)
        if name == ALL:
            return _all_of(selector, owner)
        # A module's __getattr__ may import more.
        is_lazy = isinstance(owner, ModuleType) and name not in vars(owner) and not may_import
        if is_lazy and not {"__path__", "__getattr__"}.isdisjoint(vars(owner)):
            raise NotImported
        if (found := getattr(owner, name, None)) is None:
            # A guess at the spelling is too slow for what is tried at every call.
            hint = "" if is_early else suggestion(name, dir(owner))
            raise _nothing(selector, f"{prefix} has no '{name}'{hint}", Undefined)
    if not callable(found):
        is_module = isinstance(found, ModuleType)
        raise _nothing(selector, "it is a module" if is_module else "it cannot be called")
    if any(found is framed for framed in FRAMED):
        raise SpecError(f"'{selector.text}' cannot be watched", selector.path, selector.line)
    if _is_operator(owner, parts[-1]):
        message = (
            f"the selector '{selector.text}' cannot be watched: operators, loops and built-in "
            "functions reach the special methods of a type written in C unseen; select a named "
            "method, or a class written in Python"
        )
        raise SpecError(message, selector.path, selector.line)
    if isinstance(found, type):
        return [Method(found, CONSTRUCTOR)]
    return [_member(owner, parts[-1]) if isinstance(owner, type) else Function(found, parts[-1])]


def implementation(owner: type, name: str) -> FunctionType | None:
    """Return the Python function that implements a class's method, or None if there is none."""
    found = class_attribute(owner, name)
    found = found.__func__ if isinstance(found, classmethod) else found
    return found if type(found) is FunctionType else None


def main_name() -> str | None:
    """Return the name that the main module would have if it were imported."""
    main = sys.modules.get("__main__")
    if spec := getattr(main, "__spec__", None):
        return str(spec.name)
    return _module_name(getattr(main, "__file__", None) or "")


def class_attribute(owner: type, name: str) -> object:
    """Return what a class defines or inherits under a name, unbound, or None."""
    for base in owner.__mro__:
        if name in (members := vars(base)):
            return members[name]
    return None


def _import(selector: Selector, parts: list[str]) -> None:
    if parts[0] == main_name():
        return
    import pkgutil

    try:
        pkgutil.resolve_name(".".join(part for part in parts if part != ALL))
    except (AttributeError, ValueError):
        pass  # The walk through its names says what is missing.
    except (Exception, SystemExit) as error:
        if not (isinstance(error, ModuleNotFoundError) and error.name == parts[0]):
            raise _nothing(selector, f"its module cannot be imported: {error!r}") from None


def _all_of(selector: Selector, owner: object) -> list[Target]:
    """Return the public methods of a class, for a `Class.*` selector."""
    if not isinstance(owner, type):
        raise _nothing(selector, f"{selector.owner} is not a class")
    members = {name: m for base in owner.__mro__[-2::-1] for name, m in vars(base).items()}
    targets = [
        _member(owner, name)
        for name, member in members.items()
        if is_public(name)
        and not isinstance(member, type)
        and (callable(member) or isinstance(member, classmethod))
    ]
    if not targets:
        raise _nothing(selector, f"{selector.owner} has no public method")
    return targets


def _is_operator(owner: object, name: str) -> bool:
    """Return whether this is a special method in C, which only the interpreter calls."""
    is_special = name.startswith("__") and name.endswith("__")
    if not (isinstance(owner, type) and is_special) or name in (CONSTRUCTOR, *CONTEXT_METHODS):
        return False
    return not isinstance(getattr(owner, name), FunctionType | MethodType)


def _member(owner: type, name: str) -> Target:
    member = class_attribute(owner, name)
    if isinstance(member, staticmethod | BuiltinFunctionType):
        return Function(getattr(owner, name), name)
    return Method(owner, name)


def _nothing(selector: Selector, reason: str, kind: type[SpecError] = SpecError) -> SpecError:
    message = f"the selector '{selector.text}' names nothing to watch: {reason}"
    return kind(message, selector.path, selector.line)
