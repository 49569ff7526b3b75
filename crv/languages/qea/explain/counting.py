"""Counts the slices of a QEA file's properties."""

from collections.abc import Collection

from crv import plan
from crv.languages.explaining.prefix_tree import PrefixTree
from crv.languages.part import Frame
from crv.languages.qea.automaton import Document
from crv.languages.qea.explain.collecting import Idle, unsettled
from crv.languages.qea.explain.tracing import tracing_strategy
from crv.languages.qea.lowering.occurrence import Occurrence
from crv.languages.qea.lowering.part import DocumentLowering
from crv.languages.qea.lowering.steps import Stepper
from crv.languages.qea.lowering.strategy import Strategy, reported_variables
from crv.plan import Code, Op, Slot, absent, apply, field, move, same, when

NODE, TEST, KEY = range(3)  # The fields of an owner.


class SliceCounting(DocumentLowering):
    """The part of a plan that enters the slices of the named properties in a prefix tree."""

    def __init__(
        self, document: Document, frame: Frame, tree: PrefixTree, names: Collection[str]
    ) -> None:
        self._tree, self._names = tree, names
        super().__init__(document, unsettled(document, frame))

    def conclude(self) -> Code:
        return [line for strategy in self.strategies for line in strategy.conclude()]

    def _strategy(self, stepper: Stepper, settled: Slot) -> Strategy:
        automaton = stepper.graph.automaton
        if automaton.name not in self._names:
            return Idle(stepper, self.frame, settled)
        if automaton.variables and reported_variables(automaton) == automaton.variables:
            return tracing_strategy(super()._strategy(stepper, settled), self._tree)
        check = super()._strategy(stepper, Slot("settled", kept=True))
        return _CountingWithCheck(check, settled, self._tree)


class _CountingWithCheck(Strategy):
    """Counts the slices of a property that no single complete binding can violate.

    An ordinary check runs beside it, to say which slices violate. There is a slice for each value
    of the leading variables, made of the events that name them all.
    """

    def __init__(self, check: Strategy, settled: Slot, tree: PrefixTree) -> None:
        super().__init__(check.stepper, check.frame, settled)
        self._check, self._tree, self.schedule = check, tree, check.schedule
        self._leading = self.reported or self.automaton.variables[:1]
        self._owners = Slot("owners", kept=True)

    def setup(self) -> Code:
        check = self._check
        return [move(self._owners, apply(Op.TABLE)), *check.start_findings(), *check.setup()]

    def tidy(self) -> Code:
        return self._check.tidy()

    def observe(self, occurrence: Occurrence) -> Code:
        check, owner = self._check, Slot("owner")
        site = self.stepper.translator.site(self.automaton.at)
        symbols = [s for s in occurrence.symbols if set(self._leading) <= set(s.shape)]
        keys = [apply(Op.TUPLE, *map(occurrence.binding(s).get, self._leading)) for s in symbols]
        code: Code = []
        for place, (symbol, key) in enumerate(zip(symbols, keys, strict=True)):
            pairs = zip(symbols[:place], keys, strict=False)
            is_done = plan.disjunction(
                plan.conjunction([occurrence.is_active(s), same(k, key)]) for s, k in pairs
            )
            extend = plan.ensure(owner, self._owners, key, apply(Op.RECORD, None, None, key))
            extend += self._tree.extend(field(owner, NODE), symbol.event, site)
            extend += self._tree.credit(field(owner, TEST))
            is_due = plan.conjunction([occurrence.is_active(symbol), plan.negation(is_done)])
            code += when(is_due, extend)
        is_open = plan.TRUE if self.reported else plan.negation(check.has_failed({}))
        return when(is_open, code) + when(absent(check.settled), check.observe(occurrence))

    def conclude(self) -> Code:
        check, owner, key, violates = self._check, Slot("owner"), Slot("key"), Slot("violates")
        conclude = plan.Procedure("conclude", (), check.conclude())
        code = when(absent(check.settled), [plan.Call(conclude)])
        failure, positions = Slot("failure"), range(len(self.reported))
        # A violating binding has a slice, even if no event names it.
        add: Code = [move(key, apply(Op.TUPLE, *(field(failure, at) for at in positions)))]
        add += plan.ensure(owner, self._owners, key, apply(Op.RECORD, None, None, key))
        is_lacking = plan.TRUE if self.reported else same(apply(Op.SIZE, self._owners), 0)
        code.append(plan.For(failure, Op.RUNS, check.failures, when(is_lacking, add)))
        binding = {name: field(field(owner, KEY), at) for at, name in enumerate(self.reported)}
        count = when(check.has_failed(binding), [move(violates, 1)], [move(violates, None)])
        node, test = field(owner, NODE), field(owner, TEST)
        count += self._tree.count(self.automaton.name, node, test, violates)
        return [*code, plan.For(owner, Op.VALUES, self._owners, count)]
