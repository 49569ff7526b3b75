"""Follows the runs of some complete bindings, and keeps the end of each one's slice.

A binding has two runs. The leading one says which events concern it. The lagging one takes the
events that no longer fit in the queue, so that an interpreter can go on from where it stands.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from crv.engine.analysis.graph import Symbol
from crv.engine.backends.generated.runtime import copy
from crv.engine.lowering.listing import Index, Listing
from crv.engine.lowering.occurrence import Occurrence
from crv.engine.lowering.steps import Stepper
from crv.engine.plan import (
    FALSE,
    TRUE,
    Apply,
    Call,
    Code,
    For,
    Handler,
    Op,
    Procedure,
    Slot,
    Term,
    apply,
    disjunction,
    field,
    first_of,
    move,
    negation,
    same,
    store,
    switch,
    when,
)
from crv.engine.slicing.entries import (
    FIRST_VALUE,
    KIND,
    Collector,
    Entry,
    keep_last,
    read_entry,
    text_handler,
)
from crv.engine.slicing.passes import Context

LAG, QUEUE, PASSED, ENTERED, UNTIL, MILESTONES = range(6)  # The fields of a trail.
FIRST_EVENTS = 2
KINDS_OF_MILESTONE = 4
MILESTONES_OF_A_KIND = 6


class Milestone(NamedTuple):
    """An event from before the queue that is worth showing."""

    position: int  # In the slice.
    entry: Entry
    state: int


class Trail(NamedTuple):
    passed: int  # Events of the slice before the queue.
    configurations: list[tuple[int, dict[str, Any]]]  # After those.
    milestones: list[Milestone]
    queue: list[Entry]
    entered: Entry | None  # The last event that changed the state.


class Manner(NamedTuple):
    window: int  # The queue has at least this many of the last events, and under twice as many.
    is_frugal: bool = False  # Leave out the shared events that cannot move a run in its state.
    is_blind: bool = False  # The trace's start is missing, so a run's state says nothing.
    topics: Collection[str] = ()  # Events with these values are milestones.


class Follower(Collector):
    def __init__(self, stepper: Stepper, context: Context, manner: Manner) -> None:
        super().__init__(stepper, context)
        graph, self.manner = self.graph, manner
        self.states = graph.reachable(graph.patterns)
        self._first_key = 2 + len(stepper.registers)  # After a run's own fields.
        self._trail = self._first_key + len(self.automaton.variables)
        self.indexes = {symbol: self._index(symbol) for symbol in graph.patterns}
        self.listing = Listing(self._binding, self._trail + 1, self.indexes.values(), ())
        self._topics = Slot("topics", kept=True)
        self._catch_up = self._make_catch_up()

    def setup(self) -> Code:
        topics = move(self._topics, apply(Op.TABLE, *self.manner.topics))
        return [move(self.collected, apply(Op.LIST)), topics, *self.listing.empty()]

    def want(self) -> Handler:
        values = [Slot("value") for _ in self.automaton.variables]
        run, lag, trail = Slot("run"), Slot("lag"), Slot("trail")
        kept = (apply(Op.TABLE) for _ in range(KINDS_OF_MILESTONE))
        body: Code = [
            *self.stepper.start(lag, None),
            move(trail, apply(Op.RECORD, lag, apply(Op.LIST), 0, None, self.context.event, *kept)),
            apply(Op.PUSH, self.collected, trail),
            *self.stepper.start(run, None, *values, trail, *[None] * self.listing.width),
            *self.listing.list_anew(run),
        ]
        return text_handler(values, body)

    def observe(self, occurrence: Occurrence) -> Code:
        code: Code = []
        for place, symbol in enumerate(occurrence.symbols):
            run, index = Slot("run"), self.indexes[symbol]
            earlier = (
                occurrence.matches(s, self._binding(run)) for s in occurrence.symbols[:place]
            )
            is_past = apply(Op.BELOW, field(field(run, self._trail), UNTIL), self.context.event)
            take = when(
                is_past,
                [self.stepper.set_state(run, self.graph.gone)],
                when(negation(disjunction(earlier)), self._take(occurrence, symbol, run)),
            )
            body = switch(self.stepper.state(run), [(index.states, take)])
            if index.states:
                visit = self.listing.visit(index, occurrence.binding(symbol), run, body)
                code += when(occurrence.is_active(symbol), visit)
        return code

    def conclude(self) -> Code:
        """The keys of a forked run's configurations cannot be handed over."""
        trail, lag, one, many = (Slot(name) for name in ("trail", "lag", "one", "many"))
        extra = self.stepper.extra(lag)
        unkey: Code = [
            move(many, apply(Op.LIST)),
            For(one, Op.VALUES, extra, [apply(Op.PUSH, many, one)]),
            store(extra, many),
        ]
        is_forked = same(self.stepper.state(lag), self.graph.many)
        body: Code = [move(lag, field(trail, LAG)), *when(is_forked, unkey)]
        return [For(trail, Op.ITEMS, self.collected, body)]

    def read(self, collected: list[list[Any]]) -> Iterator[Trail]:
        """In the order in which the bindings were given."""
        registers = self.stepper.registers
        for lag, queue, passed, entered, _, *kinds in collected:
            runs = lag[-1] if lag[0] == self.graph.many else [lag]
            kept = {position: one for kind in kinds for position, one in kind.items()}
            held = [(run[0], zip(registers, run[1:], strict=False)) for run in runs]
            yield Trail(
                passed,
                [(state, {r: copy(v) for r, v in own if v is not None}) for state, own in held],
                [
                    Milestone(position, read_entry(entry, self.names), state)
                    for position, (entry, state) in sorted(kept.items())
                ],
                [read_entry(entry, self.names) for entry in queue],
                read_entry(entered, self.names) if entered else None,
            )

    def _binding(self, run: Term) -> dict[str, Term]:
        names = enumerate(self.automaton.variables, self._first_key)
        return {name: field(run, position) for position, name in names}

    def _index(self, symbol: Symbol) -> Index:
        graph, symbols = self.graph, self.graph.symbols[symbol.event]
        is_own = any(other.shape == self.automaton.variables for other in symbols)
        if self.manner.is_frugal and not is_own and not self.manner.is_blind:
            return Index(symbol.shape, graph.moved(self.states, symbols))
        return Index(symbol.shape, frozenset(self.states - {graph.dead, graph.safe}))

    def _take(self, occurrence: Occurrence, symbol: Symbol, run: Slot) -> Code:
        entry, trail = Slot("entry"), Slot("trail")
        binding = self._binding(run) | occurrence.binding(symbol)

        def enter(source: int | None, target: int) -> Code:
            return [store(field(trail, ENTERED), entry), *self.listing.enlist(run, source, target)]

        step = self.stepper.step(occurrence, symbol, run, binding, self.states, enter)
        is_full = apply(Op.BELOW, 2 * self.manner.window - 1, apply(Op.SIZE, field(trail, QUEUE)))
        return [
            move(trail, field(run, self._trail)),
            move(entry, self.entry(occurrence)),
            apply(Op.PUSH, field(trail, QUEUE), entry),
            *when(is_full, [Call(self._catch_up, (run,))]),
            *([] if self.manner.is_blind else step),
        ]

    def _make_catch_up(self) -> Procedure:
        run, trail, lag, entry, rest, end, before = (
            Slot(name) for name in ("run", "trail", "lag", "entry", "rest", "end", "before")
        )
        passed, state = field(trail, PASSED), self.stepper.state(lag)
        cases = []
        for kind, name in enumerate(self.names):
            values = [field(entry, FIRST_VALUE + i) for i in range(self.graph.arity(name))]
            occurrence = Occurrence(self.graph, self.stepper.translator, name, values)
            code: Code = []
            for symbol in occurrence.symbols:
                step = self.stepper.step(occurrence, symbol, lag, self._binding(run), self.states)
                code += when(occurrence.matches(symbol, self._binding(run)), step)
            reasons = [
                apply(Op.BELOW, passed, FIRST_EVENTS),
                negation(same(before, state)),
                self._is_topical(occurrence),
                self._stands_out(occurrence),
            ]
            for position, reason in enumerate(reasons, MILESTONES):
                milestone = apply(Op.RECORD, entry, state)
                keep = keep_last(MILESTONES_OF_A_KIND, field(trail, position), passed, milestone)
                code += when(reason, keep)
            cases.append(([kind], code))
        take: Code = [
            move(before, state),
            *switch(field(entry, KIND), cases),
            store(passed, apply(Op.PLUS, passed, 1)),
        ]
        share = first_of([(apply(Op.BELOW, passed, end), take)], [apply(Op.PUSH, rest, entry)])
        body: Code = [
            move(trail, field(run, self._trail)),
            move(lag, field(trail, LAG)),
            move(rest, apply(Op.LIST)),
            move(end, apply(Op.PLUS, passed, self.manner.window)),
            For(entry, Op.ITEMS, field(trail, QUEUE), share),
            store(field(trail, QUEUE), rest),
        ]
        return Procedure("catch_up", (run,), body)

    def _is_topical(self, occurrence: Occurrence) -> Apply:
        sorts = self.stepper.translator.sorts
        return disjunction(
            apply(Op.HAS, self._topics, value)
            for position, value in enumerate(occurrence.values)
            if self.manner.topics and sorts.field(occurrence.event, position).is_value
        )

    def _stands_out(self, occurrence: Occurrence) -> Apply:
        """Events that name a value must not be lost among those that are in every slice."""
        has_broadcasts = any(not symbol.shape for symbol in self.graph.patterns)
        return TRUE if has_broadcasts and all(s.shape for s in occurrence.symbols) else FALSE
