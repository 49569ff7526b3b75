"""Finds which values each quantifier must visit when Forall and Exists alternate."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

from crv.languages.expr.sorts import Sorts
from crv.languages.expr.syntax import Expression
from crv.languages.qea.analysis.graph import Graph, Symbol
from crv.model.tuples import NamedTuple

MOST_UNORDERED_SYMBOLS = 6  # Every subset of them is tried.


class Range(NamedTuple):
    """A Range describes the values that one quantifier must visit, given the outer values.

    Those that the `relating` symbols pair with the outer values are visited one by one. All the
    others behave alike, so some `stand_ins` are tried for the rest: none if they cannot matter, and
    otherwise one, and one more for each inner value that must differ from this one.
    """

    relating: list[Symbol]
    stand_ins: int


def find_range(graph: Graph, sorts: Sorts, level: int, given: Symbol | None = None) -> Range | None:
    """Return the range of the quantifier at a level, or None if it must visit every value.

    `given` is a symbol that every slice is known to contain.
    """
    quantifier, *inner = graph.automaton.quantifiers[level:]
    variable = quantifier.variable
    # Whatever inner values decide the matter, they then exclude only so many stand-ins.
    differences, alternates = 0, False
    for other in inner:
        alternates |= other.universal != quantifier.universal
        for guard in _conjuncts(other.guards):
            if variable in guard.variables():
                if alternates or not _is_difference(guard, sorts):
                    return None
                differences += 1
    # A symbol that mentions more of the outer variables pairs fewer values with them.
    relating = sorted(
        (symbol for symbol in graph.patterns if variable in symbol.shape),
        key=lambda symbol: -symbol.shape.index(variable),
    )
    if not _others_are_alike(graph, variable, relating, given):
        return None
    for symbol in relating[::-1]:
        fewer = [other for other in relating if other != symbol]
        if _others_are_alike(graph, variable, fewer, given):
            relating = fewer
    states = _final_states(graph, [s for s in graph.patterns if s not in relating], given)
    is_neutral = all((state in graph.accepting) == quantifier.universal for state in states)
    return Range(relating, 1 + differences if alternates or not is_neutral else 0)


def narrower_range(
    graph: Graph, sorts: Sorts, level: int, found: Range | None
) -> tuple[Symbol, Range] | None:
    """Return an event of the outer variables after which fewer values matter, and their range.

    An example is `join(v, p)`, where `v` and `p` are both quantified further out.
    """
    if not found or len(graph.symbols) != len(graph.patterns):
        return None
    outer = set(graph.automaton.variables[:level])
    for symbol in graph.patterns:
        if symbol.shape and outer.issuperset(symbol.shape):
            narrow = find_range(graph, sorts, level, symbol)
            if narrow and len(narrow.relating) < len(found.relating):
                return symbol, narrow
    return None


def pivot_symbols(graph: Graph, level: int, found: Range | None) -> list[Symbol]:
    """Return the symbols that pair this quantifier's variable with the last one alone.

    An example is `ack(s, m)` under `Exists(s) Forall(m)`. No outer value narrows the choice of `s`.
    But once some `m`, the pivot, fails for an `s` that has no events, only the values of `s` that
    are paired with that `m` are worth trying.
    """
    quantifier, *inner = graph.automaton.quantifiers[level:]
    if not level or [q.universal for q in inner] != [not quantifier.universal] or not found:
        return []
    variable, states = quantifier.variable, graph.reachable(graph.patterns)
    others = [symbol for symbol in graph.patterns if variable not in symbol.shape]
    if any(variable in graph.variables_read(*step) for step in product(states, others)):
        return []
    is_wide = any(symbol.shape[0] == variable for symbol in found.relating)
    return [s for s in graph.patterns if is_wide and s.shape == (variable, inner[0].variable)]


def recurring_symbols(graph: Graph, variable: str) -> list[Symbol]:
    """Return the symbols without the variable that can, by themselves, move a run in a cycle."""
    outer = [symbol for symbol in graph.patterns if variable not in symbol.shape]
    steps = product(filter(graph.is_proper, graph.reachable(graph.patterns)), outer)
    return list(
        dict.fromkeys(
            symbol
            for state, symbol in steps
            if (after := graph.successors(state, symbol)) and state in graph.reachable(outer, after)
        )
    )


def unordered_acceptance(graph: Graph) -> Callable[[Iterable[Symbol]], bool] | None:
    """Return a function that decides a slice from the set of its symbols, if that suffices.

    The result is None if the order, the number or the values of the events may matter.
    """
    symbols = list(graph.patterns)
    is_plain = not any(
        pattern.constants() or any(branch.guard or branch.action for branch in branches)
        for pattern, branches in graph.automaton.transitions()
    )
    states = graph.reachable(symbols)
    if (
        not is_plain
        or graph.counts_transitions
        or graph.many in states
        or not len(graph.symbols) == len(symbols) <= MOST_UNORDERED_SYMBOLS
    ):
        return None
    if any(len(graph.own_transitions(*step)) > 1 for step in product(states, symbols)):
        return None

    def after(state: int, events: Iterable[Symbol]) -> int:
        for symbol in events:
            (state,) = graph.successors(state, symbol) or [state]
        return state

    for state, a, b in product(states, symbols, symbols):
        if after(state, [a, b]) != after(state, [a] if a == b else [b, a]):
            return None
    return lambda events: after(graph.initial, events) in graph.accepting


def _conjuncts(guards: Iterable[Expression]) -> Iterator[Expression]:
    for guard in guards:
        yield from _conjuncts(guard.operands) if guard.operator == "and" else [guard]


def _is_difference(guard: Expression, sorts: Sorts) -> bool:
    """Return whether a guard is `x != y`, for two variables that are compared as text."""
    if guard.operator != "not" or guard.operands[0].operator != "=":
        return False
    sides = guard.operands[0].operands
    return all(one.operator == "variable" and not sorts.of(one).maybe_number for one in sides)


def _final_states(graph: Graph, symbols: list[Symbol], given: Symbol | None) -> set[int]:
    """Return the states in which a run may end if it sees only `symbols`, including `given`."""
    states = graph.reachable(symbols)
    if given and graph.many not in states:
        states = graph.reachable(symbols, {q for s in states for q in graph.outcomes(s, given)})
    return states - {graph.many}


def _others_are_alike(
    graph: Graph, variable: str, relating: list[Symbol], given: Symbol | None
) -> bool:
    """Return whether all the values that no relating symbol names give the same verdict."""
    remaining = [symbol for symbol in graph.patterns if symbol not in relating]
    final = _final_states(graph, remaining, given)
    if final <= graph.accepting or not final & graph.accepting:
        return True
    states = _final_states(graph, remaining, None) if given else final
    return all(
        graph.is_inert(state, symbol)
        if variable in symbol.shape
        else variable not in graph.variables_read(state, symbol)
        for state in states
        for symbol in remaining
    )
