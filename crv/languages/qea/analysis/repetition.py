"""Finds the states in which an event may move the same runs any number of times."""

from collections.abc import Iterator

from crv.languages.expr.syntax import Block, Expression, Update
from crv.languages.qea.analysis.graph import Graph, Symbol


def is_moved_repeatedly(graph: Graph, state: int, symbol: Symbol) -> bool:
    """Return whether events that name no variable can bring back a run that a symbol moves.

    A run that needs an event of its own to come back has paid for its next move. A loop that
    steps a counter which its guards test is taken to end.
    """
    after = graph.successors(state, symbol)
    if state in after and _only_counts(graph, state, symbol):
        after.remove(state)
    general = [other for other in graph.event_symbols if not other.shape]
    return bool(after) and state in graph.reachable(general, after)


def _only_counts(graph: Graph, state: int, symbol: Symbol) -> bool:
    """Return whether each of a symbol's loops steps a counter that has just been tested."""
    for _, branches in graph.own_transitions(state, symbol):
        tested: set[str] = set()
        for branch in branches:
            tested |= branch.guard.variables() if branch.guard else set()
            if graph.target(branch) == state and tested.isdisjoint(_counters(branch.action)):
                return False
    return True


def _counters(action: Block) -> Iterator[str]:
    """Yield the registers that an action raises or lowers by a constant."""
    for statement in action:
        match statement:
            case Update(_, Expression("variable", text=name), "+=" | "-=", Expression("number")):
                yield name
            case Update(
                _,
                Expression("variable", text=name),
                "=",
                Expression("+" | "-", _, (Expression("variable", text=read), Expression("number"))),
            ) if read == name:
                yield name
