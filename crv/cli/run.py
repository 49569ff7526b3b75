"""`crv-run`, which is also `crv run`."""

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TextIO

from crv.cli.arguments import Parser
from crv.cli.streams import abandon
from crv.cli.trace_options import add_trace_options, open_trace
from crv.engine.checker import Checker
from crv.engine.specification import load_spec
from crv.model import CrvError, Report, Verdict
from crv.report.terminal import error_lines, plan_lines, printable, report_lines

SUMMARY = "Check a trace against a specification."
EXIT_STATUS = {Verdict.SATISFIED: 0, Verdict.VIOLATED: 1, Verdict.GAVE_UP: 2, Verdict.TIME_OUT: 3}


def main(arguments: Sequence[str] | None = None, prog: str = "crv-run") -> int:
    # With no standard error, `print` would send its lines to standard output.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    parser = Parser(prog, SUMMARY, on_error=_status_line(Verdict.GAVE_UP))
    parser.epilog = "Exit status: 0 Satisfied, 1 Violated, 2 GaveUp, 3 TimeOut."
    parser.add_argument(
        "benchmark", metavar="BENCHMARK", help="a bundled name, a benchmark folder or a .qea file"
    )
    traces = parser.add_argument(
        "traces", metavar="TRACE", nargs="+", default=[], help="the file or files of one trace"
    )
    traces.required = False  # An online package has none.
    parser.add_argument("--report", metavar="FILE.json", help="also write the result as JSON")
    flag = partial(parser.add_argument, action="store_true")
    flag("--allow-unmatched", help="give a verdict even if no event is in the specification")
    flag("--plan", help="show the indexes and the cost of each event; TRACE may be left out")
    add_trace_options(parser)
    harness = add_harness_options(parser)
    options = parser.parse_args(arguments)
    if options.plan and not options.traces:
        return _show_plan(options.benchmark)
    if not options.traces and not (options.monitor and os.path.isdir(options.monitor)):
        parser.error("the following arguments are required: TRACE")
    if options.report is not None and (problem := _report_problem(options.report, options.traces)):
        parser.error(f"--report {options.report}: {problem}")
    if any(getattr(options, action.dest) is not None for action in harness):
        from crv.cli.supervised import supervise

        return supervise(parser, options, arguments)

    report, error, path = _check(options)
    lines = error_lines(error) if error else list(report_lines(report, path))
    return conclude(report, error, lines, options.report)


def add_harness_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """Any of these makes the check a process of its own, which crv.cli.supervised watches."""
    limit = parser.add_argument_group("limits (with --monitor: 10 hours and 8192 MB)").add_argument
    monitor = parser.add_argument_group("a submitted monitor").add_argument
    record = parser.add_argument_group("the run's record").add_argument
    return [
        limit("--time-limit", metavar="SECONDS", help="elapsed time; past it, TimeOut"),
        limit("--memory-limit", metavar="MB", help="peak memory; past it, GaveUp"),
        limit("--executor", choices=("psutil", "benchexec"), help="what measures (psutil)"),
        monitor("--monitor", metavar="SCRIPT", help="run this script, or online package, instead"),
        monitor("--sandbox", choices=("auto", "required", "off"), help="auto: if the host can"),
        monitor("--allow-read", metavar="PATH", action="append", help="show it in the sandbox"),
        monitor("--tenfold", metavar="PROGRAM", help="online: allow ten times this folder's time"),
        record("--results", metavar="DIR", help="keep the record in this folder"),
        record("--expect", metavar="VERDICT", help="Satisfied or Violated; scoring needs it"),
        record("--tool", metavar="NAME", help="the entrant (crv, or the script's name)"),
        record("--track", metavar="NAME", help="the track (offline, or online for a package)"),
    ]


def conclude(report: Report, error: CrvError | None, lines: list[str], path: str | None) -> int:
    """Write the report if there is a path for it, print the result, and give the exit status."""
    verdict = report.verdict
    if path and (failure := _write_report(path, report, error)):
        lines += error_lines(failure)
        verdict = Verdict.GAVE_UP
    _write(lines, sys.stderr)
    return EXIT_STATUS[verdict if _write([_status_line(verdict)], sys.stdout) else Verdict.GAVE_UP]


def _write(lines: Iterable[str], stream: TextIO) -> bool:
    """Left to Python, a full disk would end the program with 1, which means Violated."""
    try:
        print("".join(f"{line}\n" for line in lines), end="", file=stream, flush=True)
    except OSError:
        abandon(stream)
        return False
    return True


def _show_plan(benchmark: str) -> int:
    try:
        specification = load_spec(benchmark)
    except CrvError as error:
        return conclude(Report(Verdict.GAVE_UP, 0), error, error_lines(error), None)
    _write(plan_lines(specification._outlines), sys.stdout)
    _write(map(printable, specification.warnings), sys.stderr)
    return 0


def _status_line(verdict: Verdict) -> str:
    return f"STATUS: {verdict.value}"


def _check(options: argparse.Namespace) -> tuple[Report, CrvError | None, str]:
    """The result, and what messages call the trace."""
    path = options.traces[0]
    checker = bar = None
    if sys.stderr.isatty():
        from crv.cli.progress import ProgressBar

        bar = ProgressBar(path)
    try:
        specification = load_spec(options.benchmark)
        # These come first, since a slow check may never end.
        _write(plan_lines(specification._outlines if options.plan else ()), sys.stderr)
        _write(map(printable, specification.warnings), sys.stderr)
        trace = open_trace(options, options.traces, options.benchmark, bar.update if bar else None)
        path = trace.path
        checker = Checker(specification, path)
        checker.feed_file(trace)
        return checker.final_report(options.allow_unmatched), None, path
    except CrvError as bad_input:
        error = bad_input
    except MemoryError:
        error = CrvError("out of memory", path)
    except KeyboardInterrupt:
        error = CrvError("interrupted", path)
    except Exception as bug:  # Left to Python, it would exit with 1, which means Violated.
        error = CrvError(f"a bug in crv: {bug!r}; crv.check() shows its traceback", path)
    finally:
        if bar:
            bar.close()
    return Report(Verdict.GAVE_UP, checker.events if checker else 0), error, path


def _report_problem(report: str, traces: Sequence[str]) -> str | None:
    """Found before the check, which may be long."""
    if not report.lower().endswith(".json"):
        return "the name must end in .json"
    if not os.path.isdir(os.path.dirname(report) or "."):
        return "there is no such folder"
    present = filter(os.path.exists, traces)
    if os.path.exists(report) and any(os.path.samefile(report, trace) for trace in present):
        return "that would overwrite the trace"
    return None


def _write_report(path: str, report: Report, error: CrvError | None) -> CrvError | None:
    from crv.report.json_report import json_report

    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(json_report(report, error))
    except OSError as failure:
        return CrvError(f"cannot write the report: {failure.strerror}", path)
    return None
