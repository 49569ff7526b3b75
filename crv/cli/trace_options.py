"""The options that say how to read a trace, for every command that reads one."""

import argparse
from collections.abc import Sequence

from crv.trace import Trace
from crv.trace.blocks import Progress


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("reading the trace")


def open_trace(
    options: argparse.Namespace,
    paths: Sequence[str],
    benchmark: str | None = None,
    progress: Progress | None = None,
) -> Trace:
    """One trace from its files. A benchmark may say how to read them."""
    (path,) = paths
    return Trace(path, progress)
