"""Under `Exists`, the candidate that came closest.

The closest is the one with the fewest failing bindings beneath it. Among equals, its run is the
fewest transitions from passing, and then the one that went furthest.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from math import inf
from typing import NamedTuple

from crv.engine import numbers
from crv.engine.analysis.graph import Shape
from crv.engine.replay.evaluation import FAULTS, Journal
from crv.engine.slicing.gatherer import Gathering
from crv.explain.replay import Replayer

Binding = dict[str, str]
Key = tuple[str, ...]


class Shortfall(NamedTuple):
    """How the rest of the prefix fails, and the binding that shows it best."""

    failures: int
    remoteness: tuple[float, int]
    binding: Binding  # Not complete, if a variable has no value to take.


class Search:
    def __init__(self, replayer: Replayer, gathering: Gathering) -> None:
        self._replayer, self._gathering = replayer, gathering
        self._slices: dict[Shape, dict[Key, list[int]]] = {}
        self._relations: dict[tuple[Shape, Shape, str], dict[Key, list[str]]] = {}
        self._budget = 0
        for number, entry in enumerate(gathering.entries):
            for symbol in replayer.graph.symbols[entry.name]:
                given = {name: numbers.text(entry.values[i]) for i, name in symbol.places}
                key = tuple(given[name] for name in symbol.shape)
                self._slices.setdefault(symbol.shape, {}).setdefault(key, []).append(number)

    def closest(self, binding: Mapping[str, str], budget: int) -> tuple[Binding | None, bool]:
        """And whether every candidate was tried. The budget is in events replayed."""
        self._budget = budget
        found = self._exists(dict(binding), inf, is_known_to_fail=True)
        return found.binding if found else None, self._budget > 0 and self._gathering.is_whole

    def _shortfall(self, binding: Binding, limit: float) -> Shortfall | None:
        """None if it holds. It stops counting failures above the limit."""
        automaton = self._replayer.automaton
        if len(binding) == len(automaton.variables):
            return self._run(binding)
        if automaton.quantifiers[len(binding)].universal == automaton.negated:
            return self._exists(binding, limit, is_known_to_fail=False)
        failures, best = 0, None
        for longer in self._extensions(binding):
            if found := self._shortfall(longer, limit):
                failures += found.failures
                best = found if best is None or found.remoteness < best.remoteness else best
                if failures > limit:
                    break
        return best and best._replace(failures=failures)

    def _exists(self, binding: Binding, limit: float, is_known_to_fail: bool) -> Shortfall | None:
        best, is_empty = None, True
        for longer in self._extensions(binding):
            is_empty = False
            found = self._shortfall(longer, best.failures if best else limit)
            if not (found or is_known_to_fail):
                return None
            # A count that the budget cut short would make a candidate look closer than it is.
            if found and (best is None or (found[:2] < best[:2] and self._budget > 0)):
                best = found
        return Shortfall(1, (inf, 0), binding) if is_empty and self._budget > 0 else best

    def _extensions(self, binding: Binding) -> Iterator[Binding]:
        """Values that share most events with the binding's come first."""
        name = self._replayer.variables[len(binding)]
        related = Counter[str]()
        others: list[list[str]] = []
        for shape in (shape for shape in self._slices if name in shape):
            if known := tuple(x for x in shape if x in binding):
                related.update(self._related(shape, known, name).get(_key(binding, known), ()))
            others.append(self._related(shape, (), name).get((), []))
        ranked = (value for value, _ in related.most_common())
        seen = set()
        for value in chain(ranked, *others, self._gathering.domains[name]):
            if self._budget <= 0:
                return
            if value not in seen:
                seen.add(value)
                longer, self._budget = binding | {name: value}, self._budget - 1
                if self._is_admitted(longer):
                    yield longer

    def _is_admitted(self, binding: Binding) -> bool:
        try:
            return all(guard(dict(binding)) for guard in self._replayer.where[len(binding) - 1])
        except FAULTS:
            return False

    def _related(self, shape: Shape, known: Shape, name: str) -> dict[Key, list[str]]:
        if (shape, known, name) not in self._relations:
            relation: dict[Key, dict[str, None]] = {}
            for key in self._slices[shape]:
                given = dict(zip(shape, key, strict=True))
                relation.setdefault(_key(given, known), {})[given[name]] = None
            self._relations[shape, known, name] = {k: list(v) for k, v in relation.items()}
        return self._relations[shape, known, name]

    def _run(self, binding: Binding) -> Shortfall | None:
        replayer, journal = self._replayer, Journal()
        lists = (keys.get(_key(binding, shape), ()) for shape, keys in self._slices.items())
        run, moves = replayer.begin(binding), 0
        try:
            for number in sorted(set(chain.from_iterable(lists))):
                if replayer.is_decided(run):
                    break
                entry, before = self._gathering.entries[number], run
                run = replayer.step(run, (entry.name, entry.values), journal, [])
                moves += run is not before
                self._budget -= 1
        except FAULTS:  # The check had no need of this binding.
            return None
        if not replayer.fails(run):
            return None
        distance = min((replayer.distances[state] for state, _ in run), default=inf)
        return Shortfall(1, (distance, -moves), binding)


def _key(binding: Binding, shape: Shape) -> Key:
    return tuple(binding[name] for name in shape)
