"""Both back ends against the literal evaluator, on generated specifications and traces."""

import os
import re
from random import Random

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import crv
from oracle import generation, shapes
from oracle.evaluation import Fault
from oracle.semantics import judge

SPECIFICATIONS = int(os.environ.get("CRV_TEST_SPECIFICATIONS", 400))
TRACES = 8


def draw(random, careless):
    return random.choice([generation, shapes]).document(random, careless)


def load(document, backend, eager):
    """Unless eager, a short trace never reaches a sweep, a pivot or the kernel's collector."""
    with pytest.MonkeyPatch.context() as patch:
        if eager:
            patch.setattr("crv.engine.lowering.SWEEP_FLOOR", -(1 << 30))
            patch.setattr("crv.engine.lowering.TIDY_PERIOD", 1)
        if eager and backend == "kernel":
            patch.setattr("crv.engine.backends.kernel.assembler.LEAST_BUDGET", 0)
        return crv.parse_spec(str(document), backend=backend)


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
    try:
        report = crv.check(specification, events)
    except crv.TraceError as error:
        # A word for a number is bad input even in a run that stands only for values to come.
        if (
            document.properties[0].prefix + document.properties[-1].prefix
            and repr(generation.WORD) in error.message
        ):
            return
        raise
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
    document = draw(random, careless)
    note(str(document))
    specification = load(document, backend, eager=random.random() < 0.7)
    for _ in range(TRACES):
        trace = generation.trace(random, document, careless)
        note(trace)
        compare(specification, document, trace)


def test_the_generated_specifications_reach_every_cure():
    plans = [str(crv.parse_spec(str(draw(Random(n), False)))._outlines) for n in range(300)]
    cures = [
        "indexes those in",
        "joins its values",
        "only when an event that names them all moves them",
        "by a hash index",
        "by a priority queue",
        "the branches of forked runs",
        "replays the trace",
        "not their order",
        "one stand-in",
        "defeats the others",
    ]
    counts = {cure: sum(cure in plan for plan in plans) for cure in cures}
    assert min(counts.values()) >= 5, counts
