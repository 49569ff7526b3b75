"""The unique slices of a run."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from crv.engine.slicing.census import Census, take_census
from crv.engine.specification import Specification
from crv.trace import Trace


class Stretch(NamedTuple):
    """One event at one place, some times over."""

    event: str
    place: str | None
    times: int


Events = tuple[Stretch, ...]  # No two neighbours have the same event and place.


class UniqueSlice(NamedTuple):
    property: str | None  # None where a run does not say.
    events: Events
    bindings: int
    violating: int | None  # Of those bindings; None where that is not known.
    tests: dict[str, int]


class Run(NamedTuple):
    name: str
    slices: list[UniqueSlice]
    warnings: list[str]


class _Path(NamedTuple):
    """The way to a node, with a link for each stretch, so that a long one is read back at once."""

    before: "_Path | None"
    event: str
    place: str | None
    times: int


def slice_trace(
    specification: Specification, trace: Trace, names: Collection[str], allow_unmatched: bool
) -> Run:
    census = take_census(specification, trace, names, allow_unmatched)
    paths = _paths(census)
    events = {node: _events(paths[node]) for node in {tally.node for tally in census.tallies}}
    slices = (
        UniqueSlice(name, events[node], count, count * violates, {test: count} if test else {})
        for name, node, test, violates, count in census.tallies
    )
    order = {name: number for number, name in enumerate(specification.properties)}
    in_order = sorted(merged(slices), key=lambda one: order[one.property or ""])
    return Run(trace.path, in_order, census.warnings)


def merged(slices: Iterable[UniqueSlice]) -> list[UniqueSlice]:
    """Those with the same property and events become one."""
    alike: dict[tuple[str | None, Events], list[UniqueSlice]] = {}
    for one in slices:
        alike.setdefault((one.property, one.events), []).append(one)
    return [own[0] if len(own) == 1 else _sum(own) for own in alike.values()]


def joined(stretches: Iterable[Stretch]) -> Events:
    events: list[Stretch] = []
    for stretch in stretches:
        if events and events[-1][:2] == stretch[:2]:
            stretch = stretch._replace(times=stretch.times + events.pop().times)
        events.append(stretch)
    return tuple(events)


def _sum(slices: list[UniqueSlice]) -> UniqueSlice:
    tests, known = Counter[str](), [one.violating for one in slices if one.violating is not None]
    for one in slices:
        tests.update(one.tests)
    return slices[0]._replace(
        bindings=sum(one.bindings for one in slices),
        violating=sum(known) if len(known) == len(slices) or any(known) else None,
        tests=dict(tests),
    )


def _paths(census: Census) -> dict[int | None, _Path | None]:
    paths: dict[int | None, _Path | None] = {None: None}
    for node, (parent, event, place) in enumerate(census.edges):
        path = paths[parent]
        for name, where, times in _events(paths[place]) if event is None else [(event, place, 1)]:
            if path and path.event == name and path.place == where:
                path = _Path(path.before, name, where, path.times + times)
            else:
                path = _Path(path, name, where, times)
        paths[node] = path
    return paths


def _events(path: _Path | None) -> Events:
    stretches = []
    while path:
        path, event, place, times = path
        stretches.append(Stretch(event, place, times))
    return tuple(reversed(stretches))
