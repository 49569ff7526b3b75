"""Lines for a terminal. Text from a trace or a specification stays text."""

from collections.abc import Iterable, Iterator

from crv.engine.outline import Outline
from crv.model import CrvError, Event, Report

LONGEST_VALUE = 200


def printable(text: str) -> str:
    """Escapes control characters, so that they can neither move the cursor nor forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def report_lines(report: Report, trace: str) -> Iterator[str]:
    for warning in report.warnings:
        yield printable(f"{trace}: warning: {warning}")
    for violation in report.violations:
        if violation.trigger:
            heading = f"{trace}:{violation.line}: {violation.property} is violated"
            yield printable(f"{heading} at event {violation.event}")
            yield printable(f"  event:   {_event(violation.trigger)}")
        else:
            heading = f"{trace}: {violation.property} is violated"
            yield printable(f"{heading} at the end of the trace, after event {report.events}")
        if violation.binding:
            pairs = (f"{name} = {_short(value)}" for name, value in violation.binding.items())
            yield printable(f"  binding: {', '.join(pairs)}")


def error_lines(error: CrvError) -> list[str]:
    lines = error.lines()
    if len(lines) == 1:
        return [printable(lines[0])]
    message, excerpt, caret = lines
    # Escapes widen the excerpt, so the caret moves with them.
    indent = len(printable(excerpt[: len(caret) - 1]))
    return [printable(message), printable(excerpt), " " * indent + "^"]


def _event(event: Event) -> str:
    names = [f"{field}=" if field else "" for field in event.fields]
    names += [""] * (len(event.values) - len(names))
    parts = (name + _short(value) for name, value in zip(names, event.values, strict=True) if value)
    return f"{event.name}({', '.join(parts)})"


def _short(value: str) -> str:
    return value if len(value) <= LONGEST_VALUE else value[:LONGEST_VALUE] + "..."


def plan_lines(outlines: Iterable[Outline]) -> Iterator[str]:
    for name, facts, costs, _ in outlines:
        yield printable(name)
        yield from (printable(f"  {fact}") for fact in facts)
        for event, parts in costs.items():
            yield printable(f"  on {event}: {'; '.join(parts) or 'constant work'}")
