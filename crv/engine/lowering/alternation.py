"""Checks alternating quantifiers, whose verdict is never strong, without building the product.

Each event is filed under its binding, in a tree for its symbol that branches in the order of the
prefix. At the end the prefix is walked from the top, over the values that `analysis.ranges`
picks, and only the slices that the walk reaches are put together and run.
"""

from crv.engine.analysis.graph import Symbol
from crv.engine.analysis.ranges import relating_symbols
from crv.engine.lowering.occurrence import Occurrence
from crv.engine.lowering.steps import Stepper
from crv.engine.lowering.strategy import Frame, Strategy, reported_variables
from crv.engine.plan import (
    Apply,
    Call,
    Code,
    For,
    Forever,
    Op,
    Procedure,
    Slot,
    Term,
    absent,
    apply,
    conjunction,
    disjunction,
    ensure,
    first_of,
    move,
    negation,
    present,
    same,
    when,
)

NEVER = 1 << 60  # The position of a slice's next event, once it has none.


class Alternation(Strategy):
    """The log is one list. An entry is a link and then the values that its symbol needs.

    The entries of one leaf form a ring, and the leaf holds the last, so that both ends are at hand.
    """

    def __init__(self, stepper: Stepper, frame: Frame, settled: Slot) -> None:
        super().__init__(stepper, frame, settled)
        graph = self.graph
        self.states = graph.reachable(graph.patterns)
        self.log = Slot("log", kept=True)
        self.run = Slot("run", kept=True)
        # Set when a value that may be read as a number is none. The walk then takes no early exit,
        # which might pass over the bad value.
        self.thorough = Slot("thorough", kept=True)
        # For each symbol, the node that the walk has reached at each depth of its tree.
        self.nodes = {
            symbol: [Slot("node", kept=True) for _ in range(len(symbol.shape) + 1)]
            for symbol in graph.patterns
        }
        self.values = {name: Slot(name, kept=True) for name in self.automaton.variables}
        self.fallible = {
            event
            for event, symbols in graph.symbols.items()
            if any(stepper.may_fault(state, symbol) for state in self.states for symbol in symbols)
        }

    def setup(self) -> Code:
        roots = [move(nodes[0], apply(Op.TABLE)) for s, nodes in self.nodes.items() if s.shape]
        log = move(self.log, apply(Op.LIST))
        return [*self.start_domains(), *roots, log, *self.stepper.start(self.run, None)]

    def observe(self, occurrence: Occurrence) -> Code:
        code = self.grow_domains(occurrence)
        for position, value in enumerate(occurrence.values):
            sort = self.stepper.translator.sorts.field(occurrence.event, position)
            if sort.read_as_number:
                read = apply(Op.NUMBER_IF_ANY, value)
                code += when(same(read, apply(Op.TEXT, read)), [move(self.thorough, 1)])
        for symbol in occurrence.symbols:
            code += when(occurrence.is_active(symbol), self._file(occurrence, symbol))
        return code

    def conclude(self) -> Code:
        """Each level leaves 1 in its slot if its formula holds, and None if not."""
        holds, witness = Slot("holds", kept=True), Slot("witness", kept=True)
        walk = self._slice(holds)
        for level in reversed(range(len(self.values))):
            inner, holds = holds, Slot("holds", kept=True)
            walk = self._level(level, walk, inner, holds, witness)
        reported = reported_variables(self.automaton)
        binding = {name: apply(Op.FIELD, witness, i) for i, name in enumerate(reported)}
        verdict = when(present(holds), self.find(True, binding), self.find(False, binding))
        return [move(witness, None), Call(walk), *verdict]

    def _positions(self, symbol: Symbol) -> list[int]:
        """The values that an entry keeps. The binding gives the rest, unless symbols overlap."""
        symbols = self.graph.symbols[symbol.event]
        patterns = [pattern for other in symbols for pattern in self.graph.patterns[other]]
        used = {
            i for pattern in patterns for i, argument in enumerate(pattern.arguments) if argument
        }
        return sorted(used - {i for i, _ in symbol.places if len(symbols) == 1})

    def _place(self, symbol: Symbol) -> list[Slot]:
        return [self.frame.event, self.frame.line] if symbol.event in self.fallible else []

    def _file(self, occurrence: Occurrence, symbol: Symbol) -> Code:
        keys = [occurrence.binding(symbol)[name] for name in symbol.shape]
        node, last, new, log = self.nodes[symbol][0], Slot("last"), Slot("new"), self.log
        code: Code = [move(new, apply(Op.SIZE, log))]
        for key in keys[:-1]:
            parent, node = node, Slot("node")
            code += ensure(node, parent, key, apply(Op.TABLE))
        if keys:
            code += [
                move(last, apply(Op.GET, node, keys[-1], None)),
                apply(Op.PUT, node, keys[-1], new),
            ]
        else:
            code += [move(last, node), move(node, new)]
        link: Code = [
            apply(Op.PUSH, log, apply(Op.ITEM, log, last)),
            apply(Op.SET_ITEM, log, last, new),
        ]
        code += when(absent(last), [apply(Op.PUSH, log, new)], link)
        kept = [self.logged(occurrence, position) for position in self._positions(symbol)]
        return code + [apply(Op.PUSH, log, value) for value in (*kept, *self._place(symbol))]

    def _level(
        self, level: int, inner: Procedure, inner_holds: Slot, holds: Slot, witness: Slot
    ) -> Procedure:
        quantifier = self.automaton.quantifiers[level]
        name, value = quantifier.variable, self.values[quantifier.variable]
        descend: Code = []
        for symbol, nodes in self.nodes.items():
            if name in symbol.shape:
                node, child = nodes[symbol.shape.index(name) :][:2]
                found: Code = [move(child, apply(Op.GET, node, value, None))]
                descend += when(absent(node), [move(child, None)], found)
        decides = absent(inner_holds) if quantifier.universal else present(inner_holds)
        decide: Code = [move(holds, None if quantifier.universal else 1)]
        reported = reported_variables(self.automaton)
        if reported[-1:] == (name,):
            binding = apply(Op.TUPLE, *(self.values[variable] for variable in reported))
            decide += when(absent(witness), [move(witness, binding)])
        decide += when(absent(self.thorough), [apply(Op.RETURN)])
        visit = [*descend, Call(inner), *when(decides, decide)]

        relating = relating_symbols(self.graph, level)
        related = [self.nodes[symbol][symbol.shape.index(name)] for symbol in relating or []]

        def unseen(nodes: list[Slot]) -> Apply:
            seen = (conjunction([present(node), apply(Op.HAS, node, value)]) for node in nodes)
            return conjunction([negation(disjunction(seen)), self.admits(self.values, [name])])

        body: Code = [move(holds, 1 if quantifier.universal else None)]
        for count, node in enumerate(related):
            body += when(
                present(node), [For(value, Op.KEYS, node, when(unseen(related[:count]), visit))]
            )
        # Of the other values one stands for all, where the analysis allows.
        rest = visit if relating is None else [*visit, apply(Op.BREAK)]
        body.append(For(value, Op.KEYS, self.domains[name], when(unseen(related), rest)))
        return Procedure(f"range_{name}", (), body)

    def _slice(self, holds: Slot) -> Procedure:
        """Merge the rings that the walk has reached, in the order of the trace, and run them."""
        run, log = Slot("run"), self.log
        cursors = {symbol: Slot("cursor") for symbol in self.nodes}
        body: Code = [move(run, self.run), *self.stepper.restart(run)]
        arms = []
        for count, (symbol, cursor) in enumerate(cursors.items(), 1):
            last = self.nodes[symbol][-1]
            body += when(
                absent(last), [move(cursor, NEVER)], [move(cursor, apply(Op.ITEM, log, last))]
            )
            later: list[Term] = [*list(cursors.values())[count:]] or [NEVER]
            onward = when(
                same(cursor, last),
                [move(cursor, NEVER)],
                [move(cursor, apply(Op.ITEM, log, cursor))],
            )
            is_next = conjunction(apply(Op.BELOW, cursor, other) for other in later)
            arms.append((is_next, self._replay(symbol, cursor, run) + onward))
        body.append(Forever(first_of(arms, [apply(Op.BREAK)])))
        body += when(self.stepper.accepts(run, self.states), [move(holds, 1)], [move(holds, None)])
        return Procedure("run_slice", (), body)

    def _replay(self, symbol: Symbol, cursor: Slot, run: Slot) -> Code:
        kept = {position: Slot("value") for position in self._positions(symbol)}
        code: Code = [
            move(slot, apply(Op.ITEM, self.log, apply(Op.PLUS, cursor, offset)))
            for offset, slot in enumerate([*kept.values(), *self._place(symbol)], 1)
        ]
        known = {i: self.values[name] for i, name in symbol.places} | kept
        values = [known.get(position) for position in range(self.graph.arity(symbol.event))]
        occurrence = Occurrence(self.graph, self.stepper.translator, symbol.event, values)
        return code + self.stepper.step(occurrence, symbol, run, self.values, self.states)
