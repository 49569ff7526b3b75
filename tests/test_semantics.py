"""Both back ends against the literal evaluator, on generated specifications and traces."""

import os
import re
from random import Random

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import crv
from oracle import generation
from oracle.evaluation import Fault
from oracle.semantics import judge

SPECIFICATIONS = int(os.environ.get("CRV_TEST_SPECIFICATIONS", 400))
TRACES = 8


@pytest.fixture(autouse=True)
def eager_housekeeping(monkeypatch, backend):
    """Short traces would never reach the sweeps of finished runs, or the collector."""
    monkeypatch.setattr("crv.engine.lowering.SWEEP_FLOOR", -(1 << 30))
    if backend == "kernel":
        monkeypatch.setattr("crv.engine.backends.kernel.assembler.LEAST_BUDGET", 0)


def alternates(document):
    return any(len({q.kind for q in automaton.prefix}) > 1 for automaton in document.properties)


def compare(specification, document, trace):
    events = [crv.Event(name, tuple(values)) for name, *values in trace]
    try:
        expected = judge(document, trace)
    except Fault as fault:
        # Under alternation only the bindings that matter to the verdict are evaluated.
        if not alternates(document):
            with pytest.raises(crv.CrvError) as raised:
                crv.check(specification, events)
            assert int(re.search(r"event (\d+)", str(raised.value))[1]) <= fault.args[0]
        return
    report = crv.check(specification, events)
    assert report.verdict.value == ("Violated" if expected.culprits else "Satisfied")
    assert (report.strong, report.events) == (bool(expected.event), expected.event or len(trace))
    assert [violation.property for violation in report.violations] == sorted(expected.culprits)
    for violation in report.violations:
        assert violation.event == expected.event
        assert violation.binding in expected.culprits[violation.property]


# Drawing each choice from Hypothesis gave mostly trivial automata, so it draws a seed.
@pytest.mark.parametrize("careless", [False, True], ids=["sound", "faulty"])
@settings(max_examples=SPECIFICATIONS)
@given(seed=st.integers(0, 1 << 64))
def test_the_engine_agrees_with_the_literal_evaluator(backend, careless, seed):
    random = Random(seed)
    document = generation.document(random, careless)
    note(str(document))
    specification = crv.parse_spec(str(document), backend=backend)
    for _ in range(TRACES):
        trace = generation.trace(random, document, careless)
        note(trace)
        compare(specification, document, trace)
