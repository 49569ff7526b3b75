"""Compiles the generated source of a plan, and runs it on one event at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from crv.backends.protocols import Receiver
from crv.backends.python import runtime
from crv.backends.python.source import PythonSource, compound
from crv.plan import Plan, Procedure, Reading, Slot
from crv.plan.faults import Fault
from crv.plan.values import Numerals

# A generated function that takes an event's cells and its number. It returns whether the plan
# stopped, or None if the cells do not fit it.
Check = Callable[[Sequence[str], int], bool | None]


class CompiledPlan:
    """The bytecode of a plan, which any number of executions share."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.source = PythonSource(plan)
        lines = [*self.source.definitions]
        for number, (_, readings) in enumerate(plan.handlers):
            lines += self.route(f"entry_{number}", number, range(len(readings)), [])
        try:
            self.code = compile("\n".join(lines), "<plan>", "exec")
        except (SyntaxError, MemoryError):  # How CPython says that blocks are nested too deeply.
            raise RecursionError from None

    def route(
        self, name: str, handler: int, cells: Sequence[int | str], checks: list[str]
    ) -> list[str]:
        """Return the source of a function that runs `checks` and then a handler.

        `cells` gives the cell or the fixed text of each of the handler's values.
        """
        source, (procedure, readings) = self.source, self.plan.handlers[handler]
        declaration, *body = source.handlers[handler]
        event, line = source.event_and_line
        lines = [
            declaration,
            *(f"global {place}" for place in source.event_and_line if place),
            *checks,
        ]
        if event:
            lines.append(f"{event} = event")
        if line:
            lines.append(f"{line} = event + lines_ahead")
        for slot, reading, cell in zip(procedure.parameters, readings, cells, strict=True):
            text = repr(cell) if isinstance(cell, str) else f"cells[{cell}]"
            value = text if reading is Reading.TEXT else f"numerals[{text}]"
            if source.mentions(slot):
                lines.append(
                    f"{source.name(slot)} = {None if reading is Reading.UNUSED else value}"
                )
        lines += [*body, f"return {source.name(self.plan.stop)} is not None"]
        parameters = "cells, event, other=earlier" if checks else "cells, event"
        return compound(f"def {name}({parameters}):", lines)


class Execution:
    """Runs a compiled plan, whose kept slots are the variables in `globals`."""

    def __init__(self, program: CompiledPlan) -> None:
        self.program = program
        self.globals = runtime.NAMES | program.source.globals
        self.globals["numerals"] = Numerals()
        exec(program.code, self.globals)
        self._entries = [self.globals[f"entry_{n}"] for n in range(len(program.plan.handlers))]
        self._tidied = 0
        self._value(program.plan.setup)()

    def feed(self, handler: int, values: Sequence[str], event: int, line: int) -> bool:
        self.globals["lines_ahead"] = line - event
        try:
            stop: bool = self._entries[handler](values, event)
        except Fault as fault:
            raise self.locate(fault, event, line) from None
        self.tidy(event)
        return stop

    def conclude(self, receiver: Receiver | None = None) -> None:
        if receiver:
            self.globals["output"] = lambda _, record: receiver(record)
        try:
            self._value(self.program.plan.conclude)()
        except Fault as fault:
            raise self.locate(fault, 0, 0) from None
        finally:
            self.globals["output"] = runtime.NAMES["output"]

    def drain(self, most: int | None = None) -> list[Any]:
        output = self._value(self.program.plan.output)
        items, output[:most] = output[:most], ()
        return list(items)

    def define_check(
        self, handler: int | None, cells: Sequence[int | str], checks: list[str]
    ) -> Check:
        """Generate and return a function that runs a handler, if any, on an event's cells."""
        if handler is None:
            lines = compound("def route(cells, event, other=earlier):", [*checks, "return False"])
        else:
            lines = self.program.route("route", handler, cells, checks)
        exec("\n".join(lines), self.globals)
        check: Check = self.globals["route"]
        return check

    def tidy(self, event: int) -> None:
        """Run the plan's `tidy` procedure if it is due at this event."""
        if event - self._tidied >= self.program.plan.tidy_period:
            self._tidied = event
            self._value(self.program.plan.tidy)()

    def locate(self, fault: Fault, event: int, line: int) -> Fault:
        """Give a fault its event and line, and return it.

        The plan's own slots come first, since a plan that replays events sets them back.
        """
        own_event, own_line = self.program.source.event_and_line
        fault.at(self.globals.get(own_event or "", event), self.globals.get(own_line or "", line))
        return fault

    def _value(self, thing: Slot | Procedure) -> Any:
        return self.globals[self.program.source.name(thing)]
