"""Finds the runs that an event can move, where that depends on a guard.

`logout(u) if [ u = owner ]` moves the runs listed under `u`, and `tick(now) if [ now - start > 5 ]`
those whose `start + 5` is least. A trigger splits such a guard in two: a side that the run knows
and a side that the event brings.
"""

from collections.abc import Iterable, Iterator
from enum import Flag
from typing import NamedTuple

from crv.engine.analysis.graph import Shape, Symbol
from crv.engine.lowering.expressions import may_fault
from crv.engine.lowering.occurrence import Occurrence
from crv.engine.lowering.steps import Stepper
from crv.engine.plan import FALSE, TRUE, Apply, Op, Slot, Term, apply, conjunction, negation, parts

MOST_TRIGGERS = 8  # In one state.
NUMERIC = (Op.LESS, Op.AT_MOST, Op.EQUAL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.ABSOLUTE)


class Knower(Flag):
    NOBODY = 0
    RUN = 1
    EVENT = 2
    BOTH = 3


class Side(NamedTuple):
    """Unless the test holds, there is no key. If a probe faults, the guard itself must be tried."""

    test: Apply
    key: Term
    probes: tuple[Term, ...]


class Trigger(NamedTuple):
    """It fires when `run.key relation event.key`. The relation is SAME, LESS or AT_MOST."""

    relation: Op
    run: Side
    event: Side
    is_whole: bool  # Whether it holds the only test that relates the two sides.


class Triggers:
    """For one symbol and the runs of one shape. Its terms read the stand-ins that it makes."""

    def __init__(
        self, stepper: Stepper, symbol: Symbol, shape: Shape, states: Iterable[int]
    ) -> None:
        graph = stepper.graph
        self.symbol = symbol
        self.run = Slot("run")
        self.binding = {name: Slot(name) for name in shape if name not in symbol.shape}
        self.values = [Slot("value") for _ in range(graph.arity(symbol.event))]
        self.states: dict[Trigger, set[int]] = {}
        self.covered: set[int] = set()  # Where nothing happens to a run unless a trigger fires.
        self.blind: set[int] = set()  # Where a run must be visited, though it may not move.
        self.loose: set[int] = (
            set()
        )  # Where a queue may give the same unmoved runs again and again.
        occurrence = Occurrence(graph, stepper.translator, symbol.event, self.values)
        binding = occurrence.binding(symbol) | self.binding
        for state in sorted(filter(graph.is_proper, states)):
            moves = stepper.moves(occurrence, symbol, self.run, binding, state)
            if moves in (TRUE, occurrence.is_active(symbol)):
                continue
            if not graph.has_exclusive_symbols(symbol.event):
                self.blind |= set() if moves == FALSE else {state}
                continue
            triggers = [] if moves == FALSE else self._cover([moves])
            (self.blind if triggers is None else self.covered).add(state)
            for trigger in triggers or ():
                self.states.setdefault(trigger, set()).add(state)
                if trigger.relation is not Op.SAME and not trigger.is_whole:
                    self.loose.add(state)

    def _knower(self, term: Term) -> Knower:
        leaves = {term, *(operand for part in parts(term) for operand in part.operands)}
        by_run = not leaves.isdisjoint([self.run, *self.binding.values()])
        return Knower(by_run + 2 * (not leaves.isdisjoint(self.values)))

    def _cover(self, conditions: list[Apply]) -> list[Trigger] | None:
        """Triggers of which one fires whenever these conditions all hold, or would fault."""
        tests = [test for condition in conditions for test in _flattened(condition, Op.AND)]
        mixed = [i for i, test in enumerate(tests) if self._knower(test) is Knower.BOTH]
        keyed = [(i, key) for i in mixed if (key := self._keys(tests[i]))]
        for place, key in sorted(keyed, key=lambda item: item[1][0] is not Op.SAME):
            if trigger := self._trigger(tests, place, *key):
                return [trigger]
        if not mixed:
            trigger = self._trigger(tests, 0, Op.SAME, 1, 1)
            return [trigger] if trigger else None
        first = mixed[0]
        options = list(_flattened(tests[first], Op.OR))
        if len(options) == 1:
            return None
        triggers: list[Trigger] = []
        for option in options:
            found = self._cover([*tests[:first], option, *tests[first + 1 :]])
            if found is None or len(triggers := triggers + found) > MOST_TRIGGERS:
                return None
        return triggers

    def _trigger(
        self, tests: list[Apply], place: int, relation: Op, own: Term, given: Term
    ) -> Trigger | None:
        # A test may filter only if no fault that it would hide can come before it.
        risky = (i for i, t in enumerate(tests) if self._knower(t) is Knower.BOTH and may_fault(t))
        end = next(risky, len(tests))
        probes: list[Term] = []
        if not all(self._probe(test, probes) for test in tests[end:place]):
            return None

        def side(key: Term, *knowers: Knower) -> Side:
            test = conjunction(test for test in tests[:end] if self._knower(test) in knowers)
            return Side(test, key, tuple(p for p in probes if self._knower(p) in knowers))

        sides = side(own, Knower.RUN), side(given, Knower.EVENT, Knower.NOBODY)
        return Trigger(relation, *sides, sum(self._knower(t) is Knower.BOTH for t in tests) < 2)

    def _probe(self, term: Term, probes: list[Term]) -> bool:
        """Add terms of one side each, of which one faults if this does. False if there are none."""
        if not isinstance(term, Apply) or not may_fault(term):
            return True
        if term.op in (Op.NOT, Op.AND, Op.OR):
            return all(self._probe(operand, probes) for operand in term.operands)
        if term.op not in NUMERIC:
            return False
        for operand in term.operands:
            if self._knower(operand) is not Knower.BOTH:
                probes.append(apply(Op.NUMBER, operand))
                continue
            is_numeric = isinstance(operand, Apply) and operand.op in NUMERIC
            if not (is_numeric and self._probe(operand, probes)):
                return False
        return True

    def _keys(self, test: Apply) -> tuple[Op, Term, Term] | None:
        """The same test, as a relation between the run's key and the event's."""
        inner = negation(test)
        if test.op is Op.NOT and inner.op in (Op.LESS, Op.AT_MOST):
            test = apply(Op.AT_MOST if inner.op is Op.LESS else Op.LESS, *inner.operands[::-1])
        if test.op is Op.SAME:
            own, given = sorted(test.operands, key=lambda term: self._knower(term).value)
            return None if self._knower(given) is Knower.BOTH else (Op.SAME, own, given)
        if test.op not in (Op.LESS, Op.AT_MOST, Op.EQUAL):
            return None
        sums: dict[bool, Term] = {True: 0, False: 0}
        for term, is_added in self._summands(apply(Op.SUBTRACT, *test.operands), True):
            if (knower := self._knower(term)) is Knower.BOTH:
                return None
            is_own = knower is Knower.RUN
            op = Op.ADD if is_added == is_own else Op.SUBTRACT
            is_first = sums[is_own] == 0 and op is Op.ADD
            sums[is_own] = apply(Op.NUMBER, term) if is_first else apply(op, sums[is_own], term)
        return Op.SAME if test.op is Op.EQUAL else test.op, sums[True], sums[False]

    def _summands(self, term: Term, is_added: bool) -> Iterator[tuple[Term, bool]]:
        if isinstance(term, Apply) and term.op in (Op.ADD, Op.SUBTRACT):
            yield from self._summands(term.operands[0], is_added)
            yield from self._summands(term.operands[1], is_added == (term.op is Op.ADD))
        else:
            yield term, is_added


def _flattened(condition: Term, junction: Op) -> Iterator[Apply]:
    """The operands of a conjunction or a disjunction, in order, through negations and nesting."""
    assert isinstance(condition, Apply)
    inner = negation(condition)
    if condition.op is junction:
        for operand in condition.operands:
            yield from _flattened(operand, junction)
    elif condition.op is Op.NOT and inner.op in (Op.AND, Op.OR) and inner.op is not junction:
        for operand in inner.operands:
            assert isinstance(operand, Apply)
            yield from _flattened(negation(operand), junction)
    else:
        yield condition
