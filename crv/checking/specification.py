"""Loads the files of a specification, and makes them ready to check any number of traces."""

import os
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

from crv import languages
from crv.backends import choose_backend, prepare
from crv.benchmark import benchmark_spec, find_spec
from crv.checking.linking import Executable, link
from crv.languages.base import SpecFile
from crv.languages.part import LANGUAGE_OPTIONS, NO_OPTIONS, SITES_OF_A_FILE, CheckOptions
from crv.languages.source import Source
from crv.model import BenchmarkError, SpecError

if TYPE_CHECKING:
    from crv.model.diagram import Diagram

MOST_FILES = 2000  # The kernel's sites have 31 bits.


class LinkedSpec:
    """The parsed files of a specification, with their plan. It holds nothing of any trace.

    It links the plan for a plain check or for an exhaustive one at once, and the other on demand.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        backend: str | None = None,
        exhaustive: bool = False,
        options: CheckOptions = NO_OPTIONS,
    ) -> None:
        self.backend = choose_backend(backend)
        self.options = options
        self.files = parse_sources(sources)
        for name, ending in LANGUAGE_OPTIONS.items():
            if getattr(options, name) and not any(name in file.options for file in self.files):
                message = f"--{name.replace('_', '-')} is only for a {ending} file"
                raise SpecError(message, sources[0].path)
        self.properties = tuple(one.name for file in self.files for one in file.properties)
        # Violations at one event come by language, and then in the order of the files.
        ranked = sorted(self.files, key=lambda file: languages.rank(file.source.path))
        names = (one.name for file in ranked for one in file.properties)
        self.ranks = {name: rank for rank, name in enumerate(names)}
        self._executables: dict[bool, Executable] = {}
        parts = self.executable(exhaustive).parts
        outlines = [part.outlines() for part in parts]
        self.checks_clock = any(part.checks_clock for part in parts)
        self.alphabet = self.routes.alphabet
        self.outlines = [outline for own in outlines for outline in own]
        self.doubts = 0  # How many of the warnings are about meaning, and not about speed.
        warnings = []
        for file, own in zip(self.files, outlines, strict=True):
            source, slow = file.source, (w for outline in own for w in outline.warnings)
            notes = list(file.warnings())
            self.doubts += len(notes)
            notes += [(at, f"may be slow: {cause}") for at, cause in slow]
            warnings += [f"{source.path}:{source.line(at)}: warning: {text}" for at, text in notes]
        self.warnings = tuple(warnings)

    def executable(self, exhaustive: bool) -> Executable:
        """Return the plan for one kind of check, translated for the back end."""
        if exhaustive not in self._executables:
            plan, parts, self.routes = link(self.files, exhaustive, self.options)
            with languages.bounded_depth(self.files[0].source.path):
                self._executables[exhaustive] = Executable(plan, parts, prepare(plan, self.backend))
        return self._executables[exhaustive]

    def locate(self, site: int) -> tuple[Source, int]:
        """Return the file of a fault's site, and the offset there."""
        number, at = divmod(site, SITES_OF_A_FILE)
        return self.files[number].source, at

    def files_with(self, names: Container[str]) -> Iterator[tuple[int, SpecFile]]:
        """Yield the files that have any of these properties, each with its number."""
        for number, file in enumerate(self.files):
            if any(one.name in names for one in file.properties):
                yield number, file

    def diagrams(self, names: Container[str] | None = None) -> "dict[str, Diagram]":
        """Return the automata that can be drawn: those of some properties, or else all."""
        if names is None:
            return {name: drawn for file in self.files for name, drawn in file.diagrams().items()}
        own = (pair for _, file in self.files_with(names) for pair in file.diagrams().items())
        return {name: drawn for name, drawn in own if name in names}


def load(
    benchmark: str,
    backend: str | None = None,
    exhaustive: bool = False,
    options: CheckOptions = NO_OPTIONS,
    traces: Sequence[str] = (),
) -> LinkedSpec:
    """Load a file, a folder of them, a benchmark folder, or something bundled by its name."""
    return LinkedSpec(read_sources(benchmark, traces), backend, exhaustive, options)


def load_automata(benchmark: str, lack: str) -> LinkedSpec:
    """Load a specification for a command that needs automata. `lack` says what a formula lacks."""
    sources = read_sources(benchmark)
    # This comes first, since such a command has none of the options that a formula may need.
    if not sources[1:] and not languages.parse_file(sources[0]).has_automata:
        raise SpecError(f"a formula of temporal logic has {lack}", sources[0].path)
    return LinkedSpec(sources)


def read_sources(benchmark: str, traces: Sequence[str] = ()) -> list[Source]:
    """Read the text of each file that a specification's path or name stands for.

    If `traces` are a recording, a bundled property comes in the edition that was recorded.
    """
    benchmark = benchmark_spec(benchmark) or benchmark
    paths = languages.find_files(benchmark) if os.path.isdir(benchmark) else []
    if not paths and not os.path.isfile(benchmark):
        paths = languages.find_bundled(benchmark)
        if paths and traces:
            from crv.checking.editions import recorded_editions

            paths = recorded_editions(paths, traces)
    if len(paths) > MOST_FILES:
        raise BenchmarkError(f"a folder may hold at most {MOST_FILES:,} specifications", benchmark)
    return list(map(languages.read_source, paths or [find_spec(benchmark)]))


def parse_sources(sources: Sequence[Source]) -> list[SpecFile]:
    """Parse some files, and refuse a property's name that two of them use."""
    files, paths = list(map(languages.parse_file, sources)), dict[str, str]()
    for file in files:
        for name, at, _ in file.properties:
            if (other := paths.setdefault(name, file.source.path)) != file.source.path:
                raise file.source.error(at, f"there is already a property '{name}', in {other}")
    return files
