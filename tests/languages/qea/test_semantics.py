"""Both back ends against the literal evaluator, on generated specifications and traces."""

import os
import re
from collections import Counter
from random import Random

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import crv
from crv.checking.linking import link
from crv.languages import parse_file
from crv.languages.indexes.trigger_indexes import TriggerIndex, index_for
from crv.languages.qea.analysis.shapes import within
from crv.languages.qea.lowering.alternation import Alternation
from crv.languages.qea.lowering.deferred import Deferred
from crv.languages.qea.lowering.independent import Independent
from crv.languages.qea.lowering.partial import PartialBindings
from crv.languages.qea.lowering.product import Product
from crv.languages.source import Source
from crv.trace.names import placeholders
from oracle import generation, named_fields, shapes
from oracle.evaluation import Fault
from oracle.semantics import judge, judge_all
from sessions import start

SPECIFICATIONS = int(os.environ.get("CRV_TEST_SPECIFICATIONS", 200))
TRACES = 8


def draw(random, careless):
    return random.choice([generation, shapes, shapes]).document(random, careless)


def load(document, backend, eager, exhaustive=False):
    """Unless eager, a short trace never reaches a sweep, a pivot or the kernel's collector."""
    with pytest.MonkeyPatch.context() as patch:
        if eager:
            patch.setattr("crv.checking.linking.SWEEP_FLOOR", -(1 << 30))
            patch.setattr("crv.checking.linking.TIDY_PERIOD", 1)
            patch.setattr("crv.languages.qea.lowering.deferred.SHORT_REPLAY", 2)
        if eager and backend == "kernel":
            patch.setattr("crv.backends.kernel.assembler.LEAST_BUDGET", 0)
        return crv.Specification(Source("<spec>", str(document)), backend, exhaustive)


def strategies(file):
    """Return the strategy that the lowering chooses for each of a file's properties."""
    (part,) = link([file], exhaustive=False)[1]
    return part.strategies


def is_lazy(specification):
    """Return whether it evaluates only the bindings that matter, and so may miss a fault."""
    (file,) = specification._linked.files
    return any(isinstance(s, Alternation) or logs_events(s) for s in strategies(file))


def logs_events(strategy):
    return isinstance(strategy, Deferred) and any(strategy.logged_symbols.values())


def as_event(event):
    name, *values = event
    named = getattr(event, "named", {})
    fields = (*placeholders(len(values)), *named) if named else ()
    return crv.Event(name, (*values, *named.values()), fields)


def compare(specification, document, trace):
    events = list(map(as_event, trace))
    try:
        expected = judge(document, trace)
    except Fault as fault:
        if not is_lazy(specification):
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
    for warning in specification.warnings:
        if futile := re.search(r"'(\w+)' can never (fail|hold):", warning):
            is_judged = futile[2] == "fail" or not expected.event
            assert not is_judged or (futile[1] in expected.culprits) == (futile[2] == "hold")
    assert report.verdict.value == ("Violated" if expected.culprits else "Satisfied")
    assert (report.strong, report.events) == (bool(expected.event), expected.event or len(trace))
    assert [violation.property for violation in report.violations] == sorted(expected.culprits)
    for violation in report.violations:
        assert violation.event == expected.event
        assert violation.binding in expected.culprits[violation.property]


def compare_all(specification, document, trace):
    expected, fault = judge_all(document, trace)
    session, stopped = start(specification, exhaustive=True), None
    try:
        for name, *values in trace:
            if not session.is_over:
                session.feed(crv.Event(name, tuple(values)))
    except crv.CrvError as error:
        assert (fault and session.events <= fault) or repr(generation.WORD) in error.message
        stopped = session.events
    if fault and not stopped:
        assert is_lazy(specification)
        return
    violations = session.drain() if stopped else session.finish(allow_unmatched=True).violations
    found = [(v.event, v.property, tuple(v.binding.values())) for v in violations]
    assert len(found) == len(set(found))
    assert found == sorted(found, key=lambda one: one[0] or len(trace) + 1)
    if stopped:
        found, expected = ([v for v in vs if v[0] and v[0] < stopped] for vs in (found, expected))
    assert set(found) == set(expected)


# Drawing each choice from Hypothesis gave mostly trivial automata, so it draws a seed.
# Each back end gets other specifications, since most mistakes would be in the plan that they share.
@pytest.mark.parametrize(
    "careless", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["sound", "faulty"]
)
@settings(max_examples=SPECIFICATIONS)
@given(seed=st.integers(0, 1 << 64))
def test_the_engine_agrees_with_the_literal_evaluator(backend, careless, seed):
    random = Random(f"{backend} {seed}")
    document = draw(random, careless)
    note(str(document))
    specification = load(document, backend, eager=random.random() < 0.7)
    for _ in range(TRACES):
        trace = generation.trace(random, document, careless)
        note(trace)
        compare(specification, document, trace)


@pytest.mark.slow
@settings(max_examples=SPECIFICATIONS * 3 // 4)
@given(seed=st.integers(0, 1 << 64))
def test_an_exhaustive_check_finds_the_literal_evaluators_failing_bindings(backend, seed):
    random = Random(f"{backend} {seed}")
    careless = random.random() < 0.25
    document = draw(random, careless)
    note(str(document))
    specification = load(document, backend, eager=random.random() < 0.7, exhaustive=True)
    for _ in range(TRACES // 2):
        trace = generation.trace(random, document, careless)
        note(trace)
        compare_all(specification, document, trace)


@settings(max_examples=SPECIFICATIONS // 10)
@given(seed=st.integers(0, 1 << 64))
def test_patterns_for_any_event_agree_with_the_literal_evaluator(backend, seed):
    random = Random(f"{backend} {seed}")
    document = named_fields.document(random)
    note(str(document))
    specification = load(document, backend, eager=random.random() < 0.7)
    for _ in range(TRACES):
        trace = named_fields.trace(random, document)
        note(trace)
        compare(specification, document, trace)


def techniques(strategy):
    """Return, for each technique that a strategy of its class may use, whether this one does."""
    if isinstance(strategy, Alternation):
        return {
            "unordered slices": strategy.slices.unordered,
            "stand-in value": any(found and found.stand_ins for found in strategy.ranges),
            "pivot": any(strategy.pivots),
            "narrower range": any(strategy.narrower),
        }
    indexes = [table.run_indexes for table in strategy.tables.values()]
    triggers = [t for own in indexes for group in own.triggers.values() for t in group.states]
    kinds = {type(index_for(trigger)) for trigger in triggers if not trigger.is_membership}
    splits = strategy.splits if isinstance(strategy, PartialBindings) else {}
    return {
        "index by state": any(own.indexes for own in indexes),
        **{kind.__name__: kind in kinds for kind in TriggerIndex.__subclasses__()},
        "membership index": any(trigger.is_membership for trigger in triggers),
        "configuration index": strategy.configurations,
        "shared registers": strategy.graph.sharing.updates,
        "join": any(not within(shape, symbol.shape) for shape, symbol in splits),
        "independent components": isinstance(strategy, Independent),
        "deferred replay": logs_events(strategy),
        "history reset": logs_events(strategy) and any(strategy.resets.values()),
        "product": isinstance(strategy, Product),
    }


def test_the_generated_specifications_reach_every_technique():
    counts = Counter()
    for seed in range(250):
        for strategy in strategies(parse_file(Source("<spec>", str(draw(Random(seed), False))))):
            counts.update({name: int(bool(used)) for name, used in techniques(strategy).items()})
    assert len(counts) == 17
    assert min(counts.values()) >= 3, counts


def owed(text, trace, backend):
    """Return the one strategy of a specification, and the bindings and causes that it reports."""
    specification = load(text, backend, eager=True, exhaustive=True)
    events = [as_event(line.split(",")) for line in trace.split()]
    violations = crv.check(specification, events, exhaustive=True).violations
    (strategy,) = strategies(*specification._linked.files)
    return strategy, [(*one.binding.values(), one.cause) for one in violations]


def test_a_binding_whose_components_both_owe_is_reported_once(backend):
    text = """qea(Tidy) { Forall(u, f)
      accept skip(Neither) { login(u) -> In  open(f) -> Open  read(u, f) -> Failure }
      skip(In) { logout(u) -> Neither  open(f) -> Both }
      skip(Open) { close(f) -> Neither  login(u) -> Both }
      skip(Both) { logout(u) -> Open  close(f) -> In } }"""
    strategy, found = owed(text, "login,a open,x login,b logout,b open,y close,y", backend)
    assert isinstance(strategy, Independent)
    assert found == [
        ("a", "x", "ends in In"),
        ("b", "x", "ends in Open"),
        ("a", "y", "ends in In"),
    ]


def test_a_value_that_two_events_pair_with_a_pivot_is_reported_once(backend):
    text = """qea(Served) { Forall(job, host) Exists(disk)
      skip(Unplaced) { place(job, disk) -> Placed }
      accept skip(Placed) { lose(host, disk) -> Failure  wipe(host, disk) -> Failure } }"""
    strategy, found = owed(text, "place,j,d lose,h,d wipe,h,d lose,g,e", backend)
    assert strategy.pivots[1]
    assert found == [("j", "h", "no value of 'disk' will do")]


def has_two_alike_within_another(prefix):
    return len(prefix) > 2 and prefix[0].kind != prefix[-2].kind == prefix[-1].kind


@settings(max_examples=SPECIFICATIONS // 8)
@given(seed=st.integers(0, 1 << 64))
def test_variables_that_must_differ_have_enough_stand_ins(backend, seed):
    random = Random(f"{backend} {seed}")
    document = generation.document(random, False)
    while not has_two_alike_within_another(document.properties[0].prefix):
        document = generation.document(random, False)
    automaton = document.properties[0]
    *outer, last = automaton.prefix
    differ = ("!=", generation.variable(last.variable), generation.variable(outer[-1].variable))
    automaton = automaton._replace(prefix=(*outer, last._replace(guard=differ)))
    document = document._replace(properties=(automaton, *document.properties[1:]))
    note(str(document))
    specification = load(document, backend, eager=random.random() < 0.5, exhaustive=True)
    for _ in range(TRACES):
        trace = generation.trace(random, document, False)
        note(trace)
        compare_all(specification, document, trace)


def test_a_stand_in_that_the_only_witness_equals_is_not_the_last(backend):
    text = """qea(Signed) { Forall(paper) Exists(author, referee) Where(author != referee)
      skip(Draft) { sign(paper, referee) -> Success  join(author) -> Draft } }"""
    strategy, found = owed(text, "join,a join,b sign,p,a sign,q,b", backend)
    assert (strategy.ranges[1].stand_ins, strategy.outline.warnings, found) == (2, [], [])
