"""Translates a plan to the kernel's instructions, which `instructions.pxi` lists."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import cast

from crv.backends.kernel.loops import bounds, chained_list, countings, keyed_table
from crv.backends.kernel.machine import Machine, Opcode
from crv.plan import (
    Apply,
    Call,
    Code,
    For,
    Forever,
    Handler,
    If,
    Op,
    Plan,
    Procedure,
    Reading,
    Slot,
    Switch,
    Term,
    Try,
    lookups,
    parts,
)
from crv.plan.numbers import Value

LEAST_BUDGET = 1 << 20  # Bytes between collections; 0 collects after every event that allocates.
VARIADIC = (Op.FUNCTION, Op.TUPLE, Op.RECORD, Op.TABLE, Op.TREE_TAKE_BELOW)
ARITHMETIC: tuple[Op, ...] = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.ABSOLUTE)
ARITHMETIC += (Op.MINIMUM, Op.MAXIMUM, Op.ROUND)
COMPARISONS = (Op.LESS, Op.AT_MOST, Op.EQUAL)
NO_SCRATCH = -1
TARGET, ALTERNATIVE, HANDLER = 4, 5, 7  # The places of `d`, `e` and the Fault's handler.
OPCODES = {name.removeprefix("OP_"): int(code) for name, code in Opcode.__members__.items()}
JUMP, RETURN, SAME = OPCODES["JUMP"], OPCODES["RETURN"], OPCODES["SAME"]

Hint = tuple[int, tuple[int, ...]]  # A collection's slot, and which arguments are the key.
Skip = tuple[str, int, int]  # An instruction that looks ahead in a loop, with its b and d.


class _Label:
    """A jump's target, whose address is set when the code there is emitted."""

    address = 0


_Loop = tuple[int, int, _Label, _Label]  # The slots of its collection and cursor, its top and end.


class Assembly:
    """A plan as the kernel's instructions, with the slots and lists to which they refer."""

    def __init__(self, plan: Plan) -> None:
        self.slots: list[Value | None] = []  # What each holds at first.
        self._least_budget = LEAST_BUDGET
        self._numbers: dict[Slot | Value | None, int] = {}
        self._instructions: list[list[int | _Label]] = []
        self._listed: list[int | _Label] = []
        self._entries: dict[Procedure, _Label] = {}
        self._pending: list[Procedure] = []
        self._exit = _Label()  # Of the innermost loop.
        self._fault_handler: tuple[int | _Label, int] = (0, 0)  # A Fault's handler and slot.
        self._loaded: dict[Apply, int] = {}  # Fields that were read before the current loop.
        self._visited: list[tuple[Term, Term]] = []  # The open loops' collections and variables.
        for procedure in (
            plan.setup,
            plan.tidy,
            plan.conclude,
            *(h.procedure for h in plan.handlers),
        ):
            self._entry(procedure)
        while self._pending:
            procedure = self._pending.pop()
            self._place(self._entries[procedure])
            self._block(procedure.body)
            self._emit("RETURN")
        self._shorten_jumps()
        self.code = array("i", cast(Iterable[int], chain.from_iterable(self._instructions)))
        self.listed = array("i", map(_address, self._listed))
        self.procedures = len(self._entries)
        self.setup = self._entries[plan.setup].address
        self.tidy, self.tidy_period = self._entries[plan.tidy].address, plan.tidy_period
        self.conclude = self._entries[plan.conclude].address
        self.event, self.line, self.stop = map(self._term, (plan.event, plan.line, plan.stop))
        self.output = self._term(plan.output)
        self.handlers = list(map(self._handler, plan.handlers))

    def start(self) -> Machine:
        return Machine(self, self._least_budget)

    def _handler(self, handler: Handler) -> tuple[int, list[tuple[int, ...]], list[Hint]]:
        """Return a handler's address, its parameters, and the look-ups that can be prefetched.

        Each parameter that it uses is a position among the values, a slot and a reading.
        """
        procedure, readings = handler
        used = [i for i, reading in enumerate(readings) if reading is not Reading.UNUSED]
        slots: list[Term] = [procedure.parameters[i] for i in used]
        hints = [
            (self._term(collection), tuple(map(slots.index, key)))
            for collection, *key in dict.fromkeys(lookups(procedure.body))
            if isinstance(collection, Slot) and collection.kept and all(k in slots for k in key)
        ]
        values = [(i, self._term(procedure.parameters[i]), readings[i].value) for i in used]
        return self._entries[procedure].address, [*values], hints

    def _shorten_jumps(self) -> None:
        """Redirect each jump past those whose outcome it implies (jump threading)."""
        code, listed = self._instructions, self._listed
        for instruction in code:
            for way in (TARGET, ALTERNATIVE):
                if isinstance(target := instruction[way], _Label):
                    instruction[way] = self._destination(target.address, instruction, way)
        for number, target in enumerate(listed):
            if isinstance(target, _Label):
                listed[number] = self._destination(target.address, [JUMP], TARGET)
        for address, instruction in enumerate(code):
            if isinstance(handler := instruction[HANDLER], _Label):
                instruction[HANDLER] = handler.address
            if instruction[0] == JUMP and code[_address(instruction[TARGET])][0] == RETURN:
                code[address] = code[_address(instruction[TARGET])]

    def _destination(self, address: int, taken: Sequence[int | _Label], way: int) -> int:
        """Return where execution is sure to go on, once `taken` has jumped to an address."""
        while True:
            there = self._instructions[address]
            is_repeated = there[0] == SAME and there[:3] == taken[:3]
            onward = _address(there[way if is_repeated else TARGET])
            # Only forward, since a loop may be nothing but jumps.
            if not (is_repeated or there[0] == JUMP) or onward <= address:
                return address
            address = onward

    def _entry(self, procedure: Procedure) -> _Label:
        if procedure not in self._entries:
            self._entries[procedure] = _Label()
            self._pending.append(procedure)
        return self._entries[procedure]

    def _place(self, label: _Label) -> None:
        label.address = len(self._instructions)

    def _emit(
        self, name: str, a: int = 0, b: int = 0, c: int = 0, d: int | _Label = 0, *, site: int = 0
    ) -> None:
        self._instructions.append([OPCODES[name], a, b, c, d, 0, site, *self._fault_handler])

    def _branch(
        self, name: str, a: int, b: int, c: int, sense: bool, label: _Label, site: int = 0
    ) -> None:
        """Emit a test that jumps if its truth equals `sense`, and otherwise goes on."""
        onward = _Label()
        self._emit(name, a, b, c, label if sense else onward, site=site)
        self._instructions[-1][ALTERNATIVE] = onward if sense else label
        self._place(onward)

    def _list(self, items: Iterable[int | _Label]) -> tuple[int, int]:
        """Store operands that do not fit in an instruction. Return their start and their count."""
        listed = list(items)
        self._listed += listed
        return len(self._listed) - len(listed), len(listed)

    def _temporary(self) -> int:
        return self._term(Slot("temporary"))

    def _term(self, term: Term) -> int:
        """Emit the code that evaluates a term, and return the slot that then holds its value."""
        if isinstance(term, Apply):
            is_loaded = term.op is Op.FIELD and term in self._loaded
            return self._loaded[term] if is_loaded else self._compute(self._temporary(), term)
        if term not in self._numbers:
            self._numbers[term] = len(self.slots)
            self.slots.append(None if isinstance(term, Slot) else term)
        return self._numbers[term]

    def _number(self, term: Term) -> int:
        """Do as `_term` does, for an intermediate number, which needs no interning."""
        if isinstance(term, Apply) and term.op in ARITHMETIC:
            return self._calculate(self._temporary(), term, scratch=self._temporary())
        return self._term(term)

    def _calculate(self, slot: int, term: Apply, scratch: int = NO_SCRATCH) -> int:
        name = term.op.name
        match term:
            case Apply(Op.ABSOLUTE, (Apply(Op.SUBTRACT) as difference,)):
                name, term = "DISTANCE", difference
        slots = list(map(self._number, term.operands))
        self._emit(name, slot, slots[0], slots[-1], scratch, site=term.site)
        return slot

    def _operands(self, term: Apply) -> list[int]:
        if term.op not in (Op.FIELD, Op.SET_FIELD):
            return list(map(self._term, term.operands))
        record, position, *value = term.operands
        assert isinstance(position, int)
        return [self._term(record), position, *map(self._term, value)]

    def _compute(self, slot: int, term: Term) -> int:
        """Emit the code that evaluates a term into a given slot, and return that slot."""
        match term:
            case Apply(op, _, site) if op in VARIADIC:
                self._emit(op.name, slot, *self._list(self._operands(term)), site=site)
            case Apply(Op.INDEX_FIND, (index, *key)) if len(key) > 1:
                listed = self._list(map(self._term, key))
                self._emit("FIND_LISTED", slot, *listed, self._term(index))
            case Apply(Op.ITEM, (items, Apply(Op.PLUS, (position, int(offset))))):
                self._emit("ITEM", slot, self._term(items), self._term(position), offset)
            case Apply(Op.GET, (table, key, _)) if (table, key) in self._visited:
                self._emit("GET_VISITED", slot, *self._operands(term))
            case Apply(Op.INDEX, (int(first), int(count))):
                self._emit("INDEX", slot, first, count)
            case Apply(op) if op in ARITHMETIC:
                self._calculate(slot, term)
            case Apply(op, _, site):
                self._emit(op.name, slot, *self._operands(term), site=site)
            case _:
                self._emit("MOVE", slot, self._term(term))
        return slot

    def _jump(self, condition: Term, sense: bool, label: _Label) -> None:
        """Emit a jump that is taken if the condition's truth equals `sense`."""
        assert isinstance(condition, Apply)
        op, operands, site = condition
        onward = _Label()
        if op is Op.NOT:
            self._jump(operands[0], not sense, label)
        elif op is Op.ANY:
            member, table, test = operands
            members = {part.operands[0] for part in parts(condition) if part.op is Op.ANY}
            fields = [p for p in parts(test) if p.op is Op.FIELD and p.operands[0] not in members]
            outer = self._loaded
            self._loaded = outer | {field: self._term(field) for field in fields}
            skip = None
            if limits := bounds(test, member):
                position, *terms = limits
                skip = "SKIP_OUTSIDE", self._list([position, *map(self._term, terms)])[0], 0
            loop = self._open_loop(table)
            self._jump(test, True, label if sense else onward)
            self._loaded = outer
            self._close_loop(loop, Op.KEYS, member, skip)
            if not sense:
                self._emit("JUMP", d=label)
        elif op is Op.SAME:
            match operands:
                case (Apply(Op.FIELD, (record, int(at))) as read, other) if (
                    read not in self._loaded
                ):
                    self._branch(
                        "FIELD_SAME", self._term(record), self._term(other), at, sense, label
                    )
                case _:
                    left, right = map(self._term, operands)
                    self._branch(op.name, left, right, 0, sense, label)
        elif op is Op.IS_COUNTER:
            self._branch(op.name, self._term(operands[0]), 0, 0, sense, label)
        elif op not in (Op.AND, Op.OR):
            left, right = self._compared(condition)
            self._branch(op.name, left, right, 0, sense, label, site)
        elif sense == (op is Op.OR):
            for operand in operands:
                self._jump(operand, sense, label)
        elif operands:
            for operand in operands[:-1]:
                self._jump(operand, not sense, onward)
            self._jump(operands[-1], sense, label)
        else:
            self._emit("JUMP", d=label)
        self._place(onward)

    def _compared(self, condition: Apply) -> list[int]:
        """Return the slots of a condition's operands.

        A quotient is seldom exact and slow to work out, so it is compared without dividing.
        """
        if condition.op in COMPARISONS:
            for way in (1, -1):
                match condition.operands[::way]:
                    case (Apply(Op.DIVIDE, operands, site), other):
                        sign, slots = self._temporary(), map(self._number, (*operands, other))
                        self._emit("COMPARE_QUOTIENT", sign, *slots, site=site)
                        return [sign, self._term(0)][::way]
            return list(map(self._number, condition.operands))
        return self._operands(condition)

    def _open_loop(self, collection: Term) -> _Loop:
        held, cursor, top, bottom = self._temporary(), self._temporary(), _Label(), _Label()
        self._emit("START", held, self._term(collection), cursor, bottom)
        self._place(top)
        return held, cursor, top, bottom

    def _close_loop(self, loop: _Loop, visits: Op, slot: Term, skip: Skip | None) -> None:
        held, cursor, top, bottom = loop
        self._place(bottom)
        if skip:
            self._emit(skip[0], held, skip[1], cursor, skip[2])
        name = "ITEMS" if visits is Op.RUNS else visits.name
        self._branch(name, self._term(slot), held, cursor, True, top)

    def _block(self, code: Code) -> None:
        for statement in code:
            end, outer_exit = _Label(), self._exit
            match statement:
                case Apply(Op.MOVE, (slot, value)):
                    self._compute(self._term(slot), value)
                case Apply(Op.PREFETCH):
                    pass  # It has become one of the handler's hints.
                case Apply(Op.BREAK):
                    self._emit("JUMP", d=self._exit)
                case Apply(Op.INDEX_ADD | Op.INDEX_REMOVE as op, (index, run, *_)):
                    self._emit(op.name, self._term(index), self._term(run))
                case Apply(Op.PUSH, (items, *values)) if len(values) > 1:
                    self._emit("APPEND", self._term(items), *self._list(map(self._term, values)))
                case Apply(Op.OUTPUT, (output, *fields)):
                    self._emit("OUTPUT", self._term(output), *self._list(map(self._term, fields)))
                case Apply(Op.RETAIN_STATES, (runs, int(flag), *states)):
                    last = max(state for state in states if isinstance(state, int))
                    stays = self._list(state in states for state in range(last + 1))
                    self._emit("RETAIN_STATES", self._term(runs), *stays, flag)
                case Apply():
                    self._emit(statement.op.name, *self._operands(statement))
                case If():
                    self._if(statement, end)
                case Switch():
                    self._switch(statement, end)
                case For():
                    self._exit = end
                    self._for(statement)
                case Forever(body):
                    top, self._exit = _Label(), end
                    self._place(top)
                    self._block(body)
                    self._emit("JUMP", d=top)
                case Try():
                    self._try(statement, end)
                case Call(procedure, arguments):
                    for parameter, argument in zip(procedure.parameters, arguments, strict=True):
                        self._compute(self._term(parameter), argument)
                    self._emit("CALL", d=self._entry(procedure))
            self._exit = outer_exit
            self._place(end)

    def _for(self, statement: For) -> None:
        slot, visits, collection, body = statement
        skip, loop = None, self._open_loop(collection)
        if found := countings(statement):
            skip = "COUNT_ALONG", self._list(n for one in found for n in one)[0], len(found)
        elif links := chained_list(statement):
            skip = "PREFETCH_CHAINS", self._term(links), 0
        elif keyed := keyed_table(statement):
            skip = "PREFETCH_KEY", self._term(keyed[0]), keyed[1]
        self._visited.append((collection, slot))
        self._block(body)
        self._visited.pop()
        self._close_loop(loop, visits, slot, skip)

    def _if(self, statement: If, end: _Label) -> None:
        for count, (condition, code) in enumerate(statement.arms, 1):
            otherwise = _Label()
            self._jump(condition, False, otherwise)
            self._block(code)
            if statement.otherwise or count < len(statement.arms):
                self._emit("JUMP", d=end)
            self._place(otherwise)
        self._block(statement.otherwise)

    def _switch(self, statement: Switch, end: _Label) -> None:
        otherwise, starts = _Label(), [_Label() for _ in statement.cases]
        cases = list(zip(starts, statement.cases, strict=True))
        targets = {state: start for start, (states, _) in cases for state in states}
        table = self._list(targets.get(state, otherwise) for state in range(max(targets) + 1))
        match statement.subject:
            case Apply(Op.FIELD, (run, 0)):
                self._emit("SWITCH_STATE", self._term(run), *table, otherwise)
            case subject:
                self._emit("SWITCH", self._term(subject), *table, otherwise)
        for start, (_, code) in cases:
            self._place(start)
            self._block(code)
            if statement.otherwise or start is not starts[-1]:
                self._emit("JUMP", d=end)
        self._place(otherwise)
        self._block(statement.otherwise)

    def _try(self, statement: Try, end: _Label) -> None:
        handler, outer = _Label(), self._fault_handler
        self._fault_handler = (handler, self._term(statement.slot))
        self._block(statement.body)
        self._fault_handler = outer
        self._emit("JUMP", d=end)
        self._place(handler)
        self._block(statement.handler)


def _address(target: int | _Label) -> int:
    return target.address if isinstance(target, _Label) else target
