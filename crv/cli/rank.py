"""Parses the options of `crv rank`. The work needs the `rank` extra, and is in `rank_actions`."""

import argparse
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from crv.cli.arguments import SUMMARIES, CommandParser
from crv.cli.outcome import WRONG_USAGE
from crv.cli.streams import tell
from crv.model import CrvError
from crv.model.recording import BASELINE, MARKS
from crv.report.terminal import error_lines

DEFAULT_MARKS = Path(MARKS)
PROTOCOLS = ("rvprio", "stratified", "method", "block", "project", "property")
MOST_REPEATS = 100
INTERRUPTED = 130
_EXTRA = ("numpy", "scipy", "sklearn", "lizard")
_FOR_RANKING = ("model", "report", "baseline", "marks", "bug", "false_alarm", "unmark")
_FOR_EVALUATION = ("protocol", "repeats")


def main(arguments: Sequence[str] | None = None, prog: str = "crv rank") -> int:
    parser = _parser(prog)
    options = parser.parse_intermixed_args(arguments)
    _check(parser, options)
    if not all(map(find_spec, _EXTRA)):
        remedy = "in crv's folder, run: pip install '.[rank]'"
        tell([f"{prog}: this needs scikit-learn and lizard; {remedy}"])
        return WRONG_USAGE
    try:
        from crv.cli import rank_actions

        if options.train:
            rank_actions.train(options)
        elif options.evaluate:
            rank_actions.evaluate(options)
        else:
            rank_actions.rank(options, options.marks or DEFAULT_MARKS)
    except CrvError as error:
        tell(error_lines(error) if error.path else [f"{prog}: {error.message}"])
        return WRONG_USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _parser(prog: str) -> CommandParser:
    parser = CommandParser(prog, SUMMARIES["rank"])
    parser.epilog = "Exit status: 0 done, 2 bad input or wrong usage."
    add = parser.add_argument
    add(
        "violations",
        metavar="VIOLATIONS",
        nargs="+",
        type=_path,
        help="a recording, a JSON report, TraceMOP's violation-counts, or a table",
    )
    add("--format", choices=("table", "csv", "json"), help="default: table")
    add(
        "--sources",
        metavar="FOLDER",
        action="append",
        type=_path,
        help="measure each violation's method in these Java or Python sources; may be repeated",
    )
    purpose = "check recordings against this, and take missing severities from it"
    add("--spec", metavar="SPEC", help=purpose)
    purpose = f"say which violations this accepts (default: {BASELINE})"
    add("--baseline", metavar="FILE", type=_path, help=purpose)
    add("--model", metavar="FILE", type=_path, help="made by --train (default: the bundled one)")
    add(
        "--report",
        metavar="FILE",
        type=_path,
        action="append",
        default=[],
        help="also write .html, .sarif or .json, in order; may be repeated",
    )

    add = parser.add_argument_group("marks", "KEY is from the table, or is FILE:LINE.").add_argument
    add("--bug", metavar="KEY", action="append", help="mark a violation as a bug")
    add("--false-alarm", metavar="KEY", action="append", help="mark it as a false alarm")
    add("--unmark", metavar="KEY", action="append", help="take its mark away")
    add("--marks", metavar="FILE", type=_path, help=f"where they are (default: {DEFAULT_MARKS})")

    group = parser.add_argument_group("your own labels", "VIOLATIONS needs a column 'bug'.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--train", metavar="MODEL", type=_path, help="write a model")
    add("--evaluate", action="store_true", help="cross-validate twelve rankers, side by side")
    add = group.add_argument
    add("--protocol", choices=PROTOCOLS, help="what a fold keeps together (default: method)")
    add("--repeats", metavar="N", type=_repeats, help="shuffled splits to average (default: 3)")
    return parser


def _check(parser: CommandParser, options: argparse.Namespace) -> None:
    def refuse(names: Sequence[str], reason: str) -> None:
        for name in names:
            if getattr(options, name):
                parser.error(f"--{name.replace('_', '-')} {reason}")

    if not options.evaluate:
        refuse(_FOR_EVALUATION, "needs --evaluate")
    if options.train:
        refuse((*_FOR_RANKING, "format"), "does not go with --train")
    if options.evaluate:
        refuse(_FOR_RANKING, "does not go with --evaluate")


def _path(text: str) -> Path:
    if not text:  # An unset shell variable. As a path, it would be the current folder.
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)


def _repeats(text: str) -> int:
    if text.isdecimal() and 1 <= int(text) <= MOST_REPEATS:
        return int(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {MOST_REPEATS}")
