"""Tests deadlines on logs that have bad lines, or lines that no pattern takes."""

import json
from pathlib import Path

import pytest

JOBS = """Event start(job), finish(job)
qea(Jobs) { Forall(job)
  accept skip(Idle) { start(job) -> Running }
  accept skip(Running) { finish(job) -> Idle  %s  after 60s -> Failure } }"""
FORMULA = "start(job) IMPLIES EVENTUALLY[0,60] finish(job)"


@pytest.fixture(autouse=True)
def on_each_backend(backend, monkeypatch):
    monkeypatch.setenv("CRV_BACKEND", backend)


def report():
    return json.loads(Path("r.json").read_text())


def jobs(*last):
    """Return a log that is long enough to be scanned before its last lines."""
    rows = (f"{name},j{n},{n}" for n in range(50) for name in ("start", "finish"))
    return "\n".join(["event,job,time", *rows, *last, ""])


@pytest.mark.parametrize("bad", ["finish,a,soon", "noise,a,5x", "finish,a,", "finish,a"])
def test_a_line_with_a_bad_time_can_be_skipped(command, write, bad):
    spec = write(JOBS % "", "jobs.qea")
    trace = write(jobs("start,a,50", bad, "start,b,51", bad, "noise,c,111"), "jobs.csv")
    assert command("run", spec, trace).status == 2
    assert command("run", spec, trace, "--skip-bad-lines", "--report=r.json").status == 1
    [violation], [warning] = report()["violations"], report()["warnings"]
    assert (violation["binding"], violation["event"]) == ({"job": "a"}, 103)
    assert violation["witness"]["steps"][0]["line"] == 102
    assert warning.startswith("skipped 2 bad lines") and "line 103" in warning


def test_a_formula_can_skip_a_bad_time(command, write):
    spec = write(FORMULA, "jobs.mfotl")
    trace = write(jobs("start,a,50", "start,b,soon", "finish,a,51"), "jobs.csv")
    assert command("run", spec, trace).status == 2
    assert command("run", spec, trace, "--skip-bad-lines").status == 0


def test_a_log_without_times_is_not_skipped(command, write):
    trace = write("event,job,when\nnoise,a,0\nstart,a,1\nnoise,a,99\n", "jobs.csv")
    printed = command("run", write(JOBS % "", "jobs.qea"), trace, "--skip-bad-lines")
    assert (printed.status, "--time-field" in printed.err) == (2, True)


@pytest.mark.parametrize("star", ["* -> Running", '* if [ @event != "x" ] -> Running'])
def test_an_unmatched_line_moves_the_clock_and_matches_no_star(command, write, star):
    spec = write(JOBS % star, "jobs.qea")
    options = [r"--record-pattern=(?P<time>\d+) (?P<message>.*)", "--report=r.json"]
    options.append(r"--pattern=start=started (?P<job>\w+)")
    chatter = "".join(f"{time} all is well\n" for time in range(1, 99))
    assert command("run", spec, write("0 started a\n" + chatter, "jobs.log"), *options).status == 1
    [violation] = report()["violations"]
    assert (violation["line"], violation["time"]) == (62, "60")
    assert [step.get("line") for step in violation["witness"]["steps"]] == [1, 62]
    assert command("run", spec, write(chatter, "jobs.log"), *options).status == 2
