"""Works out which events of a specification are worth a call stack."""

from crv.languages.mop import MopSpec
from crv.languages.mop.model import Dfa


def suspect_after(spec: MopSpec) -> dict[str, set[str]]:
    """Return, for each event that can be blamed, the events that can come just before it then.

    An event is blamed if a handler fires at it. If it has no place, as at the end of the program,
    the event that created the monitor is blamed for it.
    """
    names = {event.name for event in spec.events}
    before: dict[str, set[str]] = {}
    for logic, handlers in spec.formulas:
        if not isinstance(logic, Dfa) or "suffix" in spec.modifiers:
            return dict.fromkeys(names, names)
        firing = {state for handler in handlers for state in logic.categories[handler.category]}
        for previous, state in {pair for targets in logic.targets for pair in targets.items()}:
            for event, target in logic.targets[state].items():
                if target in firing:
                    before.setdefault(event, set()).add(previous)
        for event, target in logic.targets[0].items():
            if target in firing:  # It may be a monitor's first event.
                before.setdefault(event, set())
    for last in (event for event in spec.events if event.name in before):
        cuts = (cut.operator for advice in last.advice for cut in advice.pointcut.walk())
        if "endProgram" in cuts:
            return before | {event.name: names for event in spec.events if event.creates}
    return before
