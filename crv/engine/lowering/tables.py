"""The runs of all the stored bindings of one shape, and the indexes over them."""

from collections.abc import Iterable
from typing import NamedTuple

from crv.engine.analysis.graph import Shape
from crv.engine.lowering.occurrence import Binding
from crv.engine.lowering.runs import RunLayout
from crv.engine.plan import (
    Apply,
    Call,
    Code,
    For,
    Op,
    Procedure,
    Slot,
    Term,
    absent,
    apply,
    conjunction,
    ensure,
    key_of,
    move,
    present,
    same,
    switch,
    when,
)


class Index(NamedTuple):
    """The runs in some states, listed under the values of some of their variables.

    A run that leaves those states stays listed until the next visit, which makes a run that goes
    back and forth cheap. A flag in the run says whether it is listed.
    """

    variables: Shape
    states: frozenset[int]


class RunTable:
    """After a run's own fields come its binding and its flags. The empty shape has one run."""

    def __init__(
        self,
        layout: RunLayout,
        shape: Shape,
        states: set[int],
        has_extra: bool,
        indexes: Iterable[Index],
    ) -> None:
        self.layout = layout
        self.shape = shape
        self.states = states
        self.runs = Slot("_".join(("runs", *shape)), kept=True)
        self._has_extra = has_extra
        self._first_key = 1 + len(layout.registers) + has_extra
        self._indexes = {index: Slot("index", kept=True) for index in indexes}
        self._flags = {x: i for i, x in enumerate(self._indexes, self._first_key + len(shape))}
        self._limit = Slot("limit", kept=True)

    def setup(self) -> Code:
        if not self.shape:
            return self.layout.start(self.runs, *self.tail({}, None))
        return [move(self.runs, apply(Op.TABLE)), move(self._limit, 0), *self._empty_indexes()]

    def tail(self, binding: Binding, source: Term) -> list[Term]:
        """The fields that follow a new run's registers."""
        extra = [None if source is None else self.layout.extra(source)] * self._has_extra
        return [*extra, *(binding[name] for name in self.shape), *[None] * len(self._indexes)]

    def binding(self, run: Term) -> dict[str, Term]:
        return {name: apply(Op.FIELD, run, i) for i, name in enumerate(self.shape, self._first_key)}

    def key(self, binding: Binding) -> Term:
        return key_of(binding[name] for name in self.shape)

    def get(self, binding: Binding) -> Term:
        return apply(Op.GET, self.runs, self.key(binding), None) if self.shape else self.runs

    def has(self, binding: Binding) -> Apply:
        return apply(Op.HAS, self.runs, self.key(binding))

    def put(self, binding: Binding, run: Slot) -> Apply:
        return apply(Op.PUT, self.runs, self.key(binding), run)

    def each(self, run: Slot, body: Code) -> Code:
        return (
            [For(run, Op.VALUES, self.runs, body)] if self.shape else [move(run, self.runs), *body]
        )

    def enlist(self, run: Slot, source: int | None, target: int) -> Code:
        """Keep the indexes complete when a run goes from one state to another."""
        code: Code = []
        for index, slot in self._indexes.items():
            if target in index.states and source not in index.states:
                listed, own = Slot("listed") if index.variables else slot, self.binding(run)
                key = key_of(own[name] for name in index.variables)
                add = ensure(listed, slot, key, apply(Op.LIST)) if index.variables else []
                add += [
                    apply(Op.PUSH, listed, run),
                    apply(Op.SET_FIELD, run, self._flags[index], 1),
                ]
                code += when(absent(apply(Op.FIELD, run, self._flags[index])), add)
        return code

    def visit(self, index: Index, binding: Binding, run: Slot, body: Code) -> Code:
        """Run the body for each listed run that agrees with the binding. Some may have left."""
        slot, listed, kept = self._indexes[index], Slot("listed"), Slot("kept")
        stay: Code = [apply(Op.SET_ITEM, listed, kept, run), move(kept, apply(Op.PLUS, kept, 1))]
        leave: Code = [apply(Op.SET_FIELD, run, self._flags[index], None)]
        sift = switch(self.layout.state(run), [(index.states, stay)], leave)
        loop: Code = [
            move(kept, 0),
            For(run, Op.ITEMS, listed, body + sift),
            apply(Op.TRUNCATE, listed, kept),
        ]
        if not index.variables:
            return [move(listed, slot), *loop]
        key = key_of(binding[name] for name in index.variables)
        loop += when(same(kept, 0), [apply(Op.DELETE, slot, key)])
        return [move(listed, apply(Op.GET, slot, key, None)), *when(present(listed), loop)]

    def sweep(self, template: "RunTable", floor: int) -> Code:
        """Drop the runs that are back at the template, when the table has doubled.

        Dropping each at once would make a value that comes and goes pay for a new run every time.
        """
        layout, graph = self.layout, self.layout.graph
        run, idle, size = Slot("run"), Slot("idle"), apply(Op.SIZE, self.runs)
        pairs = zip(layout.homes(run).values(), layout.homes(template.runs).values(), strict=True)
        alike = conjunction(
            [same(layout.state(run), layout.state(template.runs))]
            + [same(apply(Op.FREEZE, own), apply(Op.FREEZE, other)) for own, other in pairs]
        )
        plain = template.states - {graph.many, graph.faulted}
        note = switch(layout.state(run), [(plain, when(alike, [apply(Op.PUSH, idle, run)]))])
        unlist: Code = [apply(Op.SET_FIELD, run, flag, None) for flag in self._flags.values()]
        relist = switch(
            layout.state(run), [([s], self.enlist(run, None, s)) for s in sorted(self.states)]
        )
        reindex = self._empty_indexes() + self.each(run, unlist + relist) if self._indexes else []
        body: Code = [
            move(idle, apply(Op.LIST)),
            *self.each(run, note),
            For(run, Op.ITEMS, idle, [apply(Op.DELETE, self.runs, self.key(self.binding(run)))]),
            *when(apply(Op.BELOW, 0, apply(Op.SIZE, idle)), reindex),
            move(self._limit, apply(Op.PLUS, apply(Op.PLUS, size, size), floor)),
        ]
        return when(apply(Op.BELOW, self._limit, size), [Call(Procedure("sweep", (), body))])

    def _empty_indexes(self) -> Code:
        return [
            move(slot, apply(Op.TABLE if index.variables else Op.LIST))
            for index, slot in self._indexes.items()
        ]
