"""One automaton, ready to be stepped and to be searched."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from math import inf
from typing import Any, NamedTuple

from crv.engine import numbers
from crv.engine.analysis.graph import Graph
from crv.engine.faults import Cause, Fault
from crv.generate import evaluation
from crv.generate.evaluation import Action, Journal, Occurrence, Reader, Scope, copied, frozen
from crv.generate.moves import Move, Places, Route, distances, moves_of, symbol
from crv.spec.automaton import Automaton, Transition
from crv.spec.sorts import Sorts

Configuration = tuple[int, Scope]  # The scope has the binding too.


class Rule(NamedTuple):
    """A transition."""

    places: Places
    constants: list[tuple[int, numbers.Value]]
    receives: Places
    branches: list[tuple[Reader | None, Action | None, int]]

    def matches(self, values: Sequence[Any], binding: Scope) -> bool:
        for position, name in self.places:
            if values[position] != binding[name]:
                return False
        return not self.constants or all(
            numbers.equal(values[position], constant, 0) for position, constant in self.constants
        )


class Machine:
    """Where something comes in pairs, it is indexed by whether a run is to be accepted."""

    def __init__(self, automaton: Automaton, sorts: Sorts) -> None:
        self.automaton = automaton
        self.variables = automaton.variables
        self.size = len(automaton.states) + 1  # The last state stands for a dropped run.
        self.moves = moves_of(automaton, sorts)
        self.leaving: list[list[Move]] = [[] for _ in range(self.size)]
        for move in self.moves:
            self.leaving[move.source].append(move)
        self.start: Scope = {}
        evaluation.action(automaton.initial, sorts)(self.start, Journal(), [])
        self.where = [
            [evaluation.reader(guard, sorts) for guard in quantifier.guards]
            for quantifier in automaton.quantifiers
        ]
        self.alternates = len({q.universal for q in automaton.quantifiers}) > 1
        live = Graph(automaton).live
        self._live = [sorted(live[state]) for state in range(self.size - 1)]
        self._numbers = {state.name: number for number, state in enumerate(automaton.states)}
        self._rules: list[dict[str, list[Rule]]] = [{} for _ in automaton.states]
        self._patterns: dict[str, list[Rule]] = {}
        self.shapes: dict[str, dict[Places, None]] = {}  # Where each event has its variables.
        for state, rules in zip(automaton.states, self._rules, strict=True):
            for transition in state.transitions:
                event, rule = transition.pattern.event, self._rule(transition, sorts)
                rules.setdefault(event, []).append(rule)
                self._patterns.setdefault(event, []).append(rule)
                self.shapes.setdefault(event, {})[rule.places] = None
        self.deaf = {event: self._deaf_states(event) for event in self.shapes}

        self.accepting = [state.accepting for state in automaton.states] + [False]
        goals = [[s for s in range(self.size) if self.accepting[s] == a] for a in (False, True)]
        self.routes = [Route(self.moves, self.size, states) for states in goals]
        shared = [move for move in self.moves if not (move.symbol.places or move.is_addressed)]
        drifts = [distances(shared, self.size, states) for states in goals]
        # The states whose acceptance only an event about their own objects can change.
        self.restful = [drifts[not a][s] == inf for s, a in enumerate(self.accepting)]
        self.route_through = lru_cache(256)(self._route_through)
        self.prospects = cache(self._prospects)

    def reachable(self, starts: Iterable[int]) -> list[int]:
        states = list(dict.fromkeys(starts))
        known = set(states)
        for state in states:
            for move in self.leaving[state]:
                if move.target not in known:
                    known.add(move.target)
                    states.append(move.target)
        return states

    def _route_through(self, move: Move) -> Route:
        return Route(self.moves, self.size, [move.source], move)

    def _prospects(self, state: int, wanted: bool) -> float:
        """The share of the harmless transitions that a run from this state can still take."""
        distance = self.routes[wanted].distance
        ahead, everywhere = (
            sum(
                move.fires and distance[move.target] < inf
                for source in self.reachable([start])
                for move in self.leaving[source]
                if move.symbol.places or not self.variables
            )
            for start in (state, 0)
        )
        return ahead / (everywhere or 1)

    def needs_stand_in(self, level: int, earlier: int) -> bool:
        """Whether a group must follow other groups' values of a variable, after some stand-ins."""
        if self.alternates:
            return level > 0  # Their own group answers for values of the first variable.
        named = (dict(places).values() for s in self.shapes.values() for places in s if places)
        # A binding that sees none of the group's events is of no concern to it.
        return earlier < len(self.variables) - 1 and any(
            self.variables[level] not in names for names in named
        )

    def step(
        self,
        configurations: list[Configuration],
        event: Occurrence,
        journal: Journal,
        emitted: list[Occurrence],
    ) -> list[Configuration]:
        """The successors, or the same list if nothing fires and nothing is dropped."""
        name, values = event
        after: list[Configuration] = []
        changed = False
        for configuration in configurations:
            state, registers = configuration
            fired = []
            for rule in self._rules[state].get(name, ()):
                if rule.matches(values, registers):
                    scope = registers.copy()
                    for position, register in rule.receives:
                        value = values[position]
                        scope[register] = value if type(value) is str else copied(value)
                    for guard, action, target in rule.branches:
                        if guard is None or guard(scope):
                            fired.append((scope, action, target))
                            break
            if len(fired) > 1:
                fired[1:] = [(fork(scope), action, target) for scope, action, target in fired[1:]]
            for scope, action, target in fired:
                if action:
                    action(scope, journal, emitted)
                after.append((target, scope))
            if fired or not self._stays(state, event, registers):
                changed = True
            else:
                after.append(configuration)
        if self.automaton.is_stage and len(after) != 1:
            raise Fault(Cause.AMBIGUOUS_STAGE if after else Cause.STUCK_STAGE, self.automaton.at)
        if not changed:
            return configurations
        return after if len(after) < 2 else self._distinct(after)

    def _deaf_states(self, event: str) -> set[int]:
        """Those in which the event changes nothing."""
        bare = [[Rule((), [], (), [(None, None, number)])] for number in range(self.size)]
        return {
            number
            for number, (state, rules) in enumerate(
                zip(self.automaton.states, self._rules, strict=True)
            )
            if (rules[event] == bare[number] if event in rules else state.skip)
        }

    def _stays(self, state: int, event: Occurrence, binding: Scope) -> bool:
        return self.automaton.states[state].skip or not any(
            rule.matches(event[1], binding) for rule in self._patterns[event[0]]
        )

    def _distinct(self, configurations: list[Configuration]) -> list[Configuration]:
        distinct = {
            (state, *(frozen(scope.get(name)) for name in self._live[state])): (state, scope)
            for state, scope in configurations
            if self.routes[True].distance[state] < inf
        }
        return list(distinct.values())

    def _rule(self, transition: Transition, sorts: Sorts) -> Rule:
        pattern, branches = transition
        variables = pattern.variables().items()
        return Rule(
            symbol(pattern, self.automaton).places,
            [(i, evaluation.reader(c, sorts)({})) for i, c in pattern.constants().items()],
            tuple((i, v.text) for i, v in variables if v.text not in self.variables),
            [
                (
                    evaluation.reader(guard, sorts) if guard else None,
                    evaluation.action(block, sorts) if block else None,
                    self._numbers[target],
                )
                for guard, block, target, _ in branches
            ],
        )


def fork(scope: Scope) -> Scope:
    """Collections are changed in place, so no two configurations may share one."""
    return {name: copied(value) for name, value in scope.items()}
