"""The baseline and the marks, applied to reports of Python and Java programs."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import crv
from crv.acceptance.accepted import Acceptance
from crv.checking import editions
from crv.cli import rank
from crv.model import CrvError
from crv.rank.inputs import read_violations
from crv.rank.marks import Mark, Sites, save_marks
from crv.report.violations.sarif import sarif_text

RELEASED = Path(__file__).parents[1] / "release/data"
STORE = """def open_text(path):
    return open(path)

def save(path):
    open_text(path).write("x")

def export(path):
    open_text(path).write("y")
"""
OLD_ENTRY = {"file": "store.py", "function": "open_text", "property": "P", "code": "open(path)"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("store.py").write_text(STORE)


def report(*lines):
    """A leak through `open_text` at each line."""
    violations = [
        {"property": "P", "event": None, "binding": {}, "place": f"store.py:{line}"}
        | {"stack": ["store.py:2 in open_text", f"store.py:{line} in f"]}
        for line in lines
    ]
    return {"version": 1, "status": "Violated", "events": 1, "violations": violations}


def remaining(document, is_accepting=False):
    Acceptance(Path(), None, None, is_accepting).apply(document)
    places = [violation["place"] for violation in document["violations"]]
    assert document["status"] == ("Violated" if places else "Satisfied")
    return places


def test_accepting_one_leak_through_a_function_does_not_hide_the_next():
    assert remaining(report(5), is_accepting=True) == []
    assert remaining(report(8)) == remaining(report(5, 8)) == ["store.py:8"]


def test_an_entry_for_an_opening_function_stands_for_one_caller():
    stored = {"format": "crv-baseline", "version": 1, "accepted": [OLD_ENTRY]}
    Path("crv-baseline.json").write_text(json.dumps(stored))
    assert remaining(document := report(5, 5, 8)) == ["store.py:8"]
    assert "the one in save" in document["warnings"][0]
    assert remaining(report(5), is_accepting=True) == []
    assert remaining(report(8)) == ["store.py:8"]


def test_a_mark_follows_its_line_and_takes_no_other(command):
    Path("report.json").write_text(json.dumps(report(5, 8)))
    assert command("rank", "report.json", "--false-alarm=store.py:5", "--bug=store.py:8")[0] == 0
    assert remaining(report(5, 8)) == ["store.py:8"]
    Path("store.py").write_text(f"# Moved.\n{STORE}")
    assert remaining(report(6, 9)) == remaining(report(9)) == ["store.py:9"]


@pytest.mark.parametrize(("line", "left"), [(5, [8]), (2, [8]), (4, [5, 8])])
def test_a_mark_without_code_stays_on_its_line(line, left):
    mark = {"mark": "false-alarm", "property": "P", "path": "store.py", "line": line}
    stored = {"format": "crv-rank-marks", "version": 1, "marks": [mark]}
    Path("crv-marks.json").write_text(json.dumps(stored))
    assert remaining(report(5, 8)) == [f"store.py:{number}" for number in left]


@pytest.mark.parametrize("named", [(Path("absent"), None), (None, Path("absent"))])
def test_a_file_that_is_named_must_exist(named):
    with pytest.raises(CrvError, match="absent"):
        Acceptance(Path(), *named, False)


def test_a_java_recording(command, monkeypatch):
    monkeypatch.setattr("crv.cli.record._agent", lambda *_: None)  # The recording is only copied.
    Path("src").mkdir()
    source = Path(shutil.copy(RELEASED / "java/Shop.java", "src"))

    def record(*options):
        shutil.rmtree("out", ignore_errors=True)
        copy = ["cp", *map(str, (RELEASED / "java/bundled").iterdir()), "out"]
        status = command("record", "-oout", "--report=r.json", *options, "--", *copy).status
        return status, [v["property"] for v in json.loads(Path("r.json").read_text())["violations"]]

    status, names = record()
    assert (status, len(set(names))) == (1, 3)
    assert record("--ignore", names[0]) == (1, names[1:])
    line = json.loads(Path("r.json").read_text())["violations"][0]["place"].split("(")[1][:-1]
    assert command("rank", "r.json", "--false-alarm", line).status == 0
    assert record() == (1, [names[0], names[2]])
    assert record("--accept") == record() == (0, [])
    entry = json.loads(Path("crv-baseline.json").read_text())["accepted"][0]
    assert (entry["file"], entry["function"]) == ("Shop.java", "main")
    source.write_text(source.read_text().replace(entry["code"], "other();"))
    assert entry["property"] in record()[1]


def test_a_recording_outlives_a_change_to_a_bundled_java_property(command, tmp_path, monkeypatch):
    recording = RELEASED / "java/bundled"
    expected = crv.check("Java", recording, exhaustive=True).violations
    assert len(expected) == 3
    assert crv.check(crv.load_spec("Java"), recording, exhaustive=True).violations == expected
    assert command("run", "Java", recording).status == 1
    monkeypatch.setattr(editions, "SUPERSEDED", str(tmp_path))
    assert "record it again" in command("run", "Java", recording).err


def test_an_earlier_python_recording_is_satisfied_only_with_a_warning(command):
    rows = gzip.decompress((RELEASED / "python/bundled/1.csv.gz").read_bytes()).decode()
    kept = [row for row in rows.splitlines(keepends=True) if ".@violation" not in row]
    Path("clean.csv").write_text("".join(kept))
    printed = command("run", "Python", "clean.csv")
    assert (printed.status, "made without LocksOrdered" in printed.err) == (0, True)


def placeless(*tests):
    violations = [
        {"property": "P", "event": None, "binding": {}, "message": "unclosed"}
        | {"tests": [f"store.py::{test}"]}
        for test in tests
    ]
    return {"version": 1, "status": "Violated", "events": 1, "violations": violations}


def remaining_tests(document, is_accepting=False):
    Acceptance(Path(), None, None, is_accepting).apply(document)
    return [violation["tests"][0].partition("::")[2] for violation in document["violations"]]


def test_a_violation_with_no_place_is_accepted_in_its_test_only():
    assert remaining_tests(placeless("save[1]"), is_accepting=True) == []
    assert remaining_tests(placeless("save[a::b[0]]", "export")) == ["export"]


def test_an_entry_that_names_no_test_holds_until_it_is_accepted_again():
    entry = {"file": "", "function": "", "property": "P", "code": "unclosed"}
    stored = {"format": "crv-baseline", "version": 1, "accepted": [entry]}
    Path("crv-baseline.json").write_text(json.dumps(stored))
    assert remaining_tests(document := placeless("save", "export")) == []
    assert "in every test" in document["warnings"][0]
    remaining_tests(placeless("save"), is_accepting=True)
    assert remaining_tests(placeless("save", "export")) == ["export"]


def test_a_violation_with_no_place_is_ranked_and_marked_by_its_test():
    Path("report.json").write_text(json.dumps(placeless("save", "export")))
    alarms = read_violations([Path("report.json")]).alarms
    assert alarms[0].key != alarms[1].key
    save_marks([Sites(alarms).mark(alarms[0], "false-alarm")], Path("crv-marks.json"))
    assert remaining_tests(placeless("save", "export")) == ["export"]
    save_marks([testless := Mark("false-alarm", "P")], Path("crv-marks.json"))
    assert remaining_tests(placeless("save", "export")) == []
    assert Sites(alarms).find(testless) == alarms[0]


def test_a_ranking_says_what_the_baseline_accepts(capfd):
    remaining(report(5), is_accepting=True)
    Path("report.json").write_text(json.dumps(report(5, 8)))
    assert rank.main(["report.json"]) == 0
    rows = capfd.readouterr().out.splitlines()
    assert ["store.py:5" in row for row in rows if "accepted in crv-baseline.json" in row] == [True]


def test_sarif_puts_a_violation_with_no_place_at_its_test():
    results = json.loads(sarif_text(placeless("save[1]", "export"), False))["runs"][0]["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    lines = [(one["artifactLocation"]["uri"], one["region"]["startLine"]) for one in places]
    assert lines == [("store.py", 4), ("store.py", 7)]
