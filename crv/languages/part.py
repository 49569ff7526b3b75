"""Defines a part: what a language contributes to the plan for one file of a specification."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crv.languages.outline import Outline
from crv.model import Signature, Violation
from crv.model.coverage import Coverage
from crv.model.tuples import NamedTuple
from crv.plan import Code, Handler, Op, Slot, Term, apply, move

LONGEST_FILE = 1 << 20  # characters
# A fault's site is its file's number times this, plus its offset in that file.
SITES_OF_A_FILE = LONGEST_FILE + 1
SWEEP_FLOOR = 1024  # A table of fewer runs is not worth sweeping.
TIDY_PERIOD = 512  # events


class CheckOptions(NamedTuple):
    """The options of a check that change the plan which a language makes."""

    restart: bool = False  # Whether a binding begins afresh after it fails.
    count_transitions: bool = False  # Whether coverage has a count for each state and transition.
    open_end: bool = False  # Whether all that is owed at the end is wanted, and not only the first.
    # These are for temporal logic.
    matches: bool = False  # Whether a formula describes the violations, and is no policy.
    signature: str | None = None  # The path of a file that declares the events.
    group_by_time: bool = False  # Whether all the events of one time are one time point.
    as_monpoly: bool = False  # Whether violations must come as MonPoly prints them.


NO_OPTIONS = CheckOptions()
# The options that only some languages heed, with the files that each is for.
LANGUAGE_OPTIONS = {"matches": ".mfotl", "signature": ".mfotl", "group_by_time": ".mfotl or .qtl"}


class Frame(NamedTuple):
    """The slots and settings of the whole plan, as the part for one file sees them."""

    event: Slot
    line: Slot
    stop: Slot  # Setting it ends the check.
    output: Slot | None  # None in a plan that explains violations, and so reports none.
    settled: Mapping[str, Slot]  # For each property of the plan: None until its verdict is strong.
    exhaustive: bool  # Whether to go on after a violation.
    file: int  # The number of the part's file.
    sweep_floor: int = SWEEP_FLOOR
    options: CheckOptions = NO_OPTIONS

    @property
    def first_site(self) -> int:
        """Return what to add to an offset in the part's file, to make the site of a fault."""
        return self.file * SITES_OF_A_FILE

    @property
    def counts_transitions(self) -> bool:
        """Return whether the plan must count each transition, and so may skip none."""
        return self.options.count_transitions and self.output is not None

    def report(self, *data: Term) -> Code:
        """Return code that reports a violation at this event. `Part.violations` gets the data."""
        # A check that stops at once knows its last event, so the plan need not keep count.
        place = (self.event, self.line) if self.exhaustive else (None, None)
        return self._output(*place, *data)

    def report_at(self, event: Term, line: Term, *data: Term) -> Code:
        """Return code that reports a violation at an earlier event, whose place the part kept.

        In `Part.conclude`, this is for a violation that no further event could have averted.
        """
        return self._output(event, line, *data)

    def report_owed(self, *data: Term) -> Code:
        """Return code, for `Part.conclude`, that reports what is owed at the end of the trace."""
        return self._output(None, None, *data)

    def report_coverage(self, *data: Term) -> Code:
        """Return code, for `Part.measure_coverage`, that hands data to `Part.coverage`."""
        return self._output(*data)

    def restoring_place(self, replay: Code) -> Code:
        """Wrap code that replays earlier events, so that the event and the line are put back."""
        places = {place: Slot(place.name) for place in (self.event, self.line)}
        save: Code = [move(saved, place) for place, saved in places.items()]
        return [*save, *replay, *(move(place, saved) for place, saved in places.items())]

    def _output(self, *fields: Term) -> Code:
        if self.output is None:
            return []
        return [apply(Op.OUTPUT, self.output, self.file, *fields)]


class Dialect(NamedTuple):
    """What a recorder adds to a file's alphabet. Signatures are known by their numbers."""

    # Only a recorder writes these, always after the property's name. Some are `event:variant`.
    private: frozenset[int] = frozenset()
    caveats: Mapping[int, str] = {}  # Warnings, for an event that was not recorded.
    digest: str = ""


class Part:
    """The plan code for one file. It has a handler for each signature of its alphabet."""

    alphabet: Sequence[Signature]
    handlers: Sequence[Handler]
    heeds_clock = True  # Whether any time that it reads may bear on a verdict.
    checks_clock = False  # Whether it refuses any event whose time is before the last one's.
    # How many of a report's first data decide its violations' number, property and cause. If that
    # is known, they can be counted without being made.
    kind_width: int | None = None

    def setup(self) -> Code:
        """Return the code that runs before the first event. It is asked for after all the rest."""
        return []

    def tidy(self) -> Code:
        """Return code that runs now and then to free memory, and changes no verdict."""
        return []

    def advance(self, time: Slot) -> Code:
        """Return the code that runs when the clock moves on to `time` between two events.

        An event's own time comes to its handler, as the extra CLOCK of its signature.
        """
        return []

    def end_time_point(self) -> Code:
        """Return the code that runs before `advance`, when no more events can come at one time."""
        return []

    def conclude(self) -> Code:
        """Return code that reports what the trace so far owes. More events may follow it.

        Each report is handed over at once, so the code should not gather them first.
        """
        return []

    def violations(self, data: Sequence[Any]) -> Iterable[Violation]:
        """Turn the data of one `Frame.report` into violations. The session adds their position."""
        return ()

    def measure_coverage(self) -> Code:
        """Return code that reports the counts so far, by `Frame.report_coverage`."""
        return []

    def coverage(self, data: Sequence[Any]) -> Iterable[Coverage]:
        """Turn the data of one `Frame.report_coverage` into the coverage of properties."""
        return ()

    def doubts(self, data: Sequence[Any]) -> Iterable[tuple[int, str]]:
        """Turn the same data into warnings about the trace, each with a value of `Frame.line`."""
        return ()

    def outlines(self) -> list[Outline]:
        """Say for `--plan` what each property keeps, and what each event costs."""
        return []

    def dialect(self) -> Dialect:
        return Dialect()
