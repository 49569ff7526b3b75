"""Runs the check of `crv-run` in this process. A plain check of a good trace loads little else."""

from __future__ import annotations

import atexit
import gc
import sys
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING

from crv.checking.plan_session import PlanSession
from crv.checking.session import Batch, Session
from crv.checking.specification import load
from crv.cli.conclusion import conclude, give_up, warning_lines, write_lines
from crv.cli.outcome import as_error, progress_bar
from crv.cli.trace_options import open_trace
from crv.languages.part import CheckOptions
from crv.model import CrvError, Report, Verdict
from crv.model.errors import OrderError
from crv.model.recording import names_monitors
from crv.model.wording import counted, printable
from crv.report.terminal import plan_lines
from crv.trace import Trace

if TYPE_CHECKING:
    import argparse

# How many events of a pipe are kept for witnesses. Each witness replays them, so a followed log,
# whose violations are due at once, keeps fewer.
SHORT_HISTORY, FOLLOWED_HISTORY, LONG_HISTORY = 10_000, 25_000, 250_000
MANY_UNSCANNED = 100_000  # Python takes seconds to read so many events.


def check(options: argparse.Namespace) -> int:
    """Check the trace, print the result, and return the exit status."""
    path, session, publisher, interruption = options.traces[0], None, None, None
    with ExitStack() as resources:
        try:
            if options.all or options.report:
                from crv.cli.signals import stop_signals_interrupt

                interruption = resources.enter_context(stop_signals_interrupt())
            # Standard output is for the status line alone, whatever a monitor's handler prints.
            with redirect_stdout(sys.stderr), progress_bar(path) as progress:
                session = _open_session(options)
                trace = open_trace(options, options.traces, options.benchmark, progress)
                is_live = options.follow or not trace.can_reread
                if isinstance(session, PlanSession) and is_live:
                    session = _remembering(session, options)
                session.path = path = trace.path
                unfollowable = _unfollowable(session) if options.follow else []
                write_lines(warning_lines(unfollowable, path), sys.stderr)
                if options.all or options.open_end:  # Either can give any number of results.
                    from crv.cli.publishing import Publisher

                    publisher = Publisher(session, options, is_live and options.all, interruption)
                    resources.callback(publisher.close)
                    session.stream(publisher.add, publisher.add_pending)
                if publisher and interruption and options.all:
                    from crv.cli.streaming import StreamingCheck

                    trace.progress = None if is_live else progress  # Violations would break it up.
                    report = StreamingCheck(session, trace, publisher, options, interruption).run()
                else:
                    report = _check_once(session, trace, options)
            report.warnings += tuple(unfollowable)
            error = _doubt(report, session) if options.strict else None
            report.verdict = Verdict.GAVE_UP if error else report.verdict
            notes = _coverage_lines(report) if options.coverage else []
            notes += _slow_reading_lines(session)
            if publisher is None:
                if not (report.violations or options.report or error):
                    return conclude(report.verdict, [*warning_lines(report.warnings, path), *notes])
                from crv.cli.publishing import Publisher

                publisher = Publisher(session, options, False, interruption)
                resources.callback(publisher.close)
                publisher.add(Batch(report.violations))
                report.violations = ()
            return publisher.conclude(report, error, notes)
        except (Exception, KeyboardInterrupt) as failure:  # Python would exit with 1: Violated.
            if publisher and publisher.is_live and session and isinstance(failure, OrderError):
                return publisher.conclude(Report(Verdict.GAVE_UP, session.events), failure, [])
            reports = publisher.unwritten if publisher else options.report
            return give_up(as_error(failure, path), reports, session.events if session else 0, path)


def check_options(options: argparse.Namespace) -> CheckOptions:
    """Return those of the command's options that change the plan."""
    return CheckOptions(
        restart=options.restart,
        count_transitions=options.coverage,
        open_end=options.open_end,
        matches=options.matches,
        signature=options.signature,
        group_by_time=options.group_by_time,
    )


def _check_once(session: Session, trace: Trace, options: argparse.Namespace) -> Report:
    session.read(trace)
    return session.finish(options.allow_unmatched, options.open_end)


def _open_session(options: argparse.Namespace) -> Session:
    if names_monitors(options.benchmark):
        from crv.monitors.stored.session import open_monitors

        if options.restart:
            raise CrvError("--restart is not for monitors in Python, which go on by themselves")
        return open_monitors(options.benchmark, options.all)
    atexit.register(gc.freeze)  # Python's last collection would add a sixteenth to a short check.
    specification = load(
        options.benchmark, None, options.all, check_options(options), options.traces
    )
    # These come first, since a slow check may never end.
    write_lines(plan_lines(specification.outlines if options.plan else ()), sys.stderr)
    write_lines(map(printable, specification.warnings), sys.stderr)
    return PlanSession(specification, exhaustive=options.all)


def _unfollowable(session: Session) -> list[str]:
    """Return a warning for each property of which `--follow` can report no violation."""
    outlines = session.specification.outlines if isinstance(session, PlanSession) else ()
    names = (outline.name for outline in outlines if outline.decided_at_end)
    return [f"only the end of the trace decides {n}, so --follow cannot report it" for n in names]


def _remembering(session: PlanSession, options: argparse.Namespace) -> PlanSession:
    """Return a session that keeps the end of a pipe, if a witness may be wanted."""
    if options.witness == "never":
        return session
    from crv.explain.history import RememberingSession

    kept = LONG_HISTORY if options.all or options.report else SHORT_HISTORY
    kept = FOLLOWED_HISTORY if options.follow else kept
    kept = LONG_HISTORY if options.witness == "always" else kept
    return RememberingSession(session.specification, options.all, kept)


def _slow_reading_lines(session: Session) -> list[str]:
    """Return a note if the kernel left so many events to Python that they took most of the time."""
    if not isinstance(session, PlanSession) or session.specification.backend != "kernel":
        return []
    if session.unscanned < max(MANY_UNSCANNED, session.events // 10):
        return []
    cause = f", because {session.slow_cause}" if session.slow_cause else ""
    note = (
        f"{session.path}: note: {session.unscanned:,} events were read in Python, which is slow"
        f"{cause}; see 'What is read in Python', in the manual's page on performance"
    )
    return [printable(note)]


def _doubt(report: Report, session: Session) -> CrvError | None:
    """Return the error of `--strict`, if a Satisfied has a warning about meaning."""
    doubts = len(report.warnings)
    doubts += session.specification.doubts if isinstance(session, PlanSession) else 0
    if report.verdict is not Verdict.SATISFIED or not doubts:
        return None
    message = f"--strict: Satisfied is in doubt, because of {counted(doubts, 'warning')}"
    return CrvError(message, session.path)


def _coverage_lines(report: Report) -> list[str]:
    from crv.report.violations.coverage import coverage_lines

    return list(coverage_lines(report.coverage))
