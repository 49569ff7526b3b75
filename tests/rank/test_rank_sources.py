"""Finding a violation's method, and measuring it."""

import pytest

JAVA = """package a.b;

class C {
  int field = f();  // caf\xe9

  int sum(int[] all, int start) {
    for (int one : all) {
      if (one > 0) start += one;
    }
    return start;
  }
}
"""
PYTHON = """def outer(a, b, c):
    def inner(d):
        return d
    return a if b else c
"""
SUM = {"lines": 6, "complexity": 3, "tokens": 34, "parameters": 2}


@pytest.fixture
def measure(crv_rank, write, tmp_path):
    def measure(files, *places, project=""):
        for name, text in files.items():
            file = tmp_path / "sources" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode("latin-1"))
        table = "project,property,place\n" + "".join(f"{project},P,{p}\n" for p in places)
        result = crv_rank(write(table), "--sources", "sources", format="json")
        return [violation.get("metrics") for violation in result.json["violations"]], result.err

    return measure


@pytest.mark.parametrize("file", ["core/src/main/java/a/b/C.java", "a/b/C.java", "flat/C.java"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_java(measure, file, newline):
    files = {file: JAVA.replace("\n", newline), "x/C.java": "package x;\n" + "\n" * 20}
    places = "a.b.C.sum(C.java:8)", "a.b.C.<init>(C.java:4)"
    assert measure(files, *places) == ([SUM, None], "")


@pytest.mark.parametrize("path", ["pkg/m.py", "./pkg/m.py", "/home/ci/job/pkg/m.py", "m.py"])
def test_python_has_the_innermost_function(measure, path):
    (inner, outer), warnings = measure({"pkg/m.py": PYTHON}, f"{path}:3", f"{path}:4")
    assert (inner["parameters"], inner["complexity"]) == (1, 1)
    assert (outer["parameters"], outer["complexity"]) == (3, 2)
    assert warnings == ""


def test_a_namesake_is_not_the_file(measure):
    files = {"C.java": JAVA, "pkg/m.py": PYTHON}
    metrics, warnings = measure(files, "x.C.sum(C.java:8)", "other/m.py:3")
    assert metrics == [None, None]
    assert "x/C.java is not in the sources; the same for 1 more" in warnings


def test_two_versions_of_a_file(measure):
    files = {"one/a/b/C.java": JAVA, "two/a/b/C.java": "\n" * 9 + JAVA}
    metrics, warnings = measure(files, "a.b.C.sum(C.java:8)")
    assert metrics == [None]
    assert "fits several files that differ" in warnings
    assert measure(files, "a.b.C.sum(C.java:8)", project="owner.one") == ([SUM], "")


def test_a_line_past_the_end(measure):
    metrics, warnings = measure({"a/b/C.java": JAVA}, "a.b.C.sum(C.java:80)")
    assert metrics == [None]
    assert "another version" in warnings


def test_no_such_folder(crv_rank, write):
    status, _, err = crv_rank(write("property\nP\n"), "--sources", "none")
    assert (status, err) == (2, "none: this is not a folder of sources\n")


def test_sources_edited_since_the_run(measure):
    edited = JAVA.replace("  int field", "  void g() {\n" + "    f();\n" * 5 + "  }\n  int field")
    places = "a.b.C.sum(C.java:8)", "a.b.C.sum(C.java:13)"
    metrics, warnings = measure({"a/b/C.java": edited}, *places)
    assert metrics == [None, None]
    assert "line in another method, so it is another version" in warnings


@pytest.mark.parametrize("format", ["csv", "json"])
def test_functions_of_equal_size_stay_apart(crv_rank, write, format):
    write("".join(f"def {name}(a):\n    a.read()\n    a.read()\n" for name in "fg"), "m.py")
    table = write("property,place\n" + "".join(f"P,m.py:{line}\n" for line in (2, 3, 5, 6)))
    ranking = crv_rank(table, "--sources", ".", format=format).out
    assert [row["group"] for row in crv_rank(write(ranking)).rows] == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    ("headings", "cells", "complexity"), [("", "", "CC"), (",nloc,CCN", ",,NA", "CCN")]
)
def test_the_csv_has_what_was_measured(crv_rank, write, headings, cells, complexity):
    write(JAVA, "C.java")
    table = write(f"property,place{headings}\nIterator_HasNext,a.b.C.sum(C.java:8){cells}\n")
    result = crv_rank(table, "--sources", ".")
    (row,) = result.rows
    assert [row[name] for name in ("start_line", complexity, "TOKEN")] == ["6", "3", "34"]
    assert crv_rank(write(result.out)).out == result.out
