"""Groups, marks, and what they do to the order."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crv.rank.alarms import Alarm
from crv.rank.marks import BUG, Sites

TABLE = """id,property,place
marked,Lock_Held,a.C.m(C.java:10)
method,Lock_Held,a.C.m(C.java:14)
file,Lock_Held,a.C.n(C.java:30)
property,Lock_Held,a.D.m(D.java:10)
related,Lock_Released,a.E.m(E.java:10)
unrelated,Closeable_MultipleClose,a.C.m(C.java:12)
"""


def test_groups(crv_rank, write):
    table = """id,property,place,binding
        a,TreeSet_Comparable,a.C.m(C.java:10),
        a,SortedSet_Comparable,a.C.m(C.java:11),
        a,TreeSet_Other,a.C.m(C.java:12),
        ,Iterator_HasNext,a.C.m(C.java:10),
        ,TreeSet_Comparable,a.C.n(C.java:20),
        ,TreeSet_Comparable,a.D.m(D.java:10),
        b,File_Closed,a.E.read(E.java:1),f=7
        b,File_Closed,a.F.write(F.java:1),f=7
        ,File_Closed,a.G.write(G.java:1),f=8"""
    pairs = {(row["id"], row["group"]) for row in crv_rank(write(table)).rows}
    assert pairs in ({("", ""), ("a", "1"), ("b", "2")}, {("", ""), ("a", "2"), ("b", "1")})


@pytest.mark.parametrize(("flag", "sign"), [("--bug", 1), ("--false-alarm", -1)])
def test_a_mark_moves_the_nearest_most(crv_rank, write, flag, sign):
    path = write(TABLE)
    before = crv_rank(path).by("id")
    result = crv_rank(path, flag, "C.java:10")
    after = result.by("id")
    assert after["marked"] == (sign > 0)
    moved = {name: sign * (after[name] - before[name]) for name in before}
    assert moved["method"] > moved["file"] > moved["property"] > moved["related"] > 0.001
    assert abs(moved["unrelated"]) < 0.001
    assert list(after.values()) == sorted(after.values(), reverse=True)
    reasons = next(row["reasons"] for row in result.rows if row["id"] == "method")
    assert f"most from the {flag[2:].replace('-', ' ')} at C.java:10" in reasons
    assert crv_rank(path).by("id") == after
    assert crv_rank(path, "--unmark", "C.java:10").by("id") == before


def test_marking_again_replaces_the_mark(crv_rank, write, tmp_path):
    path = write(TABLE)
    key = next(row["key"] for row in crv_rank(path).rows if row["id"] == "file")
    crv_rank(path, "--marks", "m.json", "--bug", key, "--bug", "a/D.java:10")
    crv_rank(path, "--marks", "m.json", "--false-alarm", key.upper())
    saved = json.loads((tmp_path / "m.json").read_text())
    assert (saved["format"], saved["version"]) == ("crv-rank-marks", 1)
    assert [(m["mark"], m["line"]) for m in saved["marks"]] == [("bug", 10), ("false-alarm", 30)]


def test_a_fixed_bug_is_kept_and_still_teaches(crv_rank, write):
    later = write("id,property,place\nnew,Lock_Held,a.Z.m(Z.java:1)\n", "later")
    before = crv_rank(later).by("id")["new"]
    crv_rank(write(TABLE), "--bug", "D.java:10")
    result = crv_rank(later)
    assert 1 > result.by("id")["new"] > before + 0.1
    assert result.err == "crv-marks.json: 1 mark, 1 on no violation here\n"
    assert "2 marks" in crv_rank(later, "--bug", "Z.java:1").err


def test_a_mark_can_be_taken_from_a_violation_that_has_gone(crv_rank, write, tmp_path):
    path = write(TABLE)
    key = next(row["key"] for row in crv_rank(path).rows if row["id"] == "file")
    crv_rank(path, "--bug", key, "--bug", "D.java:10", "--bug", "E.java:10")
    later = write("property,place\nOther,a.D.m(D.java:10)\n", "later")
    assert crv_rank(later, "--unmark", key, "--unmark", "D.java:10").status == 0
    marks = json.loads((tmp_path / "crv-marks.json").read_text())["marks"]
    assert [mark["path"] for mark in marks] == ["a/E.java"]


def test_an_old_run_with_edited_sources_moves_no_mark():
    def sites(*codes):
        return Sites(Alarm("P", path="f", line=n, code=code) for n, code in enumerate(codes, 1))

    before = sites("a.read()", "b.read()")
    mark = before.mark(before.named("f:1"), BUG)
    assert sites("import os", "a.read()").find(mark) is None
    assert sites("a.read()", "c.read()").find(mark).line == 1
    assert sites("b.read()", "a.read()").find(mark).line == 2


def test_a_report_that_is_refused_saves_no_mark(crv_rank, write, tmp_path):
    violation = {"property": "P", "place": "f:1", "witness": 3}
    path = write(json.dumps({"version": 1, "violations": [violation]}))
    status, _, err = crv_rank(path, "--bug", "f:1", "--report", "r.html")
    assert (status, list(tmp_path.iterdir())) == (2, [path])
    assert "witness" in err


def test_a_violation_with_no_place_is_marked_by_its_binding(crv_rank, write):
    def report(*rooms):
        violations = [
            {"property": "Lease", "event": n, "line": n, "binding": {"room": room}}
            for n, room in enumerate(rooms, 1)
        ]
        return write(json.dumps({"version": 1, "violations": violations}))

    crv_rank(report("r1", "r2"), "--bug", "room=r2")
    marks = {row["binding"]: row["mark"] for row in crv_rank(report("r2", "r3", "r1")).rows}
    assert marks == {"room=r1": "", "room=r2": "bug", "room=r3": ""}


def test_half_a_surrogate_pair_can_be_marked(crv_rank, write):
    violation = {"property": "P", "binding": {"s": "\xe9\ud800"}}
    path = write(json.dumps({"version": 1, "violations": [violation]}))
    assert crv_rank(path, "--bug", crv_rank(path).rows[0]["key"]).status == 0
    assert crv_rank(path).rows[0]["mark"] == "bug"


def test_with_sources_a_mark_follows_its_code(crv_rank, write):
    def run(body, *arguments):
        write("def f(a, b, c):\n" + "".join(f"    {line}\n" for line in body), "m.py")
        lines = [n for n, line in enumerate(body, 2) if "read" in line]
        table = "property,file,line\n" + "".join(f"P,m.py,{n}\n" for n in lines)
        result = crv_rank(write(table), "--sources", ".", *arguments)
        return [body[int(row["line"]) - 2] for row in result.rows if row["mark"]], result.err

    assert run(["a.read()", "b.read()"], "--false-alarm", "m.py:3")[0] == ["b.read()"]
    assert run(["b.read()", "c.read()", "pass", "a.read()"])[0] == ["b.read()"]
    marked, err = run(["a.read()", "c.read()"])
    assert marked == []
    assert "marked at m.py:3 has gone" in err


def test_a_mark_survives_the_renumbering_of_lambdas(crv_rank, write):
    crv_rank(write("property,place\nP,a.C.lambda$run$0(C.java:5)\n"), "--bug", "C.java:5")
    later = write("property,place\nP,a.C.lambda$go$0(C.java:5)\nP,a.C.lambda$run$1(C.java:9)\n")
    assert [row["place"] for row in crv_rank(later).rows if row["mark"]] == [
        "a.C.lambda$run$1(C.java:9)"
    ]


def find(line, old, new):
    before, after = (Sites(Alarm("P", path="f", line=n) for n in lines) for lines in (old, new))
    found = after.find(before.mark(before.named(f"f:{line}"), BUG))
    return found and found.line


@given(st.sets(st.integers(1, 60), min_size=1, max_size=6), st.integers(1, 60), st.integers(1, 500))
def test_a_mark_survives_lines_added_or_removed_anywhere(lines, at, added):
    moved = {line: line + added * (line >= at) for line in lines}
    for old, new in moved.items():
        # Where a line lands on another's old number, a mark may be lost, but is never misplaced.
        allowed = {None} if any(n in lines and n != o for o, n in moved.items()) else set()
        assert find(old, lines, moved.values()) in {new} | allowed
        assert find(new, moved.values(), lines) in {old} | allowed


@pytest.mark.parametrize(
    ("line", "old", "new", "expected"),
    [
        (14, [10, 14], [14], 14),
        (10, [10, 14], [14], None),
        (14, [10, 14], [12], None),
        (14, [10, 14], [14, 18], 18),
        (10, [10, 14], [14, 20], None),
        (14, [10, 14], [3, 20, 24], 24),
        (14, [10, 14, 19], [34, 39], 34),
        (10, [10, 14, 19], [34, 39], None),
        (10, [10, 14], [10, 12, 17], 10),
        (10, [10], [20, 30], None),
    ],
)
def test_when_neighbours_come_and_go(line, old, new, expected):
    assert find(line, old, new) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bug", "D.java:10", "--bug", "0000"], "no violation has the key or place '0000'"),
        (["--unmark", "D.java:10"], "no mark has the key or place 'D.java:10'"),
        (["--bug", "E.java:10"], "2 violations are at 'E.java:10'; give a key"),
        (["--bug", "D.java:10", "--false-alarm", "D.java:10"], "two different marks"),
        (["--bug", "D.java:10", "--marks", "trace"], "the file of marks is not JSON"),
        (["--bug", "D.java:10", "--marks", "none/m.json"], "cannot write the marks"),
    ],
)
def test_a_refusal_changes_nothing(crv_rank, write, tmp_path, arguments, message):
    text = TABLE + "twin,Other,a.E.m(E.java:10)\n"
    path = write(text)
    status, _, err = crv_rank(path, *arguments)
    assert (status, list(tmp_path.iterdir()), path.read_text()) == (2, [path], text)
    assert message in err


def test_newer_marks_are_refused(crv_rank, write):
    write('{"format": "crv-rank-marks", "version": 2}', "crv-marks.json")
    status, _, err = crv_rank(write(TABLE))
    assert status == 2
    assert "has version 2" in err
