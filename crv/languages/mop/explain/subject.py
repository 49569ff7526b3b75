"""Explains the reports of a JavaMOP specification."""

from collections.abc import Mapping, Sequence

from crv.languages.explaining.entries import FAVOURED, Entry
from crv.languages.explaining.steps import Moment, Narrator, note_omitted
from crv.languages.explaining.subject import COSTLY, Inquiry, Request, Subject, no_witness
from crv.languages.mop.explain.messages import handler_message
from crv.languages.mop.explain.monitors import Trail
from crv.languages.mop.model import FAIL, Dfa, MopSpec
from crv.model import Violation
from crv.model.diagram import Diagram, DiagramState, DiagramTransition
from crv.model.witness import Witness, value_text


class MonitorSubject(Subject):
    """Explains the reports of one specification, by following the monitors that made them."""

    most_at_a_place = 5  # A monitor may report at every event.

    def __init__(self, spec: MopSpec, narrator: Narrator) -> None:
        super().__init__(narrator)
        self._spec, self._is_whole = spec, narrator.is_whole
        self._events = [event.name for event in spec.events]

    def locate(self, violations: Sequence[Violation]) -> Inquiry:
        response = yield Request((), _marks(violations))
        return [self._placed(violation, response.marked) for violation in violations]

    def explain(self, violations: Sequence[Violation]) -> Inquiry:
        if not self._spec.formulas:
            return (yield from self.locate(violations))
        wanted = [(self._wanted(violation), violation.event or 0) for violation in violations]
        trails, marked = yield Request(wanted, _marks(violations))
        explained = [self._placed(violation, marked) for violation in violations]
        for rank, (violation, trail) in enumerate(zip(explained, trails, strict=True)):
            violation.witness = self._witness(violation, trail, rank)
        return explained

    def _formula(self, violation: Violation) -> int:
        """Return the number of the first formula that has the violation's handler."""
        categories = ([h.category for h in formula.handlers] for formula in self._spec.formulas)
        return next(number for number, own in enumerate(categories) if violation.handler in own)

    def _wanted(self, violation: Violation) -> list[str]:
        """Return the arguments of `MonitorFollower.want` for the monitor that reported."""
        values = (violation.binding.get(name, "") for name in self._spec.parameters)
        return [str(self._formula(violation)), str(violation.since), *values]

    def _placed(self, violation: Violation, marked: Mapping[int, Entry]) -> Violation:
        """Add the violating event's source place, or the creation event's if it has none.

        What the creation event opened may have been handed on, and then its owner is blamed.
        """
        trigger = marked.get(violation.event or 0)
        creation = marked.get(violation.since or 0) if trigger and not trigger.place else None
        placed = self.placed(violation, trigger, creation)
        owners = map(self.narrator.owners.get, violation.binding.values() if creation else ())
        placed.place = next(filter(None, owners), placed.place)
        placed.severity = self._spec.severity
        if self._spec.formulas:
            handlers = self._spec.formulas[self._formula(violation)].handlers
            handler = next(one for one in handlers if one.category == violation.handler)
            known = {**violation.binding, "__LOC": placed.place or f"event {violation.event}"}
            placed.message = handler_message(handler, known) or placed.message
        return placed

    def _witness(self, violation: Violation, logged: Trail, rank: int) -> Witness:
        """Build a witness from a monitor's logged steps. `rank` is its order in the request."""
        trail = logged.steps
        if not trail or trail[-1].entry.event != violation.event:
            if self._is_whole and rank >= FAVOURED:
                return Witness(reason=COSTLY, length=0, steps=[])
            return no_witness(self._is_whole)
        last, bound = trail[-1], set(violation.binding.values())
        dfa = _drawn(self._spec) if self._formula(violation) == 0 else None
        has_start = trail[0].entry.event == violation.since or self._is_whole
        if not (dfa and last.category and has_start and "suffix" not in self._spec.modifiers):
            moments = [Moment(step.position, step.entry) for step in trail]
            reason = f"@{violation.handler} fires at '{last.entry.name}'"
            steps = self.narrator.steps(moments, bound)
            return Witness(reason=reason, length=last.position + 1, steps=steps)
        moments = [
            Moment(
                step.position,
                step.entry,
                [dfa.names[step.target]],
                {name: value_text(value) for name, value in step.registers.items()},
                [self._transition(step.source, step.entry.name)],
            )
            for step in trail
        ]
        source, target = dfa.names[last.source], dfa.names[last.target]
        move = f"leads from {source} to" if source != target else "finds the monitor still in"
        failing = dfa.categories[FAIL] if violation.handler == FAIL else None
        onward = dfa.targets[last.source].items()
        witness = Witness(
            reason=f"'{last.entry.name}' {move} {target}, where @{violation.handler} fires",
            length=last.position + 1,
            steps=self.narrator.steps(moments, bound),
            start=dfa.names[0],
            expected=[event for event, state in onward if failing and state not in failing],
        )
        note_omitted(witness, {self._transition(*pair) for pair in logged.fired})
        return witness

    def _transition(self, source: int, event: str) -> int:
        """Return the position in the diagram of a state's transition for an event."""
        return source * len(self._events) + self._events.index(event)


def monitor_diagram(spec: MopSpec) -> Diagram | None:
    """Return the diagram of the first formula, or None if that is not a finite automaton."""
    if (dfa := _drawn(spec)) is None:
        return None
    categories = [handler.category for handler in spec.formulas[0].handlers]
    reporting = {state for category in categories for state in dfa.categories[category]}
    handlers = " ".join(f"@{category}" for category in categories)
    return Diagram(
        file=spec.source.path,
        line=spec.source.line(spec.at),
        heading=" ".join([*sorted(spec.modifiers), f"({', '.join(spec.parameters)})", handlers]),
        states=[
            DiagramState(
                name=name, accepting=n not in reporting, skip=False, reports=n in reporting
            )
            for n, name in enumerate(dfa.names)
        ],
        transitions=[
            DiagramTransition(
                source=name,
                target=dfa.names[targets[event.name]],
                label=[f"{event.name}({', '.join(event.binds)})"],
            )
            for name, targets in zip(dfa.names, dfa.targets, strict=True)
            for event in spec.events
        ],
    )


def _drawn(spec: MopSpec) -> Dfa | None:
    """Return the DFA that diagrams show, which is that of the first formula if it has one."""
    logic = spec.formulas[0].logic if spec.formulas else None
    return logic if isinstance(logic, Dfa) else None


def _marks(violations: Sequence[Violation]) -> set[int]:
    """Return the numbers of the violating events and of their monitors' creation events."""
    return {event for v in violations for event in (v.event, v.since) if event}
