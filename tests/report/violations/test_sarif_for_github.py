"""What GitHub's code scanning requires of a SARIF file, beyond the schema."""

import gzip
import json
import linecache
import random
from pathlib import Path

import pytest

from crv.report.violations import sarif
from crv.report.violations.writing import write_report

SOURCE = "class Cart {\n  void pay() {\n    it.next();\n    it.next();\n  }\n}\n"


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """A repository with a project in `shop`, which is the working folder."""
    for folder in (".git", "shop/src/main/java/a", "shop/target/copy/a", "lib/b"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("shop/src/main/java/a/Cart.java", "shop/target/copy/a/Cart.java", "lib/b/c.py"):
        (tmp_path / file).write_text(SOURCE)
    monkeypatch.chdir(tmp_path / "shop")


def run_of(violations, **more):
    whole = [{"property": "P", "event": 1, "binding": {}, **one} for one in violations]
    document = {"version": 1, "status": "Violated", "events": 1, "violations": whole, **more}
    write_report("r.sarif", document)
    (run,) = json.loads(Path("r.sarif").read_text())["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert len(set(fingerprints(run))) == len(run["results"])
    return run


def fingerprints(run):
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]


def where(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


@pytest.mark.parametrize(
    ("violation", "trace", "expected"),
    [
        ({"place": "a.Cart.pay(Cart.java:3)"}, "t", ("shop/src/main/java/a/Cart.java", 3)),
        ({"place": "b/c.py:2"}, "t", ("lib/b/c.py", 2)),
        ({"place": "org.Library.run(Unknown Source)"}, "t", ("org/Library.java", 1)),
        ({"line": 7}, "logs/a b.csv", ("shop/logs/a%20b.csv", 7)),
        ({"line": 7}, "ROOT/x.csv", ("x.csv", 7)),
        ({"line": 7}, "/elsewhere/x.csv", ("file:///elsewhere/x.csv", 7)),
        ({"line": 7}, "<stdin>", ("unknown", 1)),
        ({"place": "<string>:1"}, "<stdin>", ("unknown", 1)),
    ],
)
def test_every_result_and_step_is_in_a_file_named_from_the_root(
    violation, trace, expected, tmp_path
):
    step = {"event": 1, "text": "next()", **violation}
    witness = {"reason": "", "length": 1, "steps": [step]}
    trace = trace.replace("ROOT", str(tmp_path))
    (result,) = run_of([{**violation, "witness": witness}], trace=trace)["results"]
    (flow,) = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert where(result["locations"][0]) == where(flow["location"]) == expected


def test_a_python_violation_has_its_stack():
    stack = ["b/c.py:2 in f", "b/c.py:5 in g", "built in/d.py:7 in h"]
    (result,) = run_of([{"place": "b/c.py:2", "stack": stack}])["results"]
    frames = [where(frame["location"]) for frame in result["stacks"][0]["frames"]]
    assert frames == [("lib/b/c.py", 2), ("lib/b/c.py", 5), ("built%20in/d.py", 7)]
    (flow,) = result["codeFlows"]
    assert [where(step["location"]) for step in flow["threadFlows"][0]["locations"]] == frames[::-1]


def test_a_fingerprint_survives_moved_lines_and_another_order():
    def at(*lines):
        return fingerprints(run_of([{"place": f"a.Cart.pay(Cart.java:{n})"} for n in lines]))

    before, source = at(3, 4), Path("src/main/java/a/Cart.java")
    source.write_text(f"other();\n{SOURCE}")
    linecache.clearcache()
    new, *moved = at(1, 5, 4)
    assert moved == before[::-1]
    assert new not in before


def test_past_the_limit_the_gravest_results_are_kept(monkeypatch):
    assert sarif.MOST_RESULTS == 25_000
    monkeypatch.setattr(sarif, "MOST_RESULTS", 3)
    severities = ["suggestion", "warning", "error", "warning", "error"]
    run = run_of([{"event": n, "severity": one} for n, one in enumerate(severities)])
    assert [result["properties"]["event"] for result in run["results"]] == [1, 2, 4]
    assert "2 of 5 results are left out" in str(run["invocations"])


def test_a_file_is_cut_to_the_size_that_github_takes(monkeypatch):
    monkeypatch.setattr(sarif, "LARGEST_GZIPPED_BYTES", 20_000)
    noise = random.Random(1)
    run = run_of([{"message": noise.randbytes(500).hex()} for _ in range(100)])
    assert 10_000 < len(gzip.compress(Path("r.sarif").read_bytes())) <= 20_000
    assert f"{100 - len(run['results'])} of 100 results" in str(run["invocations"])


def test_a_symbolic_link_within_the_repository_is_resolved():
    Path("linked.py").symlink_to("../lib/b/c.py")
    (result,) = run_of([{"place": "linked.py:2"}])["results"]
    assert where(result["locations"][0]) == ("lib/b/c.py", 2)
