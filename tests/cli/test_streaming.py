"""Tests the checks that go on after a violation: counts, streamed reports, and open ends."""

import json
import tracemalloc
from pathlib import Path

import pytest

import crv
from crv.cli import streaming
from crv.cli.publishing import Publisher

MIXED = "open,a\nread,a,0\nclose,b\nopen,c\nopen,d\nclose,d\n"


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_a_report_in_json_lines_has_each_violation_of_the_json_report(command, files, write):
    command("run", files, write(MIXED), "--all", "--report", "r.jsonl", "--report", "r.json")
    whole = json.loads(Path("r.json").read_text())["violations"]
    lines = json_lines("r.jsonl")
    assert [(one["version"], one["event"], one["binding"]) for one in lines] == [
        (1, 2, {"f": "a"}),
        (1, 3, {"f": "b"}),
        (1, None, {"f": "c"}),
    ]
    assert [one["binding"] for one in whole] == [one["binding"] for one in lines]


def test_json_lines_of_a_plain_check_have_the_witness(command, files, write):
    assert command("run", files, write(MIXED), "--report", "r.jsonl").status == 1
    [line] = json_lines("r.jsonl")
    assert line["witness"]["length"] == 2


def test_json_lines_of_an_earlier_check_are_replaced(command, files, write):
    write("stale\n", "r.jsonl")
    assert command("run", files, write("open,a\nclose,a\n"), "--report", "r.jsonl").status == 0
    assert json_lines("r.jsonl") == []


def test_what_is_owed_at_an_open_end_is_pending(command, files, write):
    trace = write("open,a\nopen,b\nclose,a\n")
    printed = command("run", files, trace, "--open-end", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert (printed.status, report["violations"]) == (0, [])
    assert [one["binding"] for one in report["pending"]] == [{"f": "b"}]
    assert "1 obligation pending" in printed.err
    assert command("run", files, trace).status == 1


def test_every_pending_obligation_is_counted_without_all(command, files, write):
    printed = command("run", files, write("open,a\nopen,b\nopen,c\n"), "--open-end")
    assert (printed.status, "3 obligations pending" in printed.err) == (0, True)


def test_an_open_end_excuses_no_violation_at_an_event(command, files, write):
    printed = command("run", files, write(MIXED), "--open-end", "--all")
    assert printed.status == 1
    assert "2 violations\n" in printed.err
    assert "1 obligation pending" in printed.err


def test_an_open_end_alone_stops_at_the_first_violation(command, files, write, reported):
    assert [one["event"] for one in reported(files, write(MIXED), "--open-end")] == [2]


def test_the_api_has_an_open_end(files, write, tmp_path):
    report = crv.check(tmp_path / files, write("open,a\nopen,b\n"), open_end=True)
    assert report.verdict is crv.Verdict.SATISFIED
    assert [one.binding for one in report.pending] == [{"f": "a"}, {"f": "b"}]


def test_a_monitor_drains_each_violation_once(files, tmp_path):
    monitor = crv.Monitor(tmp_path / files, exhaustive=True)
    drained = []
    for name in "abc":
        monitor.step("close", name)
        drained.append([one.binding["f"] for one in monitor.drain()])
    assert (drained, monitor.drain()) == ([["a"], ["b"], ["c"]], [])
    assert len(monitor.report().violations) == 3


@pytest.fixture
def small_batches(monkeypatch):
    for name in ("checking.session", "files.spool", "cli.publishing", "report.violations.writing"):
        monkeypatch.setattr(f"crv.{name}.BATCH", 20)
    for name in ("cli.publishing", "report.violations.text"):
        monkeypatch.setattr(f"crv.{name}.MOST_LISTED", 20)
    monkeypatch.setattr("crv.checking.plan_session.CONCLUSION_BATCH", 7)
    monkeypatch.setattr("crv.cli.explaining.MOST_EXPLAINED", 40)


@pytest.fixture
def logs_out(write):
    """Each user who stays logged in fails once for every file."""
    states = "accept skip(Out) { login(u) -> In }  skip(In) { logout(u) -> Out  read(u, f) -> In }"
    return write(f"qea(LogsOut) {{ Forall(u, f) {states} }}", "logs-out.qea")


def logins(users):
    return "".join(f"login,u{n}\nread,u{n},f{n}\n" for n in range(users))


@pytest.mark.parametrize(
    "flags",
    ["--all", "--open-end", "--all --report=r.json --report=r.jsonl", "--open-end --report=r.json"],
)
def test_what_is_owed_at_the_end_takes_no_memory(
    command, logs_out, write, small_batches, monkeypatch, backend, flags
):
    monkeypatch.setenv("CRV_BACKEND", backend)

    def peak(users):
        trace = write(logins(users))
        tracemalloc.start()
        printed = command("run", logs_out, trace, "--witness=never", *flags.split())
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert f"{users**2:,}  LogsOut: ends in In" in printed.err
        return most

    peak(5)  # This pays for the imports.
    assert peak(70) - peak(20) < (70**2 - 20**2) * 16


@pytest.mark.parametrize("witness", ["never", "auto"])
def test_what_is_owed_is_in_every_report_in_order(command, logs_out, write, small_batches, witness):
    trace = write(logins(11))
    reports = ["--report=r.json", "--report=r.jsonl", "--report=r.sarif"]
    printed = command("run", logs_out, trace, "--all", f"--witness={witness}", *reports)
    expected = [one.binding for one in crv.check(logs_out, trace, exhaustive=True).violations]
    violations = json.loads(Path("r.json").read_text())["violations"]
    assert len(expected) == 121
    assert [one["binding"] for one in violations] == expected
    assert [one["binding"] for one in json_lines("r.jsonl")] == expected
    assert len(json.loads(Path("r.sarif").read_text())["runs"][0]["results"]) == 121
    assert sum("witness" in one for one in violations) == (40 if witness == "auto" else 0)
    assert "121 violations; --report lists them all" in printed.err
    command("run", logs_out, trace, "--open-end", "--report=r.json")
    assert [one["binding"] for one in json.loads(Path("r.json").read_text())["pending"]] == expected


def test_a_signal_at_the_end_keeps_what_was_handed_over(
    command, logs_out, write, small_batches, monkeypatch
):
    add = Publisher.add

    def add_once(publisher, batch):
        add(publisher, batch)
        raise KeyboardInterrupt

    monkeypatch.setattr(Publisher, "add", add_once)
    printed = command("run", logs_out, write(logins(5)), "--all", "--report=r.json")
    assert (printed.status, len(json.loads(Path("r.json").read_text())["violations"])) == (1, 7)
    assert "there may be more violations" in printed.err


def test_a_long_json_report_is_whole(command, files, write, monkeypatch):
    for name in ("crv.files.spool", "crv.report.violations.writing"):
        monkeypatch.setattr(f"{name}.BATCH", 7)
    trace = write("".join(f"close,f{n}\n" for n in range(50)))
    command("run", files, trace, "--all", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert [one["event"] for one in report["violations"]] == list(range(1, 51))
    assert all("witness" in one for one in report["violations"])


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize(("first", "status"), [("close,a\n", 1), ("", 2)])
def test_a_check_that_is_cut_short_keeps_what_it_found(
    command, files, write, monkeypatch, failure, first, status
):
    def fail(_):
        raise failure

    monkeypatch.setattr(streaming.StreamingCheck, "_on_block", fail)
    trace = write(first + "open,b\nclose,b\n" * 20_000)
    printed = command("run", files, trace, "--all", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert (printed.status, len(report["violations"])) == (status, 2 - status)
    assert ("there may be more violations" in printed.err) == bool(first)


def test_strict_gives_up_only_for_a_doubtful_satisfied(command, files, write):
    assert command("run", files, write("open,a\nclose,a\n"), "--strict").status == 0
    assert command("run", files, write("close,a\n"), "--strict").status == 1
    assert command("run", files, write("")).status == 0
    printed = command("run", files, write(""), "--strict", "--report", "r.json")
    assert (printed.status, printed.out) == (2, "STATUS: GaveUp\n")
    assert json.loads(Path("r.json").read_text())["status"] == "GaveUp"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "S", "T", "--time-limit", "1", "--time-limit", "2"],
        ["run", "S", "T", "--delimiter", ",", "--delimiter", ";"],
        ["convert", "T", "-o", "a.csv", "-o", "b.csv"],
        ["draw", "S", "--output", "a.svg", "--output", "b.svg"],
        ["generate", "S", "--events", "1", "--events", "2"],
    ],
)
def test_an_option_that_takes_one_value_refuses_a_second(command, arguments):
    printed = command(*arguments)
    assert (printed.status, "is given twice" in printed.err) == (2, True)


def test_the_first_silence_after_a_line_leaves_its_time_point_open(command, write, monkeypatch):
    log = write("event,job,time\nstart,a,1\n", "app.csv")
    rest = ["finish,a,1\n"]

    def write_in_a_pause(_):
        with open(log, "a") as file:
            file.write(rest.pop())

    monkeypatch.setattr("crv.trace.following.time.sleep", write_in_a_pause)
    monkeypatch.setattr("crv.cli.streaming.StreamingCheck.is_stopping", lambda _: not rest)
    policy = write("start(job) IMPLIES finish(job)", "p.mfotl")
    assert command("run", policy, log, "--follow", "--group-by-time").status == 0
