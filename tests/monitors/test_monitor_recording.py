"""`crv record` with monitors and QEA, on Python and on Java."""

import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from crv import CrvError
from crv.record.installations import find_aspectj

HERE = Path(__file__).parent
SHOP = """
    class Basket:
        def add(self, item, price=1, *, gift=False):
            if price < 0:
                raise ValueError(price)
            return self
"""
ECHO = """
    from crv.monitors import after, violation

    class Echo:
        @after("shop.Basket", "shop.Basket.add", "list.append")
        def called(self, call):
            parts = call.name, call.args, call.kwargs, call.exception, call.receiver.history()
            violation(repr((*parts, call.result is call.receiver)))
"""


@pytest.fixture
def here(workplace, monkeypatch):
    monkeypatch.chdir(workplace.root)
    workplace.write(shop_py=SHOP)
    return workplace


@pytest.fixture
def recorded(command):
    def run(specification, *program):
        options = ["--spec", specification, "-o", "run", "--report=report.json"]
        return command("record", *options, "--", *program)

    return run


def test_a_recording_gives_a_monitor_what_the_live_program_does(here, recorded):
    here.write(
        echo_py=ECHO,
        app_py="""
            from shop import Basket

            def main():
                basket = Basket()
                basket.add('a,"b"\\r\\n\\ud800', gift=True).add(b"\\xff", price=2.5)
                try:
                    basket.add((None, "null", 1j, ("",)), -1)
                except ValueError:
                    [].append(10**30)

            if __name__ == "__main__":
                main()
        """,
        live_py="""
            import app
            from crv.monitors import watch

            with watch("echo.py", on_violation=lambda found: print(found.place, found.message)):
                app.main()
        """,
    )
    printed = recorded("echo.py", sys.executable, "app.py")
    assert printed.status == 1
    replayed = [f"{v['place']} {v['message']}" for v in here.violations()]
    assert replayed == here.run(sys.executable, "live.py").stdout.splitlines()
    assert len(replayed) == 5
    assert "'ValueError', ['add', 'add', 'add'], False" in replayed[3]


def test_a_script_runs_as_it_would_have(here, recorded):
    here.write(
        tools__app_py="""
            import os, sys
            print(sorted(globals()), __name__, __file__, __spec__, __package__, __cached__)
            print(type(__loader__), sys.argv, sys.path, os.environ.get("OWN"))
            open(os.devnull)
            sys.exit(7)
        """,
        site__sitecustomize_py="import os; os.environ['OWN'] = 'ran'",
    )
    script = f'PYTHONPATH="$PYTHONPATH${{PYTHONPATH:+:}}site" "{sys.executable}" tools/app.py x'
    printed = recorded("Python", "sh", "-c", script)
    assert printed.status == 7
    assert printed.out == here.run("sh", "-c", script).stdout + "STATUS: Violated\n"
    assert [v["place"] for v in here.violations()] == ["tools/app.py:4"]


@pytest.mark.parametrize("program", [["shop.py"], ["-m", "shop"], ["-c", "import shop"]])
def test_what_a_module_calls_as_it_loads(here, recorded, program):
    calls = "    Basket().add('tea')\n    raise KeyError"
    here.write(echo_py=ECHO, shop_py=SHOP + calls)
    printed = recorded("echo.py", sys.executable, *program)
    assert printed.status == 1
    assert [v["message"][:7] for v in here.violations()] == ["('Baske", "('add',"]
    if program == ["shop.py"]:
        assert printed.err.startswith(here.run(sys.executable, *program).stdout)


def test_qea_events_have_their_tests(here, recorded):
    here.write(
        cheap_qea="""
            After "shop.Basket.add": add(receiver, 1)
            after "shop.Basket.add": refused(receiver, exception);
            Event add(basket, price)
            qea(Cheap) {
              Forall(b) Let total = 0
              accept skip(Open) {
                add(b, price) if [ total + price > 5 ] -> Failure
                              else do [ total = total + price ] -> Open
                refused(b, "KeyError") -> Failure
              }
            }
        """,
        test_shop_py="""
            import pytest, shop

            def test_dear():
                basket = shop.Basket().add("tea", 3)
                with pytest.raises(ValueError):
                    basket.add("debt", -9)
                shop.Basket().add("jam", 4)
                basket.add("cake", price=3)  # reported
        """,
    )
    expected = [("Cheap", *here.marked("test_shop.py"), ["test_shop.py::test_dear"])]
    plugin = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"]
    printed = recorded("cheap.qea", *plugin, "-p", "crv.pytest_plugin")
    assert printed.status == 1
    assert [(v["property"], v["place"], v["tests"]) for v in here.violations()] == expected
    assert b"Cheap.refused" in gzip.decompress(Path("run/1.csv.gz").read_bytes())
    assert here.pytest("--crv-spec=cheap.qea", "--crv-report=live.json").returncode == 1
    assert [
        (v["property"], v["place"], v["tests"]) for v in here.violations("live.json")
    ] == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "nothing says which calls are its events"),
        ('Before "shop.Basket.add": ad(receiver)', "no transition has the event 'ad'; did you"),
        ('Before "shop.Basket.add": add()', "has 0 values here, and needs 1"),
        ('Before "shop.Basket.add": add(result)', "there is no result before a call"),
        ('Before "shop.Basket.add": add(basket)', "'basket' is no part of a call"),
        ('Before "shop..add": add(0)', "a selector is text such as"),
        ('Before "shop.Basket.add": add(0)', "no Before or After line makes the event 'pay'"),
        ('Before "shop.Basket.ad": add(0) After "id": pay(0)', "did you mean 'add'?"),
        ('Before "shop.Basket.add": add(5) After "id": pay(0)', "needs more arguments"),
    ],
)
def test_mistakes_in_binding_events(here, recorded, lines, message):
    here.write(p_qea=lines + "\nqea { Forall(b) accept skip(A) { add(b) -> A  pay(b) -> A } }")
    printed = recorded("p.qea", sys.executable, "-c", "import shop; shop.Basket().add(1)")
    assert printed.status == 2
    assert re.search(rf"p\.qea.*{re.escape(message)}", printed.err)


def test_a_killed_program_or_a_changed_monitor_gets_no_verdict(here, recorded, command):
    quiet = ECHO.replace("violation(repr", "(repr")
    here.write(echo_py=quiet, other_py=quiet.replace('"shop.Basket", ', ""))
    program = "import os, shop; shop.Basket().add(1); os._exit(0)"
    printed = recorded("echo.py", sys.executable, "-c", program)
    assert printed.status == 2
    assert "the recording is incomplete" in printed.err
    printed = command("run", "other.py", "run")
    assert printed.status == 2
    assert "record it again" in printed.err


@pytest.fixture
def java(here, monkeypatch, tmp_path):
    try:
        find_aspectj()
    except CrvError as error:
        pytest.skip(error.message)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copy(HERE / "Misuse.java", ".")
    assert here.run("javac", "Misuse.java").returncode == 0
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Misuse"]


def test_four_patterns_on_java(here, recorded, command, java):
    monitors = (HERE.parents[1] / "docs/examples/java_monitors.py").read_text()
    misspelt = """
class Misspelt:
    @before("java.util.Map.Entry.getKye")
    def getting(self, call): ...
"""
    here.write(four_py=monitors, five_py=monitors + misspelt)
    printed = recorded("five.py", *java)
    assert printed.status == 2
    assert "'java.util.Map.Entry.getKye' names nothing" in printed.err
    printed = command("run", "four.py", "run", "--all", "--report=report.json")
    assert printed.status == 1
    assert [(v["property"], v["place"]) for v in here.violations()] == [
        (mark[1], f"Misuse.main(Misuse.java:{number})")
        for number, line in enumerate((HERE / "Misuse.java").read_text().splitlines(), 1)
        if (mark := re.search(r"// violates (\w+)", line))
    ]
    assert all(v["stack"] == [v["place"]] for v in here.violations())


def test_every_specification_is_recorded_and_a_script_prints_only_its_own(workplace):
    rule = """
        from crv.monitors import before, violation

        class {}:
            @before("{}")
            def called(self, call):
                violation("called")
    """
    workplace.write(
        first_py=rule.format("First", "json.loads"),
        second_py=rule.format("Second", "json.dumps"),
        app_py="import json\ndef load():\n    json.loads('1')\nload()",
    )
    specs = ["--spec=first.py", "--spec=second.py", "--spec=Python", "--ignore=FileClosed"]
    result = workplace.run("crv", "record", *specs, "--report=report.json", "python", "app.py")
    assert (result.returncode, result.stdout.startswith("recorded 1")) == (1, True), result.stdout
    (found,) = workplace.violations()
    assert (found["property"], found["stack"]) == (
        "First",
        ["app.py:3 in load", "app.py:4 in <module>"],
    )
    coverage = json.loads((workplace.root / "report.json").read_text())["coverage"]
    events = {one["property"]: one["events"] for one in coverage}
    assert (events["First"], events["Second"], events["LockReleased"]) == (1, 0, 0)
    assert "FileClosed" not in events


def test_a_finaliser_runs_whole_as_the_interpreter_ends(workplace):
    workplace.write(
        app_py="""
            import functools, os, sys, threading
            class Late:
                def __del__(self, lock=threading.Lock(), partial=functools.partial, write=os.write):
                    try:
                        1 / 0
                    except:
                        with lock:
                            for text in (items := [b"finalised"]):
                                partial(write, 1, text)()
            sys.late = Late()
        """
    )
    result = workplace.run("crv", "record", "python", "app.py")
    assert result.stdout.startswith("finalisedrecorded 1"), result.stdout
