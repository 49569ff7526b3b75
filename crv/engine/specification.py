"""A specification, ready to check any number of traces."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crv import spec
from crv.benchmark import find_spec
from crv.engine.backends import Machine, choose_backend, prepare
from crv.engine.lowering import lower
from crv.engine.lowering.strategy import reported_variables
from crv.model import SpecError
from crv.spec.alphabet import alphabet
from crv.spec.slips import slips
from crv.spec.sorts import Sorts
from crv.spec.source import Source


class Specification:
    """Made by `load_spec` or `parse_spec`. It holds nothing of any trace."""

    def __init__(self, source: Source, backend: str | None) -> None:
        self.backend = choose_backend(backend)
        self._source = source
        with _bounded_depth(source):
            document = spec.parse(source)
            sorts = Sorts(document)
            self._alphabet = alphabet(document, sorts)
            plan, self._outlines = lower(document, sorts, self._alphabet)
            self._start: Callable[[], Machine] = prepare(plan, self.backend)
        slow = (w for outline in self._outlines for w in outline.warnings)
        notes = [*slips(document), *((at, f"may be slow: {cause}") for at, cause in slow)]
        self.warnings = tuple(
            f"{source.path}:{source.line(at)}: warning: {text}" for at, text in notes
        )
        self._reported = {
            a.name: reported_variables(a) for a in document.automata if not a.is_stage
        }

    @property
    def properties(self) -> tuple[str, ...]:
        return tuple(self._reported)

    def __repr__(self) -> str:
        return f"<Specification {', '.join(self.properties)}>"


@contextmanager
def _bounded_depth(source: Source) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SpecError("the specification is nested too deeply", source.path) from None


def load_spec(benchmark: str | os.PathLike[str], *, backend: str | None = None) -> Specification:
    """Load a `.qea` file, a benchmark folder, or a bundled benchmark by its name."""
    return Specification(spec.read_source(find_spec(os.fspath(benchmark))), backend)


def parse_spec(text: str, *, backend: str | None = None) -> Specification:
    """Load a specification from its text."""
    return Specification(Source("<spec>", text.replace("\r\n", "\n")), backend)
