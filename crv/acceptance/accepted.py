"""Applies a project's baseline and its marks to a report, in one way for every command."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crv.acceptance.baseline import Baseline, BaselineEntry
from crv.acceptance.sources import Sources
from crv.files.report import ReportDocument, ReportedViolation, placing_test
from crv.model import CrvError, Verdict
from crv.model.places import frame_place, parse_place
from crv.model.recording import BASELINE, MARKS
from crv.rank.alarms import Alarm, subject_of
from crv.rank.marks import FALSE_ALARM, Sites, load_marks


class Acceptance:
    """Holds what the project in the folder `root` has accepted. Raises CrvError for a bad file.

    `baseline` and `marks` are the files that the user named, if any. With `is_accepting`, the
    violations are added to the baseline.
    """

    def __init__(
        self, root: Path, baseline: Path | None, marks: Path | None, is_accepting: bool
    ) -> None:
        if baseline and not (is_accepting or baseline.exists()):
            raise CrvError("there is no such baseline; accept a run to make one", str(baseline))
        self._sources = Sources(root)
        self._baseline = Baseline(baseline or root / BASELINE, self._sources)
        self._marks_path = marks or root / MARKS
        self._marks = load_marks(self._marks_path) if marks or self._marks_path.exists() else []
        self._is_accepting = is_accepting
        self.paths = [str(self._baseline.path), str(self._marks_path)]
        self._counts = (0, 0)

    @property
    def summary(self) -> list[str]:
        """Return a phrase for each file that has taken violations out of the report."""
        verbs = ("accepted in", "marked false in")
        parts = zip(self._counts, verbs, self.paths, strict=True)
        return [f"{count:,} {verb} {os.path.relpath(path)}" for count, verb, path in parts if count]

    def apply(self, document: ReportDocument) -> None:
        """Take the accepted violations out of a report, and correct its status."""
        baseline, found = self._baseline, document["violations"]
        marked = self._marked(found)
        rest = [violation for violation in found if _alarm(violation) not in marked]
        if self._is_accepting:
            openers = (baseline.entry_at(v["property"], p) for v in rest for p in _openers(v))
            testless = map(baseline.entry_for_any_test, filter(placing_test, rest))
            baseline.accept(map(baseline.entry, rest), [*openers, *testless])
        accepted = self.in_baseline(rest, document.setdefault("warnings", []))
        document["violations"] = [v for v, is_in in zip(rest, accepted, strict=True) if not is_in]
        self._counts = (len(rest) - len(document["violations"]), len(found) - len(rest))
        if document["status"] == Verdict.VIOLATED.value and not document["violations"]:
            document["status"] = Verdict.SATISFIED.value

    def in_baseline(self, found: Sequence[ReportedViolation], warnings: list[str]) -> list[bool]:
        """Return whether the baseline accepts each violation, and add to `warnings`."""
        baseline = self._baseline
        accepted = baseline.entries | self._inherited(found, warnings)
        accepted |= self._accepted_in_any_test(found, warnings)
        return [bool(accepted) and baseline.entry(violation) in accepted for violation in found]

    def _marked(self, found: Sequence[ReportedViolation]) -> set[Alarm]:
        """Return the alarms that are marked as false, without their code."""
        false = [mark for mark in self._marks if mark.mark == FALSE_ALARM]
        if not false:
            return set()
        sites = Sites(map(self._sources.with_code, dict.fromkeys(map(_alarm, found))))
        marked = set[Alarm]()
        for mark in false:
            alarm = sites.find(mark)
            if not (mark.path or mark.subject):  # It names no test, so it is for all of them.
                alike = (v for v in found if v["property"] == mark.property and not v["binding"])
                marked.update(map(_alarm, filter(placing_test, alike)))
            # Some tests may not have run, so numbers alone cannot show that a line has moved.
            if alarm and (alarm.line == mark.line or mark.method or mark.lines.get(mark.line or 0)):
                marked.add(replace(alarm, code=""))
            elif mark.line:  # As for a baseline, a mark on an opening function is for one caller.
                callers = (
                    v
                    for v in found
                    if v["property"] == mark.property
                    and (mark.path, mark.line) in (parse_place(p)[:2] for p in _openers(v))
                )
                marked.update(list(map(_alarm, callers))[:1])
        return marked

    def _inherited(
        self, found: Sequence[ReportedViolation], warnings: list[str]
    ) -> set[BaselineEntry]:
        """Return the callers' entries for which the baseline has that of their opening function.

        Such an entry does not say which caller leaked, so it stands for one only: the first.
        """
        baseline, callers = self._baseline, dict[BaselineEntry, list[BaselineEntry]]()
        for violation in found if baseline.entries else ():
            for place in _openers(violation):
                if (opener := baseline.entry_at(violation["property"], place)) in baseline.entries:
                    callers.setdefault(opener, []).append(baseline.entry(violation))
        heirs = {key: own[0] for key, own in callers.items() if baseline.entries.isdisjoint(own)}
        warnings += [
            f"the baseline accepts a leak in {opener.function}, which only opens for its callers; "
            f"that is taken for the one in {heir.function or heir.file}, until you accept again"
            for opener, heir in heirs.items()
        ]
        return set(heirs.values())

    def _accepted_in_any_test(
        self, found: Sequence[ReportedViolation], warnings: list[str]
    ) -> set[BaselineEntry]:
        """Return the tests' entries for which the baseline has one that names no test."""
        baseline = self._baseline
        covered = {
            baseline.entry(violation)
            for violation in filter(placing_test, found)
            if baseline.entry_for_any_test(violation) in baseline.entries
        } - baseline.entries
        warnings += [
            f"the baseline accepts '{message}' in every test; accept again to name the tests"
            for message in sorted({entry.code for entry in covered})
        ]
        return covered


def _openers(violation: ReportedViolation) -> list[str]:
    """Return the places within the blamed one, in the functions that opened what it leaked."""
    places = list(map(frame_place, violation.get("stack", ())))
    place = violation.get("place", "")
    return places[: places.index(place)] if place in places else []


def _alarm(violation: ReportedViolation) -> Alarm:
    path, line, method = parse_place(violation.get("place", ""))
    subject = "" if path else subject_of(violation)
    return Alarm(violation["property"], path=path, line=line, method=method, subject=subject)
