"""What `crv traces` and `crv diff` share: the ways to name a run."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from crv.cli.outcome import progress_bar
from crv.cli.streams import tell
from crv.cli.trace_options import add_trace_options, open_trace
from crv.engine.specification import Specification, read_sources
from crv.explain.slices import Run, slice_trace
from crv.explain.tracemop import read_tracemop, tracemop_folders
from crv.model import CrvError, suggestion

LIMIT = 20


def add_run_options(parser: argparse.ArgumentParser, limited: str) -> None:
    add = parser.add_argument
    add("--property", metavar="NAME", action="append", help="only this one; may be repeated")
    add("--limit", metavar="N", type=_limit, default=LIMIT, help=f"{limited}; 0 for all ({LIMIT})")
    add("--allow-unmatched", action="store_true", help="as for crv-run")
    add_trace_options(parser)


def load_runs(
    benchmark: str | None,
    runs: Sequence[Sequence[str]],
    options: argparse.Namespace,
    most: int | None = None,
) -> list[Run]:
    """Each run is given as its paths, of which only a trace has more than one."""
    specification = None if benchmark is None else Specification(read_sources(benchmark), None)
    tell(specification.warnings if specification else ())
    loaded = [_load(paths, benchmark, specification, options, most) for paths in runs]
    tell(f"{run.name}: warning: {warning}" for run in loaded for warning in run.warnings)
    if not (names := options.property):
        return loaded
    known = {one.property for run in loaded for one in run.slices if one.property}
    known.update(specification.properties if specification else ())
    for name in names:
        if name not in known:
            raise CrvError(f"there is no property '{name}'{suggestion(name, known)}")
    return [run._replace(slices=[s for s in run.slices if s.property in names]) for run in loaded]


def _load(
    paths: Sequence[str],
    benchmark: str | None,
    specification: Specification | None,
    options: argparse.Namespace,
    most: int | None,
) -> Run:
    if len(paths) == 1 and (run := _stored(Path(paths[0]))):
        if specification and any(one.violating is None for one in run.slices):
            from crv.explain.judging import judged

            return judged(run, specification)
        return run
    if specification is None:
        if not os.path.exists(paths[0]):
            raise CrvError("there is no such saved run or TraceMOP folder", paths[0])
        message = "this is no saved run or TraceMOP folder; before a trace, name its specification"
        raise CrvError(message, paths[0])
    with progress_bar(paths[0]) as progress:
        trace = open_trace(options, paths, benchmark, progress)
        names = options.property or specification.properties
        return slice_trace(specification, trace, names, options.allow_unmatched, most)


def _stored(path: Path) -> Run | None:
    if tracemop_folders(path):
        return read_tracemop(path)
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        if b'"crv-slices"' not in file.read(100):
            return None
    from crv.explain.saved import read_saved_run

    return read_saved_run(path)


def _limit(text: str) -> int | None:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text) or None
