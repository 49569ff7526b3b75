"""Lowers goals to obligations: records that are decided as soon as their truth is certain.

Obligations form trees. One is reached when any of its children holds, and missed when all have
failed and it can get no more. A root that holds is a violation. Only the events that could decide
an obligation refer to it, so it takes memory only while it is open.
"""

from collections.abc import Callable, Sequence
from functools import partial

from crv.languages.logic.formulas import Formula, Shift, Span, any_of, disjuncts, quantified
from crv.languages.logic.goals import Goal
from crv.languages.logic.lowering.points import exceeds, reaches
from crv.languages.logic.lowering.queries import Binding, Query, row_of, unify
from crv.languages.logic.lowering.stages import Stage
from crv.languages.logic.lowering.state import BREAK, Queue, Relation, cells, drained, plus
from crv.languages.logic.lowering.views import Watch
from crv.languages.logic.rewriting import is_solvable
from crv.languages.part import SWEEP_FLOOR
from crv.plan import (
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
    absent,
    apply,
    conjunction,
    field,
    increment,
    move,
    present,
    same,
    store,
    when,
)

# The fields of an obligation. OPEN counts its undecided children, and 1 while it may get more.
# NEXT is the next younger one with the same binding. A root then has what its report needs.
IS_DECIDED, PARENT, OPEN, IS_NEGATED, TIME, NEXT, REPORT = range(7)
OLDEST, YOUNGEST = 0, 1
RETURN = apply(Op.RETURN)

Spawn = Callable[[Query, Slot, Binding], Code]  # Acts on a solution for an obligation.


class Obligations:
    """Holds the goals of one file, and the procedures that decide their obligations."""

    def __init__(self, stage: Stage, report: Callable[[Slot], Code]) -> None:
        self.stage = stage
        self.goals: list[Lowered] = []  # Each comes before those that it spawns.
        self._settle = Procedure("settle", [Slot("obligation"), Slot("is_reached")], [])
        node, is_reached = self._settle.parameters
        parent = Slot("parent")
        count = field(parent, OPEN)
        fails = [*when(absent(parent), [RETURN]), store(count, plus(count, -1))]
        fails += [*when(same(count, 0), [], [RETURN]), move(is_reached, 0)]
        holds = when(absent(parent), [*stage.state.postponed(lambda: report(node)), RETURN])
        step = [
            *when(present(field(node, IS_DECIDED)), [RETURN]),
            store(field(node, IS_DECIDED), 1),
            move(parent, field(node, PARENT)),
            *when(same(is_reached, field(node, IS_NEGATED)), fails, [*holds, move(is_reached, 1)]),
            move(node, parent),
        ]
        self._settle.body.append(Forever(step))

    def lower(self, goal: Goal, is_root: bool = False, found: Spawn | None = None) -> "Lowered":
        """Lower a goal. With `found`, its solutions go there, and do not decide it."""
        kind = {Shift: _Next, Span: _Until}.get(type(goal.operator), Lowered)
        return kind(self, goal, is_root, found)

    def reach(self, node: Slot) -> Code:
        return [Call(self._settle, (node, 1))]

    def close(self, node: Slot) -> Code:
        """Return the code for an obligation that can get no more children."""
        count = field(node, OPEN)
        return [
            store(count, plus(count, -1)),
            *when(same(count, 0), [Call(self._settle, (node, 0))]),
        ]


class Lowered:
    """A goal whose alternatives are tried at once. The subclasses try them later."""

    def __init__(self, owner: Obligations, goal: Goal, is_root: bool, found: Spawn | None) -> None:
        self.owner, self.goal = owner, goal
        self.stage, self.point = owner.stage, owner.stage.point
        owner.goals.append(self)
        self.ways = [
            (self.stage.bound(guard), owner.lower(rest).spawn if rest else found)
            for guard, rest in goal.alternatives
        ]

    def spawn(
        self, query: Query, parent: Slot | None, known: Binding, report: Sequence[Term] = ()
    ) -> Code:
        """Return code that opens an obligation for a binding."""
        node = Slot("obligation")
        fields = (None, parent, 1, int(self.goal.is_negated), self.point.time, None, *report)
        count: Code = [store(field(parent, OPEN), plus(field(parent, OPEN), 1))] if parent else []
        return [move(node, apply(Op.RECORD, *fields)), *count, *self.begin(query, known, node)]

    def begin(self, query: Query, known: Binding, node: Slot) -> Code:
        return [*self.attempt(query, known, node), *self.owner.close(node)]

    def attempt(self, query: Query, known: Binding, node: Slot, way: int | None = None) -> Code:
        """Return code that tries one alternative of an obligation, or all of them."""
        code: Code = []
        known = {column: known[column] for column in self.goal.columns}
        for guard, rest in self.ways if way is None else [self.ways[way]]:
            if rest is None:
                attempt = query.test(guard, known, self.owner.reach(node))
            else:
                attempt = query.solve(guard, known, partial(rest, query, node))
            code += when(absent(field(node, IS_DECIDED)), attempt)
        return code

    def step(self, query: Query) -> Code:
        """Return the code for each time point."""
        return []

    def pass_time(self, time: Slot) -> Code:
        """Return the code for when no more time points can come before a time."""
        return []

    def close_all(self, has_only_unbounded: bool) -> Code:
        """Return the code for the end of the trace."""
        return []

    def tidy(self) -> Code:
        return []


class _Next(Lowered):
    def __init__(self, owner: Obligations, goal: Goal, is_root: bool, found: Spawn | None) -> None:
        super().__init__(owner, goal, is_root, found)
        self._queue = Queue(self.stage.state, "next", 3)
        self._entry = Slot("index"), Slot("obligation"), Slot("row")

    def begin(self, query: Query, known: Binding, node: Slot) -> Code:
        return self._queue.push(self.point.index, node, row_of(self.goal.columns, known))

    def step(self, query: Query) -> Code:
        (_, node, key), columns = self._entry, self.goal.columns
        body = unify(columns, cells(key, len(columns)), {}, lambda k: self.attempt(query, k, node))
        is_due = apply(Op.BELOW, self._queue.front(), self.point.index)
        return self._queue.take_while(is_due, [*body, *self.owner.close(node)], *self._entry)

    def close_all(self, has_only_unbounded: bool) -> Code:
        close = self.owner.close(self._entry[1])
        return [] if has_only_unbounded else self._queue.take_while(TRUE, close, *self._entry)


class _Until(Lowered):
    """Keeps the open obligations of each binding in a linked list, from the oldest on."""

    def __init__(self, owner: Obligations, goal: Goal, is_root: bool, found: Spawn | None) -> None:
        super().__init__(owner, goal, is_root, found)
        assert isinstance(goal.operator, Span) and goal.failure
        stage, columns = self.stage, goal.columns
        self.interval = goal.operator.interval
        self._open = opened = Relation(stage.state, "open", len(columns))
        stage.kept.append((goal.operator, opened))
        decisive = any_of(guard for guard, rest in self.ways if rest is None)
        self._reached = Watch(stage, opened, columns, decisive)
        self._failed = Watch(stage, opened, columns, stage.bound(goal.failure))
        self._spawning = {
            way: Watch(stage, opened, columns, quantified(own, guard), every_time=True)
            for way, (guard, rest) in enumerate(self.ways)
            if rest
            for own in [[variable for variable in guard.columns if variable not in columns]]
        }
        if self.interval.high is None:  # A bound limits how many are open.
            self._warn_of_visits(any_of([decisive, stage.bound(goal.failure)]))
        self._deadlines = None if self.interval.high is None else Queue(stage.state, "deadlines", 2)
        # A condition that already holds has no change to show when an obligation's window opens.
        needs_waking = self._reached.needs_notes and not self.interval.has_zero
        self._early = Queue(stage.state, "early", 2) if needs_waking else None
        # Others leave at their deadline, or are decided only from here.
        can_linger = self._deadlines is None and not (is_root and not self._spawning)
        self._spawned = stage.state.slot("spawned", -SWEEP_FLOOR) if can_linger else None
        self._chain, self._node = Slot("chain"), Slot("obligation")

    def _warn_of_visits(self, ending: Formula) -> None:
        """Warn if an event visits open obligations that may all stay open."""
        assert self.goal.operator
        at = self.goal.operator.at
        visit = "an event visits each open obligation that shares its values"
        if self._spawning:
            self.stage.slow(at, f"{visit}, to open further ones; bound this operator")
        elif any(case.is_transient and not is_solvable(case) for case in disjuncts(ending)):
            self.stage.slow(at, f"{visit}, to test the other values; bound this operator")

    def begin(self, query: Query, known: Binding, node: Slot) -> Code:
        key, chain = Slot("row"), Slot("chain")
        append = [
            store(field(field(chain, YOUNGEST), NEXT), node),
            store(field(chain, YOUNGEST), node),
        ]
        code: Code = [
            move(key, row_of(self.goal.columns, known)),
            move(chain, self._open.payload(key)),
        ]
        code += when(absent(chain), self._open.put(key, apply(Op.RECORD, node, node)), [*append])
        code += self._failed.note(key)
        code += self._early.push(self.point.time, key) if self._early else self._reached.note(key)
        code += self._deadlines.push(self.point.time, key) if self._deadlines else []
        return [*code, *([increment(self._spawned)] if self._spawned else [])]

    def _take_while(self, key: Slot, is_due: Apply, then: Code) -> Code:
        """Return code that takes a binding's oldest obligations into `_node`, while due."""
        chain, node, oldest = self._chain, self._node, field(self._chain, OLDEST)
        onward = when(absent(field(node, NEXT)), [*self._open.remove(key), BREAK])
        step = [move(node, oldest), *when(is_due, [], [BREAK]), *then, *onward]
        # A parent may outlive its place in the list, and must not keep the rest alive.
        step += [store(oldest, field(node, NEXT)), store(field(node, NEXT), None)]
        return [move(chain, self._open.payload(key)), *when(present(chain), [Forever(step)])]

    def _is_ready(self) -> Apply:
        return reaches(field(self._node, TIME), self.point.time, self.interval)

    def step(self, query: Query) -> Code:
        node, code = self._node, Code()
        if self._early:
            time, key = Slot("time"), Slot("row")
            is_due = reaches(self._early.front(), self.point.time, self.interval)
            code += self._early.take_while(is_due, self._reached.note(key), time, key)
        reach = self.owner.reach(node)
        code += self._reached.each(
            query, lambda key: self._take_while(key, self._is_ready(), reach)
        )
        for way, watch in self._spawning.items():
            code += watch.each(query, partial(self._attempt_all, query, way))
        close = self.owner.close(node)
        return [*code, *self._failed.each(query, lambda key: self._take_while(key, TRUE, close))]

    def _attempt_all(self, query: Query, way: int, key: Slot) -> Code:
        chain, node, columns = self._chain, self._node, self.goal.columns
        attempt = unify(
            columns, cells(key, len(columns)), {}, lambda k: self.attempt(query, k, node, way)
        )
        is_due = conjunction([present(node), self._is_ready()])
        walk = Forever(when(is_due, [*attempt, move(node, field(node, NEXT))], [BREAK]))
        return [
            *self._take_while(key, present(field(node, IS_DECIDED)), []),
            move(chain, self._open.payload(key)),
            *when(present(chain), [move(node, field(chain, OLDEST)), walk]),
        ]

    def pass_time(self, time: Slot) -> Code:
        if self._deadlines is None:
            return []
        start, key, node = Slot("time"), Slot("row"), self._node
        is_missed = exceeds(field(node, TIME), time, self.interval)
        miss = self._take_while(key, is_missed, self.owner.close(node))
        is_due = exceeds(self._deadlines.front(), time, self.interval)
        return self._deadlines.take_while(is_due, miss, start, key)

    def _for_all_bindings(self, then: Callable[[Slot], Code]) -> Code:
        key, keys = Slot("row"), Slot("rows")
        collect = For(key, Op.KEYS, self._open.table, [apply(Op.PUSH, keys, key)])
        return [move(keys, apply(Op.LIST)), collect, *drained(keys, then)]

    def close_all(self, has_only_unbounded: bool) -> Code:
        if has_only_unbounded and self._deadlines:
            return []
        close = self.owner.close(self._node)
        return self._for_all_bindings(lambda key: self._take_while(key, TRUE, close))

    def tidy(self) -> Code:
        return [*self._drop_met_deadlines(), *self._drop_needless_obligations()]

    def _drop_met_deadlines(self) -> Code:
        """Drop the deadlines that come before the oldest open obligation of their binding."""
        if self._deadlines is None:
            return []
        start, key, chain = Slot("time"), Slot("row"), self._chain
        is_open = apply(Op.AT_MOST, field(field(chain, OLDEST), TIME), start)
        find: Code = [move(chain, self._open.payload(key))]
        return self._deadlines.sweep(find, conjunction([present(chain), is_open]), start, key)

    def _drop_needless_obligations(self) -> Code:
        """Drop the obligations that no longer matter, since they or an ancestor are decided."""
        if (spawned := self._spawned) is None:
            return []
        node, above, kept, chain = self._node, Slot("ancestor"), Slot("kept"), Slot("chain")
        climb: Code = [
            *when(absent(above), [BREAK]),
            *when(present(field(above, IS_DECIDED)), [BREAK]),
        ]
        keep: Code = [apply(Op.PUSH, kept, node), move(spawned, plus(spawned, -1))]
        sift: Code = [move(above, node), Forever([*climb, move(above, field(above, PARENT))])]
        sift += when(absent(above), keep)

        def sweep(key: Slot) -> Code:
            def relink(one: Slot) -> Code:
                start: Code = [move(chain, apply(Op.RECORD, one, one)), *self._open.put(key, chain)]
                link = [
                    store(field(field(chain, YOUNGEST), NEXT), one),
                    store(field(chain, YOUNGEST), one),
                ]
                return when(absent(chain), start, [*link])

            return [*self._take_while(key, TRUE, sift), move(chain, None), *drained(kept, relink)]

        begin: Code = [move(spawned, -SWEEP_FLOOR), move(kept, apply(Op.LIST))]
        return when(apply(Op.BELOW, 0, spawned), [*begin, *self._for_all_bindings(sweep)])
