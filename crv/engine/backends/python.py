"""Runs a plan as generated Python.

No text from a specification reaches the source: names are numbered, and constants are passed in.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from crv.engine import numbers
from crv.engine.faults import Cause, Fault
from crv.engine.plan import (
    Apply,
    Call,
    Code,
    For,
    Forever,
    If,
    Op,
    Plan,
    Procedure,
    Reading,
    Slot,
    Switch,
    Term,
    Try,
)

# {0}, {1} and {2} are the operands; {all} is all of them, each with a comma.
TEMPLATES = {
    Op.NUMBER: "number({0}, {site})",
    Op.ADD: "add({0}, {1}, {site})",
    Op.SUBTRACT: "subtract({0}, {1}, {site})",
    Op.MULTIPLY: "multiply({0}, {1}, {site})",
    Op.DIVIDE: "divide({0}, {1}, {site})",
    Op.MODULO: "modulo({0}, {1}, {site})",
    Op.ABSOLUTE: "absolute({0}, {site})",
    Op.ASSURE: "assure({0}, {1}, {site})",
    Op.NUMBER_IF_ANY: "number_if_any({0})",
    Op.TEXT: "text({0})",
    Op.PLUS: "({0} + {1})",
    Op.TUPLE: "({all})",
    Op.RECORD: "[{all}]",
    Op.FIELD: "{0}[{1}]",
    Op.TABLE: "dict.fromkeys(({all}))",
    Op.GET: "{0}.get({1}, {2})",
    Op.LIST: "[]",
    Op.ITEM: "{0}[{1}]",
    Op.SIZE: "len({0})",
    Op.COPY: "copy({0})",
    Op.FREEZE: "freeze({0})",
    Op.SAME: "{0} == {1}",
    Op.BELOW: "{0} < {1}",
    Op.EQUAL: "equal({0}, {1}, {site})",
    Op.LESS: "number({0}, {site}) < number({1}, {site})",
    Op.AT_MOST: "number({0}, {site}) <= number({1}, {site})",
    Op.HAS: "{1} in {0}",
    Op.MATCHES: "fullmatch({1}, {0})",
    Op.NOT: "not {0}",
    Op.ANY: "any({2} for {0} in {1})",
    Op.MOVE: "{0} = {1}",
    Op.SET_FIELD: "{0}[{1}] = {2}",
    Op.PUT: "{0}[{1}] = {2}",
    Op.DELETE: "{0}.pop({1}, None)",
    Op.PUSH: "{0}.append({1})",
    Op.SET_ITEM: "{0}[{1}] = {2}",
    Op.TRUNCATE: "del {0}[{1}:]",
    Op.RAISE: "raise Fault(*{0})",
    Op.BREAK: "break",
    Op.RETURN: "return",
}


def _assure(value: object, register: str, site: int) -> object:
    if value is None:
        raise Fault(Cause.UNSET, site, register)
    return value


def _copy(value: object) -> object:
    return {key: _copy(v) for key, v in value.items()} if isinstance(value, dict) else value


def _freeze(value: object) -> object:
    if isinstance(value, list):
        return tuple(map(_freeze, value))
    if isinstance(value, dict):
        return frozenset((key, _freeze(v)) for key, v in value.items())
    return value


RUNTIME: dict[str, Any] = vars(numbers) | {
    "Fault": Fault,
    "assure": _assure,
    "copy": _copy,
    "freeze": _freeze,
    "fullmatch": re.fullmatch,
}


class PythonProgram:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.globals: dict[str, Any] = {}
        self._names: dict[Slot | Procedure, str] = {}
        self._definitions: list[str] = []
        self._assigned: set[str] = set()
        for slot in (plan.event, plan.line, plan.stop, *plan.findings):
            self.name(slot)
        for procedure in (plan.setup, plan.conclude):
            self.name(procedure)
        self.entries = [self._entry(number) for number in range(len(plan.handlers))]
        self.source = "\n".join(self._definitions)
        self.code = compile(self.source, "<plan>", "exec")

    def start(self) -> "PythonMachine":
        return PythonMachine(self)

    def name(self, thing: Slot | Procedure) -> str:
        if thing not in self._names:
            name = self._names[thing] = f"_{len(self._names)}"
            if isinstance(thing, Procedure):
                parameters = ", ".join(map(self.name, thing.parameters))
                self._define(f"{name}({parameters})", lambda: self._block(thing.body))
            elif thing.kept:
                self.globals[name] = None
        return self._names[thing]

    def _entry(self, number: int) -> str:
        """A handler behind the signature of `Machine.feed`."""
        procedure, readings = self.plan.handlers[number]
        event, line, stop = map(self.name, (self.plan.event, self.plan.line, self.plan.stop))

        def body() -> list[str]:
            self._assigned |= {event, line}
            lines = [f"{event} = event", f"{line} = line"]
            for position, (slot, reading) in enumerate(
                zip(procedure.parameters, readings, strict=True)
            ):
                read = "number_if_any" if reading is Reading.NUMBER_IF_ANY else ""
                lines.append(f"{self.name(slot)} = {read}(values[{position}])")
            return [*lines, *self._block(procedure.body), f"return {stop} is not None"]

        self._define(f"entry_{number}(values, event, line)", body)
        return f"entry_{number}"

    def _define(self, heading: str, body: Callable[[], list[str]]) -> None:
        outer, self._assigned = self._assigned, set()
        lines = body()
        declared = [f"global {', '.join(sorted(self._assigned))}"] if self._assigned else []
        self._definitions += _under(f"def {heading}:", declared + lines)
        self._assigned = outer

    def _target(self, slot: Term) -> str:
        assert isinstance(slot, Slot)
        if slot.kept:
            self._assigned.add(self.name(slot))
        return self.name(slot)

    def _term(self, term: Term) -> str:
        if isinstance(term, Slot):
            return self.name(term)
        if term is None or (isinstance(term, int) and term.bit_length() < 64):
            return repr(term)
        if not isinstance(term, Apply):
            name = f"constant_{len(self.globals)}"
            self.globals[name] = term
            return name
        if term.op is Op.MOVE:
            self._target(term.operands[0])
        operands = [self._term(operand) for operand in term.operands]
        if term.op in (Op.AND, Op.OR):
            word = f" {term.op.name.lower()} "
            return f"({word.join(operands)})" if operands else repr(term.op is Op.AND)
        if term.op is Op.SAME and term.operands[1] is None:
            return f"{operands[0]} is None"
        listed = "".join(f"{operand}, " for operand in operands)
        return TEMPLATES[term.op].format(*operands, site=term.site, all=listed)

    def _block(self, code: Code) -> list[str]:
        lines: list[str] = []
        for statement in code:
            match statement:
                case Apply():
                    lines.append(self._term(statement))
                case If(arms, otherwise):
                    lines += self._chain([(self._term(test), c) for test, c in arms], otherwise)
                case Switch(subject, cases, otherwise):
                    # Every test is made before any case runs, so one variable serves all switches.
                    lines.append(f"case = {self._term(subject)}")
                    tests = [
                        (
                            f"case in {set(states)}"
                            if len(states) > 1
                            else f"case == {min(states)}",
                            c,
                        )
                        for states, c in cases
                    ]
                    lines += self._chain(tests, otherwise)
                case For(slot, visits, collection, body):
                    source = self._term(collection) + ".values()" * (visits is Op.VALUES)
                    lines += _under(f"for {self._target(slot)} in {source}:", self._block(body))
                case Forever(body):
                    lines += _under("while True:", self._block(body))
                case Try(body, slot, handler):
                    place = f"{self.name(self.plan.event)}, {self.name(self.plan.line)}"
                    caught = [f"{self._target(slot)} = fault.at({place})", *self._block(handler)]
                    lines += _under("try:", self._block(body))
                    lines += _under("except Fault as fault:", caught)
                case Call(procedure, arguments):
                    lines.append(f"{self.name(procedure)}({', '.join(map(self._term, arguments))})")
        return lines

    def _chain(self, arms: list[tuple[str, Code]], otherwise: Code) -> list[str]:
        lines: list[str] = []
        for test, code in arms:
            lines += _under(f"{'elif' if lines else 'if'} {test}:", self._block(code))
        return lines + (_under("else:", self._block(otherwise)) if otherwise else [])


def _under(heading: str, lines: list[str]) -> list[str]:
    return [heading, *(" " + line for line in lines or ["pass"])]


class PythonMachine:
    def __init__(self, program: PythonProgram) -> None:
        self._program = program
        self._globals = RUNTIME | program.globals
        exec(program.code, self._globals)
        self._entries = [self._globals[entry] for entry in program.entries]
        self._value(program.plan.setup)()

    def feed(self, handler: int, values: Sequence[str], event: int, line: int) -> bool:
        try:
            stop: bool = self._entries[handler](values, event, line)
        except Fault as fault:
            raise self._placed(fault) from None
        return stop

    def conclude(self) -> list[tuple[str, ...] | None]:
        plan = self._program.plan
        try:
            self._value(plan.conclude)()
        except Fault as fault:
            raise self._placed(fault) from None
        return [self._value(finding) for finding in plan.findings]

    def _value(self, thing: Slot | Procedure) -> Any:
        return self._globals[self._program.name(thing)]

    def _placed(self, fault: Fault) -> Fault:
        plan = self._program.plan
        fault.at(self._value(plan.event) or 0, self._value(plan.line) or 0)
        return fault
