"""`pytest --crv`, in processes of its own."""

import json
import re
import shlex
import sys
from unittest import mock

import pytest

TESTS = """
    import library, pytest
    from app import leak

    @pytest.mark.parametrize("text", ["it's $x", "b"])
    def test_leak(text):
        leak()

    def test_library():
        library.misuse()
"""
RULES = """
    from crv.monitors import before, violation

    class NoLeak:
        @before("app.leak")
        def leaking(self, call):
            violation("\\x1b[2J leak")
"""


@pytest.fixture
def project(workplace):
    workplace.write(
        pytest_ini="[pytest]\npythonpath = . env/site-packages\ntestpaths = tests",
        app_py="import os\n\ndef leak():\n    open(os.devnull)  # reported\n",
        tests__test_app_py=TESTS,
        rules_py=RULES,
        **{
            "env__site-packages__library_py": """
                import os, threading

                def misuse():
                    open(os.devnull)
                    thread = threading.Thread()
                    thread.start()
                    try:
                        thread.start()
                    except RuntimeError:
                        pass
            """
        },
    )
    return workplace


def test_without_the_flag_nothing_is_loaded(project):
    project.write(
        tests__test_modules_py="""
            import sys

            def test_modules():
                assert [m for m in sys.modules if m.startswith("crv.")] == ["crv.pytest_plugin"]
        """
    )
    result = project.run(sys.executable, "-m", "pytest", "-q")
    assert (result.returncode, "4 passed" in result.stdout) == (0, True), result.stdout


def test_a_violation_is_told_and_can_be_rerun(project):
    reports = [f"--crv-report=report.{ending}" for ending in ("json", "html", "sarif")]
    result = project.pytest("--crv", "--crv-spec", "rules.py", *reports)
    assert result.returncode == 1
    assert "app.py:4: FileClosed: this file is never closed (2 times)" in result.stdout
    assert "\x1b" not in result.stdout and "library" not in result.stdout
    assert [v["property"] for v in project.violations()] == ["FileClosed"] * 2 + ["NoLeak"] * 2
    assert "app.py:4" in (project.root / "report.html").read_text()
    (sarif,) = json.loads((project.root / "report.sarif").read_text())["runs"]
    assert [one["ruleId"] for one in sarif["results"]] == ["FileClosed", "NoLeak"]
    again = project.pytest(*shlex.split(re.findall(r"rerun: +pytest (.*)", result.stdout)[-1]))
    assert (again.returncode, "1 passed, 2 violations" in again.stdout) == (1, True)


def test_workers_find_the_same_and_a_package_can_be_included(project):
    options = ["--crv-include=library", "--crv-spec=.", "--crv-report=report.json"]
    found = []
    for workers in ([], ["-n", "2"]):
        assert project.pytest(*options, *workers).returncode == 1
        found.append([(v["property"], v["place"], v["tests"]) for v in project.violations()])
    assert found[0] == found[1]
    in_library = [name for name, place, _ in found[0] if "library.py" in place]
    assert (len(found[0]), in_library) == (6, ["FileClosed", "ThreadStartedOnce"])


def test_a_baseline_survives_edits_and_accepts_nothing_new(project):
    app, installed = project.root / "app.py", project.root / "env/site-packages/app.py"
    installed.write_text(app.read_text())  # As under tox, the first run imports a copy.
    assert project.pytest("--crv-accept", "-o", "pythonpath=env/site-packages").returncode == 0
    moved = app.read_text().replace("open(os.devnull)", "file = open(\n        os.devnull,\n    )")
    app.write_text(f"# Moved.\n{moved}\ndef again():\n    open(os.devnull)  # reported\n")
    project.write(tests__test_again_py="import app\n\ndef test_again():\n    app.again()\n")
    result = project.pytest("--crv-report=report.json")
    assert (result.returncode, "2 accepted in crv-baseline.json" in result.stdout) == (1, True)
    assert [violation["place"] for violation in project.violations()] == ["app.py:10"]
    baseline = project.root / "crv-baseline.json"
    baseline.write_text(baseline.read_text().replace('"version": 1', '"version": 2'))
    result = project.pytest("--crv-accept")
    assert (result.returncode, "upgrade crv" in result.stdout) == (4, True)


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("violation(", "1 / 0; (", 3, "rules.py:6: the monitor NoLeak is at fault"),
        ("app.leak", "app.leek", 4, "rules.py:4: the selector 'app.leek' names nothing"),
        ("app.leak", "ap.leak", 3, "there is no module 'ap'"),
    ],
)
def test_a_faulty_monitor_is_no_verdict(project, old, new, status, message):
    project.write(rules_py=RULES.replace(old, new))
    result = project.pytest("--crv-spec=rules.py", "--crv-ignore=Python")
    assert (result.returncode, message in result.stdout) == (status, True), result.stdout
    assert "failed" not in result.stdout


def test_a_failed_assertion_reads_the_same(workplace):
    workplace.write(
        test_it_py="""
            import io

            def test_it():
                with io.StringIO("a") as text:
                    assert text.read() == "b"
        """
    )
    # The last run takes the rewritten module from its cache.
    flags = ([], ["--crv"], ["--crv"])
    plain, *checked = (workplace.pytest(*flag, PYTHONDONTWRITEBYTECODE="").stdout for flag in flags)
    told = [re.findall(r"(?m)^E.*", re.sub(r"0x\w+", "", text)) for text in (plain, *checked)]
    assert told[0] and told == [told[0]] * 3


@pytest.mark.parametrize(
    ("source", "status"),
    [("import absent", 2), ("import pytest\ndef test_it():\n    pytest.skip()", 5)],
)
def test_a_run_in_which_no_test_ran_is_not_satisfied(workplace, source, status):
    workplace.write(test_it_py=source)
    result = workplace.pytest("--crv-report=report.json")
    report = json.loads((workplace.root / "report.json").read_text())
    assert (result.returncode, report["status"]) == (status, "GaveUp"), result.stdout
    assert "no test ran" in report["error"]["message"]


def test_what_is_not_watched_is_named_and_events_are_counted(workplace):
    workplace.write(
        conftest_py="""
            import importlib.machinery as machinery, socket, sys

            class OtherLoader(machinery.SourceFileLoader): ...

            class OtherFinder:
                def find_spec(name, path, target=None):
                    if name == "typed":
                        return machinery.ModuleSpec(name, OtherLoader(name, "typed.py"))

            sys.meta_path.insert(0, OtherFinder)
            import typed
            typed.__file__ = "typed.py"
            socket.socket = type("socket", (), {"__module__": "green"})
        """,
        typed_py="",
        # Like Numba, this reads a function's bytecode, and refuses constants that it does not know.
        numba_py="""
            import marshal

            def fast(function):
                marshal.dumps(function.__code__)
                return function
        """,
        rules_py=RULES.replace("app.leak", "os.getpgid"),
        test_it_py="""
            import heapq, numba, os, subprocess, sys

            @numba.fast
            def smallest(items):
                return heapq.heappop(items)

            def test_it():
                assert smallest([1]) == heapq.heappop([1])
                subprocess.run([sys.executable, "-Sc", ""])
                os.waitpid(os.fork() or os._exit(0), 0)
        """,
    )
    result = workplace.pytest("--crv-spec=rules.py", "--crv-report=report.json")
    assert result.returncode == 0, result.stdout
    report = json.loads((workplace.root / "report.json").read_text())
    expected = [
        "numba compiles are not watched (test_it.smallest)",
        "watches them (test_it.py::test_it)",
        "forked children are not watched (test_it.py::test_it)",
        "OtherLoader loads (typed)",
        "green has replaced is not watched (socket.socket)",
        "NoLeak was never put to the test: no call that it selects was seen",
    ]
    assert [w[-len(end) :] for w, end in zip(report["warnings"], expected, strict=True)] == expected
    heap = {"property": "HeapOrdered", "events": 1, "bindings": 0, "tested": True}
    assert (heap in report["coverage"], "HeapOrdered=1" in result.stdout) == (True, True)


def test_an_older_pytest_is_undisturbed_and_refuses_the_flag(monkeypatch):
    from crv import pytest_plugin

    config = mock.Mock()
    config.option = mock.Mock(crv=False, crv_spec=[], crv_report=[], crv_accept=False)
    monkeypatch.delattr(pytest, "version_tuple")  # It came with 7.0.
    pytest_plugin.pytest_configure(config)
    config.option.crv = True
    with pytest.raises(pytest.UsageError, match=r"needs pytest 7\.0"):
        pytest_plugin.pytest_configure(config)
    config.pluginmanager.register.assert_not_called()


def test_a_test_can_collect_what_a_plugin_made_before_the_run(workplace):
    workplace.write(
        **{"site-packages__early_py": "class Node: pass\nNODE = Node()\nNODE.cycle = NODE"},
        test_early_py="""
            import early, gc, weakref
            def test_collected():
                reference = weakref.ref(vars(early).pop("NODE"))
                assert gc.get_freeze_count()
                gc.collect()
                assert reference() is None
            def test_own_freeze_stays():
                gc.freeze()
                gc.collect()
                assert gc.get_freeze_count()
        """,
    )
    result = workplace.pytest("--crv", "-p", "early", PYTHONPATH="site-packages")
    assert "2 passed" in result.stdout, result.stdout


def test_the_total_has_the_calls_that_a_filter_cleared(workplace):
    workplace.write(
        test_reads_py="""
            def test_reads():
                file = open(__file__)
                for _ in range(500):
                    file.read(1)
                file.close()
        """
    )
    output = workplace.pytest("--crv").stdout
    assert "FileNotUsedAfterClose=500" in output
    assert "no violation in 502 calls" in output


def test_only_a_strip_that_may_be_given_a_word_is_looked_at(workplace):
    workplace.write(
        test_strip_py="""
            def test_strip():
                marks = "*"
                "a*".strip("*"), "a*".strip(marks), "a".strip("abc")
            def test_past_the_budget():
                for _ in range(1000):
                    "a".strip("abc")
        """
    )
    assert "StripGetsCharacters=202," in workplace.pytest("--crv").stdout
