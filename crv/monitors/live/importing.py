"""Rewrites the project's modules as they load, and resolves selectors once their modules have."""

import _thread
import ast
import gc
import marshal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from operator import or_
from types import CodeType, FunctionType, ModuleType
from typing import Any

from crv.monitors.definition import nested_code
from crv.monitors.live import hooks, loops, rewriting
from crv.monitors.live.events import this_thread
from crv.monitors.live.project import files
from crv.monitors.live.rewriting import Rewriter, WantedNames, linked
from crv.monitors.live.stand_ins import StandIn

PYTEST_LOADER = "AssertionRewritingHook"
_exec_module = SourceFileLoader.exec_module
_EDITION = (
    *(MAGIC_NUMBER, sys.flags.optimize),
    *(files.path_stats(str(module.__file__)) for module in (rewriting, loops)),
)
# For each file that has been given the hooks it needs: its source and loader, and the results.
_rewritten: dict[str, tuple[bytes, Any, list[CodeType]]] = {}


class WrappingFinder:
    """Asks the other import finders, and wraps the loader of a module that is watched."""

    def __init__(self) -> None:
        self._seeking: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (key := (_thread.get_ident(), name)) in self._seeking:  # Another finder asks us back.
            return None
        self._seeking.add(key)
        try:
            others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        finally:
            self._seeking.discard(key)
        if spec and hasattr(spec.loader, "exec_module"):
            origin = spec.origin if spec.has_location else None
            source = origin if origin and origin.endswith(".py") else None
            owners = [s for s in hooks.observers if source and s.project.owns(source, name)]
            if owners or any(observer.catalogue.awaits(name) for observer in hooks.observers):
                loader: Any = RewritingLoader(spec.loader, name, source if owners else None)
                spec.loader = loader
        return spec


class RewritingLoader(StandIn):
    """Wraps a module's loader, to rewrite its code and resolve the selectors that wait for it.

    `source` is the module's path if it belongs to the project, and otherwise None.
    """

    def __init__(self, loader: Any, name: str, source: str | None) -> None:
        self._loader = loader
        self._name = name
        self._source = source

    def _original(self) -> Any:
        return self._loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._loader)

    def get_code(self, name: str) -> Any:
        """Return the rewritten code of a module that `python -m` runs."""
        for observer in hooks.observers:
            if observer.catalogue.awaits(self._name):
                observer.unfinished.append(self._name)
        return self._rewritten() or self._loader.get_code(name)

    def exec_module(self, module: ModuleType) -> None:
        for holder, name in ((module, "__loader__"), (module.__spec__, "loader")):
            if getattr(holder, name, None) is self:
                setattr(holder, name, self._loader)
        waiting = [s for s in hooks.observers if s.catalogue.awaits(self._name)]
        for observer in waiting:
            observer.unfinished.append(self._name)
        this_thread.imports += 1
        try:
            if code := self._rewritten():
                exec(code, vars(module))
            elif type(self._loader) is SourceFileLoader:
                _exec_module(self._loader, module)
            else:
                self._loader.exec_module(module)
        finally:
            this_thread.imports -= 1
            for observer in waiting:
                with suppress(ValueError):
                    observer.unfinished.remove(self._name)
        for observer in waiting:
            try:
                observer.catalogue.resolve(observer.unfinished)
            except Exception as error:  # A test may have mocked what we use.
                observer.events.dispatcher.note_miss("crv", error)

    # Warnings pass over the frames of Python's import system, which they know by these words.
    exec_module.__code__ = exec_module.__code__.replace(co_filename="<crv importlib._bootstrap>")

    def _rewritten(self) -> CodeType | None:
        return rewritten(self._source, self._name, self._loader) if self._source else None


class ExecModuleHook:
    """Replaces `SourceFileLoader.exec_module`, since `spec_from_file_location` asks no finder."""

    def __get__(self, loader: Any, owner: type | None = None) -> Any:
        path = str(loader.path) if type(loader) is SourceFileLoader else ""
        if path.endswith(".py") and any(s.project.owns(path, loader.name) for s in hooks.observers):
            return RewritingLoader(loader, loader.name, path).exec_module
        return _exec_module.__get__(loader, owner)


_finder, _by_path = WrappingFinder(), ExecModuleHook()


def install() -> None:
    """Install the import hooks, or move them back in front of any installed since."""
    remove()
    sys.meta_path.insert(0, _finder)
    if "exec_module" not in vars(SourceFileLoader):
        SourceFileLoader.exec_module = _by_path  # type: ignore[assignment, method-assign]


def remove() -> None:
    with suppress(ValueError):
        sys.meta_path.remove(_finder)
    if vars(SourceFileLoader).get("exec_module") is _by_path:
        del SourceFileLoader.exec_module


def rewritten(path: str, name: str, loader: Any) -> CodeType | None:
    """Return a module's rewritten code, from the cache if possible.

    None means that the module is left to its own loader, which also reports any mistake in it.
    """
    if not hooks.observers:
        return None
    if type(loader) is not SourceFileLoader and type(loader).__name__ != PYTEST_LOADER:
        for observer in hooks.observers:
            observer.blind_spots.add_module(name, loader)
        return None
    wanted = reduce(or_, (observer.catalogue.wanted for observer in hooks.observers))
    try:
        source = files.get_data(path)
        names = [part if isinstance(part, bool) else sorted(part) for part in wanted]
        facts = (_EDITION, path, names, _pytest_settings(loader))
        digest = source_hash(repr(facts).encode() + source)
        cache = cache_from_source(path, optimization="crv")
        with suppress(OSError, ValueError, EOFError):
            if (kept := files.get_data(cache)).startswith(digest):
                return _registered(marshal.loads(kept[len(digest) :]), path, source, loader)
        code = _compiled(source, path, loader, wanted)
        if name != "__main__" and not sys.dont_write_bytecode:
            files.set_data(cache, digest + marshal.dumps(code))
    except Exception:  # The module may have a mistake, or a test may have mocked what we use.
        return None
    return _registered(code, path, source, loader)


def _registered(code: CodeType | None, path: str, source: bytes, loader: Any) -> CodeType | None:
    """Link a module's code, and remember what it was made from."""
    if path not in _rewritten or _rewritten[path][0] != source:
        _rewritten[path] = (source, loader, [])
    if code:
        _rewritten[path][2].append(code := linked(code, hooks.HOOKS))
    return code


def restore_plain(function: FunctionType, code: CodeType) -> bool:
    """Take the hooks out of a function, whose code is given. Return whether it had any."""
    if code.co_filename not in _rewritten or not _is_hooked(code):
        return False
    source, loader, modules = _rewritten[code.co_filename]
    with warnings.catch_warnings(action="ignore"):  # The compiler has given them once.
        plain = _compiled(source, code.co_filename, loader, None)
    for module in modules:
        for old, new in zip(nested_code(plain), nested_code(module), strict=False):
            if new is code:
                function.__code__ = old
                return True
    return False


def note_missed_modules(observer: hooks.HookClient) -> None:
    """Tell an observer of the project's modules that another import hook has loaded."""
    if observer.catalogue.wanted.names:
        for name, path, loader in loaded_modules(observer):
            if path not in _rewritten:
                observer.blind_spots.add_module(name, loader)


def loaded_modules(observer: hooks.HookClient) -> Iterator[tuple[str, str, Any]]:
    """Yield the name, path and loader of each of the project's modules that has been imported."""
    for name, module in list(sys.modules.items()):
        names = vars(module) if type(module) is ModuleType else {}
        path, loader = str(names.get("__file__")), names.get("__loader__")
        # A monitor's file has no loader, and nor has a script that is yet to run.
        is_loaded = path.endswith(".py") and loader and not isinstance(loader, type)
        if is_loaded and observer.project.owns(path, name):
            yield name, path, loader


def _is_hooked(code: CodeType) -> bool:
    return any(constant is hooks.HOOKS for part in nested_code(code) for constant in part.co_consts)


def rewrite_loaded(observer: hooks.HookClient) -> Callable[[], None]:
    """Rewrite the functions of modules already loaded, and return a function that undoes it."""
    if not (observer.catalogue.wanted.names or observer.catalogue.wanted.statements):
        return lambda: None
    fresh: dict[tuple[str, str, int], list[tuple[CodeType, CodeType]]] = {}
    for name, path, loader in loaded_modules(observer):
        with warnings.catch_warnings(action="ignore"):  # The compiler has given them once.
            code = rewritten(path, name, loader)
            plain = code and _compiled(files.get_data(path), path, loader, None)
        for old, new in zip(nested_code(plain), nested_code(code), strict=False):
            fresh.setdefault(_key(old), []).append((old, new))
    changes = []
    for function in gc.get_objects() if fresh else ():
        if type(function) is FunctionType and (pairs := fresh.get(_key(function.__code__))):
            code = function.__code__
            # Its file may have been edited since. One that is hooked already is from this file.
            is_hooked = _is_hooked(code)
            fitting = [new for old, new in pairs if old == code or (is_hooked and len(pairs) == 1)]
            if fitting and fitting[0].co_freevars == code.co_freevars:
                function.__code__ = fitting[0]
                changes.append((function, code, fitting[0]))

    def restore() -> None:
        for function, old, new in changes:
            if function.__code__ is new:
                function.__code__ = old
        changes.clear()

    return restore


def _compiled(source: bytes, path: str, loader: Any, wanted: WantedNames | None) -> CodeType | None:
    """Compile a module with hooks for `wanted`, if given. Return None if it needs none."""
    is_pytest = type(loader).__name__ == PYTEST_LOADER
    rewriter = Rewriter(source, wanted) if wanted else None
    if rewriter and not rewriter.has_work:
        return None
    tree = ast.parse(source, path)
    if rewriter:
        rewriter.analyse(tree)
    if is_pytest:  # First, so that a failed assertion is shown as it was written.
        sys.modules[type(loader).__module__].rewrite_asserts(tree, source, path, loader.config)
    if rewriter:
        rewriter.rewrite(tree)
    return compile(tree, path, "exec", dont_inherit=True)


def _pytest_settings(loader: Any) -> object:
    """Return the pytest settings that affect compiled code, for the key of the cache."""
    if type(loader).__name__ != PYTEST_LOADER:
        return None
    return sys.modules["pytest"].__version__, loader.config.getini("enable_assertion_pass_hook")


def _key(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_qualname, code.co_firstlineno
