"""Implements `crv monpoly`, which takes MonPoly's options and prints its lines."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

from crv.checking.plan_session import DATA, PlanSession
from crv.checking.session import Batch, Sink
from crv.checking.specification import LinkedSpec
from crv.cli.arguments import SUMMARIES, CommandParser
from crv.cli.outcome import attempt
from crv.cli.streams import show, tell
from crv.languages import read_source
from crv.languages.logic.lowering.part import LogicLowering
from crv.languages.logic.monpoly_output import Printer
from crv.languages.logic.syntax import Declaration
from crv.languages.part import CheckOptions
from crv.model import Event
from crv.model.errors import suggestion
from crv.model.nouns import EMPTY_TIME_POINT
from crv.model.wording import counted
from crv.trace import Trace
from crv.trace.blocks import STANDARD_INPUT
from crv.trace.matching import Match, bad_values
from crv.trace.names import METADATA
from crv.trace.options import TraceOptions
from crv.trace.reading import MonpolyHabits

PRINT_SECONDS = 0.05  # For a file. Printing waits for the thread that checks its events.
# These choose among MonPoly's algorithms, which all have the one meaning that crv implements.
IGNORED = ("-verified", "-no_mw", "-no_rw", "-nofilterrel", "-nofilteremptytp")


def main(arguments: Sequence[str], prog: str) -> int:
    parser = CommandParser(prog, SUMMARIES["monpoly"])
    parser.epilog = "Exit status: 0 after a run, whatever it found; 2 if the input is refused."
    parser.add_argument("-sig", metavar="FILE", help="the signature")
    parser.add_argument("-formula", metavar="FILE", required=True, help="the formula")
    parser.add_argument(
        "-log", metavar="FILE", default=STANDARD_INPUT, help="default: standard input"
    )
    for flag, purpose in {
        "-negate": "print where the formula fails, not where it holds",
        "-nonewlastts": "print only what is decided by the log's last time point",
        "-check": "only say whether the formula can be monitored",
        "-sigout": "only list the free variables and their types",
        "-stop_at_out_of_order_ts": "refuse a stamp that falls, and do not skip its time point",
        "-ignore_parse_errors": "skip what cannot be read, and count it",
    }.items():
        parser.add_argument(flag, action="store_true", help=purpose)
    parser.add_argument(*IGNORED, action="store_true", help="accepted, and without effect")
    parser.add_argument("-unfold_let", choices=("no", "full", "smart"), help="likewise")
    options = parser.parse_args(arguments)
    return attempt(lambda: _run(options))


def _run(options: argparse.Namespace) -> int:
    source = read_source(options.formula)._replace(ending=".mfotl")
    reading = CheckOptions(matches=not options.negate, signature=options.sig, as_monpoly=True)
    specification = LinkedSpec([source], None, exhaustive=True, options=reading)
    tell(specification.warnings)
    (part,) = specification.executable(exhaustive=True).parts
    assert isinstance(part, LogicLowering)
    printer = Printer(part, options.negate, has_last_point=not options.nonewlastts)
    if options.sigout:
        listed = ", ".join(f"{name}:{type_name}" for name, type_name in printer.columns.items())
        show(f"{listed}\n", "signature", is_file=True)
    elif options.check:
        variables = f"The sequence of free variables is: ({','.join(printer.columns)})"
        tell([variables, "The analyzed formula is monitorable."])
    else:
        _Session(specification, printer, part.declarations).run(options)
    return 0


class _Session(PlanSession):
    """A check that prints the plan's reports as lines, and so has no violations to keep."""

    def __init__(
        self, specification: LinkedSpec, printer: Printer, declarations: Mapping[str, Declaration]
    ) -> None:
        super().__init__(specification, exhaustive=True)
        self._printer, self._declarations = printer, declarations
        self._printed = monotonic()
        self._reports: list[Sequence[Any]] = []

    def run(self, options: argparse.Namespace) -> None:
        skips = options.ignore_parse_errors or None
        how = TraceOptions(trace_format="monpoly", exact_names=True, skip_bad_lines=skips)
        trace = Trace(options.log, options=how)
        trace.monpoly = MonpolyHabits(
            keeps_escapes=True, skips_late_time_points=not options.stop_at_out_of_order_ts
        )
        trace.on_block = self._print_soon if trace.can_reread else self._print_ready
        try:
            self.read(trace)
        finally:
            self._print_ready()
        certain, self._reports = self._reports, []
        self.finish(allow_unmatched=True)
        self._print([*certain, *self._printer.decided(self._reports)])
        warnings = [*trace.warnings(is_complete=True), *self.part_warnings()]
        tell(f"{trace.path}: warning: {text}" for text in warnings)

    def _feed(self, event: Event) -> Match | None:
        # The scanners take only events like one that came here, so this sees each name and arity.
        if self._declarations and event.name != EMPTY_TIME_POINT:
            declared = self._declarations.get(event.name)
            count = sum(not field.startswith(METADATA) for field in event.fields)
            if declared is None:
                advice = suggestion(event.name, self._declarations)
                raise bad_values(f"'{event.name}' is not in the signature{advice}", event)
            if count != (arity := len(declared.types)):
                raise bad_values(
                    f"'{event.name}' has {counted(count, 'value')}, not {arity}", event
                )
        return super()._feed(event)

    def _new_batches(self) -> Iterator[Batch]:
        self._reports += (record[DATA:] for record in self.machine.drain())
        return iter(())

    def _conclude(self, on_violations: Sink, on_pending: Sink | None) -> None:
        self._run_conclusion(lambda record: self._reports.append(record[DATA:]))

    def _print_soon(self) -> None:
        if monotonic() - self._printed > PRINT_SECONDS:
            self._print_ready()
            self._printed = monotonic()

    def _print_ready(self) -> None:
        self.flush()
        if self._printer.is_in_order:
            ready, self._reports = self._reports, []
            self._print(ready)

    def _print(self, reports: Sequence[Sequence[Any]]) -> None:
        if reports:
            show("".join(self._printer.lines(reports)), "matches", is_file=True)
