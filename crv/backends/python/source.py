"""Translates a plan to Python source.

No text from a specification reaches the source: names are numbered, and constants are passed in.
"""

from typing import Any

from crv.plan import (
    Apply,
    Call,
    Code,
    For,
    Forever,
    If,
    Op,
    Plan,
    Procedure,
    Slot,
    Switch,
    Term,
    Try,
)

# {0}, {1} and so on are the operands. {all} is all of them, each with a comma; {rest} is those
# after the first, and {last} those after the second. A lone value is a key without a comma.
TEMPLATES = {
    Op.NUMBER: "number({0}, {site})",
    Op.ADD: "add({0}, {1}, {site})",
    Op.SUBTRACT: "subtract({0}, {1}, {site})",
    Op.MULTIPLY: "multiply({0}, {1}, {site})",
    Op.DIVIDE: "divide({0}, {1}, {site})",
    Op.MODULO: "modulo({0}, {1}, {site})",
    Op.ABSOLUTE: "absolute({0}, {site})",
    Op.MINIMUM: "minimum({0}, {1}, {site})",
    Op.MAXIMUM: "maximum({0}, {1}, {site})",
    Op.ROUND: "rounded({0}, {1}, {site})",
    Op.MEMBERS: "members({0}, {1}, {site})",
    Op.REQUIRE_SET: "require_set({0}, {1}, {site})",
    Op.NUMBER_IF_ANY: "number_if_any({0})",
    Op.TEXT: "text({0})",
    Op.PLUS: "({0} + {1})",
    Op.TUPLE: "({all})",
    Op.RECORD: "[{all}]",
    Op.FIELD: "{0}[{1}]",
    Op.TABLE: "dict.fromkeys(({all}))",
    Op.GET: "{0}.get({1}, {2})",
    Op.RESET_TABLE: "{{}}",
    Op.INDEX: "{{}}",
    Op.INDEX_FIND: "{0}.get(({rest}))",
    Op.LIST: "[]",
    Op.HEAP_MIN: "{0}[0][0]",
    Op.HEAP_POP: "heappop({0})[2]",
    Op.TREE_TAKE_BELOW: "tree_take_below({all})",
    Op.ITEM: "{0}[{1}]",
    Op.MULTISET_ITEM: "{0}[{1}]",
    Op.MULTISET_ADD: "insort({0}, {1})",
    Op.MULTISET_REMOVE: "multiset_remove({0}, {1})",
    Op.FUNCTION: "call_function({site}, {all})",
    Op.CLONE: "clone({0})",
    Op.IS_COUNTER: "is_counter({0})",
    Op.DROP_FIRST: "del {0}[:{1}]",
    Op.SIZE: "len({0})",
    Op.COPY: "copy({0})",
    Op.FREEZE: "freeze({0})",
    Op.FREEZE_IN_ORDER: "freeze_in_order({0})",
    Op.SAME: "{0} == {1}",
    Op.BELOW: "{0} < {1}",
    Op.EQUAL: "equal({0}, {1}, {site})",
    Op.LESS: "compare({0}, {1}, {site}) < 0",
    Op.AT_MOST: "compare({0}, {1}, {site}) <= 0",
    Op.HAS: "{1} in {0}",
    Op.MATCHES: "matches({1}, {0})",
    Op.CONTAINS: "{1} in {0}",
    Op.STARTS_WITH: "{0}.startswith({1})",
    Op.ENDS_WITH: "{0}.endswith({1})",
    Op.NOT: "not {0}",
    Op.MOVE: "{0} = {1}",
    Op.SET_FIELD: "{0}[{1}] = {2}",
    Op.PUT: "{0}[{1}] = {2}",
    Op.DELETE: "{0}.pop({1}, None)",
    Op.INDEX_ADD: "{0}[{last}] = {1}",
    Op.INDEX_REMOVE: "del {0}[{last}]",
    Op.PUSH: "{0}.extend(({rest},))",
    Op.OUTPUT: "output({0}, [{rest}])",
    Op.HEAP_PUSH: "heappush({0}, ({rest}))",
    Op.TREE_INSERT: "tree_insert({all})",
    Op.INDEX_PURGE: "index_purge({0}, {1})",
    Op.RETAIN_STATES: "retain_states({0}, {1}, ({last},))",
    Op.SET_ITEM: "{0}[{1}] = {2}",
    Op.TRUNCATE: "del {0}[{1}:]",
    Op.RAISE: "raise Fault(*{0})",
    Op.PREFETCH: "pass",
    Op.BREAK: "break",
    Op.RETURN: "return",
}
# What those come to when every operand is an int, which is much the most usual case.
ON_WHOLE_NUMBERS = {
    Op.NUMBER: "{0}",
    Op.ADD: "{0} + {1}",
    Op.SUBTRACT: "{0} - {1}",
    Op.ABSOLUTE: "abs({0})",
    Op.EQUAL: "{0} == {1}",
    Op.LESS: "{0} < {1}",
    Op.AT_MOST: "{0} <= {1}",
}
SUMS = (Op.ADD, Op.SUBTRACT)
NUMBERS = (*SUMS, Op.NUMBER, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.ABSOLUTE, Op.SIZE)
LONGEST_CHAIN = 8  # Cases. A longer switch is split in two.


class PythonSource:
    """The generated source of a plan: its functions, their globals, and each handler's body."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.globals: dict[str, Any] = {}
        self.definitions: list[str] = []
        self._names: dict[Slot | Procedure, str] = {}
        self._assigned: set[str] = set()
        self._used: dict[str, None] = {}  # The local variables of the current function.
        self._temporaries = 0
        for slot in (plan.stop, plan.output):
            self.name(slot)
        for procedure in (plan.setup, plan.tidy, plan.conclude):
            self.name(procedure)
        # Each handler's body, in which the event's values are its parameters.
        self.handlers = [self._body(handler.procedure.body) for handler in plan.handlers]
        # Most plans never read the event's number or line, which then need not be set.
        self.event_and_line = [self._names.get(slot) for slot in (plan.event, plan.line)]

    def name(self, thing: Slot | Procedure) -> str:
        """Return the Python name of a slot or procedure. A procedure is translated on first use."""
        if thing not in self._names:
            name = self._names[thing] = f"_{len(self._names)}"
            if isinstance(thing, Procedure):
                parameters = ", ".join(map(self.name, thing.parameters))
                body = self._body(thing.body)
                self.definitions += compound(f"def {name}({parameters}):", body)
            elif thing.kept:
                self.globals[name] = 0 if thing in (self.plan.event, self.plan.line) else None
        if isinstance(thing, Slot) and not thing.kept:
            self._used[self._names[thing]] = None
        return self._names[thing]

    def mentions(self, slot: Slot) -> bool:
        """Return whether the generated code uses a slot."""
        return slot in self._names

    def _body(self, code: Code) -> list[str]:
        """Return the lines of a function's body, of which the first declares its globals."""
        outer, self._assigned, self._used = (self._assigned, self._used), set(), {}
        lines = self._block(code)
        declaration = f"global {', '.join(sorted(self._assigned))}" if self._assigned else "pass"
        self._assigned, self._used = outer
        return [declaration, *lines]

    def _target(self, slot: Term) -> str:
        """Return the name of a slot that is assigned to, and note it if it is global."""
        assert isinstance(slot, Slot)
        if slot.kept:
            self._assigned.add(self.name(slot))
        return self.name(slot)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def _term(self, term: Term) -> str:
        if isinstance(term, Slot):
            return self.name(term)
        if term is None or (isinstance(term, int) and term.bit_length() < 64):
            return repr(term)
        if not isinstance(term, Apply):
            name = f"constant_{len(self.globals)}"
            self.globals[name] = term
            return name
        if term.op is Op.ANY:
            return self._search(term)
        if term.op is Op.MOVE:
            self._target(term.operands[0])
        operands = [] if term.op is Op.RESET_TABLE else list(map(self._term, term.operands))
        match term:
            case Apply(Op.AND | Op.OR as op):
                word = f" {op.name.lower()} "
                return f"({word.join(operands)})" if operands else repr(op is Op.AND)
            case Apply(Op.SAME, (_, None)):
                return f"{operands[0]} is None"
            case Apply(Op.GET, (_, _, None)):
                return f"{operands[0]}.get({operands[1]})"
            case Apply(Op.TABLE, ()):
                return "{}"
            case Apply(Op.PUSH, (_, _)):
                return f"{operands[0]}.append({operands[1]})"
            case Apply(Op.MOVE | Op.SET_FIELD, (*_, Apply(op, (_, Slot() | Apply()), site))) if (
                op in SUMS
            ):
                # Only a sum of variables that is kept can double, and so outgrow the limit.
                total = self._temporary()
                is_small = (
                    f"type({total} := {operands[-1]}) is not int or LOWEST < {total} < BEYOND"
                )
                operands[-1] = f"{total} if {is_small} else add({total}, 0, {site})"
            case Apply(op) if op in ON_WHOLE_NUMBERS:
                return self._on_numbers(term, operands)
        listed = "".join(f"{operand}, " for operand in operands)
        rest, last = (", ".join(operands[start:]) for start in (1, 2))
        return TEMPLATES[term.op].format(
            *operands, site=term.site, all=listed, rest=rest, last=last
        )

    def _on_numbers(self, term: Apply, operands: list[str]) -> str:
        """Translate arithmetic or a comparison, with a fast path for operands that are ints."""
        is_comparison = term.op not in NUMBERS
        tests = []
        for place, operand in enumerate(term.operands):
            # Python compares an int with a Decimal exactly, but its arithmetic would round.
            is_number = isinstance(operand, Apply) and operand.op in NUMBERS
            if isinstance(operand, int) or (is_number and is_comparison):
                continue
            if isinstance(operand, Apply):
                temporary = self._temporary()
                tests.append(f"type({temporary} := {operands[place]})")
                operands[place] = temporary
            else:
                tests.append(f"type({operands[place]})")
        quick = ON_WHOLE_NUMBERS[term.op].format(*operands)
        if not tests:
            return f"({quick})"
        slow = TEMPLATES[term.op].format(*operands, site=term.site)
        return f"({quick} if {' is '.join(tests)} is int else {slow})"

    def _search(self, term: Apply) -> str:
        """Translate ANY to a function with a loop, which is twice as quick as a generator."""
        member, table, test = term.operands
        outer, self._used = self._used, {}
        loop = [f"if {self._term(test)}:", " return True"]
        own = self._term(member)
        free = [name for name in self._used if name != own]
        self._used = outer | dict.fromkeys(free)
        name, arguments = self._temporary(), "".join(f", {variable}" for variable in free)
        body = [*compound(f"for {own} in table:", loop), "return False"]
        self.definitions += compound(f"def {name}(table{arguments}):", body)
        return f"{name}({self._term(table)}{arguments})"

    def _block(self, code: Code) -> list[str]:
        lines: list[str] = []
        for statement in code:
            match statement:
                case Apply():
                    lines.append(self._term(statement))
                case If(arms, otherwise):
                    tests = [(self._term(test), self._block(then)) for test, then in arms]
                    lines += _chain(tests, self._block(otherwise))
                case Switch(subject, cases, otherwise):
                    # Every test is made before any case runs, so one variable serves all switches.
                    lines.append(f"case = {self._term(subject)}")
                    blocks = [(states, self._block(then)) for states, then in cases]
                    lines += _cases(blocks, self._block(otherwise))
                case For(slot, visits, collection, body):
                    source = self._term(collection)
                    source += ".values()" if visits in (Op.VALUES, Op.RUNS) else ""
                    lines += compound(f"for {self._target(slot)} in {source}:", self._block(body))
                case Forever(body):
                    lines += compound("while True:", self._block(body))
                case Try(body, slot, handler):
                    place = f"{self.name(self.plan.event)}, {self.name(self.plan.line)}"
                    caught = [f"{self._target(slot)} = fault.at({place})", *self._block(handler)]
                    lines += compound("try:", self._block(body))
                    lines += compound("except Fault as fault:", caught)
                case Call(procedure, arguments):
                    lines.append(f"{self.name(procedure)}({', '.join(map(self._term, arguments))})")
        return lines


def compound(heading: str, lines: list[str]) -> list[str]:
    """Return the lines of a compound statement: its heading, and then its body indented."""
    return [heading, *(" " + line for line in lines or ["pass"])]


def _chain(arms: list[tuple[str, list[str]]], otherwise: list[str]) -> list[str]:
    lines: list[str] = []
    for test, block in arms:
        lines += compound(f"{'elif' if lines else 'if'} {test}:", block)
    return lines + (compound("else:", otherwise) if otherwise else [])


def _cases(cases: list[tuple[frozenset[int], list[str]]], otherwise: list[str]) -> list[str]:
    """Translate a switch to a chain of `if`, or to a binary search if it has many cases."""
    if len(cases) > LONGEST_CHAIN:
        low, high = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        states = frozenset[int]().union(*(states for states, _ in low))
        return _cases([(states, _cases(low, []))], _cases(high, otherwise))
    tests = [(f"case in {set(s)}" if len(s) > 1 else f"case == {min(s)}", b) for s, b in cases]
    return _chain(tests, otherwise)
