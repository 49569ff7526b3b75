"""`crv`, which hands over to one of its commands."""

import argparse
from collections.abc import Sequence

from crv.cli import generate, listing, run
from crv.cli.arguments import Parser

COMMANDS = {
    "run": (run.main, run.SUMMARY),
    "list": (listing.main, listing.SUMMARY),
    "generate": (generate.main, generate.SUMMARY),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser("crv", "Check logs against quantified event automata.")
    parser.formatter_class = argparse.RawTextHelpFormatter
    summaries = "\n".join(f"{name:10}{summary}" for name, (_, summary) in COMMANDS.items())
    parser.add_argument("command", metavar="COMMAND", choices=COMMANDS, help=summaries)
    rest = parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see crv COMMAND --help")
    rest.required = False
    options = parser.parse_args(arguments)
    command, _ = COMMANDS[options.command]
    return command(options.arguments, f"crv {options.command}")
