"""Puts together the part of a plan that checks one file of temporal logic."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crv.languages.logic import syntax
from crv.languages.logic.inference import Types
from crv.languages.logic.lowering import descriptions
from crv.languages.logic.lowering.events import Gatherer, alphabet
from crv.languages.logic.lowering.operators import OperatorStage
from crv.languages.logic.lowering.points import NO_EVENT
from crv.languages.logic.lowering.reports import Reports
from crv.languages.logic.lowering.stages import Stage
from crv.languages.logic.lowering.state import State
from crv.languages.logic.syntax import Declaration, Document, Predicate, Temporal
from crv.languages.logic.traps import REPEATS_ADVICE, traps
from crv.languages.logic.violations import Case
from crv.languages.outline import Outline
from crv.languages.part import Frame, Part
from crv.model import Violation
from crv.model.coverage import Coverage
from crv.plan import (
    TRUE,
    Call,
    Code,
    Op,
    Procedure,
    Slot,
    Term,
    Try,
    absent,
    apply,
    field,
    first_of,
    move,
    present,
    same,
    when,
)
from crv.plan.faults import Cause
from crv.plan.numbers import text

# As in MonPoly, an empty time point with this stamp follows a trace whose future matters.
LAST_STAMP = 1 << 64
UNDECIDED = -1  # In place of a kind of violation: the time of a point that only the end decides.


class LogicLowering(Part):
    """The plan code for the policies of one file."""

    kind_width = 1

    def __init__(
        self,
        document: Document,
        declarations: Mapping[str, Declaration],
        types: Types,
        cases: Sequence[Sequence[Case]],
        frame: Frame,
        is_qtl: bool,
    ) -> None:
        self.document, self.declarations, self.types = document, declarations, types
        self._frame = frame
        self._state = state = State()
        self._has_ended = state.slot("has_ended")
        # DejaVu accepts a clock that is set back: by how much in all, and first in which line.
        self._setback = (state.slot("setback", 0), state.slot("line")) if is_qtl else None
        arities = {name: len(columns) for name, columns in types.events.items()}
        self._stages: list[Stage] = []
        for _ in range(1 + max((case.guard.depth for own in cases for case in own), default=0)):
            before = self._stages[-1] if self._stages else None
            self._stages.append(
                OperatorStage(state, arities, document.source, frame.first_site, before)
            )
        self._reports = Reports(frame, self._stages, self._has_ended, is_once=is_qtl)
        for policy, own in zip(document.policies, cases, strict=True):
            for case in own:
                self._reports.add(policy.name, case)
        self.kinds = self._reports.kinds
        self._goals = self._reports.obligations.goals
        self._stages[0].steps += [goal.step for goal in self._goals]
        for stage in reversed(self._stages):  # A stage leaves operands to the one before it.
            stage.connect()
        self._clock_site = _clock_site(document, types, frame.options.group_by_time)
        self.checks_clock = self.heeds_clock = self._clock_site is not None
        self._gatherer = Gatherer(self._stages[0], frame, self.checks_clock)
        self._catch_up = Procedure("catch_up", [], self._catching_up())
        self._gatherer.evaluate.body += self._evaluating()
        self._gatherer.set_time.body += self._setting_time(*self._gatherer.set_time.parameters)
        self.alphabet = alphabet(types, declarations)
        self.handlers = [self._gatherer.handler(one, types, declarations) for one in self.alphabet]
        self._tidy = [line for goal in self._goals for line in goal.tidy()]
        self._ending = self._end_of_trace()
        state.complete()

    def _after(self, stage: Stage) -> Stage | None:
        return next((later for later in self._stages if later.before is stage), None)

    def _catching_up(self) -> Code:
        stages = self._stages[1:]
        return [line for s in stages for line in s.catch_up(self._after(s), self._has_ended)]

    def _evaluating(self) -> Code:
        first, fault = self._stages[0], Slot("fault")
        point = first.point
        # A fault belongs to this time point, and not to the event that showed it to be whole.
        parts = (*(field(fault, at) for at in range(3)), point.event, point.line)
        blame = when(present(point.event), [apply(Op.RAISE, apply(Op.TUPLE, *parts))])
        code: Code = [
            Try(first.evaluate(self._after(first)), fault, [*blame, apply(Op.RAISE, fault)])
        ]
        waits_for_points = any(stage.needs_next for stage in self._stages)
        return [*code, *([Call(self._catch_up)] if waits_for_points else [])]

    def _setting_time(self, stamp: Slot) -> Code:
        point = self._stages[0].point
        if self._clock_site is None:
            return [*self._gatherer.close_any(), move(point.stamp, stamp)]
        site = self._frame.first_site + self._clock_site

        def refuse(cause: str, subject: Term = "") -> Code:
            return [apply(Op.RAISE, apply(Op.TUPLE, cause, site, subject, 0, 0))]

        time = Slot("time")
        gap = apply(Op.SUBTRACT, point.time, time)
        is_back = apply(Op.AND, present(point.stamp), apply(Op.LESS, time, point.time))
        read: Code = [move(time, apply(Op.NUMBER, stamp, site=site))]
        back = refuse(Cause.CLOCK_RUNS_BACKWARDS, apply(Op.TEXT, gap))
        if self._setback:
            setback, line = self._setback
            read = [move(time, apply(Op.ADD, stamp, setback, site=site))]
            back = [move(setback, apply(Op.ADD, setback, gap)), move(time, point.time)]
            back += when(absent(line), [move(line, self._frame.line)])
        return [
            *self._gatherer.close_any(),
            *when(same(stamp, ""), refuse(Cause.NO_CLOCK)),
            *read,
            *first_of([(is_back, back)]),
            move(point.stamp, stamp),
            move(point.time, time),
            *self._stages[0].on_new_time,
            *self._passing(time),
        ]

    def _passing(self, time: Slot) -> Code:
        """Return the code for when no more time points can come before a time."""
        code = [line for goal in self._goals for line in goal.pass_time(time)]
        if len(self._stages) > 1:
            code += [move(self._stages[0].horizon, time), Call(self._catch_up)]
        return code

    def _end_of_trace(self) -> Code:
        """Return the code that decides all that is open, after which no event may come."""
        point, code = self._stages[0].point, self._gatherer.close_any()
        if len(self._stages) == 1 and not self._goals:
            return code
        if self._frame.options.as_monpoly:
            code += self._undecided_times()
        is_huge = apply(Op.LESS, LAST_STAMP >> 2, point.time)
        code += [move(self._has_ended, 1)]
        code += when(
            is_huge,
            [move(point.time, apply(Op.ADD, point.time, LAST_STAMP))],
            [move(point.time, LAST_STAMP)],
        )
        code += [
            line
            for goal in self._goals
            for line in (*goal.pass_time(point.time), *goal.close_all(True))
        ]
        code += self._stages[0].on_new_time
        code += [move(point.kind, NO_EVENT), move(point.event, None), Call(self._gatherer.evaluate)]
        code += [line for goal in self._goals for line in goal.close_all(False)]
        return [*code, Call(self._catch_up)]

    def _undecided_times(self) -> Code:
        """Return code that reports the time of each point that awaits the last stage."""
        index, code = self._stages[-1].point.index, Code()
        for stage in self._stages[:0:-1]:
            assert stage.backlog
            code += stage.backlog.each(lambda time: self._frame.report_owed(UNDECIDED, index, time))
        return code

    def setup(self) -> Code:
        return self._state.setup

    def tidy(self) -> Code:
        return self._tidy

    def end_time_point(self) -> Code:
        return self._gatherer.close_any()

    def advance(self, time: Slot) -> Code:
        return [] if self._clock_site is None else self._passing(time)

    def conclude(self) -> Code:
        # More events may follow, so the end is played out on a copy of the state.
        frame, saved, copy, fault = self._frame, Slot("saved"), Slot("copy"), Slot("fault")
        settled = (frame.settled[policy.name] for policy in self.document.policies)
        slots = [*self._state.slots, frame.stop, *settled]

        def load(record: Slot) -> Code:
            return [move(slot, field(record, at)) for at, slot in enumerate(slots)]

        code: Code = [move(saved, apply(Op.RECORD, *slots)), move(copy, apply(Op.CLONE, saved))]
        code += [*load(copy), Try(self._ending, fault, [*load(saved), apply(Op.RAISE, fault)])]
        has_future = len(self._stages) > 1 or self._goals
        return when(
            TRUE if has_future else present(self._stages[0].point.kind), [*code, *load(saved)]
        )

    def violations(self, data: Sequence[Any]) -> Iterable[Violation]:
        number, _, stamp, *values = data
        name, case = self._reports.kinds[number]
        binding = {
            column.name: text(value) for column, value in zip(case.columns, values, strict=True)
        }
        return [Violation(name, binding, time=text(stamp) or None)]

    def measure_coverage(self) -> Code:
        set_back_at = self._setback[1] if self._setback else None
        repeats = (slot for stage in self._stages for _, slot in stage.repeats)
        counts, had_several = self._gatherer.counts.values(), self._gatherer.had_several
        return self._frame.report_coverage(*counts, *repeats, had_several, set_back_at)

    def doubts(self, data: Sequence[Any]) -> Iterable[tuple[int, str]]:
        source, warned = self.document.source, {at for at, _ in traps(self.document)}
        aggregates = [aggregate for stage in self._stages for aggregate, _ in stage.repeats]
        for aggregate, line in zip(aggregates, data[len(self._gatherer.counts) : -2], strict=True):
            if line is not None and aggregate.at not in warned:
                place = f"{aggregate.name} at {source.path}:{source.line(aggregate.at)}"
                problem = f"an event equals an earlier one, and the {place} takes them once"
                yield line, f"{problem}; {REPEATS_ADVICE.format(aggregate.name)}"
        if data[-1] is not None:
            yield data[-1], "the clock goes back, which counts as no time passing; see --sort"

    def coverage(self, data: Sequence[Any]) -> Iterable[Coverage]:
        counts = dict(zip(self._gatherer.counts, data, strict=False))
        for policy in self.document.policies:
            own = [case for name, case in self._reports.kinds if name == policy.name]
            yield descriptions.coverage(policy, own, counts, had_several=data[-2] is not None)

    def outlines(self) -> list[Outline]:
        return [descriptions.outline(self.document, self._stages, self._reports)]


def _clock_site(document: Document, types: Types, is_grouped: bool) -> int | None:
    """Return the offset of the first part of a file that needs the clock, if any does."""
    for tree in (tree for policy in document.policies for tree in syntax.walk(policy.tree)):
        is_clock = isinstance(tree, Predicate) and tree.name in {"ts", "tpts"} - types.events.keys()
        if is_clock or (isinstance(tree, Temporal) and not tree.interval.is_everything):
            return tree.at
    return document.policies[0].at if is_grouped else None
