"""Tests checks of live logs as processes: what they print when, and how signals end them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="this sends POSIX signals")
CRV_RUN = Path(sys.executable).parent / "crv-run"


@pytest.fixture
def running(tmp_path):
    @contextmanager
    def start(*arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [CRV_RUN, *arguments, "--report", "r.json"]
        # A test run in the background inherits an ignored SIGINT.
        heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        with subprocess.Popen(command, cwd=tmp_path, text=True, preexec_fn=heed, **pipes) as check:
            (watchdog := Timer(60, check.kill)).start()
            try:
                yield check
            finally:
                watchdog.cancel()
                check.kill()

    return start


def await_line(check, text):
    assert any(text in line for line in check.stderr), f"the check ended without '{text}'"


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def ending(check, tmp_path):
    status, out = check.wait(), check.stdout.read()
    return status, out, json.loads((tmp_path / "r.json").read_text())


@pytest.mark.parametrize("limit", [[], ["--time-limit", "50"]])
def test_a_file_is_followed_through_a_rotation(running, files, write, tmp_path, limit):
    log = write("event,file\nopen,a\nclose,b\n", "app.csv")
    with running(files, log.name, "--follow", "--report", "r.jsonl", *limit) as check:
        await_line(check, "app.csv:3: Files is violated at event 2")
        await_line(check, "because:")
        assert json.loads((tmp_path / "r.jsonl").read_text())["binding"] == {"f": "b"}
        log.rename(tmp_path / "app.csv.1")
        append(log, "open,c\nopen,a\n")
        await_line(check, "app.csv:2: Files is violated at event 4")
        check.send_signal(signal.SIGTERM)
        status, out, report = ending(check, tmp_path)
    assert (status, out, report["warnings"]) == (1, "STATUS: Violated\n", [])
    assert [one["binding"]["f"] for one in report["violations"]] == ["b", "a"]
    assert [one["binding"]["f"] for one in report["pending"]] == ["c"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_violations_of_a_pipe(running, files, tmp_path, stop):
    with running(files, "-", "--all") as check:
        print("open,a\nclose,b", file=check.stdin, flush=True)
        await_line(check, "violated at event 2")
        check.send_signal(stop)
        status, _, report = ending(check, tmp_path)
    assert (status, [one["event"] for one in report["violations"]]) == (1, [2])
    assert "there may be more violations" in report["warnings"][0]


def test_a_time_limit_keeps_the_violations_so_far(running, files, tmp_path):
    with running(files, "-", "--all", "--time-limit", "3") as check:
        print("open,a\nclose,b", file=check.stdin, flush=True)
        status, _, report = ending(check, tmp_path)
    assert (status, [one["event"] for one in report["violations"]]) == (1, [2])


def test_a_line_out_of_order_keeps_the_violations_that_were_announced(running, write, tmp_path):
    spec = """qea(P) { Forall(j) accept skip(A) { start(j) -> B }
      accept skip(B) { after 5s -> Failure } }"""
    with running(write(spec, "p.qea"), "-", "--follow") as check:
        print("event,j,time\nstart,a,1\nstart,b,9", file=check.stdin, flush=True)
        await_line(check, "j = a")
        print("start,c,2", file=check.stdin, flush=True)
        status, _, report = ending(check, tmp_path)
    assert (status, "--max-delay" in report["error"]["message"]) == (2, True)
    assert report["violations"][0]["binding"] == {"j": "a"}


def test_a_property_that_only_the_end_decides_is_a_doubt(running, write, tmp_path):
    states = "accept skip(Shut) { open(f) -> Open }  skip(Open) { close(f) -> Shut }"
    spec = write(f"qea(Closes) {{ Forall(f) {states} }}", "closes.qea")
    with running(spec, "-", "--follow", "--strict") as check:
        await_line(check, "only the end of the trace decides Closes")
        check.stdin.write("open,a\nclose,a\n")
        check.stdin.close()
        status, out, report = ending(check, tmp_path)
    assert (status, out) == (2, "STATUS: GaveUp\n")
    assert report["warnings"][0].startswith("only the end of the trace decides Closes")


def test_lines_that_a_stray_quote_hides_are_a_doubt(running, write, tmp_path):
    spec = write("qea(Closes) { Forall(f) accept next(Shut) { open(f) -> Shut } }", "p.qea")
    os.mkfifo(tmp_path / "pipe")
    # Opening the pipe waits for the check, which handles signals by then.
    with running(spec, "pipe", "--follow") as check, open(tmp_path / "pipe", "w") as pipe:
        print('event,f\nopen,a\nopen,"b\nopen,c', file=pipe, flush=True)
        check.send_signal(signal.SIGTERM)
        status, _, report = ending(check, tmp_path)
    assert (status, report["events"]) == (0, 1)
    assert "a quote opens" in report["warnings"][-1]


def test_a_witness_spells_the_stamps_of_a_rotated_file(running, write, tmp_path):
    spec = """qea(P) { Forall(j) accept skip(A) { start(j) -> B }
      accept skip(B) { start(j) -> Failure  after 1h -> A } }"""
    log = write("event,j,time\n" + "start,a,04/03/2025 09:00\n" * 2, "app.csv")
    append(log, "start,b,04/03/2025 09:01\n")
    with running(write(spec, "p.qea"), log.name, "--follow", "--time-format", "day-first") as check:
        await_line(check, "j = a")
        log.rename(tmp_path / "app.csv.1")
        append(log, "start,b,04/03/2025 09:02\n")
        await_line(check, "j = b")
        check.send_signal(signal.SIGTERM)
        first = ending(check, tmp_path)[2]["violations"][1]["witness"]["steps"][0]
    assert first["file"] == "app.csv (1 rotation ago)"
    assert "04/03/2025 09:01" in first["text"]
