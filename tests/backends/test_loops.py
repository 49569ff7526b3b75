"""Loops of which the kernel takes some turns by itself, against the Python back end."""

from decimal import Decimal
from random import Random

import pytest

from crv.backends import PYTHON, prepare
from crv.backends.kernel.loops import bounds, countings
from crv.checking.specification import load
from crv.plan import For, If, Op, Slot, Switch, Try, apply, move
from crv.plan.faults import Fault
from plans import emit, plan_of

COLLECTION, OWN, OTHER, FAULT = (Slot(name) for name in ("collection", "own", "other", "fault"))
EDGES = [(1 << 31) - 2, 1 << 31, -(1 << 31), (1 << 61) - 1, -(1 << 61), 1 << 70]


def value(random):
    odd = random.choice([Decimal("1.5"), Decimal("-0.5"), "2", "x", *EDGES])
    return odd if random.random() < 0.12 else random.randint(-4, 4)


def condition(random, term, other, depth=2):
    if depth and random.random() < 0.35:
        op = random.choice([Op.NOT, Op.AND, Op.OR])
        parts = [condition(random, term, other, depth - 1) for _ in range(1 + (op is not Op.NOT))]
        return apply(op, *parts)
    pair = [term(), other()][:: random.choice([1, -1])]
    return apply(random.choice([Op.LESS, Op.AT_MOST, Op.EQUAL]), *pair)


def counting(random):
    """Return the code of a tick over some runs, and whether the kernel takes turns of it."""
    counter = apply(Op.FIELD, OWN, 1)

    def arm():
        step = apply(random.choice([Op.ADD, Op.SUBTRACT]), counter, value(random))
        return [apply(Op.SET_FIELD, OWN, 1, step) if random.random() < 0.6 else emit(counter)]

    def case():
        tests = [condition(random, lambda: counter, lambda: value(random)) for _ in range(2)]
        arms = [(test, arm()) for test in tests[: random.randint(0, 2)]]
        return [If(arms, arm())] if arms else arm()

    cases = [(frozenset(states), case()) for states in ({0}, {2, 3})]
    tick = For(OWN, Op.ITEMS, COLLECTION, [Switch(apply(Op.FIELD, OWN, 0), cases, [])])
    runs = [apply(Op.RECORD, random.randint(0, 4), value(random)) for _ in range(12)]
    code = [move(COLLECTION, apply(Op.LIST)), apply(Op.PUSH, COLLECTION, *runs)]
    return [*code, Try([tick, tick], FAULT, [emit(FAULT)]), emit(COLLECTION)], countings(tick)


def searching(random):
    """Return the code of an ANY over some members, and whether the kernel passes over some."""
    has_fields = random.random() < 0.5
    read = apply(Op.FIELD, OWN, 1) if has_fields else OWN

    def other():
        return random.choice([OTHER, value(random)])

    def term():
        pair = [read, other()][:: random.choice([1, -1])]
        return random.choice([read, apply(Op.ABSOLUTE, apply(Op.SUBTRACT, *pair))])

    test, members = condition(random, term, other), [value(random) for _ in range(4)]
    members = [apply(Op.TUPLE, 0, member) if has_fields else member for member in members]
    code = [move(COLLECTION, apply(Op.TABLE, *members)), apply(Op.DELETE, COLLECTION, members[1])]
    search = If([(apply(Op.ANY, OWN, COLLECTION, test), [emit(1)])], [emit(0)])
    return [*code, move(OTHER, value(random)), search], bounds(test, OWN)


def outcome(code, backend):
    machine = prepare(plan_of(*code), backend)()
    try:
        machine.feed(0, [""], 1, 1)
    except Fault as fault:
        return fault.at(0, 0)
    return machine.drain()


@pytest.mark.parametrize("make", [counting, searching])
def test_a_loop_does_the_same_on_both_back_ends(kernel, make):
    random, shortened = Random(0), 0
    for _ in range(250):
        code, is_shortened = make(random)
        assert outcome(code, kernel) == outcome(code, PYTHON), code
        shortened += bool(is_shortened)
    assert shortened > 90


@pytest.mark.parametrize(
    ("benchmark", "instruction"),
    [
        ("AuctionBidding", "COUNT_ALONG"),
        ("AuctionBidding", "PREFETCH_KEY"),
        ("TurnAround", "SKIP_OUTSIDE"),
        ("CandidateSelection", "PREFETCH_CHAINS"),
    ],
)
def test_the_loops_that_lowering_writes_are_found(kernel, benchmark, instruction):
    from crv.backends.kernel.assembler import OPCODES, Assembly

    code = Assembly(load(benchmark).executable(False).plan).code
    assert OPCODES[instruction] in code[::9]
