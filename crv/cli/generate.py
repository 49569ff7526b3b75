"""`crv generate`."""

import os
import shutil
import signal
import sys
import tempfile
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence

from crv.cli.arguments import WRONG_USAGE, Parser
from crv.cli.streams import abandon
from crv.generate import Request, generate
from crv.model import CrvError, Report
from crv.report.terminal import error_lines, printable

SUMMARY = "Make a trace that satisfies or violates a specification."
FORMATS = ("csv", "json", "jsonl", "xml")


def main(arguments: Sequence[str], prog: str) -> int:
    options = _options(arguments, prog)
    try:
        report, warnings = _generate(options)
    except CrvError as bad_input:
        error = bad_input
    except BrokenPipeError:  # As with `| head`.
        abandon(sys.stdout)
        return WRONG_USAGE
    except OSError as failure:
        error = CrvError(f"cannot write the trace: {failure.strerror}", options.output)
    except MemoryError:
        error = CrvError("out of memory")
    except KeyboardInterrupt:
        error = CrvError("interrupted")
    except Exception as bug:
        error = CrvError(f"a bug in crv: {bug!r}")
    else:
        lines = [line for warning in warnings for line in error_lines(warning)]
        print(*lines, printable(_summary(options, report)), sep="\n", file=sys.stderr)
        return 0
    print(*error_lines(error), sep="\n", file=sys.stderr)
    return WRONG_USAGE


def _options(arguments: Sequence[str], prog: str) -> Namespace:
    parser = Parser(prog, SUMMARY)
    parser.epilog = "Exit status: 0 if the trace is made and a check confirms its verdict, else 2."
    add = parser.add_argument
    add("benchmark", metavar="BENCHMARK", help="a bundled name, a benchmark folder or a .qea file")
    add("--events", metavar="N", type=_at_least(0), required=True, help="the trace's exact length")
    add("--seed", metavar="S", type=int, default=0, help="a whole number (default: 0)")
    add("--violate", action="store_true", help="violate the specification instead of satisfying it")
    add("--output", metavar="FILE", help="default: standard output; .gz compresses")
    add("--format", choices=FORMATS, help="default: by the ending of FILE, or else csv")
    add(
        "--live-objects",
        metavar="N",
        type=_at_least(1),
        help="how many objects, or groups of related ones, interleave (default: up to 100)",
    )
    options = parser.parse_args(arguments)
    name = (options.output or "").lower()
    options.compress = name.endswith(".gz")
    ending = os.path.splitext(name.removesuffix(".gz"))[1][1:]
    if ending in FORMATS and options.format and options.format[:3] != ending[:3]:
        parser.error(f"--format {options.format} does not fit the ending of {options.output}")
    options.format = options.format or (ending if ending in FORMATS else "csv")
    if options.output == "-":
        options.output = None
    elif options.output is not None and (problem := _output_problem(options)):
        parser.error(f"--output {options.output}: {problem}")
    return options


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.replace("_", "").isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"expected a whole number, at least {least}, not '{text}'")
        return int(text)

    return whole_number


def _output_problem(options: Namespace) -> str | None:
    """Found before the work, which may be long."""
    path = options.output
    if not os.path.basename(path) or os.path.isdir(path):
        return "a file's name is needed"
    if not os.path.isdir(os.path.dirname(path) or "."):
        return "there is no such folder"
    if os.path.exists(path) and not os.access(path, os.W_OK):
        return "the file is read-only"
    if os.path.realpath(path) == os.path.realpath(options.benchmark) or path.endswith(".qea"):
        return "that is the name of a specification"
    return None


def _generate(options: Namespace) -> tuple[Report, list[CrvError]]:
    """The trace is made out of sight, and handed over only once it is confirmed."""

    def show(done: int) -> None:
        print(f"\r\x1b[K{done:,} of {options.events:,} events", end="", file=sys.stderr, flush=True)

    is_watched = sys.stderr.isatty()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
    request = Request(*(getattr(options, name) for name in Request._fields))
    output = options.output
    is_file = output and (os.path.isfile(output) or not os.path.exists(output))
    target = os.path.realpath(output) if is_file else ""
    with tempfile.TemporaryDirectory(prefix=".crv-", dir=os.path.dirname(target) or None) as folder:
        draft = os.path.join(folder, "trace")
        try:
            outcome = generate(options.benchmark, request, draft, show if is_watched else None)
        finally:
            print("\r\x1b[K" * is_watched, end="", file=sys.stderr)
        if target:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        elif not output and sys.stdout.isatty():
            with open(draft, encoding="utf-8", newline="\n") as lines:
                sys.stdout.writelines(printable(line[:-1]) + "\n" for line in lines)
        else:
            sink = output or os.dup(sys.stdout.fileno())
            with open(draft, "rb") as trace, open(sink, "wb") as stream:
                shutil.copyfileobj(trace, stream)
    return outcome


def _summary(options: Namespace, report: Report) -> str:
    text = f"{options.events} event{'s' * (options.events != 1)}, checked: {report.verdict.value}"
    for violation in report.violations[:1]:
        when = f"event {violation.event}" if violation.event else "the end"
        text += f" ({violation.property}, at {when})"
    return f"{options.output}: {text}" if options.output else text
