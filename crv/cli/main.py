"""`crv`, which hands over to one of its commands."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from crv.cli.arguments import Parser

# Each command's module is imported only when it is called: polars alone takes a third of a second.
COMMANDS = {
    "run": ("run", "Check a trace against a specification."),
    "list": ("listing", "List the bundled benchmarks."),
    "stats": ("stats", "Show how a trace is read, and what a specification matches in it."),
    "convert": ("convert", "Write a trace in another format."),
    "draw": ("draw", "Draw a specification as SVG or DOT."),
    "traces": ("traces", "List the unique slices of a run."),
    "diff": ("diff", "Compare the slices of two runs."),
    "record": ("record", "Record a Java program's run as a trace."),
    "rank": ("rank", "Order violations, most likely bug first."),
    "generate": ("generate", "Make a trace that satisfies or violates a specification."),
    "compete": ("compete", "Run a competition."),
    "score": ("score", "Score a competition's results."),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser("crv", "Check logs against quantified event automata.")
    parser.formatter_class = argparse.RawTextHelpFormatter
    summaries = "\n".join(f"{name:10}{summary}" for name, (_, summary) in COMMANDS.items())
    parser.add_argument("command", metavar="COMMAND", choices=COMMANDS, help=summaries)
    rest = parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see crv COMMAND --help")
    rest.required = False
    options = parser.parse_args(arguments)
    if options.command == "compete" and sys.platform != "linux":
        parser.error("running a competition needs Linux")
    module, _ = COMMANDS[options.command]
    status: int = import_module(f"crv.cli.{module}").main(
        options.arguments, f"crv {options.command}"
    )
    return status
