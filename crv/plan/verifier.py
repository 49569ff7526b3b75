"""Checks that a plan is well formed and well typed, which the back ends take on trust.

The types of slots are inferred without regard to the order of statements: a slot has the types of
all that is ever assigned to it. What is read out of a record, table or list has an unknown type
and passes every check. So does a slot that is None only at times.
"""

from collections import defaultdict
from enum import Flag, auto
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from crv.plan.operations import (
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


class InvalidPlanError(Exception):
    """A plan breaks a rule of the intermediate language, which is a bug in what made it."""


class Type(Flag):
    """A set of the types that a term may have, or else the role of an operand or operation."""

    NONE = auto()
    TEXT = auto()
    COUNTER = auto()
    NUMBER = auto()  # Of any size, and perhaps a fraction.
    TUPLE = auto()
    RECORD = auto()
    TABLE = auto()
    INDEX = auto()
    LIST = auto()
    UNKNOWN = auto()
    CONSTANT = auto()  # Marks an operand that must be written out.
    SLOT = auto()  # An operand that is assigned to.
    CONDITION = auto()
    STATEMENT = auto()


NONE, TEXT, COUNTER, NUMBER, TUPLE, RECORD, TABLE, INDEX, LIST, UNKNOWN = list(Type)[:10]
CONSTANT, SLOT, CONDITION, STATEMENT = list(Type)[10:]
NUMERIC = COUNTER | NUMBER
SCALAR = TEXT | NUMERIC
VALUE = NONE | SCALAR | TUPLE
ANYTHING = VALUE | RECORD | TABLE | INDEX | LIST
POSITION = CONSTANT | COUNTER


class OpType(NamedTuple):
    """The types of an operation's result and operands. Any number of `rest` may follow."""

    result: Type
    operands: tuple[Type, ...] = ()
    rest: Type | None = None


SIGNATURES = {
    **dict.fromkeys((Op.NUMBER, Op.ABSOLUTE), OpType(NUMBER, (SCALAR,))),
    **dict.fromkeys(
        (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.MINIMUM, Op.MAXIMUM),
        OpType(NUMBER, (SCALAR, SCALAR)),
    ),
    Op.ROUND: OpType(NUMBER, (SCALAR, COUNTER)),
    Op.MEMBERS: OpType(TABLE, (TEXT, POSITION)),
    Op.REQUIRE_SET: OpType(UNKNOWN, (ANYTHING, CONSTANT | TEXT)),
    Op.NUMBER_IF_ANY: OpType(TEXT | NUMBER, (SCALAR,)),
    Op.TEXT: OpType(TEXT, (SCALAR,)),
    Op.PLUS: OpType(COUNTER, (COUNTER, COUNTER)),
    Op.FUNCTION: OpType(UNKNOWN, (CONSTANT | TEXT,), SCALAR),
    Op.MULTISET_ITEM: OpType(UNKNOWN, (LIST, COUNTER)),
    Op.CLONE: OpType(UNKNOWN, (RECORD | LIST | TABLE,)),
    Op.IS_COUNTER: OpType(CONDITION, (VALUE,)),
    **dict.fromkeys((Op.MULTISET_ADD, Op.MULTISET_REMOVE), OpType(STATEMENT, (LIST, SCALAR))),
    Op.TUPLE: OpType(TUPLE, (), VALUE),
    Op.RECORD: OpType(RECORD, (), ANYTHING),
    Op.FIELD: OpType(UNKNOWN, (RECORD | TUPLE, POSITION)),
    Op.TABLE: OpType(TABLE, (), VALUE),
    Op.GET: OpType(UNKNOWN, (TABLE, VALUE, ANYTHING)),
    Op.RESET_TABLE: OpType(TABLE, (TABLE | NONE,)),
    Op.INDEX: OpType(INDEX, (POSITION, POSITION)),
    Op.INDEX_FIND: OpType(RECORD | NONE, (INDEX, VALUE), VALUE),
    Op.LIST: OpType(LIST),
    Op.HEAP_MIN: OpType(NUMBER, (LIST,)),
    Op.HEAP_POP: OpType(UNKNOWN, (LIST,)),
    Op.TREE_TAKE_BELOW: OpType(LIST, (LIST, NUMERIC, NUMERIC, COUNTER, COUNTER)),
    Op.ITEM: OpType(UNKNOWN, (LIST, COUNTER)),
    Op.SIZE: OpType(COUNTER, (TABLE | INDEX | LIST,)),
    Op.COPY: OpType(UNKNOWN, (ANYTHING,)),
    **dict.fromkeys((Op.FREEZE, Op.FREEZE_IN_ORDER), OpType(UNKNOWN, (VALUE | RECORD | TABLE,))),
    Op.SAME: OpType(CONDITION, (VALUE, VALUE)),
    Op.BELOW: OpType(CONDITION, (COUNTER, COUNTER)),
    **dict.fromkeys((Op.EQUAL, Op.LESS, Op.AT_MOST), OpType(CONDITION, (SCALAR, SCALAR))),
    Op.HAS: OpType(CONDITION, (TABLE, VALUE)),
    Op.MATCHES: OpType(CONDITION, (TEXT, CONSTANT | TEXT)),
    **dict.fromkeys((Op.CONTAINS, Op.STARTS_WITH, Op.ENDS_WITH), OpType(CONDITION, (TEXT, TEXT))),
    Op.NOT: OpType(CONDITION, (CONDITION,)),
    **dict.fromkeys((Op.AND, Op.OR), OpType(CONDITION, (), CONDITION)),
    Op.ANY: OpType(CONDITION, (SLOT, TABLE, CONDITION)),
    Op.MOVE: OpType(STATEMENT, (SLOT, ANYTHING)),
    Op.SET_FIELD: OpType(STATEMENT, (RECORD, POSITION, ANYTHING)),
    Op.PUT: OpType(STATEMENT, (TABLE, VALUE, ANYTHING)),
    **dict.fromkeys((Op.DELETE, Op.PREFETCH), OpType(STATEMENT, (TABLE, VALUE))),
    **dict.fromkeys(
        (Op.INDEX_ADD, Op.INDEX_REMOVE), OpType(STATEMENT, (INDEX, RECORD, VALUE), VALUE)
    ),
    **dict.fromkeys((Op.PUSH, Op.OUTPUT), OpType(STATEMENT, (LIST, ANYTHING), ANYTHING)),
    Op.HEAP_PUSH: OpType(STATEMENT, (LIST, NUMERIC, COUNTER, ANYTHING)),
    Op.TREE_INSERT: OpType(STATEMENT, (LIST, NUMERIC, NUMERIC, ANYTHING)),
    Op.INDEX_PURGE: OpType(STATEMENT, (INDEX, COUNTER)),
    Op.RETAIN_STATES: OpType(STATEMENT, (LIST, POSITION, POSITION), POSITION),
    Op.SET_ITEM: OpType(STATEMENT, (LIST, COUNTER, ANYTHING)),
    **dict.fromkeys((Op.TRUNCATE, Op.DROP_FIRST), OpType(STATEMENT, (LIST, COUNTER))),
    Op.RAISE: OpType(STATEMENT, (TUPLE,)),
    **dict.fromkeys((Op.BREAK, Op.RETURN), OpType(STATEMENT)),
}
# The collection that each kind of loop visits, and the type of what it finds there.
LOOPS = {
    Op.KEYS: (TABLE, UNKNOWN),
    Op.VALUES: (TABLE, UNKNOWN),
    Op.ITEMS: (LIST, UNKNOWN),
    Op.RUNS: (INDEX, RECORD),
}
READINGS = {Reading.UNUSED: NONE, Reading.TEXT: TEXT, Reading.NUMBER_IF_ANY: TEXT | NUMBER}
# These give a counter if their operands are counters. As with PLUS, the plan must keep it small.
KEEP_COUNTERS = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY)

# What decides a term's type: the type itself, a slot, or the operands of one of KEEP_COUNTERS.
Source = Type | Slot | tuple["Source", ...]


def verify(plan: Plan) -> None:
    """Raise InvalidPlanError, naming the procedure and the rule, unless the plan is valid."""
    _Verifier().verify(plan)


class _Verifier:
    """Walks each procedure once, and checks the uses of slots when all their types are known."""

    def __init__(self) -> None:
        self._types: defaultdict[Slot, Type] = defaultdict(lambda: NONE)
        self._assignments: dict[tuple[Slot, Source], None] = {}
        self._uses: dict[tuple[Source, Type], str] = {}  # Each has the subject of its complaint.
        self._callees: dict[Procedure, set[Procedure]] = {}
        self._set: set[Slot] = set()  # The slots that the current procedure has set so far.

    def verify(self, plan: Plan) -> None:
        for slot in (plan.event, plan.line, plan.stop, plan.output):
            _require(slot.kept, f"the plan's slot '{slot.name}' is not kept")
        for number in (plan.advance, plan.end_time_point, plan.measure_coverage):
            _require(number in (None, *range(len(plan.handlers))), f"there is no handler {number}")
        self._assign(plan.event, COUNTER)
        self._assign(plan.line, COUNTER)
        self._uses[plan.output, LIST] = f"the slot '{plan.output.name}'"
        for procedure in (plan.setup, plan.tidy, plan.conclude):
            self._call(procedure, [])
        for procedure, readings in plan.handlers:
            self._call(procedure, [READINGS[reading] for reading in readings])
        try:
            TopologicalSorter(self._callees).prepare()
        except CycleError as cycle:
            raise InvalidPlanError(f"'{cycle.args[1][0].name}' is recursive") from None
        self._infer()
        for (source, wanted), subject in self._uses.items():
            _check_type(self._type(source), wanted, subject)

    def _infer(self) -> None:
        """Widen the type of each slot by all that is assigned to it, up to a fixed point."""
        is_growing = True
        while is_growing:
            is_growing = False
            for slot, source in self._assignments:
                if (found := self._type(source)) not in self._types[slot]:
                    self._types[slot] |= found
                    is_growing = True

    def _type(self, source: Source) -> Type:
        if isinstance(source, tuple):
            are_counters = all(self._type(operand) in COUNTER | NONE for operand in source)
            return COUNTER if are_counters else NUMERIC
        return source if isinstance(source, Type) else self._types[source]

    def _assign(self, slot: Slot, source: Source) -> None:
        self._assignments[slot, source] = None
        self._set.add(slot)

    def _call(self, procedure: Procedure, arguments: list[Source]) -> None:
        name, parameters = procedure.name, procedure.parameters
        _require(
            len(parameters) == len(arguments),
            f"'{name}' takes {len(parameters)} arguments, not {len(arguments)}",
        )
        outer, self._set = self._set, set()
        for parameter, argument in zip(parameters, arguments, strict=True):
            _require(
                not parameter.kept, f"'{name}' has the kept slot '{parameter.name}' as a parameter"
            )
            self._assign(parameter, argument)
        if procedure not in self._callees:
            self._callees[procedure] = set()
            self._block(procedure.body, procedure, in_loop=False)
        self._set = outer

    def _block(self, code: Code, procedure: Procedure, in_loop: bool) -> None:
        where = f"in '{procedure.name}'"
        for statement in code:
            match statement:
                case If(arms, otherwise):
                    _require(bool(arms), f"{where}: an If has no arm")
                    for test, then in arms:
                        self._term(test, CONDITION, where)
                        self._block(then, procedure, in_loop)
                    self._block(otherwise, procedure, in_loop)
                case Switch(subject, cases, otherwise):
                    self._term(subject, COUNTER, where)
                    listed = [state for states, _ in cases for state in states]
                    is_sound = min(listed, default=-1) >= 0 and len({*listed}) == len(listed)
                    _require(is_sound, f"{where}: a Switch needs distinct states, from 0 up")
                    for then in (*(then for _, then in cases), otherwise):
                        self._block(then, procedure, in_loop)
                case For(slot, visits, collection, body):
                    _require(visits in LOOPS, f"{where}: a loop cannot visit {visits.name}")
                    self._term(collection, LOOPS[visits][0], where)
                    self._assign(slot, LOOPS[visits][1])
                    self._block(body, procedure, in_loop=True)
                case Forever(body):
                    self._block(body, procedure, in_loop=True)
                case Try(body, slot, handler):
                    self._block(body, procedure, in_loop)
                    self._assign(slot, TUPLE)
                    self._block(handler, procedure, in_loop)
                case Call(callee, arguments):
                    self._callees[procedure].add(callee)
                    self._call(callee, [self._term(term, ANYTHING, where) for term in arguments])
                case Apply(Op.BREAK) if not in_loop:
                    raise InvalidPlanError(f"{where}: BREAK is outside a loop")
                case _:
                    self._term(statement, STATEMENT, where)

    def _term(self, term: Term, wanted: Type, where: str) -> Source:
        """Check a term in a place that wants one of some types, and return its type's source."""
        if CONSTANT in wanted:
            is_constant = isinstance(term, str) or (isinstance(term, int) and term >= 0)
            _require(is_constant, f"{where}: an operand must be a constant, and not negative")
        source: Source
        if isinstance(term, Slot):
            source, subject = term, f"{where}: the slot '{term.name}'"
            _require(term.kept or term in self._set, f"{subject} is read before it is set")
        elif isinstance(term, Apply):
            source, subject = self._apply(term, where), f"{where}: {term.op.name}"
        else:
            source, subject = _constant_type(term), f"{where}: {term}"
        self._uses.setdefault((source, wanted), subject)
        return source

    def _apply(self, term: Apply, where: str) -> Source:
        op, operands, _ = term
        if op not in SIGNATURES:
            raise InvalidPlanError(f"{where}: only a loop can have {op.name}")
        result, wanted, rest = SIGNATURES[op]
        if rest:
            wanted += (rest,) * (len(operands) - len(wanted))
        if len(operands) != len(wanted):
            raise InvalidPlanError(
                f"{where}: {op.name} takes {len(wanted)} operands, not {len(operands)}"
            )
        if op is Op.SAME and operands[1] is None:
            wanted = (ANYTHING, NONE)
        sources = []
        for operand, types in zip(operands, wanted, strict=True):
            if types is not SLOT:
                sources.append(self._term(operand, types, where))
            elif not isinstance(operand, Slot):
                raise InvalidPlanError(f"{where}: {op.name} must assign to a slot")
            elif op is Op.MOVE:
                self._assign(operand, self._term(operands[1], ANYTHING, where))
                break
            else:
                self._assign(operand, UNKNOWN)
        return tuple(sources) if op in KEEP_COUNTERS else result


def _constant_type(constant: object) -> Type:
    if isinstance(constant, int):
        return COUNTER if constant.bit_length() <= 61 else NUMBER
    if isinstance(constant, str):
        return TEXT
    return NONE if constant is None else NUMBER


def _check_type(found: Type, wanted: Type, subject: str) -> None:
    """Refuse a term that may have an unwanted type, or that is always None where None is wrong."""
    if found != NONE and wanted & ANYTHING:
        found &= ~(NONE | UNKNOWN)
    if found not in wanted:
        raise InvalidPlanError(f"{subject} is {found.name}, where {wanted.name} is needed")


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise InvalidPlanError(complaint)
