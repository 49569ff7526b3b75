"""Tests deadlines on logs whose records are passed over, held back, or out of order."""

import json
from pathlib import Path

import pytest

from crv.cli import streaming
from crv.trace import following

PROMPT = """
Event start(job), finish(job)
qea(Prompt) {
  Forall(job)
  accept next(Idle) { start(job) -> Running }
  accept skip(Running) { finish(job) -> Idle  after 2s -> Failure }
}
"""
PATTERN = ("--pattern", r"(?P<event>start|finish) (?P<job>\w+)")
SYSLOG = ("--mapping", "syslog", "--year", "2025", *PATTERN)
MESSAGES = ("--pattern-field", "message", *PATTERN)


def syslog(*records):
    return "".join(f"Mar  1 09:00:{second:02} host app[1]: {text}\n" for second, text in records)


def json_lines(*records):
    return "".join(json.dumps({"time": second, "message": text}) + "\n" for second, text in records)


@pytest.fixture
def check(command, write):
    def run(log, *options, spec=None):
        spec = spec or write(PROMPT, "prompt.qea")
        command("run", spec, write(log, "app.log"), *options, "--report", "r.json")
        return json.loads(Path("r.json").read_text())

    return run


@pytest.fixture
def follow(check, monkeypatch):
    """Follows a log for a few silences, in each of which ten seconds pass."""
    silences = []
    on_silence = streaming.StreamingCheck.on_silence
    monkeypatch.setattr(following, "POLL_SECONDS", 0)
    monkeypatch.setattr(streaming, "monotonic", lambda: 1 + 10 * len(silences))
    monkeypatch.setattr(streaming.StreamingCheck, "is_done", lambda _: len(silences) > 2)
    monkeypatch.setattr(
        streaming.StreamingCheck, "on_silence", lambda own: silences.append(on_silence(own))
    )
    return lambda log, *options: check(log, "--follow", *options)


@pytest.mark.parametrize(("log", "options"), [(syslog, SYSLOG), (json_lines, MESSAGES)])
def test_a_record_that_no_pattern_takes_moves_the_clock(check, log, options, backend, monkeypatch):
    monkeypatch.setenv("CRV_BACKEND", backend)
    noise = [(second // 10, f"noise {second}") for second in range(50)]
    [violation] = check(log((0, "start a"), *noise), *options)["violations"]
    assert (violation["line"], violation["binding"]) == (32, {"job": "a"})
    assert check(log((0, "start a"), *noise[:30]), *options)["status"] == "Satisfied"


def test_such_a_record_is_no_event_for_another_file(check, write, tmp_path):
    (tmp_path / "specs").mkdir()
    write(PROMPT, "specs/prompt.qea")
    write("qea(One) { accept next(A) { * -> B } accept next(B) { } }", "specs/one.qea")
    report = check(syslog((0, "start a"), (9, "noise")), *SYSLOG, "--all", spec="specs")
    assert [one["property"] for one in report["violations"]] == ["Prompt"]


def test_such_a_record_moves_the_clock_past_a_pattern_for_any_event(check, write):
    spec = write(PROMPT.replace("after 2s", "*(job = job) -> Running  after 2s"), "any.qea")
    [violation] = check(syslog((0, "start a"), (9, "noise")), *SYSLOG, spec=spec)["violations"]
    assert [step["line"] for step in violation["witness"]["steps"]] == [1, 2]


def test_an_empty_time_point_moves_the_clock(check):
    empty = "".join(f"@{tenth / 10}\n" for tenth in range(1, 30))
    assert [one["line"] for one in check(f"@0 start(a)\n{empty}")["violations"]] == [22]


def test_an_open_end_warns_that_it_hides_the_failures_of_an_inner_quantifier(check, write):
    text = """qea(Taken) { Forall(job) Exists(worker)
      accept skip(Idle) { start(job) -> Waiting }
      skip(Waiting) { take(job, worker) -> Idle  after 2s -> Failure } }"""
    spec, log = write(text, "taken.qea"), "event,job,worker,time\nstart,a,,0\ntake,{},w,{}\n"
    [warning] = check(log.format("b", 9), "--open-end", spec=spec)["warnings"]
    assert "pending for Taken may have failed already" in warning
    assert check(log.format("a", 1), "--open-end", spec=spec)["warnings"] == []


def test_a_newest_first_log_gets_a_warning_beside_its_violation(check):
    report = check("event,job,time\nfinish,a,1\nstart,a,0\n")
    assert "runs backwards" in report["warnings"][0]


@pytest.mark.parametrize(
    ("log", "options"), [(syslog, SYSLOG), (json_lines, (*MESSAGES, "--continuation", "^ "))]
)
def test_a_followed_log_holds_back_no_record_while_its_clock_runs(follow, log, options):
    records = [*[(0, "noise")] * 1000, (0, "start a"), (0, "start b"), (1, "finish a")]
    report = follow(log(*records), *options)
    assert [one["binding"] for one in report["violations"]] == [{"job": "b"}]


def test_a_held_event_is_a_bad_line_like_any_other(follow):
    log = '{"time":0,"event":"start","job":1}\n{"time":0,"event":"finish"}\n'
    log += '{"time":1,"event":"finish","job":1}\n'
    assert follow(log, "--max-delay", "5")["error"]["line"] == 2
    report = follow(log, "--max-delay", "5", "--skip-bad-lines")
    assert (report["status"], report["warnings"][0][:26]) == (
        "Satisfied",
        "skipped 1 bad line, line 2",
    )


def test_every_violation_of_a_flood_is_printed(follow, command, files, write, monkeypatch):
    for limit in ("cli.publishing.MOST_LISTED", "report.violations.text.MOST_LISTED"):
        monkeypatch.setattr(f"crv.{limit}", 5)
    monkeypatch.setattr("crv.files.spool.BATCH", 5)
    monkeypatch.setattr("crv.checking.plan_session.BATCH", 5)
    log = write("".join(f"close,{number}\n" for number in range(40)))
    assert command("run", files, log, "--follow", "--witness=never").err.count("is violated") == 40


def test_a_signal_loses_no_warning_about_the_trace(check, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(streaming.StreamingCheck, "_on_block", interrupt)
    log = '{"time":0,"event":"start","job":1}\noops\n{"time":9,"event":"other"}\n'
    report = check(log + '{"time":9,"event":"other"}\n' * 5000, "--all", "--skip-bad-lines")
    assert report["status"] == "Violated"
    assert any(warning.startswith("skipped 1 bad line") for warning in report["warnings"])


def test_a_trace_that_python_had_to_read_gets_a_note(kernel, command, write, monkeypatch):
    monkeypatch.setattr("crv.cli.checking.MANY_UNSCANNED", 50)
    spec = write("Event put(key) qea { accept next(A) { put(k) if [ k = k ] -> A } }", "spec.qea")
    trace = write("event,time,key\n" + "".join(f"put,{time},a\n" for time in range(100)))
    assert command("run", spec, trace, "--strict").err == ""
    assert command("run", spec, trace, "--strict", "--sort").err == ""
    result = command("run", spec, write("event,key\n" + 'put,"5" disk\n' * 100), "--strict")
    assert "note: 100 events were read in Python" in result.err
    assert "because a cell's quote does not close at its end, as in line 101" in result.err
    assert result.out == "STATUS: Satisfied\n"
