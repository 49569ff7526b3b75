"""That a time point costs what it changes, and that memory follows the windows.

Work is counted in executed lines of generated code, and memory in the items of its collections.
"""

import sys

import pytest

import crv
from logic_checks import events, failures, spec

# In each, W is a window's width. The trace is a(k), b(k, k % 7), c(k - 3) for k = 0, 1, ...
FORMULAS = [
    "c(x) IMPLIES ONCE[0,W] a(x)",
    "c(x) IMPLIES ((NOT b(x,9)) SINCE[2,W] a(x))",
    "a(x) IMPLIES EVENTUALLY[0,W] c(x)",
    "a(x) IMPLIES ONCE[0,1] EVENTUALLY[0,W] c(x)",
    "(ONCE[5,W] a(x)) IMPLIES EVENTUALLY[0,W] ONCE[0,W] c(x)",
    "(s <- SUM x; g ONCE[0,W] b(x,g)) IMPLIES s >= 0",
    "c(_) AND (m <- MED x ONCE[0,W] a(x)) IMPLIES m >= 0",
    "c(x) IMPLIES (PREV ONCE[0,W] EXISTS g. (ONCE[0,W] b(x,g)) AND NOT b(g,x)) OR x < 7",
    "c(x) IMPLIES NOT ONCE[0,W] EXISTS y. (a(y) AND y > x + 3)",
    "c(_) AND (ONCE[0,W] b(x,g)) IMPLIES g < 7",
    "(EXISTS g, h. b(x,g) AND (ONCE[0,W] b(x,h)) AND g > h) IMPLIES c(x)",
    "b(x,g) AND (ONCE[0,W] b(y,g)) IMPLIES y <= x",
]
UNBOUNDED = [
    "a(x) IMPLIES EVENTUALLY c(x)",
    "a(x) IMPLIES EVENTUALLY[0,30d] c(x)",
    "a(x) IMPLIES ((EVENTUALLY c(x)) OR EVENTUALLY b(x,9))",
    "c(x) IMPLIES PREV ((NOT c(x)) SINCE a(x))",
]


def feed(monitor, start, stop):
    for k in range(start, stop):
        monitor.step("a", x=k, time=k)
        monitor.step("b", x=k, g=k % 7, time=k)
        if k >= 3:
            monitor.step("c", x=k - 3, time=k)


def started(formula, steps):
    declared = "EVENT a(x:float), b(x:float, g:float), c(x:float)\n"
    monitor = crv.Monitor(spec(declared + formula, "python"), exhaustive=True)
    feed(monitor, 0, steps)
    return monitor


def work(formula, width):
    monitor, lines = started(formula.replace("W", str(width)), 3 * width), 0

    def count(frame, kind, _):
        nonlocal lines
        lines += kind == "line"
        return count if frame.f_code.co_filename == "<plan>" else None

    outer = sys.gettrace()
    sys.settrace(count)
    try:
        feed(monitor, 3 * width, 3 * width + 20)
    finally:
        sys.settrace(outer)
    assert monitor.drain() == []
    return lines


def memory(monitor):
    kept = monitor._session.machine.globals
    own = (value for name, value in kept.items() if name[1:].isdigit())
    return sum(len(value) for value in own if isinstance(value, list | dict))


@pytest.mark.parametrize("formula", FORMULAS)
def test_work_does_not_grow_with_the_window(formula):
    assert 0 < work(formula, 100) < 1.2 * work(formula, 10)


@pytest.mark.parametrize("formula", [*FORMULAS[:4], *UNBOUNDED])
def test_memory_does_not_grow_with_the_trace(formula, monkeypatch):
    monkeypatch.setattr("crv.languages.logic.lowering.obligations.SWEEP_FLOOR", 8)
    monkeypatch.setattr("crv.languages.logic.lowering.state.SWEEP_FLOOR", 8)
    monkeypatch.setattr("crv.checking.linking.TIDY_PERIOD", 8)
    assert 0 < memory(started(formula.replace("W", "10"), 1000)) < 500


def test_a_sweep_keeps_the_deadlines_that_are_open(backend):
    """Of the requests for each key, every hundredth has no reply before its deadline."""
    trace = "".join(
        f"{k} a({k % 1500});" + (f"{k} c({k % 1500});" if k % 100 else "") for k in range(3000)
    )
    missed = failures("a(x) IMPLIES EVENTUALLY[0,1000] c(x)", trace, backend)
    assert [key for _, key in missed] == [str(k % 1500) for k in range(0, 3000, 100)]
    monitor = crv.Monitor(spec("a(x) IMPLIES EVENTUALLY[0,1000] c(x)", backend), exhaustive=True)
    for event in events(trace):
        monitor.step(event)
    assert len(monitor.drain()) == 20


def test_every_value_beyond_a_bound_is_listed(backend):
    trace = "0 p(5,a); 1 p(7,a); 2 p(9,b); 3 p(7,a); 4 p(4,a); 20 p(1,a)"
    found = failures("p(x,u) AND (ONCE[0,9] p(y,u)) IMPLIES y <= x", trace, backend)
    assert found == [(5, "4", "a", "5"), (5, "4", "a", "7")]


@pytest.mark.parametrize(("test", "is_slow"), [("y > x AND y < x + 5", True), ("y > x", False)])
def test_a_search_for_a_range_gets_a_warning(test, is_slow):
    policy = spec(f"p(x,u) IMPLIES NOT EXISTS y. (ONCE q(y,u)) AND {test}")
    assert ["may be slow" in warning for warning in policy.warnings] == [True] * is_slow


@pytest.mark.parametrize(
    ("future", "cause"),
    [
        ("NOT EVENTUALLY (EXISTS y. q(u,y) AND y < x)", "to test the other values"),
        ("EVENTUALLY (q(u,x) AND EVENTUALLY r(u))", "to open further ones"),
        ("NOT EVENTUALLY[0,9] (EXISTS y. q(u,y) AND y < x)", None),
        ("EVENTUALLY (EXISTS y. q(u,y) AND y < 5)", None),
        ("(NOT r(u)) UNTIL q(u,x)", None),
    ],
)
def test_visits_to_obligations_that_stay_open_get_a_warning(future, cause):
    warnings = [one for one in spec(f"p(u,x) IMPLIES ({future})").warnings if "may be slow" in one]
    assert [cause in warning for warning in warnings] == ([True] if cause else [])
