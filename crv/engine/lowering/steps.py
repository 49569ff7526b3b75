"""The code that moves one run on by one event."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from crv.engine.analysis.graph import Symbol, exclusive
from crv.engine.faults import Cause
from crv.engine.lowering.expressions import Scope, copied, may_fault, store
from crv.engine.lowering.occurrence import Binding, Occurrence
from crv.engine.lowering.runs import RunLayout
from crv.engine.plan import (
    FALSE,
    TRUE,
    Apply,
    Code,
    For,
    Op,
    Slot,
    Term,
    absent,
    apply,
    conjunction,
    disjunction,
    first_of,
    move,
    negation,
    present,
    same,
    switch,
    when,
)
from crv.spec.automaton import Branch, Pattern, Transition
from crv.spec.syntax import written

# Code for a run that has just entered a state, given the state that it left, if that is known.
Enter = Callable[[int | None, int], Code]

# Which of a state's branches fired. A branch that leads on has its own number, above these.
NOTHING, ONLY_FATAL, SEVERAL = range(3)


def enter_silently(source: int | None, target: int) -> Code:
    return []


class _Step(NamedTuple):
    occurrence: Occurrence
    run: Slot
    binding: Binding
    # For each symbol of the event, whether the event's values agree with the binding.
    agrees: dict[Symbol, Apply]
    enter: Enter


class Stepper(RunLayout):
    def step(
        self,
        occurrence: Occurrence,
        symbol: Symbol,
        run: Slot,
        binding: Binding,
        states: set[int],
        enter: Enter = enter_silently,
    ) -> Code:
        """Step a run in one of `states`, whose binding is known to match `symbol`.

        A run that matches several symbols of one event takes one step, with the first of them.
        """
        graph, symbols = self.graph, occurrence.symbols
        place = symbols.index(symbol)
        agrees = {s: occurrence.agrees(s, binding) for s in symbols[place:]} | {symbol: TRUE}
        step = _Step(occurrence, run, binding, agrees, enter)
        moved = graph.moved(states, (s for s in agrees if agrees[s] != FALSE))
        proper = sorted(moved - {graph.many})
        code = switch(self.state(run), [([s], self._step_alone(step, s)) for s in proper])
        if graph.many in moved:
            code += when(same(self.state(run), graph.many), self._step_many(step, proper, states))
        stepped = disjunction(occurrence.matches(earlier, binding) for earlier in symbols[:place])
        return when(negation(stepped), code)

    def may_fault(self, state: int, symbol: Symbol) -> bool:
        transitions = self.graph.own_transitions(state, symbol)
        if not transitions:
            return False
        values = [Slot("value")] * max(len(t.pattern.arguments) for t in transitions)
        occurrence = Occurrence(self.graph, self.translator, symbol.event, values)
        binding = dict.fromkeys(self.graph.automaton.variables, "")
        step = _Step(occurrence, Slot("run"), binding, {symbol: TRUE}, enter_silently)
        return any(
            may_fault([condition, self._fire(step, state, transition.pattern, branch)])
            for transition in transitions
            for condition, branch in self._branches(step, state, transition)
        )

    def _transitions(self, step: _Step, state: int) -> list[Transition]:
        return [
            transition
            for transition in self.graph.transitions(state, step.occurrence.event)
            if step.agrees.get(self.graph.symbol(transition.pattern), FALSE) != FALSE
        ]

    def _branches(
        self, step: _Step, state: int, transition: Transition
    ) -> list[tuple[Apply, Branch]]:
        """Each branch with its condition, which assumes that those before it have failed."""
        pattern = transition.pattern
        matches = [step.agrees[self.graph.symbol(pattern)], step.occurrence.fits(pattern)]
        scope = self._scope(step, state).including(self._received(step, pattern))
        return [
            (conjunction([*matches, self.translator.conditions(filter(None, [b.guard]), scope)]), b)
            for b in transition.branches
        ]

    def _scope(self, step: _Step, state: int) -> Scope:
        homes: dict[str, Term] = dict(self.homes(step.run))
        return Scope(homes, self.graph.assured[state]).including(dict(step.binding))

    def _received(self, step: _Step, pattern: Pattern) -> dict[str, Term]:
        quantified, values = self.graph.automaton.variables, step.occurrence.values
        return {
            v.text: values[i] for i, v in pattern.variables().items() if v.text not in quantified
        }

    def _fire(self, step: _Step, state: int, pattern: Pattern, branch: Branch) -> Code:
        """Change the registers and the state in place."""
        graph, target = self.graph, self.graph.target(branch)
        if not graph.is_proper(target):
            return self._settle(step, state, target)
        assigned, live = written(branch.action), graph.live[target]
        scope = self._scope(step, state)
        scope.homes.update({name: Slot(name) for name in sorted(assigned - scope.homes.keys())})
        code: Code = []
        touched = graph.live[state] | assigned
        for name, value in self._received(step, pattern).items():
            if name in assigned or name in live:
                sort = self.translator.sorts.register(graph.automaton, name)
                code.append(store(scope.homes[name], copied(value, sort)))
                value = scope.homes[name]
            scope = scope.including({name: value})
        code += self.translator.block(branch.action, scope)
        code += self._release(step.run, touched - live)
        if target != state:
            code += [self.set_state(step.run, target), *step.enter(state, target)]
        return code

    def _release(self, run: Slot, names: Iterable[str]) -> Code:
        """A register that will not be read again is unset, so that equal futures look equal."""
        homes = self.homes(run)
        return [store(homes[name], None) for name in sorted(names) if name in homes]

    def _settle(self, step: _Step, state: int | None, sink: int) -> Code:
        released = self._release(step.run, [] if state is None else self.graph.live[state])
        return [*released, self.set_state(step.run, sink), *step.enter(state, sink)]

    def _refuse(self, cause: str, state: int) -> Code:
        at, name = self.graph.automaton.at, self.graph.states[state].name
        return [apply(Op.RAISE, apply(Op.TUPLE, cause, at, name, 0, 0))]

    def _step_alone(self, step: _Step, state: int) -> Code:
        graph, transitions = self.graph, self._transitions(step, state)
        if graph.states[state].skip:
            unmoved: Code = []
        elif graph.automaton.is_stage:
            unmoved = self._refuse(Cause.STUCK_STAGE, state)
        else:
            unmoved = self._settle(step, state, graph.dead)
        if exclusive(transitions):
            arms = [
                (condition, self._fire(step, state, transition.pattern, branch))
                for transition in transitions
                for condition, branch in self._branches(step, state, transition)
            ]
            return first_of(arms, unmoved)
        # Try every guard first. Usually they exclude each other, and the run changes in place.
        fired = Slot("fired")
        code: Code = [move(fired, NOTHING)]
        cases = [([NOTHING], unmoved), ([ONLY_FATAL], self._settle(step, state, graph.dead))]
        for transition in transitions:
            arms = []
            for condition, branch in self._branches(step, state, transition):
                if graph.target(branch) == graph.dead:
                    arms.append((condition, when(same(fired, NOTHING), [move(fired, ONLY_FATAL)])))
                    continue
                number = len(cases) + 1
                cases.append(([number], self._fire(step, state, transition.pattern, branch)))
                is_first = apply(Op.BELOW, fired, SEVERAL)
                arms.append(
                    (condition, when(is_first, [move(fired, number)], [move(fired, SEVERAL)]))
                )
            code += first_of(arms)
        if graph.may_fork(state, step.occurrence.event):
            cases.append(([SEVERAL], self._fork(step, state)))
        return code + switch(fired, cases)

    def _fork(self, step: _Step, state: int) -> Code:
        """Make the run a set of one configuration, for `_step_many` to take over."""
        if self.graph.automaton.is_stage:
            return self._refuse(Cause.AMBIGUOUS_STAGE, state)
        configurations = Slot("configurations")
        return [
            move(configurations, apply(Op.TABLE)),
            apply(Op.PUT, configurations, None, apply(Op.RECORD, *self.copy(step.run))),
            store(self.extra(step.run), configurations),
            *self._release(step.run, self.graph.live[state]),
            self.set_state(step.run, self.graph.many),
        ]

    def _step_many(self, step: _Step, moved: list[int], states: set[int]) -> Code:
        graph, run = self.graph, step.run
        old, new, successors, safe = (Slot(n) for n in ("old", "new", "successors", "safe"))

        def keep(configuration: Slot) -> Code:
            return [apply(Op.PUT, successors, apply(Op.FREEZE, configuration), configuration)]

        def advance(state: int) -> Code:
            fired = Slot("fired")
            code: Code = [move(fired, None)]
            for transition in self._transitions(step, state):
                arms = []
                for condition, branch in self._branches(step._replace(run=old), state, transition):
                    body: Code = [move(fired, 1)]
                    if graph.target(branch) == graph.safe:
                        body.append(move(safe, 1))
                    elif graph.target(branch) != graph.dead:
                        clone = step._replace(run=new, enter=enter_silently)
                        body.append(move(new, apply(Op.RECORD, *self.copy(old))))
                        body += self._fire(clone, state, transition.pattern, branch) + keep(new)
                    arms.append((condition, body))
                code += first_of(arms)
            return code + when(absent(fired), keep(old) if graph.states[state].skip else [])

        fields = [apply(Op.SET_FIELD, run, i, value) for i, value in enumerate(self.copy(old))]
        entered = [([s], step.enter(None, s)) for s in sorted(states) if graph.is_proper(s)]
        merge = For(old, Op.VALUES, successors, [*fields, *switch(self.state(run), entered)])
        size = apply(Op.SIZE, successors)
        advances = switch(self.state(old), [([s], advance(s)) for s in moved], keep(old))
        return [
            move(successors, apply(Op.TABLE)),
            move(safe, None),
            For(old, Op.VALUES, self.extra(run), advances),
            store(self.extra(run), None),
            *first_of(
                [
                    (present(safe), self._settle(step, None, graph.safe)),
                    (same(size, 0), self._settle(step, None, graph.dead)),
                    (same(size, 1), [merge]),
                ],
                [store(self.extra(run), successors), *step.enter(None, graph.many)],
            ),
        ]
