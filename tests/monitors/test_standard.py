"""The bundled properties, on the manual's examples and on code that could mislead them."""

import re
import shutil
import sys
from pathlib import Path
from types import FunctionType

from crv.monitors.dispatcher import Dispatcher
from crv.monitors.live.catalogue import may_be_in_c
from crv.monitors.live.targets import Function, implementation, resolve
from crv.monitors.loading import load_monitors
from crv.monitors.standard import PROPERTIES

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/test-runs/python-properties.md").read_text()


def test_every_selector_names_something():
    """A bundled one that does not is passed over, since another platform may lack it."""
    for listener in Dispatcher(load_monitors("Python")).listeners:
        if listener.selector.text.partition(".")[0] not in sys.stdlib_module_names | {
            "open",
            "print",
            "str",
        }:
            continue
        (target,) = resolve(listener.selector, may_import=True)
        function = target.function if isinstance(target, Function) else implementation(*target)
        assert may_be_in_c(listener) or type(function) is FunctionType, listener.selector


def test_each_example_of_the_manual(workplace):
    imports, *examples = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    names = re.findall(r"(?m)^### (\w+)", PAGE)
    assert sorted(names) == sorted(monitor.__name__ for monitor in PROPERTIES)
    for name, example in zip(names, examples, strict=True):
        text = re.sub(r"def (violating|clean)", r"def test_\1", example)
        (workplace.root / f"test_{name}.py").write_text(imports + text)
    result = workplace.pytest("--crv-report=report.json")
    assert f"{2 * len(names)} passed" in result.stdout
    assert result.returncode == 1
    found = [(v["property"], v["place"], *v["tests"]) for v in workplace.violations()]
    assert sorted(found) == [
        (name, *workplace.marked(f"test_{name}.py"), f"test_{name}.py::test_violating")
        for name in sorted(names)
    ]


def test_disguised_misuse_is_found_and_unusual_use_is_not(workplace):
    names = ["indirect.py", "misuse.py", "unusual.py", "variants.py"]
    for name in names:
        shutil.copy(HERE / name, workplace.root / f"test_{name}")
    workplace.write(
        unloaded_py="",
        waiter_py="import threading\ndef wait(): threading.Event().wait(0.001)",
        late_py="""
            import os
            KEPT = open(os.devnull), os.open(os.devnull, os.O_RDONLY)
            def is_one(file):
                return file.read() is 1
        """,
    )
    plain = workplace.pytest(PYTHONDONTWRITEBYTECODE="1")
    result = workplace.pytest("--crv-report=report.json")
    assert plain.returncode == 0, plain.stdout
    assert re.search(r"\d+ passed", plain.stdout)[0] in result.stdout, result.stdout
    assert not re.search("error:|missed a call", result.stdout), result.stdout
    expected = [
        (mark[1], f"test_{name}:{number}")
        for name in names
        for number, line in enumerate((HERE / name).read_text().splitlines(), 1)
        if (mark := re.search(r"# violates (\w+)", line))
    ]
    assert [(v["property"], v["place"]) for v in workplace.violations()] == expected


def test_a_verdict_does_not_depend_on_when_a_child_ends_or_garbage_is_collected(workplace):
    workplace.write(
        test_late_py="""
            import gc, os, warnings
            class Client:
                def __del__(self):
                    warnings.warn("unclosed client", ResourceWarning)
            def test_late():
                ended = os.popen("true")
                os.waitid(os.P_PID, ended._proc.pid, os.WEXITED | os.WNOWAIT)
                del ended
                os.popen("exec >&-; sleep 0.5").read()
                gc.disable()
                client = Client()
                client.cycle = client
        """
    )
    workplace.pytest("--crv-report=report.json")
    found = {(v["property"], v["place"].rpartition(":")[2]) for v in workplace.violations()}
    assert found == {
        ("ResourceClosed", "4"),
        *((name, line) for name in ("FileClosed", "SubprocessWaitedFor") for line in "69"),
    }


def test_a_leaked_transport_is_reported_and_where_it_was_made(workplace):
    workplace.write(
        test_transports_py="""
            import asyncio, socket, threading
            def test_ended():
                async def start():
                    await asyncio.create_subprocess_exec("sleep", "0.1", stdout=-1)  # reported
                asyncio.run(start())
                for thread in set(threading.enumerate()) - {threading.main_thread()}:
                    thread.join()
            def test_running():
                async def start():
                    await asyncio.create_subprocess_exec("sleep", "0.5")  # reported
                asyncio.run(start())
            def test_made_with_no_frame_of_the_project():
                with socket.create_server(("127.0.0.1", 0)) as server:
                    loop = asyncio.new_event_loop()
                    opening = loop.create_connection(asyncio.Protocol, *server.getsockname())
                    thread = threading.Thread(target=loop.run_until_complete, args=[opening])
                    thread.start(), thread.join(), loop.close()
        """
    )
    workplace.pytest("--crv-report=report.json")
    found = [v for v in workplace.violations() if v["property"] == "ResourceClosed"]
    children = {v.get("place") for v in found if "<_Unix" in v["message"]}
    assert children == set(workplace.marked("test_transports.py"))
    assert sum("<_Selector" in v["message"] for v in found) == 1
