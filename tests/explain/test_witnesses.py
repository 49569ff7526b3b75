import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

import crv
from crv.cli.explaining import Explainer
from crv.explain import explainer
from crv.explain.explainer import explain
from crv.files.report import reported
from crv.files.spool import BATCH
from crv.report.violations import writing
from crv.trace import Trace
from sessions import start

CRV_RUN = Path(sys.executable).with_name("crv-run")
TOO_MUCH = "event,file,size\nopen,a,\nopen,b,\nread,a,5\nread,b,7\nread,a,999996\nclose,b,\n"


def texts(violation):
    return [step["text"] for step in violation["witness"]["steps"]]


@pytest.fixture
def pipe(tmp_path):
    def pipe(text):
        os.mkfifo(path := tmp_path / "pipe")
        threading.Thread(target=path.write_text, args=(text,), daemon=True).start()
        return path

    return pipe


def test_a_witness_has_the_states_the_registers_and_the_failed_guard(
    command, files, write, backend, monkeypatch
):
    monkeypatch.setenv("CRV_BACKEND", backend)
    assert command("run", files, write(TOO_MUCH, "t.csv").name).err == (
        "t.csv:6: Files is violated at event 5\n"
        "  event:   read(file=a, size=999996)\n"
        "  binding: f = a\n"
        "  slice:   3 events, from Closed\n"
        "    line 2  open(file=a)               -> Open  total = 0\n"
        "    line 4  read(file=a, size=5)       -> Open  total = 5\n"
        "    line 6  read(file=a, size=999996)  -> no transition\n"
        "              total + size <= 1000000 is false, as total = 5, size = 999996\n"
        "  because: in Open, no guard of 'read' holds\n"
        "  expects: read(f, size) if [ size > 0 and total + size <= 1000000 ] or close(f)\n"
    )


def test_all_gives_failures_in_order_and_then_what_is_owed(reported, files, write):
    trace = write("open,z\nopen,a\nclose,b\nclose,a\nclose,b\nclose,a\n")
    found = reported(files, trace, "--all")
    assert [(v["event"], v["binding"]["f"]) for v in found] == [(3, "b"), (6, "a"), (None, "z")]
    assert found[2]["witness"]["reason"] == "the slice ends in Open, which is not accepting"
    assert found[2]["witness"]["expected"] == ["close(f)"]


def test_a_folder_of_specifications_has_witnesses_for_each(reported, files, write, tmp_path):
    (tmp_path / "rules").mkdir()
    Path(files).rename("rules/files.qea")
    write(
        "qea(Once) { Forall(f) accept next(A) { open(f) -> B } accept next(B) }",
        "rules/once.qea",
    )
    found = reported("rules", write("open,a\nclose,a\nopen,a\n"), "--all")
    assert [(v["property"], len(texts(v))) for v in found] == [("Once", 2), ("Files", 3)]


@pytest.mark.parametrize("form", ["json", "xml", "csv.gz"])
def test_the_format_plays_no_part(command, reported, files, write, form):
    assert command("convert", write(TOO_MUCH, "t.csv"), "--output", f"t.{form}").status == 0
    (plain,), (other,) = reported(files, "t.csv"), reported(files, f"t.{form}")
    assert texts(other) == texts(plain)


def test_each_step_names_its_own_file(reported, files, write):
    write("event,file,t\nopen,a,1\n", "1.csv")
    write("event,file,t\nopen,b,0\nopen,a,2\n", "2.csv")
    (violation,) = reported(files, "1.csv", "2.csv", "--time-field", "t")
    assert [(s["file"], s["line"]) for s in violation["witness"]["steps"]] == [
        ("1.csv", 2),
        ("2.csv", 3),
    ]


def test_a_long_slice_is_shortened_and_its_registers_stay_right(reported, files, write):
    (violation,) = reported(files, write("open,a\n" + "read,a,2\n" * 5000 + "read,a,-1\n"))
    witness = violation["witness"]
    steps = witness["steps"]
    assert len(steps) <= 16
    assert sum(1 + step.get("omitted", 0) for step in steps) == witness["length"] == 5002
    assert (steps[0]["event"], steps[-2]["registers"]) == (1, {"total": "10000"})
    assert steps[-1]["guards"][0]["guard"] == "size > 0"


def test_the_events_that_led_to_a_value_survive_the_shortening(reported, write):
    noise = "".join(f"input,n{n}\nsanitise,n{n}\n" for n in range(1000))
    (violation,) = reported("SQLInjection", write(f"{noise}input,bad\n{noise}use,bad\n"))
    assert "input(string=bad)" in texts(violation)


def test_the_closest_candidate_is_the_one_with_fewest_failures(reported, write):
    rows = ["member,v,far", "member,v,near", *(f"candidate,f{n},far" for n in range(3))]
    rows += ["candidate,n0,near", "candidate,n1,near", "rank,v,n0,1", "member,w,none"]
    (violation,) = reported("CandidateSelection", write("\n".join(rows)))
    assert violation["binding"] == {"voter": "v"}
    assert violation["witness"]["candidate"] == {"party": "near", "candidate": "n1"}


def test_under_a_lone_exists_it_is_the_one_that_went_furthest(reported, write):
    spec = "qea(Q) { Exists(x) skip(A) { a(x) -> B } skip(B) { b(x) -> C }"
    spec += "skip(C) { c(x) -> Success } }"
    (violation,) = reported(write(spec, "q.qea"), write("a,1\na,2\nb,2\nc,3\na,4\n"))
    assert (violation["witness"]["candidate"], violation["witness"]["expected"]) == (
        {"x": "2"},
        ["c(x)"],
    )


def test_a_pipe_gives_the_witness_that_a_file_does(
    reported, files, write, pipe, backend, monkeypatch
):
    monkeypatch.setenv("CRV_BACKEND", backend)
    text = TOO_MUCH.replace(",5\n", ",005\n")
    assert reported(files, pipe(text), "--all") == reported(files, write(text), "--all")


@pytest.mark.parametrize(
    ("start", "end", "sign"),
    [
        ("", "open,a\nopen,a\n", "the states assume"),
        ("open,a\n", "open,a\n", "does not reach back"),
    ],
)
def test_a_long_pipe_says_what_it_has_forgotten(
    command, files, pipe, monkeypatch, start, end, sign
):
    monkeypatch.setattr("crv.cli.checking.SHORT_HISTORY", 100)
    printed = command("run", files, pipe(start + "open,b\nclose,b\n" * 2000 + end))
    assert (printed.status, sign in printed.err) == (1, True)
    assert "line 4002  open(file=a)" in printed.err


def test_a_run_that_faults_for_want_of_a_pipes_start_shows_its_events(
    command, write, pipe, monkeypatch
):
    monkeypatch.setattr("crv.cli.checking.SHORT_HISTORY", 1000)
    spec = "qea { Let d = 0 accept skip(A) { set(d) -> A  get(n) if [ n / d > 1 ] -> Failure } }"
    told = command("run", write(spec, "q.qea"), pipe("set,2\n" + "get,1\n" * 9000 + "get,3\n")).err
    assert ("does not reach back" in told, "line 9002  get(3)" in told) == (True, True)


def test_a_binding_that_is_completed_after_its_run_failed_says_so(reported, write):
    spec = "qea { Forall(x, y) accept skip(A) { bad(x) -> Failure  use(x, y) -> A } }"
    (violation,) = reported(write(spec, "q.qea"), write("bad,1\nuse,2,k\n"))
    assert (violation["event"], texts(violation)) == (2, ["bad(1)"])
    assert "had failed before event 2" in violation["witness"]["notes"][0]


def test_violations_at_one_place_are_told_once_with_their_tests(command, reported, files, write):
    rows = ["event,file,location,test", "close,a,io.py:7,one", "close,b,,", "close,c,io.py:7,two"]
    trace = write("\n".join([*rows, "open,d,main.py:3,two", "close,e,io.py:9,"]))
    places = [(v.get("place"), v.get("tests")) for v in reported(files, trace, "--all")]
    assert places == [
        *[("io.py:7", ["one"]), (None, None), ("io.py:7", ["two"]), ("io.py:9", None)],
        ("main.py:3", ["two"]),
    ]
    told = command("run", files, trace, "--all").err
    assert "violated 2 times, first at event 1" in told
    assert "tests:   one, two" in told
    assert "others:  f = c\n" in told


def test_a_field_that_the_specification_reads_is_no_place(reported, write):
    spec = write(
        "Event go(place) qea(Q) { Forall(p) accept skip(A) { go(p) -> Failure } }", "q.qea"
    )
    assert "place" not in reported(spec, write("event,place\ngo,Paris\n"))[0]


def test_a_recorded_monitor_has_a_few_witnesses_at_each_place(reported, write):
    rows = ["event,stream,@place,@test", "UseAfterClose.close,s,A.a(A.java:1),T.t"]
    rows += [
        f"UseAfterClose.{e},s{n},A.{e}(A.java:2),T.t" for n in range(9) for e in ("close", "use")
    ]
    found = reported("UseAfterClose", write("\n".join(rows)), "--all")
    assert {(v["place"], v["handler"], v["severity"]) for v in found} == {
        ("A.use(A.java:2)", "match", "error")
    }
    assert ["witness" in violation for violation in found] == [True] * 5 + [False] * 4


def test_text_from_a_trace_stays_text_in_a_witness(command, files, write):
    told = command("run", files, write('event,file,place\nclose,"\x1b[2J\nx",\x1b]0;t\x07\n')).err
    assert told.count(r"\x1b[2J\nx") == 3
    assert all(line.isprintable() for line in told.split("\n"))


def test_a_good_trace_is_read_once_and_loads_nothing_of_this(write):
    command = [CRV_RUN, "SQLInjection", write("input,a\n")]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    loaded = subprocess.run(command, capture_output=True, text=True, env=environment).stderr
    assert "crv.cli.run" in loaded
    assert not [name for name in ("explain", "slicing", "replay") if name in loaded]


def test_the_status_of_a_long_trace_comes_before_the_second_reading(
    command, files, write, monkeypatch, capfd
):
    monkeypatch.setattr("crv.cli.publishing.LONG_TRACE", 3)
    monkeypatch.setattr(
        Explainer, "_read_again", lambda *_: seen.append(capfd.readouterr().out) or []
    )
    seen = []
    assert command("run", files, write(TOO_MUCH)).status == 1
    assert seen == ["STATUS: Violated\n"]


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [
        ([], False),
        (["--witness", "always"], True),
        (["--all"], True),
        (["--all", "--witness=never"], False),
    ],
)
def test_a_very_long_trace_is_read_again_only_on_request(
    command, files, write, monkeypatch, options, is_shown
):
    monkeypatch.setattr("crv.cli.publishing.UNASKED", 3)
    told = command("run", files, write(TOO_MUCH), *options).err
    assert ("because:" in told, "--witness always" in told) == (is_shown, not options)


def test_the_verdict_stands_if_the_file_changes_before_the_second_reading(
    command, files, write, monkeypatch
):
    trace, explain = write(TOO_MUCH), Explainer._read_again
    monkeypatch.setattr(
        Explainer, "_read_again", lambda *a: trace.write_text("open,a\n") and explain(*a)
    )
    printed = command("run", files, trace)
    assert (printed.status, "has the file changed?" in printed.err) == (1, True)


def test_the_verdict_stands_if_the_witness_fails(command, files, write, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Explainer, "_read_again", fail)
    assert command("run", files, write(TOO_MUCH), "--report", "r.json").status == 1
    assert json.loads(Path("r.json").read_text())["warnings"] == [
        "there is no witness: out of memory"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="limits need Linux")
@pytest.mark.parametrize(
    ("options", "is_shown"), [(["--time-limit=60"], True), (["--results=r"], False)]
)
def test_a_run_that_is_recorded_is_timed_without_its_witness(
    command, files, write, options, is_shown
):
    printed = command("run", files, write(TOO_MUCH), *options)
    assert (printed.status, "because:" in printed.err) == (1, is_shown)


@pytest.mark.skipif(sys.platform != "linux", reason="limits need Linux")
def test_a_limit_that_only_the_witness_exceeds_leaves_the_verdict(
    command, files, write, monkeypatch
):
    slow = "import time; print('STATUS: Violated', flush=True); time.sleep(30)"
    monkeypatch.setattr("crv.cli.supervised.OWN_CHECK", [sys.executable, "-S", "-c", slow])
    printed = command("run", files, write(TOO_MUCH), "--time-limit", "1.5")
    assert printed[:2] == (1, "STATUS: Violated\n")
    assert "its witness did not" in printed.err


def test_a_witness_leaves_out_the_fields_that_the_specification_does_not_read(tmp_path):
    spec = "qea(P) { Forall(file) accept skip(S) { open(file) -> Failure } }"
    (path := tmp_path / "t.jsonl").write_text('{"event": "open", "agent": "curl", "file": "a"}\n')
    session = start(crv.parse_spec(spec), str(path))
    session.read(Trace(path))
    (violation,) = explain(session, Trace(path), session.finish().violations)
    assert reported(violation)["brief_trigger"] == "open(file=a)"
    assert reported(violation)["trigger"] == "open(agent=curl, file=a)"
    assert "curl" not in str(violation.witness)


@pytest.fixture
def signalled(command, monkeypatch):
    """Has a function of a module call crv's handler of SIGTERM first, and returns its mock."""
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)

    def patch(module, name):
        function = getattr(module, name)
        mock = Mock(side_effect=lambda *given: handlers[signal.SIGTERM]() or function(*given))
        monkeypatch.setattr(module, name, mock)
        return mock

    return patch


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_a_signal_after_the_check_loses_no_violation(command, files, write, signalled, flags):
    signalled(writing, "write_report")
    assert command("run", files, write("close,a\n"), "--report", "r.json", *flags).status == 1
    assert json.loads(Path("r.json").read_text())["violations"][0]["binding"] == {"f": "a"}


def test_a_signal_ends_the_readings_for_witnesses(command, files, write, signalled):
    reading = signalled(explainer, "explain")
    trace = write("".join(f"close,{number}\n" for number in range(BATCH + 1)))
    assert command("run", files, trace, "--all", "--report", "r.json").status == 1
    report = json.loads(Path("r.json").read_text())
    assert (len(report["violations"]), reading.call_count) == (BATCH + 1, 1)
    assert report["warnings"][0] == "there is no witness: interrupted"
