"""Tells the project's own code from libraries, and locates calls."""

import os
import sys
import sysconfig
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple
from weakref import ref

from crv.monitors.calls import Frame, Stack
from crv.monitors.live.stubs import stub_of

# A test may replace the os.path of its process with a mock.
from os.path import dirname, isabs, join, normcase, normpath  # isort: skip

INSTALLED = ("site-packages", "dist-packages")
LONGEST_STACK = 8  # The project's frames that are kept.
DEEPEST_SEARCH = 60  # The frames of any code that are looked through for them.
RUNNER = "pluggy._callers"  # All frames beyond this module's are the test runner's.
IMPORTERS = ("importlib._bootstrap", "_frozen_importlib")
THREAD_POOLS = "concurrent.futures.thread"
WORK_ITEM = f"{THREAD_POOLS}._WorkItem"  # One is made for each call that is submitted.
SOURCE_FOLDERS = ("", "src", "lib")
CRV = dirname(dirname(dirname(__file__)))
files = SourceFileLoader("", "")  # Reads and writes without `open`, which a test may have mocked.

Relay = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
_RELAY = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


def is_relay(frame: FrameType) -> bool:
    """Return whether a frame only passes on a watched call."""
    code = frame.f_code
    return code.co_varnames == _RELAY.co_varnames and code.co_code == _RELAY.co_code


class CallSite(NamedTuple):
    """Describes the line that makes a call, and whether it is in the project's own code."""

    place: str
    is_own: bool
    code: CodeType

    def relay(self, frame: FrameType) -> Relay:
        """Return a function whose calls seem to come from this line, so warnings point at it."""
        return FunctionType(self.code, frame.f_globals)


class Project:
    """Decides which files are the project's own code.

    They are the files under `roots` (outside site-packages), their installed copies (as under tox),
    and the packages in `include`. With `is_only`, a non-empty `include` is all that counts. Places
    are relative to the first root.
    """

    def __init__(
        self,
        roots: Iterable[str],
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
        is_only: bool = False,
    ) -> None:
        given = [os.path.abspath(root) for root in roots]
        self._here = os.getcwd()
        self._roots = [join(path, "") for root in given for path in (root, os.path.realpath(root))]
        self._folded_roots = tuple(map(_folded, self._roots))
        self._include = tuple(f"{name}." for name in include)
        self._is_only = is_only and bool(self._include)
        self._exclude = tuple(f"{name}." for name in exclude)
        foreign = [CRV, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]
        self._foreign = tuple(_folded(join(path, "")) for path in foreign)
        self._sites: dict[tuple[str, int, str, bool], CallSite] = {}
        self._modules: dict[tuple[str, str], bool] = {}
        # By file, line and offset. To ask a frame for its code is an audit event, which is slow.
        self._frames: dict[tuple[object, int, int], Frame | None] = {}
        self._libraries: set[object] = set()  # The files that are known not to be the project's.
        self._submitters: dict[ref[object], Stack] = {}  # For each work item of a thread pool.
        self._sources: dict[str, str] = {}  # The folder of each package or module under the roots.
        for folder in (join(root, inner) for root in given for inner in SOURCE_FOLDERS):
            with suppress(OSError):
                self._sources = dict.fromkeys(os.listdir(folder), folder) | self._sources

    def owns(self, path: str, module: object) -> bool:
        if (is_own := self._modules.get(key := (path, f"{module}"))) is None:
            is_own = self._modules[key] = self._owns(*key)
        return is_own

    def _owns(self, path: str, module: str) -> bool:
        if path.startswith("<") and (module != "__main__" or path.startswith("<crv")):
            return False
        name = f"{module}."
        if name.startswith(self._exclude + self._include):
            return not name.startswith(self._exclude)
        if self._is_only:
            return False
        if self._source_of(path):
            return True
        path = _folded(self._absolute(path))
        if path.startswith(self._foreign) or not path.startswith(self._folded_roots):
            return False
        inside = (path[len(root) :] for root in self._folded_roots if path.startswith(root))
        return any(set(rest.split(os.sep)).isdisjoint(INSTALLED) for rest in inside)

    def owns_function(self, function: FunctionType) -> bool:
        return self.owns(function.__code__.co_filename, function.__module__)

    def site(self, frame: FrameType) -> CallSite:
        code = frame.f_code
        line, module = frame.f_lineno or code.co_firstlineno, frame.f_globals.get("__name__")
        key = (code.co_filename, line, code.co_qualname, module == "__main__")
        if (site := self._sites.get(key)) is None:
            path, _, scope, _ = key
            relay = _RELAY.replace(
                co_filename=path, co_firstlineno=line, co_name=code.co_name, co_qualname=scope
            )
            is_own = self.owns(path, module)
            site = self._sites[key] = CallSite(self.place(code, line), is_own, relay)
        return site

    def stack(self, innermost: FrameType | None) -> Stack:
        """Return the project's frames from this one up.

        It is empty for what a library does as it is imported, whoever imports it. A thread pool's
        worker that has none of the project's frames has those that submitted its work.
        """
        found: list[Frame] = []
        frame, libraries = innermost, self._libraries
        for _ in range(DEEPEST_SEARCH):
            if frame is None:
                return tuple(found) or self._submitter(innermost)
            if (file := frame.f_globals.get("__file__")) not in libraries:
                module = frame.f_globals.get("__name__")
                if module == RUNNER or (not found and module in IMPORTERS):
                    break
                if module not in IMPORTERS and (known := self._own_frame(frame, file or module)):
                    if found and found[-1].place == known.place:  # A relay, or a comprehension.
                        found.pop()
                    found.append(known)
                    if len(found) == LONGEST_STACK:
                        break
            frame = frame.f_back
        return tuple(found)

    def note_submission(self, work_item: object) -> None:
        """Keep the running stack for as long as a thread pool's work item lives."""
        if stack := self.stack(sys._getframe()):
            self._submitters[ref(work_item, self._submitters.pop)] = stack

    def _submitter(self, frame: FrameType | None) -> Stack:
        """Return the stack that submitted the work of which this frame is a part, if any."""
        while frame and self._submitters:
            if frame.f_globals.get("__name__") == THREAD_POOLS and frame.f_code.co_name == "run":
                work_item = frame.f_locals.get("self")
                return self._submitters.get(ref(work_item), ()) if work_item else ()
            frame = frame.f_back
        return ()

    def raising_stack(self, trace: TracebackType | None) -> Stack:
        """Return the project's frames as they were when an exception was raised."""
        found = list(self.stack(trace and trace.tb_frame.f_back))
        while trace:
            code, module = trace.tb_frame.f_code, trace.tb_frame.f_globals.get("__name__")
            if self.owns(code.co_filename, module):
                place = self.place(code, trace.tb_lineno)
                found.insert(0, Frame(place, code.co_qualname, code, trace.tb_lasti))
            trace = trace.tb_next
        return tuple(found[:LONGEST_STACK])

    def _own_frame(self, frame: FrameType, file: object) -> Frame | None:
        """Return a frame as a stack shows it, or None if it is not the project's."""
        key = (file, frame.f_lineno, frame.f_lasti)
        if key not in self._frames:
            site, code = self.site(frame), frame.f_code
            if not site.is_own and code.co_filename == file:
                self._libraries.add(file)
            is_shown = site.is_own and not stub_of(code)
            own = Frame(site.place, code.co_qualname, code, frame.f_lasti)
            self._frames[key] = own if is_shown else None
        return self._frames[key]

    def place(self, code: CodeType, line: int) -> str:
        return f"{self._shown(code.co_filename)}:{line}"

    def foreign_places(self) -> set[str]:
        """Return the places in libraries from which watched calls were made."""
        return {site.place for site in self._sites.values() if not site.is_own}

    def _source_of(self, path: str) -> str | None:
        """Return the project's source file of which `path` is the installed version, if any."""
        for installed in INSTALLED:
            _, found, rest = path.rpartition(f"{installed}{os.sep}")
            if found and (folder := self._sources.get(rest.partition(os.sep)[0])):
                source = f"{folder.removesuffix(os.sep)}{os.sep}{rest}"
                return source if os.access(source, os.R_OK) else None
        return None

    def _absolute(self, path: str) -> str:
        if path.startswith("/") and "/." not in path and "//" not in path:
            return path  # The functions of os.path call others, which a test may have mocked.
        with suppress(Exception):
            return normpath(path if isabs(path) else join(self._here, path))
        return path

    def _shown(self, path: str) -> str:
        source = self._source_of(path)
        whole = source if source and _is_copy(path, source) else self._absolute(path)
        root = next((root for root in self._roots[:2] if whole.startswith(root)), None)
        return whole[len(root) :].replace(os.sep, "/") if root else path


def _folded(path: str) -> str:
    return normcase(path) if os.name == "nt" else path


def _is_copy(path: str, source: str) -> bool:
    try:
        return files.get_data(path) == files.get_data(source)
    except Exception:  # A test may have mocked the reading of files.
        return False


def program_roots() -> list[str]:
    """Return the working folder and, unless the main script is installed, that script's folder."""
    script = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    folder = dirname(os.path.abspath(script))
    is_own = script and set(folder.split(os.sep)).isdisjoint(INSTALLED)
    return [os.getcwd(), folder] if is_own else [os.getcwd()]
