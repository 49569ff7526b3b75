"""Checks a prefix that mixes Forall and Exists, without a run for every combination of values.

Such a verdict is never strong, so events are only logged as they come. At the end the prefix is
evaluated from the outside in, over the values that `analysis.ranges` picks, and only the slices
that this reaches are run.
"""

from crv import plan
from crv.languages.part import Frame
from crv.languages.qea.analysis.graph import DEADLINE_SYMBOL, Symbol
from crv.languages.qea.analysis.ranges import (
    Range,
    find_range,
    narrower_range,
    pivot_symbols,
    recurring_symbols,
)
from crv.languages.qea.lowering.occurrence import Occurrence
from crv.languages.qea.lowering.slices import SliceLog
from crv.languages.qea.lowering.steps import Stepper
from crv.languages.qea.lowering.strategy import Strategy
from crv.plan import Apply, Code, Op, Slot, absent, apply, move, present, same, when

# Code that evaluates the rest of the prefix, and then whether it holds.
Formula = tuple[Code, Apply]


class Alternation(Strategy):
    """Checks a property by logging its events, and evaluating the quantifiers at the end."""

    follows_every_run = False

    def __init__(self, stepper: Stepper, frame: Frame, settled: Slot) -> None:
        super().__init__(stepper, frame, settled)
        self.slices = SliceLog(self)
        self.values = self.slices.values
        # The first variable's values all have their turn, so it needs no analysis.
        sorts, inner = stepper.translator.sorts, range(1, len(self.values))
        self.ranges = [None, *(find_range(self.graph, sorts, n) for n in inner)]
        self.pivots = [pivot_symbols(self.graph, n, found) for n, found in enumerate(self.ranges)]
        self.narrower = [
            narrower_range(self.graph, sorts, n, found) for n, found in enumerate(self.ranges)
        ]
        for name, found, narrower in zip(self.values, self.ranges, self.narrower, strict=True):
            if found and not (found.stand_ins or (narrower and narrower[1].stand_ins)):
                del self.domains[name]
        # Set when a value that may be read as a number is none. The walk then takes no early exit,
        # which might pass over the bad value.
        self.no_early_exit = Slot("no_early_exit", kept=True)
        # Visits that a pivot could spare count against this. When it is spent, the pivots' index
        # is worth building.
        self.pivot_countdown = Slot("pivot_countdown", kept=True)
        self.pivot_index = Slot("pivot_index", kept=True)
        self.lists = {
            s: (Slot("listed", kept=True), Slot("last", kept=True)) for s in self.graph.patterns
        }
        self._describe()

    def setup(self) -> Code:
        return self.start_domains() + self.slices.setup()

    def observe(self, occurrence: Occurrence) -> Code:
        code: Code = []
        first = self.slices.first
        certain = (s for s in occurrence.symbols if occurrence.is_active(s) == plan.TRUE)
        filed = [place for symbol in certain for place in symbol.places]
        for position, name in self.places(occurrence):
            if name in self.domains and not (name == first and (position, name) in filed):
                domain, value = self.domains[name], occurrence.text(position)
                add: Code = [apply(Op.PUT, domain, value, None)]
                is_new = plan.negation(apply(Op.HAS, domain, value))
                code += when(is_new, add) if name == first else add
        for position, value in enumerate(occurrence.values):
            if self.stepper.translator.sorts.field(occurrence.event, position).read_as_number:
                read = apply(Op.NUMBER_IF_ANY, value)
                code += when(same(read, apply(Op.TEXT, read)), [move(self.no_early_exit, 1)])
        for symbol in occurrence.symbols:
            code += when(occurrence.is_active(symbol), self.slices.append(occurrence, symbol))
        return code

    def conclude(self) -> Code:
        coverage, (run, accepts) = self.stepper.coverage, self.slices.run_slice()
        formula: Formula = [plan.increment(coverage.bindings), *run], accepts
        for level in reversed(range(len(self.values))):
            formula = self._level(level, formula)
        walk, holds = formula
        if not self.reported:
            walk = walk + when(holds, self.conclude_with(True, {}), self.conclude_with(False, {}))
        return [
            *coverage.reset(),
            *self.slices.clear_cache(),
            move(self.pivot_index, None),
            *(move(listed, None) for listed, _ in self.lists.values()),
            move(self.pivot_countdown, apply(Op.PLUS, self.frame.event, self.frame.sweep_floor)),
            *walk,
        ]

    def _level(self, level: int, inner: Formula) -> Formula:
        """Return the formula for one quantifier, given the formula for all that is inside it."""
        quantifier, holds = self.automaton.quantifiers[level], Slot("holds", kept=True)
        name, value = quantifier.variable, self.values[quantifier.variable]
        evaluate, inner_holds = inner
        decides = plan.negation(inner_holds) if quantifier.universal else inner_holds
        decide: Code = [move(holds, None if quantifier.universal else 1)]
        collects = self.collects and name in self.reported
        if self.reported[-1:] == (name,):
            is_wanted = plan.TRUE if collects else same(self.owed, 0)
            decide += when(is_wanted, self.conclude_with(not quantifier.universal, self.values))
        decide += [] if collects else when(absent(self.no_early_exit), [apply(Op.RETURN)])
        visit = [*self.slices.descend(name), *evaluate, *when(decides, decide)]

        def unless_among(nodes: list[Slot], code: Code) -> Code:
            unseen = [plan.negation(apply(Op.HAS, node, value)) for node in nodes]
            is_due = plan.conjunction([*unseen, self.admits(self.values, [name])])
            return plan.first_of([(is_due, code)])

        body: Code = [move(holds, 1 if quantifier.universal else None)]
        if pivots := self.pivots[level]:
            body += self._pivot(level, pivots, evaluate, decides, unless_among([], visit))
            visit = [move(self.pivot_countdown, apply(Op.PLUS, self.pivot_countdown, -2)), *visit]

        def over(found: Range | None) -> Code:
            relating = found.relating if found else []
            related = [self.slices.node(symbol, name) for symbol in relating]
            code: Code = []
            for count, symbol in enumerate(relating):
                code += self._each(symbol, name, unless_among(related[:count], visit))
            if not found or found.stand_ins:
                enough: Code = [apply(Op.BREAK)] if found else []
                if found and found.stand_ins > 1:
                    code.append(move(tried := Slot("tried"), 0))
                    enough = [plan.increment(tried), *when(same(tried, found.stand_ins), enough)]
                # If a stand-in fails then so may the rest, and each may have to be reported.
                counts = plan.negation(decides) if collects else plan.TRUE
                rest = unless_among(related, visit + when(counts, enough))
                code.append(plan.For(value, Op.KEYS, self.domains[name], rest))
            return code

        wide = over(self.ranges[level])
        if narrower := self.narrower[level]:
            wide = when(present(self.slices.nodes[narrower[0]][-1]), over(narrower[1]), wide)
        body += wide
        return [plan.Call(plan.Procedure(f"range_{name}", (), body))], present(holds)

    def _each(self, symbol: Symbol, name: str, visit: Code) -> Code:
        """Return code that visits the values that a symbol pairs with the outer values.

        If it has no outer variable they are the same each time, and those near the one that decided
        last time come first, since outer values come in order of the trace too.
        """
        value, node = self.values[name], self.slices.node(symbol, name)
        if symbol.shape[0] != name:
            return [plan.For(value, Op.KEYS, node, visit)]
        listed, last = self.lists[symbol]
        centre, gap, left = Slot("centre"), Slot("gap"), Slot("left")
        fill = plan.For(value, Op.KEYS, node, [apply(Op.PUSH, listed, value)])
        is_inside = [apply(Op.BELOW, -1, last), apply(Op.BELOW, last, apply(Op.SIZE, listed))]
        take: Code = [
            move(value, apply(Op.ITEM, listed, last)),
            move(left, apply(Op.PLUS, left, -1)),
        ]
        outwards: Code = [
            *when(same(left, 0), [move(last, centre), apply(Op.BREAK)]),
            move(last, apply(Op.PLUS, centre, gap)),
            move(gap, apply(Op.SUBTRACT, 0, gap)),
            *when(apply(Op.BELOW, -1, gap), [move(gap, apply(Op.PLUS, gap, 1))]),
            *when(plan.conjunction(is_inside), take + visit),
        ]
        return [
            *when(absent(listed), [move(listed, apply(Op.LIST)), fill, move(last, 0)]),
            move(centre, last),
            move(gap, 0),
            move(left, apply(Op.SIZE, listed)),
            plan.Forever(outwards),
        ]

    def _pivot(
        self, level: int, pivots: list[Symbol], evaluate: Code, decides: Apply, visit: Code
    ) -> Code:
        """Return code that narrows a quantifier's values by a pivot: see `pivot_symbols`.

        It tries a value that no event has. If that fails, the last variable is left at the value
        that made it fail, and only the values that occur with that one are visited.
        """
        slices, (name, last) = self.slices, list(self.values)[level:]
        value, failed, listed = self.values[name], Slot("failed"), Slot("listed")
        tried: Code = []
        if self.collects and name in self.reported:  # A value may be paired in several ways.
            seen = Slot("seen", kept=True)
            tried = [move(seen, apply(Op.RESET_TABLE, seen))]
            visit = when(apply(Op.HAS, seen, value), [], [apply(Op.PUT, seen, value, None), *visit])
        tried += [
            move(listed, apply(Op.GET, self.pivot_index, self.values[last], None)),
            *when(present(listed), [plan.For(value, Op.ITEMS, listed, visit)]),
        ]
        for symbol in self.graph.patterns:
            if name in symbol.shape and symbol not in pivots:
                tried += self._each(symbol, name, visit)
        has_pivot = plan.conjunction([absent(failed), plan.negation(decides)])
        code: Code = [
            *when(absent(self.pivot_index), [plan.Call(self._index_pivots(pivots))]),
            *slices.descend_unseen(name),
            move(failed, None),
            plan.Try(evaluate, failed, []),
            *when(has_pivot, [*tried, apply(Op.RETURN)]),
        ]
        is_spent = apply(Op.BELOW, self.pivot_countdown, 0)
        return when(plan.conjunction([is_spent, absent(self.no_early_exit)]), code)

    def _index_pivots(self, pivots: list[Symbol]) -> plan.Procedure:
        """Return the procedure that indexes the pivot symbols' events by their last variable."""
        outer, inner, listed = Slot("outer"), Slot("inner"), Slot("listed")
        add = [
            *plan.ensure(listed, self.pivot_index, inner, apply(Op.LIST)),
            apply(Op.PUSH, listed, outer),
        ]
        body: Code = [move(self.pivot_index, apply(Op.TABLE))]
        for symbol in pivots:
            root = self.slices.nodes[symbol][0]
            loop = plan.For(inner, Op.KEYS, apply(Op.GET, root, outer, None), add)
            body.append(plan.For(outer, Op.KEYS, root, [loop]))
        return plan.Procedure("pair", (), body)

    def _describe(self) -> None:
        """Add to the outline what each quantifier ranges over, and what may be slow."""
        facts = self.outline.facts
        facts.append("keeps the events, and decides at the end")
        if self.slices.unordered:
            facts.append("needs only to know which events a slice has, not their order")
        for symbol in self.graph.event_symbols:
            self.note(symbol, "is filed under its values")
        last = self.automaton.variables[-1]
        if self.automaton.has_deadlines:
            self.note(DEADLINE_SYMBOL, "fires in the replay of each slice")
            for symbol in self.graph.event_symbols:
                if last not in symbol.shape:
                    self.warn(symbol, f"is replayed for each '{last}', as there are deadlines")
        elif not self.slices.unordered:
            cost = f"is replayed for each '{last}', and may move its run again and again"
            for symbol in recurring_symbols(self.graph, last):
                self.warn(symbol, cost)
        for level, (at, name, _, _) in enumerate(self.automaton.quantifiers):
            reach, is_wide = self._reach(level, self.ranges[level])
            facts.append(f"'{name}' ranges over {reach}")
            if level and is_wide:
                self.outline.warnings.append((at, f"{facts[-1]}, for each value before it"))
            if narrower := self.narrower[level]:
                reach, _ = self._reach(level, narrower[1])
                facts.append(f"where there is a '{narrower[0].event}', only over {reach}")

    def _reach(self, level: int, found: Range | None) -> tuple[str, bool]:
        """Return in words what a variable ranges over, and whether no outer value narrows that."""
        if not found:
            return "all its values", True
        name, last = self.automaton.variables[level], self.automaton.variables[-1]
        pivots = self.pivots[level]
        events = " or ".join(dict.fromkeys(f"'{symbol.event}'" for symbol in found.relating))
        pieces = [f"its values in {events}"] if events else []
        if count := found.stand_ins:
            pieces.append(f"{f'{count} stand-ins' if count > 1 else 'one stand-in'} for the rest")
        narrowed = f", narrowed by a '{last}' that defeats the others" if pivots else ""
        is_wide = not pivots and any(symbol.shape[0] == name for symbol in found.relating)
        return (" and ".join(pieces) or "nothing") + narrowed, is_wide
