"""Manages a test run with `--crv`: starts the checks, merges workers' results, and reports."""

import argparse
import json
import os
import shlex
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from crv.model import CrvError, Verdict
from crv.model.recording import BASELINE, MARKS
from crv.monitors.live import importing
from crv.monitors.live.project import Project
from crv.pytest_plugin.checking import ProcessChecks
from crv.pytest_plugin.freezing import Freezer
from crv.pytest_plugin.tests import CurrentTestPlugin

if TYPE_CHECKING:
    from crv.acceptance.accepted import Acceptance
    from crv.files.report import ReportDocument

KEY = "crv"  # In what an xdist worker sends back.
LISTINGS = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")  # No test is due.


def begin(config: pytest.Config, options: argparse.Namespace) -> None:
    """Start the checks and register their hooks."""
    try:
        run = CheckedTestRun(config, options)
    except CrvError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(run, "crv-run")
    config.pluginmanager.register(run.tests, "crv-tests")


class CheckedTestRun:
    """Implements the pytest hooks of a checked test run."""

    def __init__(self, config: pytest.Config, options: argparse.Namespace) -> None:
        self._config = config
        self._options = options
        self._here = config.invocation_params.dir
        self._reports = [str(self._here / path) for path in options.crv_report]
        self._documents: list[ReportDocument] = []
        self._errors: list[CrvError] = []
        self._warnings: list[str] = []
        self._workers_tests = 0
        self._shortfall: str | None = None  # Why the run cannot be Satisfied.
        self._result: ReportDocument | None = None
        self._acceptance = self._load_acceptance()
        self._check_reports()
        # pytest may take the path after --crv-spec for a test's, and put its rootdir there.
        roots = [str(config.rootpath), str(self._here)]
        project = Project(roots, options.crv_include)
        self.checks = ProcessChecks(options.crv_spec, options.crv_ignore, project)
        config.add_cleanup(self.checks.close)
        self.checks.observer.start()
        if not any(importing.loaded_modules(self.checks.observer)):  # Its objects must stay mortal.
            freezer = Freezer()
            config.add_cleanup(freezer.stop)
            freezer.start()
        self.tests = CurrentTestPlugin(self.checks.observer)

    def pytest_report_header(self) -> str:
        count = len(self.checks.properties)
        return f"crv: {count} {'property' if count == 1 else 'properties'}"

    def pytest_collection_finish(self) -> None:
        """Stop early for a misspelt selector, now that most modules are imported."""
        errors = self.checks.observer.catalogue.errors
        if errors and not hasattr(self._config, "workerinput"):
            raise pytest.UsageError(*map(str, errors))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).pop(KEY, None):
            document, errors, tests = json.loads(sent)
            self._workers_tests += tests
            self._documents.append(document)
            self._errors += [CrvError(*parts) for parts in errors]
        elif not hasattr(node, "workeroutput"):
            self._warnings.append(
                f"the worker {node.gateway.id} crashed, and its findings are lost"
            )

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, None]:
        """Finish the checks, after the fixtures' teardown and before any summary."""
        yield
        option = self._config.option
        is_interrupted = session.exitstatus not in (0, 1, pytest.ExitCode.NO_TESTS_COLLECTED)
        is_listing = any(getattr(option, name, False) for name in LISTINGS)
        is_idle = is_listing or self._config.pluginmanager.has_plugin("dsession")
        document, errors = self.checks.finish(is_whole=not (is_interrupted or is_idle))
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            parts = [(error.message, error.path, error.line) for error in errors]
            output[KEY] = json.dumps([document, parts, self.tests.tests_run])
            return
        self._documents.append(document)
        self._errors += errors
        if not self.tests.tests_run + self._workers_tests:
            where = " in a watched process" * bool(getattr(option, "forked", False))
            self._shortfall = f"no test ran{where}, so nothing was checked"
        elif is_interrupted or self._warnings:
            self._shortfall = "the test run was cut short"
        result = self._result = self._conclude()
        if is_interrupted:
            return
        if self._errors:
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
        elif result["violations"]:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self._shortfall and not (session.exitstatus or is_listing):
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._result:
            return
        from crv.model.wording import counted, printable
        from crv.pytest_plugin.summary import summary_lines
        from crv.report.terminal import error_lines
        from crv.report.violations.coverage import event_counts

        violations, write = self._result["violations"], terminalreporter.write_line
        is_doubtful = bool(self._errors or self._shortfall)
        terminalreporter.section("crv", red=bool(violations or is_doubtful))
        for line, is_heading in summary_lines(violations, self._rerun):
            write(line, red=is_heading, bold=is_heading)
        for warning in self._result["warnings"]:
            write(printable(f"warning: {warning}"), yellow=True)
        for line in dict.fromkeys(line for error in self._errors for line in error_lines(error)):
            write(f"error: {line}", red=True)
        for line in event_counts(self._result.get("coverage", []), self._config.option.verbose > 0):
            write(line)
        total = counted(len(violations), "violation") if violations else "no violation"
        parts = [f"{total} in {counted(self._result['events'], 'call')}"]
        parts += self._acceptance.summary if self._acceptance else ()
        parts += [f"but {self._shortfall or 'the check is incomplete'}"] * is_doubtful
        write("; ".join(parts))
        if violations:  # Otherwise the last line would be green, and say only that all have passed.
            noun = "violation" if len(violations) == 1 else "violations"
            terminalreporter.stats[noun] = [_Counted()] * len(violations)

    def _load_acceptance(self) -> "Acceptance | None":
        """Read the baseline and the marks, if there are any, so that a bad file stops the run."""
        options, root = self._options, self._config.rootpath
        named = [path and self._here / path for path in (options.crv_baseline, options.crv_marks)]
        if not (
            options.crv_accept or any(named) or any((root / n).exists() for n in (BASELINE, MARKS))
        ):
            return None
        from crv.acceptance.accepted import Acceptance

        return Acceptance(root, named[0], named[1], options.crv_accept)

    def _check_reports(self) -> None:
        """Raise if a report's path is unusable, before any test has run."""
        for path in self._reports:
            from crv.report.violations.writing import report_problem

            inputs = [
                *self._options.crv_spec,
                *(self._acceptance.paths if self._acceptance else ()),
            ]
            if problem := report_problem(path, inputs):
                raise CrvError(f"--crv-report {path}: {problem}")

    def _conclude(self) -> "ReportDocument":
        """Merge the results of all processes, leave out what is accepted, and write the reports."""
        from crv.files.report import ReportedError, merged

        result = merged(self._documents)
        result["violations"].sort(key=_order)  # The same, however workers shared the tests.
        result["warnings"] += [*self._warnings, *self._untested(result)]
        try:
            if self._acceptance:
                self._acceptance.apply(result)
        except CrvError as error:
            self._errors.append(error)
        causes = list(self._errors)
        if self._shortfall and not result["violations"]:
            causes.append(CrvError(self._shortfall))
        for cause in causes[:1]:
            result["status"] = Verdict.GAVE_UP.value
            result["error"] = ReportedError(
                message=cause.message, file=cause.path, line=cause.line, column=cause.column
            )
        for path in self._reports:
            from crv.report.violations.writing import write_report

            try:
                write_report(path, result)
            except CrvError as error:
                self._errors.append(error)
        return result

    def _untested(self, result: "ReportDocument") -> list[str]:
        """Return a warning for each of the user's properties that nothing has put to the test."""
        excused = self.checks.bundled | {
            violation["property"] for violation in result["violations"]
        }
        return [
            f"{one['property']} was never put to the test: {one.get('untested_because')}"
            for one in result.get("coverage", ())
            if not (one["tested"] or one["property"] in excused or self._shortfall)
        ]

    def _rerun(self, test: str) -> str:
        """Return the shell command that runs one test again with the same checks."""
        options, words = self._options, ["pytest", "--crv"]
        words += [f"--crv-spec={path}" for path in options.crv_spec]
        words += [f"--crv-ignore={name}" for name in options.crv_ignore]
        words += [f"--crv-include={name}" for name in options.crv_include]
        if not test:
            return shlex.join([*words, *(self._config.option.file_or_dir or ())])
        file, colons, name = test.partition("::")
        path = os.path.relpath(self._config.rootpath / file, self._here)
        return shlex.join([*words, path + colons + name])


class _Counted:
    """Stands in for a test report, so that pytest's last line counts a violation."""

    count_towards_summary = True


def _order(violation: Any) -> tuple[str, int, str, list[str]]:
    file, _, line = violation.get("place", "").rpartition(":")
    return file, int(line or 0), violation["property"], violation.get("tests", [])
