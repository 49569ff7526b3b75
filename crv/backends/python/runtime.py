"""The functions that generated code calls. Each does the plan's operation of the same name."""

import bisect
import heapq
from typing import Any

from crv.backends.python.trees import tree_insert, tree_take_below
from crv.plan import numbers
from crv.plan.faults import Cause, Fault
from crv.plan.matching import matches
from crv.plan.values import copy, freeze, freeze_in_order, members

COUNTER_LIMIT = 1 << 61


def require_set(value: object, register: str, site: int) -> object:
    if value is None:
        raise Fault(Cause.UNSET, site, register)
    return value


def retain_states(runs: list[list[Any]], flag: int, states: tuple[int, ...]) -> None:
    kept = []
    for run in runs:
        if run[0] in states:
            kept.append(run)
        else:
            run[flag] = None
    runs[:] = kept


def index_purge(index: dict[object, list[Any]], state: int) -> None:
    for key in [key for key, run in index.items() if run[0] == state]:
        del index[key]


def multiset_remove(multiset: list[Any], value: object) -> None:
    del multiset[bisect.bisect_right(multiset, value) - 1]  # type: ignore[call-overload]


def is_counter(value: object) -> bool:
    return type(value) is int and -COUNTER_LIMIT <= value < COUNTER_LIMIT


def call_function(site: int, name: str, *arguments: numbers.Value) -> numbers.Value | None:
    from crv.plan.functions import call

    return call(site, name, *arguments)


def clone(root: list[Any] | dict[Any, Any]) -> object:
    """Copy a structure without recursion, since a linked list may be long."""
    copies = {id(root): root.copy()}
    unvisited = [copies[id(root)]]
    while unvisited:
        made = unvisited.pop()
        for key, part in made.items() if isinstance(made, dict) else enumerate(made):
            if isinstance(part, list | dict):
                if id(part) not in copies:
                    copies[id(part)] = part.copy()
                    unvisited.append(copies[id(part)])
                made[key] = copies[id(part)]
    return copies[id(root)]


NAMES: dict[str, Any] = {
    **vars(numbers),
    **{
        function.__name__: function
        for function in (
            require_set,
            copy,
            freeze,
            freeze_in_order,
            members,
            multiset_remove,
            is_counter,
            call_function,
            clone,
            retain_states,
            index_purge,
            tree_insert,
            tree_take_below,
        )
    },
    "output": list.append,
    "insort": bisect.insort,
    "heappush": heapq.heappush,
    "heappop": heapq.heappop,
    "matches": matches,
    "LOWEST": -numbers.BEYOND,
}
