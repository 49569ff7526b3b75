"""Deadlines, by example: when they fire, what is refused, what they keep, and their witnesses."""

import tracemalloc
from datetime import UTC, datetime

import pytest

import crv
from crv.explain.explainer import explain
from crv.model.errors import OrderError
from crv.trace import Trace
from sessions import start

JOBS = """qea(Jobs) { Forall(job)
  accept skip(Idle) { start(job) do [ began = @time; n = 0 ] -> Running }
  accept skip(Running) { finish(job) -> Idle  beat(job) -> Running
    %s }
  accept skip(Late) { finish(job) -> Idle  after 5s -> Failure } }"""


def events(text):
    """Events that are written as `start a 0, noise - 70`."""
    rows = (row.split() for row in text.split(","))
    return [crv.Event(name, (job, time.strip("-")), ("job", "time")) for name, job, time in rows]


def found(deadlines, text, backend=None, **options):
    specification = crv.parse_spec(JOBS % deadlines, backend=backend)
    report = crv.check(specification, events(text), **{"exhaustive": True, **options})
    return [(v.binding["job"], v.event, v.time) for v in report.violations]


AFTER = "after 60s -> Failure"
CASES = {
    "exactly at it": (AFTER, "start a 0, finish a 60", []),
    "just past it": (AFTER, "start a 0, finish a 60.001", [("a", 2, "60")]),
    "the end fires none": (AFTER, "start a 0, start b 59", []),
    "any event moves the clock": (AFTER, "start a 0, noise - -, noise - 61", [("a", 3, "60")]),
    "a loop puts it off": (AFTER, "start a 0, beat a 50, beat a 110, x - 171", [("a", 4, "170")]),
    "a skipped event does not": (AFTER, "start a 0, start a 50, x - 61", [("a", 3, "60")]),
    "a loop leaves at": (
        "at began + 1m -> Failure",
        "start a 0, beat a 50, x - 61",
        [("a", 3, "60")],
    ),
    "in order of time": (
        AFTER,
        "start a 0, start b 1, start c 2, beat a 3, x - 99",
        [("b", 5, "61"), ("c", 5, "62"), ("a", 5, "63")],
    ),
    "one after another": ("after 10s -> Late", "start a 0, x - 99", [("a", 2, "15")]),
    "periodic": (
        "after 1s if [ n < 3 ] do [ n += 1 ] -> Running else -> Failure",
        "start a 0, x - 99",
        [("a", 2, "4")],
    ),
    "already past": ("at began - 1 -> Failure", "start a 7", [("a", 1, "7")]),
    "a false guard spends it": (
        f"after 10s if [ n > 0 ] -> Late {AFTER}",
        "start a 0, x - 30, x - 61",
        [("a", 3, "60")],
    ),
    "a looping at fires once": (
        "at began + 1 do [ n += 1 ] -> Running  at began + 9 if [ n = 1 ] -> Failure",
        "start a 0, beat a 5, x - 10",
        [("a", 3, "9")],
    ),
    "the first of a tie": (f"after 60s -> Late {AFTER}", "start a 0, x - 99", [("a", 2, "65")]),
    "nanoseconds": (
        AFTER,
        f"start a {2 * 10**18}, x - {3 * 10**18}",
        [("a", 2, str(2 * 10**18 + 60))],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_when_a_deadline_fires(case, backend):
    deadlines, text, expected = CASES[case]
    assert found(deadlines, text, backend) == expected


def test_the_initial_state_is_entered_at_the_first_time_and_again_at_a_restart():
    spec = crv.parse_spec("qea(Up) { accept skip(S) { beat -> S  after 30s -> Failure } }")
    report = crv.check(spec, events("x - 100, x - 170, beat - 171, x - 202"), restart=True)
    assert [(v.event, v.time) for v in report.violations] == [(2, "130"), (2, "160"), (4, "201")]
    assert {v.cause for v in report.violations} == {"'after 30s' in S"}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("start a 0, finish a -", crv.TraceError),
        ("start a 5, noise - 4", OrderError),
        ("start a 0, noise - 99, start b 4", OrderError),  # The violation before it may be false.
    ],
)
def test_a_missing_or_decreasing_clock_names_the_options(text, kind, backend):
    with pytest.raises(kind, match=r"--sort.*--max-delay"):
        found(AFTER, text, backend)


def test_deadlines_that_take_no_time_are_refused(monkeypatch):
    monkeypatch.setattr("crv.languages.qea.lowering.deadlines.MOST_FIRINGS", 50)
    with pytest.raises(crv.SpecError, match="more than 50 times with no event between, at event 2"):
        found(f"after 0s -> Running {AFTER}", "start a 0, x - 1")
    assert not found(f"after 1s -> Running {AFTER}", "start a 0, x - 40, x - 80, x - 120")


@pytest.mark.parametrize(
    ("deadlines", "pending"),
    [(AFTER, ["b"]), ("after 60s -> Late", ["b"]), ("after 60s -> Idle", [])],
)
def test_a_deadline_that_is_still_running_is_pending_in_a_cut_log(deadlines, pending):
    spec, trace = crv.parse_spec(JOBS % deadlines), events("start a 0, start b 1, finish a 2")
    report = crv.check(spec, trace, open_end=True)
    assert (report.violations, [one.binding["job"] for one in report.pending]) == ((), pending)
    assert crv.check(spec, trace).violations == ()


def test_a_pair_that_meets_late_catches_up_with_its_deadlines(backend):
    spec = crv.parse_spec(
        """qea(P) { Forall(token, key)
          accept skip(None) { issue(token) -> Valid  use(token, key) -> Failure }
          accept skip(Valid) { rotate(key) -> Stale  after 60s -> None }
          accept skip(Stale) { use(token, key) -> Failure  after 10s -> Valid } }""",
        backend=backend,
    )
    (part,) = spec._linked.executable(False).parts
    assert (type(part.strategies[0]).__name__, spec.warnings) == ("Deferred", ())

    def is_valid(time):
        monitor = crv.Monitor(spec)
        monitor.step("issue", token="t", time=0)
        monitor.step("rotate", key="k", time=20)
        monitor.step("use", token="t", key="k", time=time)
        return not monitor.report().violations

    assert list(map(is_valid, [30, 31, 90, 91])) == [False, True, True, False]


def test_a_stage_may_have_only_a_deadline(backend):
    spec = crv.parse_spec(
        """stage(Minutes) { skip(S) { at @time - @time % 1m + 1m do [ emit newMinute ] -> S } }
        qea(P) { Forall(job)
          accept skip(Quiet) { start(job) -> Heard }
          accept skip(Heard) { start(job) -> Failure  newMinute -> Quiet } }""",
        backend=backend,
    )
    report = crv.check(spec, events("start a 50, start a 61, start a 200, start a 239"))
    assert [v.event for v in report.violations] == [4]


def test_time_passes_without_an_event(backend):
    monitor = crv.Monitor(crv.parse_spec(JOBS % AFTER, backend=backend), exhaustive=True)
    for event in events("start a 0, start b 10"):
        monitor.step(event)
    monitor.advance(60)
    assert monitor.drain() == []
    monitor.advance(65)
    assert [(v.binding, v.time) for v in monitor.drain()] == [({"job": "a"}, "60")]
    monitor.step(*events("finish b 20"))  # It is late, but not before the last event.
    monitor.advance(500)
    assert monitor.drain() == []


def test_a_monitor_takes_a_datetime_as_a_time():
    monitor = crv.Monitor(crv.parse_spec(JOBS % AFTER))
    monitor.step("start", job="a", time=datetime(2024, 5, 1, 10, 0, 0, tzinfo=UTC))
    assert monitor.advance(datetime(2024, 5, 1, 10, 1, 0, tzinfo=UTC)) is None
    assert monitor.advance(datetime(2024, 5, 1, 10, 1, 1, tzinfo=UTC)) is crv.Verdict.VIOLATED


def test_time_passes_for_a_property_that_is_decided_at_the_end():
    monitor = crv.Monitor(
        crv.parse_spec("""qea(P) { Forall(job) Exists(other)
          accept skip(Idle) { start(job) -> Waiting }
          accept skip(Waiting) { help(other) -> Idle  after 9s -> Failure } }""")
    )
    for event in events("help z 0, start a 1"):
        monitor.step(event)
    monitor.advance(11)
    assert [v.binding for v in monitor.report().violations] == [{"job": "a"}]


@pytest.mark.parametrize("deadlines", ["after 1d -> Failure", "at 1e9 - @time -> Failure"])
def test_memory_is_flat_where_objects_finish(deadlines):
    session = start(crv.parse_spec(JOBS % deadlines, backend="python"))
    peaks = []
    tracemalloc.start()
    try:
        for first in range(0, 6000, 3000):
            for job in range(first, first + 3000):
                for event in events(f"start {job} {job}, finish {job} {job}"):
                    session.feed(event)
            peaks.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def explained(path, spec, rows, advance=None):
    path.write_text("event,job,time\n" + "".join(f"{row}\n" for row in rows))
    session = start(crv.parse_spec(spec), str(path), exhaustive=True)
    session.read(Trace(path))
    if advance:
        session.advance(advance)
    return explain(session, Trace(path), session.finish().violations)


def test_a_witness_has_a_step_for_each_deadline(tmp_path):
    rows = ["start,a,2025-03-01T09:00:00+01:00", "noise,,2025-03-01T08:00:12Z", "x,,2025-03-02"]
    (violation,) = explained(tmp_path / "t.csv", JOBS % "after 10s if [ n = 0 ] -> Late", rows)
    assert violation.time == "2025-03-01T09:00:15+01:00"
    witness = violation.witness
    assert [(step["event"], step["text"], step["states"]) for step in witness["steps"]] == [
        (1, "start(a, time=2025-03-01T09:00:00+01:00)", ["Running"]),
        (2, "'after 10s' runs out at 2025-03-01T09:00:10+01:00", ["Late"]),
        (3, "'after 5s' runs out at 2025-03-01T09:00:15+01:00", ["Failure"]),
    ]
    assert [step["transitions"] for step in witness["steps"]] == [[0], [4], [5]]
    assert witness["reason"] == "the run is still in Late when 'after 5s' runs out"
    assert witness["expected"] == ["finish(job)"]


def test_a_witness_has_the_deadline_that_fired_in_silence(tmp_path):
    (violation,) = explained(tmp_path / "t.csv", JOBS % AFTER, ["start,a,5"], advance=99)
    assert violation.witness["steps"][-1]["text"] == "'after 60s' runs out at 65"
    assert (violation.event, violation.after_event, violation.trigger_text) == (1, True, None)


@pytest.mark.parametrize(
    ("stamp", "due"),
    [
        ("2025-03-01T23:59:30.123456789Z", "2025-03-02T00:00:30.123456789Z"),
        ("2025-03-01 09:00:00", "2025-03-01 09:01:00"),
        ("09:00:00.5", "09:01:00.5"),
        ("20250301", "20250361"),
    ],
)
def test_the_time_of_a_violation_is_written_as_the_log_writes_times(stamp, due):
    trace = [crv.Event("start", ("a", time), ("job", "time")) for time in (stamp, "9" * 12)]
    assert crv.check(crv.parse_spec(JOBS % AFTER), trace).violations[0].time == due
