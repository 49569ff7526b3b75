"""How the slices of two runs differ, and where a violating slice parts from a passing one."""

from collections.abc import Iterator
from heapq import nsmallest
from typing import NamedTuple

from crv.explain.slices import Events, Run, Stretch, UniqueSlice

CANDIDATES, COMPARED_STRETCHES = 40, 40
# What it costs to turn one slice into another.
OTHER_TIMES, OTHER_PLACE, LACKING = 1, 2, 3


class Pair(NamedTuple):
    """One slice, as each of two runs has it, or None where a run lacks it."""

    property: str | None
    events: Events
    sides: tuple[UniqueSlice | None, UniqueSlice | None]

    def bindings(self, side: int) -> int:
        return own.bindings if (own := self.sides[side]) else 0

    def violating(self, side: int) -> int:
        return (own.violating or 0) if (own := self.sides[side]) else 0

    def passing(self, side: int) -> int:
        own = self.sides[side]
        return own.bindings - own.violating if own and own.violating is not None else 0

    def tests(self) -> list[str]:
        return list(dict.fromkeys(test for own in self.sides if own for test in own.tests))

    def differs(self) -> bool:
        is_judged = all(own and own.violating is not None for own in self.sides)
        is_unlike = is_judged and self.violating(0) != self.violating(1)
        return is_unlike or self.bindings(0) != self.bindings(1)


class Parting(NamedTuple):
    common: Events
    violating: Events
    passing: Events


class Comparison:
    """Of two runs that have been aligned."""

    def __init__(self, first: Run, second: Run) -> None:
        self.names = first.name, second.name
        known = [{(one.property, one.events): one for one in run.slices} for run in (first, second)]
        self.pairs = [
            Pair(*key, (known[0].get(key), known[1].get(key))) for key in known[0] | known[1]
        ]

    def differences(self) -> list[Pair]:
        """Those that violate come first, then those on one side only, then the widest gaps."""

        def rank(pair: Pair) -> tuple[bool, bool, int]:
            is_calm = pair.violating(0) == pair.violating(1)
            return is_calm, all(pair.sides), -abs(pair.bindings(0) - pair.bindings(1))

        return sorted(filter(Pair.differs, self.pairs), key=rank)

    def violating(self) -> list[Pair]:
        """The flaky ones come first."""
        found = (pair for pair in self.pairs if pair.violating(0) or pair.violating(1))
        return sorted(
            found, key=lambda p: (bool(p.violating(0) and p.violating(1)), not p.differs())
        )

    def nearest_passing(self, bad: Pair) -> Pair | None:
        """By the cost of turning the violating slice into the start of the other.

        Among equals, it is one that gets as far as the violating event, that the run with fewer
        violations has more of, and that comes from the same test.
        """
        if not (passing := list(self._passing(bad))):
            return None
        own, tests = {stretch[:2] for stretch in bad.events}, set(bad.tests())
        better = int(bad.violating(0) > bad.violating(1))

        def circumstances(good: Pair) -> tuple[bool, bool, int, int]:
            return (
                good.passing(better) <= good.passing(1 - better),
                tests.isdisjoint(good.tests()),
                abs(len(good.events) - len(bad.events)),
                -good.passing(0) - good.passing(1),
            )

        def roughly(good: Pair) -> tuple[object, ...]:
            missing = len(own.difference(stretch[:2] for stretch in good.events))
            return missing, -_shared(bad.events, good.events), *circumstances(good)

        def exactly(good: Pair) -> tuple[object, ...]:
            _, rest, other = parting(bad.events, good.events)
            has_end = not rest or rest[-1].event in (stretch.event for stretch in other)
            cost = _cost(rest[:COMPARED_STRETCHES], other[: 2 * COMPARED_STRETCHES])
            return good is not bad, cost, not has_end, *circumstances(good)

        return min(nsmallest(CANDIDATES, passing, key=roughly), key=exactly)

    def _passing(self, bad: Pair) -> Iterator[Pair]:
        alike = (pair for pair in self.pairs if pair.property == bad.property)
        return (pair for pair in alike if pair.passing(0) or pair.passing(1))


def parting(violating: Events, passing: Events) -> Parting:
    shared = _shared(violating, passing)
    common, rests = violating[:shared], [violating[shared:], passing[shared:]]
    if all(rests) and rests[0][0][:2] == rests[1][0][:2]:
        times = min(rest[0].times for rest in rests)
        common += (rests[0][0]._replace(times=times),)
        rests = [(rest[0]._replace(times=rest[0].times - times), *rest[1:]) for rest in rests]
    return Parting(common, *(tuple(s for s in rest if s.times) for rest in rests))


def _shared(one: Events, other: Events) -> int:
    unlike = (i for i, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(unlike, min(len(one), len(other)))


def _cost(violating: Events, passing: Events) -> int:
    """An edit distance, in which the passing slice may go on for nothing."""
    row = [LACKING * length for length in range(len(passing) + 1)]
    for own in violating:
        above, row = row, [row[0] + LACKING]
        for column, other in enumerate(passing):
            changed = above[column] + _change(own, other)
            row.append(min(changed, above[column + 1] + LACKING, row[-1] + LACKING))
    return min(row)


def _change(one: Stretch, other: Stretch) -> int:
    if one.event != other.event:
        return 2 * LACKING
    return OTHER_PLACE if one.place != other.place else OTHER_TIMES * (one.times != other.times)
