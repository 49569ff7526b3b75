"""Indexes over runs, so that an event visits only those that it may move."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from crv.engine.analysis.graph import Shape
from crv.engine.lowering.occurrence import Binding, Occurrence
from crv.engine.lowering.triggers import Side, Trigger, Triggers
from crv.engine.plan import (
    TRUE,
    Apply,
    Call,
    Code,
    For,
    Forever,
    Op,
    Procedure,
    Slot,
    Term,
    Try,
    absent,
    apply,
    conjunction,
    ensure,
    field,
    first_of,
    key_of,
    move,
    negation,
    present,
    same,
    store,
    substitute,
    switch,
    when,
)

# Makes the code that runs a body with a slot set to each run.
Each = Callable[[Slot, Code], Code]


class Index(NamedTuple):
    """The runs in some states, listed under the values of some of their variables."""

    variables: Shape
    states: frozenset[int]


class Listing:
    """A run has a flag for each index and each trigger: None, or the key that it is listed under.

    A run that leaves is not searched for. It stays listed until the next visit or rebuild, which
    makes a run that goes back and forth cheap.
    """

    def __init__(
        self,
        binding: Callable[[Term], Binding],
        first_flag: int,
        indexes: Iterable[Index],
        triggers: Iterable[Triggers],
    ) -> None:
        self.indexes = list(dict.fromkeys(indexes))
        self.triggers = {group.symbol: group for group in triggers if group.states}
        owners = [*self.indexes, *((g, t) for g in self.triggers.values() for t in g.states)]
        self.width = len(owners)
        self.entries = Slot("entries", kept=True)  # Made for triggers since the last rebuild.
        self.visits = Slot("visits", kept=True)  # To runs, by events that name no value, likewise.
        self._binding = binding
        self._lists: dict[object, Slot] = {owner: Slot("index", kept=True) for owner in owners}
        self._flags: dict[object, int] = {owner: i for i, owner in enumerate(owners, first_flag)}
        # Set when some run's key could not be computed. Its guard will then have to be tried.
        self._incomplete = Slot("incomplete", kept=True)
        self._relister = self._make_relister()

    def empty(self) -> Code:
        code: Code = [move(self.entries, 0), move(self.visits, 0), move(self._incomplete, None)]
        for index in self.indexes:
            lists = self._lists[index]
            code.append(move(lists, apply(Op.RENEW, lists) if index.variables else apply(Op.LIST)))
        for group in self.triggers.values():
            code += [move(self._lists[group, t], apply(Op.TABLE)) for t in group.states]
        return code

    def rebuild(self, each: Each) -> Code:
        run = Slot("run")
        unlist: Code = [store(field(run, flag), None) for flag in self._flags.values()]
        return self.empty() + (each(run, unlist + self.list_anew(run)) if self.width else [])

    def list_anew(self, run: Slot) -> Code:
        states = sorted({state for index in self.indexes for state in index.states})
        cases = [([state], self.enlist(run, None, state)) for state in states]
        return switch(field(run, 0), cases) + self.relist(run)

    def enlist(
        self, run: Slot, source: int | None, target: int, known: Binding | None = None
    ) -> Code:
        """Keep the indexes complete when a run goes from one state to another.

        A key that is `known` from the event's own values can be prefetched.
        """
        binding = {**self._binding(run), **(known or {})}
        code: Code = []
        for index in self.indexes:
            if target in index.states and source not in index.states:
                listed, flag = self._lists[index], field(run, self._flags[index])
                add: Code = []
                if index.variables:
                    key = key_of(binding[name] for name in index.variables)
                    listed = Slot("listed")
                    add = ensure(listed, self._lists[index], key, apply(Op.LIST))
                code += when(absent(flag), [*add, apply(Op.PUSH, listed, run), store(flag, 1)])
        return code

    def relist(self, run: Slot) -> Code:
        """Keep the triggers complete after any change to a run."""
        return [Call(self._relister, (run,))] if self.triggers else []

    def visit(self, index: Index, binding: Binding, run: Slot, body: Code) -> Code:
        """Run the body for each listed run that agrees with the binding. Some may have left."""
        lists = self._lists[index]
        listed = Slot("listed") if index.variables else lists
        sift = apply(Op.SIFT, listed, self._flags[index], *sorted(index.states))
        loop: Code = [For(run, Op.ITEMS, listed, body), sift]
        if not index.variables:
            return [move(self.visits, apply(Op.PLUS, self.visits, apply(Op.SIZE, listed))), *loop]
        key = key_of(binding[name] for name in index.variables)
        loop += when(same(apply(Op.SIZE, listed), 0), [apply(Op.DELETE, lists, key)])
        return [move(listed, apply(Op.GET, lists, key, None)), *when(present(listed), loop)]

    def gather(self, group: Triggers, occurrence: Occurrence, due: Slot, each: Each) -> Code:
        """Add to a list, once each, the runs that the event triggers. They must be relisted."""
        run, failed, given = Slot("run"), Slot("failed"), occurrence.binding(group.symbol)
        values = dict(zip(group.values, occurrence.values, strict=True))
        take: Code = [store(field(run, self._flags[group, t]), None) for t in group.states]
        take += switch(field(run, 0), [(group.covered, [apply(Op.PUSH, due, run)])])
        compute: Code = []
        search: Code = []
        for trigger in group.states:
            key = Slot("key")
            compute += _key(trigger.event, values, key)
            found = self._search(group, trigger, given, key, run, take)
            search += found if trigger.event.test == TRUE else when(present(key), found)
        agrees = conjunction(same(self._binding(run)[x], given[x]) for x in group.symbol.shape)
        return [
            move(failed, self._incomplete),
            Try(compute, failed, []),
            *when(absent(failed), search, each(run, when(agrees, take))),
        ]

    def _search(
        self, group: Triggers, trigger: Trigger, given: Binding, key: Slot, run: Slot, take: Code
    ) -> Code:
        lists, listed, place = self._lists[group, trigger], Slot("listed"), Slot("place")
        flag = field(run, self._flags[group, trigger])
        forget: Code = [apply(Op.DELETE, lists, place)]
        if trigger.relation is Op.SAME:
            loop = [*forget, For(run, Op.ITEMS, listed, when(same(flag, key), take))]
        else:
            least, leave = Slot("least"), apply(Op.BREAK)
            body: Code = [
                *when(same(apply(Op.SIZE, listed), 0), [*forget, leave]),
                move(least, apply(Op.LEAST, listed)),
                *when(negation(apply(trigger.relation, least, key)), [leave]),
                move(run, apply(Op.DEQUEUE, listed)),
                *when(same(flag, least), take),
            ]
            loop = [Forever(body)]
        return [
            move(place, _place(group, trigger, given, key)),
            move(listed, apply(Op.GET, lists, place, None)),
            *when(present(listed), loop),
        ]

    def _make_relister(self) -> Procedure:
        run, key, listed = Slot("run"), Slot("key"), Slot("listed")
        binding = self._binding(run)
        code: Code = []
        for group in self.triggers.values():
            own: dict[Slot, Term] = {slot: binding[name] for name, slot in group.binding.items()}
            for trigger, states in group.states.items():
                flag, lists = field(run, self._flags[group, trigger]), self._lists[group, trigger]
                add = ensure(listed, lists, _place(group, trigger, binding, key), apply(Op.LIST))
                if trigger.relation is Op.SAME:
                    add.append(apply(Op.PUSH, listed, run))
                else:
                    add.append(apply(Op.ENQUEUE, listed, key, self.entries, run))
                add.append(move(self.entries, apply(Op.PLUS, self.entries, 1)))
                changed = when(
                    negation(same(flag, key)), [store(flag, key), *when(present(key), add)]
                )
                update = _key(trigger.run, own | {group.run: run}, key) + changed
                code += switch(field(run, 0), [(states, update)])
        return Procedure("relist", (run,), [Try(code, self._incomplete, [])])


def _key(side: Side, values: dict[Slot, Term], key: Slot) -> Code:
    test = substitute(side.test, values)
    assert isinstance(test, Apply)
    computed: Code = [move(key, substitute(term, values)) for term in (*side.probes, side.key)]
    return first_of([(test, computed)], [move(key, None)])


def _place(group: Triggers, trigger: Trigger, binding: Binding, key: Slot) -> Term:
    """Where a trigger's table has the list or the queue for a key."""
    values = [binding[name] for name in group.symbol.shape]
    return key_of([*values, key] if trigger.relation is Op.SAME else values or [1])
