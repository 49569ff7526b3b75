"""Keeps a run for each component of a binding, as `analysis.components` describes.

A complete binding is stored only once an event that names all its values has changed its run.
"""

from collections.abc import Iterable

from crv.engine.analysis.components import Components
from crv.engine.analysis.graph import Symbol
from crv.engine.lowering.occurrence import Binding, Occurrence
from crv.engine.lowering.partial import PartialBindings
from crv.engine.lowering.steps import Stepper
from crv.engine.lowering.strategy import Frame
from crv.engine.lowering.tables import Origin, RunTable
from crv.engine.lowering.uniform import listed
from crv.engine.plan import Code, Slot, Spread, absent, first_of, move, store, switch, when


class Independent(PartialBindings):
    def __init__(
        self, stepper: Stepper, frame: Frame, settled: Slot, components: Components
    ) -> None:
        super().__init__(stepper, frame, settled, components.shapes)
        self.components = components
        self.joint = Spread("joint")  # It only borrows the components' collections.
        parts = " and ".join(map(listed, components.parts))
        self.outline.facts.append(
            f"joins {parts} only when an event that names them all moves them"
        )

    def origin(self, table: RunTable) -> Origin | None:
        return self._derive if table.shape == self.complete else super().origin(table)

    def rivals(self, table: RunTable) -> Iterable[RunTable]:
        """What one component has decided holds beside any run of another."""
        return [self.tables[self.complete]] if table.shape else super().rivals(table)

    def finds_own(self, symbol: Symbol) -> bool:
        return symbol.shape == self.complete or super().finds_own(symbol)

    def split(self, occurrence: Occurrence, symbol: Symbol, own: Slot) -> Code:
        if symbol.shape != self.complete:
            return super().split(occurrence, symbol, own)
        given, table = occurrence.binding(symbol), self.tables[self.complete]
        derive, joint = self._derive(given)
        cases = []
        for state in sorted(self.graph.moved(self.components.joint.values(), [symbol])):
            moves = self.stepper.moves(occurrence, symbol, joint, given, state)
            cases.append(
                ([state], first_of([(moves, self.copy(joint, [state], table, own, given))]))
            )
        meet = derive + switch(self.stepper.state(joint), cases)
        meet = first_of([(self.admits(given), meet)])
        return self.fetch(occurrence, symbol, own) + when(absent(own), meet)

    def _derive(self, binding: Binding) -> tuple[Code, Slot]:
        stepper, components = self.stepper, self.components
        runs = [Slot("part") for _ in components.parts]
        code: Code = [stepper.set_state(self.joint, self.graph.faulted)]
        for run, shape in zip(runs, components.parts, strict=True):
            code.append(move(run, self.tables[shape].get(binding)))
            code += when(absent(run), [move(run, self.tables[()].runs)])
        for name, home in stepper.homes(self.joint).items():
            code.append(store(home, stepper.homes(runs[components.owners.get(name, 0)])[name]))

        def choose(known: tuple[int, ...]) -> Code:
            if known in components.joint:
                return [stepper.set_state(self.joint, components.joint[known])]
            states = {own[len(known)] for own in components.joint if own[: len(known)] == known}
            cases = [([state], choose((*known, state))) for state in sorted(states)]
            return switch(stepper.state(runs[len(known)]), cases)

        return code + choose(()), self.joint
