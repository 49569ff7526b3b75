"""Each operation of a plan, on both back ends, against results worked out by hand."""

from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pytest

from crv.backends import prepare
from crv.plan import (
    FALSE,
    TRUE,
    Call,
    For,
    Forever,
    If,
    Op,
    Procedure,
    Slot,
    Switch,
    Try,
    apply,
    move,
)
from crv.plan.faults import Cause, Fault
from crv.plan.printer import listing
from plans import EVENT, LINE, OUTPUT, STOP, VALUE, emit, plan_of

do = SimpleNamespace(**{op.name: partial(apply, op) for op in Op})
A, B, X = Slot("a"), Slot("b"), Slot("x")
HALF = Decimal("0.5")
LONG = "longer than a word"


def truth(*conditions):
    return [If([(condition, [emit(1)])], [emit(0)]) for condition in conditions]


def caught(*code):
    """Emits the cause and the subject of the Fault."""
    return Try(list(code), X, [emit(do.FIELD(X, 0), do.FIELD(X, 2))])


def each(visits, collection):
    return For(X, visits, collection, [emit(X)])


TABLE = [move(A, do.TABLE()), do.PUT(A, "k", 1), do.PUT(A, LONG, 2)]
LIST = [move(A, do.LIST()), do.PUSH(A, "a", "b", "c")]
HEAP = [move(A, do.LIST())]
HEAP += [do.HEAP_PUSH(A, *entry) for entry in [(2, 0, "last"), (HALF, 2, "2nd"), (HALF, 1, "1st")]]
TREE = [move(A, do.LIST())]
TREE += [do.TREE_INSERT(A, *point) for point in [(2, 1, "p"), (HALF, 2, "q"), (1, 9, "r")]]
INDEX = [move(A, do.INDEX(1, 2))]
for state, key in [(0, "k"), (1, LONG)]:
    INDEX += [move(B, do.RECORD(state, key, 7)), do.INDEX_ADD(A, B, key, 7)]


def multiset(*values):
    return [move(A, do.LIST()), *(do.MULTISET_ADD(A, value) for value in values)]


def ranked(count):
    return [emit(do.MULTISET_ITEM(A, rank)) for rank in range(count)]


def taken(*corner):
    return [For(X, Op.ITEMS, do.TREE_TAKE_BELOW(A, *corner), [emit(do.FIELD(X, 2))]), emit("|")]


# For each operation: a handler's code, and what it emits when VALUE is "2.50".
CASES = {
    Op.NUMBER: (
        [emit(do.NUMBER(VALUE)), caught(emit(do.NUMBER("x")))],
        [Decimal("2.5"), Cause.NOT_A_NUMBER, "x"],
    ),
    Op.ADD: ([emit(do.ADD(VALUE, HALF), do.ADD(2**61 - 1, 1))], [3, 2**61]),
    Op.FUNCTION: (
        [
            emit(do.FUNCTION("quotient", -7, 2), do.FUNCTION("search", VALUE, "x")),
            caught(emit(do.FUNCTION("require_integer", VALUE))),
        ],
        [-3, None, Cause.NOT_AN_INTEGER, "2.50"],
    ),
    Op.IS_COUNTER: (truth(*map(do.IS_COUNTER, (-3, HALF, "1", 2**61))), [1, 0, 0, 0]),
    Op.PREFETCH: ([*TABLE, do.PREFETCH(A, VALUE), each(Op.KEYS, A)], ["k", LONG]),
    Op.DROP_FIRST: ([*LIST, do.DROP_FIRST(A, 2), each(Op.ITEMS, A)], ["c"]),
    Op.MULTISET_ADD: (multiset(3, HALF, 10**30, 3, -1) + ranked(5), [-1, HALF, 3, 3, 10**30]),
    Op.MULTISET_ITEM: (multiset("m", LONG, "long", "") + ranked(4), ["", "long", LONG, "m"]),
    Op.MULTISET_REMOVE: (
        [*multiset(3, 1, 3, 2), do.MULTISET_REMOVE(A, 3), do.MULTISET_REMOVE(A, 1), *ranked(2)],
        [2, 3],
    ),
    Op.CLONE: (
        [
            *TABLE,
            move(B, do.CLONE(do.RECORD(A, A))),
            do.PUT(do.FIELD(B, 0), "k", 5),
            emit(do.GET(A, "k", 0), do.GET(do.FIELD(B, 1), "k", 0)),
        ],
        [1, 5],
    ),
    Op.SUBTRACT: ([emit(do.SUBTRACT(2, VALUE))], [-HALF]),
    Op.MULTIPLY: ([emit(do.MULTIPLY(VALUE, 2), do.MULTIPLY(10**30, 10**30))], [5, 10**60]),
    Op.DIVIDE: (
        [emit(do.DIVIDE(2, 3)), caught(emit(do.DIVIDE(1, 0)))],
        [Decimal("0." + "6" * 27 + "7"), Cause.ZERO_DIVISOR, ""],
    ),
    Op.MODULO: ([emit(do.MODULO(-7, 3), do.MODULO(VALUE, 1))], [2, HALF]),
    Op.ABSOLUTE: ([emit(do.ABSOLUTE("-3"), do.ABSOLUTE(do.SUBTRACT(2, VALUE)))], [3, HALF]),
    Op.REQUIRE_SET: (
        [emit(do.REQUIRE_SET(0, "n")), caught(emit(do.REQUIRE_SET(None, "n")))],
        [0, Cause.UNSET, "n"],
    ),
    Op.NUMBER_IF_ANY: ([emit(do.NUMBER_IF_ANY("007"), do.NUMBER_IF_ANY("7x"))], [7, "7x"]),
    Op.TEXT: (
        [emit(do.TEXT(VALUE), do.TEXT(do.NUMBER(VALUE)), do.TEXT(-1))],
        ["2.50", "2.5", "-1"],
    ),
    Op.PLUS: ([emit(do.PLUS(EVENT, LINE), do.PLUS(1, -3))], [12, -2]),
    Op.TUPLE: ([emit(do.TUPLE(), do.TUPLE(1, do.TUPLE(None)))], [(), (1, (None,))]),
    Op.RECORD: ([emit(do.RECORD(1, do.LIST()))], [[1, []]]),
    Op.FIELD: ([emit(do.FIELD(do.RECORD(1, 2), 1), do.FIELD(do.TUPLE(3, 4), 0))], [2, 3]),
    Op.TABLE: ([emit(do.TABLE("k", 1, "k"))], [{"k": None, 1: None}]),
    Op.GET: (
        [*TABLE, emit(do.GET(A, LONG, 0), do.GET(A, "x", 0), do.GET(A, 1, None))],
        [2, 0, None],
    ),
    Op.RESET_TABLE: ([*TABLE, emit(do.RESET_TABLE(A), do.RESET_TABLE(None))], [{}, {}]),
    Op.INDEX: ([emit(do.SIZE(do.INDEX(0, 1)))], [0]),
    Op.INDEX_FIND: (
        [*INDEX, emit(do.INDEX_FIND(A, "k", 7), do.INDEX_FIND(A, "k", 8))],
        [[0, "k", 7], None],
    ),
    Op.LIST: ([emit(do.LIST())], [[]]),
    Op.HEAP_MIN: ([*HEAP, emit(do.HEAP_MIN(A), do.HEAP_MIN(A))], [HALF, HALF]),
    Op.HEAP_POP: (
        [*HEAP, *[emit(do.HEAP_POP(A))] * 3, emit(do.SIZE(A))],
        ["1st", "2nd", "last", 0],
    ),
    Op.TREE_TAKE_BELOW: (
        [*TREE, *taken(2, 2, 0, 0), *taken(2, 2, 1, 1), *taken(9, 9, 1, 1)],
        [*"|qp|r|"],
    ),
    Op.ITEM: ([*LIST, emit(do.ITEM(A, 0), do.ITEM(A, do.PLUS(do.SIZE(A), -1)))], ["a", "c"]),
    Op.SIZE: ([*TABLE, emit(do.SIZE(A), do.SIZE(do.LIST()))], [2, 0]),
    Op.COPY: (
        [
            move(B, do.TABLE(1)),
            move(A, do.TABLE()),
            do.PUT(A, 0, B),
            emit(do.COPY(A)),
            do.DELETE(B, 1),
        ],
        [{0: {1: None}}],
    ),
    Op.FREEZE: (
        truth(*(do.SAME(do.FREEZE(do.TABLE(1, 2)), do.FREEZE(do.TABLE(2, n))) for n in (1, 3))),
        [1, 0],
    ),
    Op.FREEZE_IN_ORDER: (
        truth(
            *(
                do.SAME(*(do.FREEZE_IN_ORDER(do.RECORD(do.TABLE(*k))) for k in ((1, 2), keys)))
                for keys in ((1, 2), (2, 1))
            )
        ),
        [1, 0],
    ),
    Op.MINIMUM: (
        [emit(do.MINIMUM(VALUE, 2), do.MINIMUM(-3, 2), do.MINIMUM(10**60, "01"))],
        [2, -3, 1],
    ),
    Op.MAXIMUM: (
        [emit(do.MAXIMUM(HALF, "0"), do.MAXIMUM(-3, 2), do.MAXIMUM(10**60, 1))],
        [HALF, 2, 10**60],
    ),
    Op.ROUND: (
        [
            emit(
                *(
                    do.ROUND(*pair)
                    for pair in [(VALUE, 0), ("-0.45", 1), (1250, -2), ("1e-90", 2), ("07", 3)]
                )
            )
        ],
        [3, -HALF, 1300, 0, 7],
    ),
    Op.MEMBERS: (
        [
            each(Op.KEYS, do.MEMBERS('["b", 1.50, true, null, "b"]', 0)),
            each(Op.KEYS, do.MEMBERS('["02", 0.50]', 1)),
            caught(emit(do.MEMBERS(VALUE, 0))),
        ],
        ["b", "1.50", "true", 2, HALF, Cause.NOT_A_LIST, "2.50"],
    ),
    Op.CONTAINS: (truth(*(do.CONTAINS(LONG, part) for part in ("than a wo", "", "x"))), [1, 1, 0]),
    Op.STARTS_WITH: (
        truth(*(do.STARTS_WITH(VALUE, part) for part in ("2.", "50", LONG))),
        [1, 0, 0],
    ),
    Op.ENDS_WITH: (
        truth(*(do.ENDS_WITH(LONG, part) for part in ("word", LONG, "long"))),
        [1, 1, 0],
    ),
    Op.SAME: (truth(do.SAME(VALUE, "2.50"), do.SAME("1", 1), do.SAME(do.LIST(), None)), [1, 0, 0]),
    Op.BELOW: (truth(do.BELOW(-1, 2), do.BELOW(2, 2)), [1, 0]),
    Op.EQUAL: (truth(do.EQUAL("1.0", 1), do.EQUAL("1.0", "1")), [1, 0]),
    Op.LESS: (truth(do.LESS(VALUE, "10"), do.LESS(do.DIVIDE(5, 2), VALUE)), [1, 0]),
    Op.AT_MOST: (truth(do.AT_MOST(do.DIVIDE(5, 2), VALUE), do.AT_MOST(3, VALUE)), [1, 0]),
    Op.HAS: ([*TABLE, *truth(do.HAS(A, LONG), do.HAS(A, 1))], [1, 0]),
    Op.MATCHES: (truth(do.MATCHES(VALUE, r"\d\.\d+"), do.MATCHES(VALUE, r"\d")), [1, 0]),
    Op.NOT: (truth(do.NOT(FALSE), do.NOT(do.SAME(1, 1))), [1, 0]),
    Op.AND: (truth(do.AND(TRUE, TRUE), do.AND(FALSE, do.LESS("x", 1))), [1, 0]),
    Op.OR: (truth(do.OR(FALSE, TRUE, do.LESS("x", 1)), do.OR(FALSE, FALSE)), [1, 0]),
    Op.ANY: (truth(*(do.ANY(X, do.TABLE(1, n), do.LESS(VALUE, X)) for n in (3, 2))), [1, 0]),
    Op.MOVE: ([move(A, 1), move(B, A), move(A, 2), emit(A, B)], [2, 1]),
    Op.SET_FIELD: (
        [move(A, do.RECORD(1, 2)), move(B, A), do.SET_FIELD(A, 1, 3), emit(B)],
        [[1, 3]],
    ),
    Op.PUT: ([*TABLE, do.PUT(A, "k", 3), each(Op.VALUES, A)], [3, 2]),
    Op.DELETE: ([*TABLE, do.DELETE(A, "k"), do.DELETE(A, "k"), emit(A)], [{LONG: 2}]),
    Op.INDEX_ADD: ([*INDEX, emit(do.SIZE(A), do.INDEX_FIND(A, LONG, 7))], [2, [1, LONG, 7]]),
    Op.INDEX_REMOVE: (
        [*INDEX, do.INDEX_REMOVE(A, B, LONG, 7), emit(do.INDEX_FIND(A, LONG, 7))],
        [None],
    ),
    Op.PUSH: ([*LIST, do.PUSH(A, 1), emit(A)], [["a", "b", "c", 1]]),
    Op.HEAP_PUSH: ([*HEAP, do.HEAP_PUSH(A, -1, 9, "new"), emit(do.HEAP_POP(A))], ["new"]),
    Op.TREE_INSERT: ([*TREE, do.TREE_INSERT(A, 1, 0, "s"), *taken(9, 9, 1, 1)], [*"qrsp|"]),
    Op.INDEX_PURGE: ([*INDEX, do.INDEX_PURGE(A, 0), each(Op.RUNS, A)], [[1, LONG, 7]]),
    Op.RETAIN_STATES: (
        [
            move(A, do.LIST()),
            move(B, do.RECORD(5, 1)),
            do.PUSH(A, B, do.RECORD(2, 1)),
            do.RETAIN_STATES(A, 1, 0, 2),
            emit(A, B),
        ],
        [[[2, 1]], [5, None]],
    ),
    Op.OUTPUT: ([*LIST, do.OUTPUT(OUTPUT, LONG, None, A)], [[LONG, None, ["a", "b", "c"]]]),
    Op.SET_ITEM: ([*LIST, do.SET_ITEM(A, 1, 0), emit(A)], [["a", 0, "c"]]),
    Op.TRUNCATE: ([*LIST, do.TRUNCATE(A, 1), emit(A)], [["a"]]),
    Op.RAISE: ([caught(do.RAISE(do.TUPLE("why", 0, "what", 1, 1)), emit(0))], ["why", "what"]),
    Op.BREAK: ([*LIST, For(X, Op.ITEMS, A, [Forever([do.BREAK()]), emit(X), do.BREAK()])], ["a"]),
    Op.RETURN: (
        [Call(Procedure("p", [X], [emit(X), do.RETURN(), emit(0)]), (1,)), emit(2)],
        [1, 2],
    ),
    Op.KEYS: ([*TABLE, each(Op.KEYS, A)], ["k", LONG]),
    Op.VALUES: ([*TABLE, each(Op.VALUES, A)], [1, 2]),
    Op.ITEMS: ([*LIST, each(Op.ITEMS, A)], ["a", "b", "c"]),
    Op.RUNS: ([*INDEX, each(Op.RUNS, A)], [[0, "k", 7], [1, LONG, 7]]),
}


@pytest.mark.parametrize("op", Op, ids=lambda op: op.name)
def test_each_operation(op, backend):
    assert op in CASES, "a new operation needs a case"
    code, expected = CASES[op]
    plan = plan_of(*code)
    assert {Op.MOVE: "a = 1"}.get(op, op.name) in listing(plan)
    machine = prepare(plan, backend)()
    assert not machine.feed(0, ["2.50"], 5, 7)
    assert repr(machine.drain()) == repr(expected)  # Equality would not tell 3 from Decimal(3).
    assert machine.drain() == []


@pytest.mark.parametrize(("state", "expected"), [(0, "a"), (1, "else"), (3, "b"), (9, "else")])
def test_a_switch_runs_one_case(state, expected, backend):
    cases = [(frozenset({0}), [emit("a")]), (frozenset({2, 3}), [emit("b")])]
    machine = prepare(plan_of(Switch(state, cases, [emit("else")]), move(STOP, 1)), backend)()
    assert machine.feed(0, [""], 1, 1)
    assert machine.drain() == [expected]


def test_a_receiver_gets_the_output_of_one_conclusion_at_once(backend):
    code = [*LIST, For(X, Op.ITEMS, A, [do.OUTPUT(OUTPUT, X, do.TUPLE(LONG, 1 << 70), None)])]
    machine = prepare(plan_of()._replace(conclude=Procedure("conclude", (), code)), backend)()
    expected, received = [[item, (LONG, 1 << 70), None] for item in "abc"], []

    def take_two(record):
        received.append(record)
        if len(received) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        machine.conclude(take_two)
    machine.conclude(received.append)
    assert (received, machine.drain()) == (expected[:2] + expected, [])
    machine.conclude()
    assert machine.drain() == expected


def test_a_fault_that_is_not_caught_has_its_site_event_and_line(backend):
    machine = prepare(plan_of(emit(apply(Op.NUMBER, VALUE, site=3))), backend)()
    with pytest.raises(Fault) as raised:
        machine.feed(0, ["x"], 5, 7)
    assert raised.value.at(0, 0) == (Cause.NOT_A_NUMBER, 3, "x", 5, 7)
