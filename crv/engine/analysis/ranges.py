"""Which values a quantifier must visit one by one, when quantifiers alternate."""

from crv.engine.analysis.graph import Graph, Symbol


def relating_symbols(graph: Graph, level: int) -> list[Symbol] | None:
    """Symbols such that all the values that they do not pair with the outer ones are alike.

    One of those values can then stand in for the rest. None if a guard can tell any two apart.
    """
    prefix = graph.automaton.quantifiers
    variable = prefix[level].variable
    if any(
        variable in guard.variables() for inner in prefix[level + 1 :] for guard in inner.guards
    ):
        return None
    # A symbol that mentions more of the outer variables pairs fewer values with them.
    relating = sorted(
        (symbol for symbol in graph.patterns if variable in symbol.shape),
        key=lambda symbol: -symbol.shape.index(variable),
    )
    if not _others_are_alike(graph, variable, relating):
        return None
    for symbol in relating[::-1]:
        fewer = [other for other in relating if other != symbol]
        if _others_are_alike(graph, variable, fewer):
            relating = fewer
    return relating


def _others_are_alike(graph: Graph, variable: str, relating: list[Symbol]) -> bool:
    remaining = [symbol for symbol in graph.patterns if symbol not in relating]
    states = graph.reachable(remaining) - {graph.many}
    if states <= graph.accepting or not states & graph.accepting:
        return True
    return all(
        graph.is_inert(state, symbol)
        if variable in symbol.shape
        else variable not in graph.variables_read(state, symbol)
        for state in states
        for symbol in remaining
    )
