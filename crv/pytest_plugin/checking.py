"""Checks one process of a test run."""

import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crv.model import CrvError, Report, Verdict, Violation
from crv.model.coverage import Coverage
from crv.model.recording import PYTHON, check_ignored
from crv.monitors.live.observer import Observer
from crv.monitors.live.project import Project
from crv.monitors.loading import load_monitors

if TYPE_CHECKING:
    from crv.files.report import ReportDocument
    from crv.model.diagram import Diagram
    from crv.record.python.event_mapping import EventMapping


class ProcessChecks:
    """Runs monitors as the tests run, and records QEA events to check at the end."""

    def __init__(self, paths: Sequence[str], ignored: Sequence[str], project: Project) -> None:
        definitions, self._mappings = load_monitors(PYTHON), list["EventMapping"]()
        if paths:
            from crv.record.python.agent import load_specifications

            definitions, self._mappings = load_specifications([PYTHON, *paths])
        names = [d.name for d in definitions] + [p for b in self._mappings for p in b.properties]
        check_ignored(ignored, [PYTHON, *names], "--crv-ignore")
        self.bundled = {definition.name for definition in definitions if definition.is_bundled}
        self._ignored = {*ignored, *(self.bundled if PYTHON in ignored else ())}
        self.properties = [name for name in names if name not in self._ignored]
        self._project = project
        self._recorder = None
        if self._mappings:
            from crv.record.python.recorder import Recorder

            self._folder = tempfile.TemporaryDirectory(prefix="crv-")
            self._recorder = Recorder(self._folder.name, (), self._mappings)
        chosen = [d for d in definitions if d.name not in self._ignored]
        self.observer = Observer(
            chosen, project, self._recorder.listeners if self._recorder else ()
        )

    def finish(self, is_whole: bool) -> tuple["ReportDocument", list[CrvError]]:
        """Stop watching, and return this process's report and errors.

        `is_whole` is false if the run was cut short or ran no tests itself. Nothing is then owed.
        """
        observer = self.observer
        if is_whole:
            observer.stop()
        else:
            observer.abandon()
        from crv.files.report import report_document

        errors, violations = observer.errors, list(observer.dispatcher.violations)
        automata: dict[str, Diagram] = {}
        coverage = observer.coverage
        if self._recorder:
            self._recorder.end((), ())
            errors += self._recorder.errors()
        if is_whole and not errors:
            for mapping in self._mappings:
                try:
                    found, diagrams, covered = self._check_recording(mapping)
                except CrvError as error:
                    errors.append(error)
                else:
                    violations += found
                    automata |= diagrams
                    coverage += (one for one in covered if one["property"] not in self._ignored)
        verdict = Verdict.VIOLATED if violations else Verdict.SATISFIED
        events, warnings = observer.dispatcher.calls, tuple(observer.warnings)
        report = Report(verdict, events, tuple(violations), warnings, coverage=tuple(coverage))
        return report_document(report, automata=automata), errors

    def close(self) -> None:
        self.observer.abandon()
        if self._recorder:
            self._folder.cleanup()

    def _check_recording(
        self, mapping: "EventMapping"
    ) -> tuple[list[Violation], dict[str, "Diagram"], Sequence[Coverage]]:
        """Return a QEA file's violations in the project's code, their automata, and coverage."""
        from crv.checking.plan_session import PlanSession
        from crv.checking.specification import LinkedSpec
        from crv.explain.explainer import explain
        from crv.trace import Trace

        specification, trace = LinkedSpec([mapping.source], None, True), Trace(self._folder.name)
        session = PlanSession(specification, exhaustive=True)
        session.read(trace)
        report = session.finish(allow_unmatched=True)
        in_libraries = self._project.foreign_places()
        violations = [
            violation
            for violation in explain(session, trace, report.violations)
            if violation.place not in in_libraries and violation.property not in self._ignored
        ]
        for violation in violations:  # The recording is about to be deleted.
            violation.file = violation.line = None
            if violation.witness:
                for step in violation.witness["steps"]:
                    step.pop("file", None)
                    step.pop("line", None)
        return violations, specification.diagrams({v.property for v in violations}), report.coverage
