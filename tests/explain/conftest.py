import json
from pathlib import Path
from typing import NamedTuple

import pytest

from crv.cli.main import main


class Printed(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def crv(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as usage:
            status = usage.code
        return Printed(status, *capfd.readouterr())

    return run


@pytest.fixture
def reported(crv):
    """The violations in the JSON report of a check."""

    def run(*arguments):
        printed = crv("run", *arguments, "--report", "report.json")
        assert printed.status == 1, printed.err
        report = json.loads(Path("report.json").read_text())
        assert not [warning for warning in report["warnings"] if "witness" in warning]
        return report["violations"]

    return run


@pytest.fixture
def files(write):
    return write(
        """Event open(file), read(file, size), close(file)
        qea(Files) {
          Forall(f)
          accept next(Closed) { open(f) do [ total = 0 ] -> Open }
          next(Open) {
            read(f, size) if [ size > 0 and total + size <= 1000000 ] do [ total += size ] -> Open
            close(f) -> Closed
          }
        }""",
        "files.qea",
    ).name
