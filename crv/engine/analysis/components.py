"""Quantified variables that live apart until an event names them all.

With `login(u)`, `open(f)` and `access(u, f)`, the run of a pair that has never met follows from a
run for `u` and a run for `f`. Then the pairs need no runs of their own. To show it, the runs of the
template, of each component and of the pair are moved in step, through every interleaving.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from crv.engine.analysis.graph import Graph, Shape, Symbol
from crv.engine.analysis.registers import received
from crv.engine.analysis.shapes import Shapes
from crv.spec.automaton import Branch
from crv.spec.syntax import Block, spelling, written

MOST_COMBINATIONS = 5000

# The states of the template, of each component's run, and of the joint run.
Combination = tuple[int, ...]
# The code that an event runs in a state, or None if none; and the state after each way through it.
Choice = tuple[object, list[int]]


class Components(NamedTuple):
    parts: list[Shape]
    joint: dict[tuple[int, ...], int]  # The joint run's state, given those of the components.
    owners: dict[str, int]  # The component whose events write each register.
    shapes: Shapes


class _Entangled(Exception):
    pass


def find_components(graph: Graph, may_fault: Callable[[int, Symbol], bool]) -> Components | None:
    complete = graph.automaton.variables
    parts = list(dict.fromkeys(s.shape for s in graph.patterns if s.shape not in ((), complete)))
    if len(parts) < 2 or any(set(a) & set(b) for a, b in combinations(parts, 2)):
        return None
    if not all(map(graph.has_exclusive_symbols, graph.symbols)):
        return None
    try:
        return _Proof(graph, parts, may_fault).components()
    except _Entangled:
        return None


class _Proof:
    def __init__(
        self, graph: Graph, parts: list[Shape], may_fault: Callable[[int, Symbol], bool]
    ) -> None:
        self.graph = graph
        self.parts = parts
        self.may_fault = may_fault
        self.symbols = [s for s in graph.patterns if s.shape in ((), *parts)]
        self.universal = graph.automaton.quantifiers[0].universal
        self.decisive = graph.dead if self.universal else graph.safe
        self.owners: dict[str, int] = {}
        self.resets: set[object] = set()  # Assignments that a pair feels only once it has met.
        self.choices: dict[tuple[int, Symbol], Choice] = {}

    def components(self) -> Components:
        graph = self.graph
        self._find_owners()
        start = (graph.initial,) * (len(self.parts) + 2)
        seen, pending, joint = {start}, [start], dict[tuple[int, ...], int]()
        while pending:
            states = pending.pop()
            self._require(joint.setdefault(states[1:-1], states[-1]) == states[-1])
            self._require(len(seen) < MOST_COMBINATIONS)
            self._check(states)
            new = {after for symbol in self.symbols for after in self._step(states, symbol)} - seen
            seen |= new
            pending += new
        stored = {graph.automaton.variables: graph.reachable(graph.patterns) | {*joint.values()}}
        for place, shape in reversed(list(enumerate([(), *self.parts]))):
            stored[shape] = among = {states[place] for states in seen}
            if any(
                self.may_fault(q, s) for q in among for s in self.symbols if s.shape in ((), shape)
            ):
                among.add(graph.faulted)
        splits = {((), s): graph.moved(stored[()], [s]) for s in self.symbols if s.shape}
        shapes = Shapes(stored, {split: states for split, states in splits.items() if states})
        return Components(self.parts, joint, self.owners, shapes)

    def _require(self, condition: bool) -> None:
        if not condition:
            raise _Entangled

    def _find_owners(self) -> None:
        graph = self.graph
        registers = set[str]().union(*graph.live)
        uses = [
            (symbol, pattern, branch)
            for pattern, branches in graph.automaton.transitions()
            if (symbol := graph.symbol(pattern)) in self.symbols
            for branch in branches
        ]
        firsts = {
            spelling(u): u.register for u in graph.automaton.initial if not u.value.variables()
        }
        changed = {
            name
            for _, pattern, branch in uses
            for name in received(pattern)
            | written(tuple(s for s in branch.action if spelling(s) not in firsts))
        }
        self.resets = {reset for reset, name in firsts.items() if name not in changed}
        for symbol, pattern, branch in uses:
            for name in (received(pattern) | written(self._action(branch))) & registers:
                if symbol.shape:
                    owner = self.parts.index(symbol.shape)
                    self._require(self.owners.setdefault(name, owner) == owner)
        for symbol, pattern, branch in uses:
            read = {name for expression in branch.reads() for name in expression.variables()}
            for name in read - received(pattern):
                self._require(name not in graph.automaton.variables)
                self._require(
                    name not in self.owners or self.parts[self.owners[name]] == symbol.shape
                )

    def _action(self, branch: Branch) -> Block:
        return tuple(step for step in branch.action if spelling(step) not in self.resets)

    def _decides(self, state: int) -> bool:
        return (state in self.graph.accepting) != self.universal

    def _check(self, states: Combination) -> None:
        """A pair matters to the verdict just when one of its components does."""
        graph, (template, *own, joint) = self.graph, states
        self._require(not self._decides(template))
        self._require((joint == self.decisive) == (self.decisive in own))
        self._require(self._decides(joint) == any(map(self._decides, own)))
        for name in graph.live[joint] if graph.is_proper(joint) else ():
            state = own[self.owners.get(name, 0)]
            self._require(graph.is_proper(state) and name in graph.live[state])

    def _step(self, states: Combination, symbol: Symbol) -> set[Combination]:
        graph, joint = self.graph, states[-1]
        places = [self.parts.index(symbol.shape) + 1, -1] if symbol.shape else range(len(states))
        moving = {p: self._choice(states[p], symbol) for p in places if graph.is_proper(states[p])}
        if not graph.is_proper(joint) and joint != self.decisive:
            self._require(not any(self.may_fault(states[place], symbol) for place in moving))
        self._require(len({code for code, _ in moving.values()}) <= 1)
        results = set()
        for way in zip(*(targets for _, targets in moving.values()), strict=True):
            after = list(states)
            for place, target in zip(moving, way, strict=True):
                after[place] = target
            results.add(tuple(after))
        return results

    def _choice(self, state: int, symbol: Symbol) -> Choice:
        if (state, symbol) not in self.choices:
            self.choices[state, symbol] = self._read_choice(state, symbol)
        return self.choices[state, symbol]

    def _read_choice(self, state: int, symbol: Symbol) -> Choice:
        graph = self.graph
        self._require(not graph.may_fork(state, symbol.event))
        transitions = graph.own_transitions(state, symbol)
        otherwise = state if graph.states[state].skip else graph.dead
        if not transitions:
            return None, [otherwise]
        branches = [(t.pattern, branch) for t in transitions for branch in t.branches]
        targets = [graph.target(branch) for _, branch in branches]
        pattern, first = branches[0]
        overwrites = graph.is_proper(targets[0]) and received(pattern) & graph.live[targets[0]]
        if len(branches) == 1 and not (
            first.guard or self._action(first) or overwrites or pattern.constants()
        ):
            return None, targets
        code = tuple(
            (
                spelling(t.pattern.arguments),
                *(spelling((b.guard, self._action(b))) for b in t.branches),
            )
            for t in transitions
        )
        # A branch that decides its run skips its action, and a fatal one yields to any other.
        endings = tuple(None if graph.is_proper(target) else target for target in targets)
        is_total = any(not (t.branches[-1].guard or t.pattern.constants()) for t in transitions)
        return (code, endings), targets if is_total else [*targets, otherwise]
