"""Ranks, trains or evaluates for `crv rank`. Only the last two import scikit-learn."""

import os
import sys
from argparse import Namespace
from itertools import compress
from pathlib import Path
from typing import cast

from crv.acceptance.accepted import Acceptance
from crv.acceptance.sources import Sources
from crv.checking.specification import read_sources
from crv.cli.record_check import recording_report
from crv.cli.recordings import is_recording, named_properties, recorded_properties
from crv.cli.streams import show, tell, warn
from crv.files.json_text import dump_json
from crv.files.report import ReportDocument, ReportedViolation
from crv.files.versioned import in_form
from crv.model import CrvError
from crv.model.recording import BASELINE
from crv.rank import ranking
from crv.rank.alarms import Alarm
from crv.rank.inputs import read_violations
from crv.rank.listing import AlarmListing
from crv.rank.marks import BUG, FALSE_ALARM, Judgement, Mark, Sites, amended, load_marks, save_marks
from crv.rank.model import BUNDLED, load_model, save_model
from crv.rank.severities import with_severities
from crv.report.rank import data as rank_data
from crv.report.rank import text as rank_text
from crv.report.violations.writing import report_problem, write_report

# Of each label: every training fold must hold both.
FEWEST_TO_EVALUATE = 3


def rank(options: Namespace, marks_file: Path) -> None:
    for path in options.report:
        _check_report(path, options, marks_file)
    model = load_model(options.model or BUNDLED)
    listing = _read(options, labelled=False)
    is_new = not os.path.exists(marks_file)
    if not options.sources and (options.bug or options.false_alarm or not is_new):
        listing.replace_alarms(list(map(Sources(Path()).with_code, listing.alarms)))
    sites = Sites(listing.alarms)
    marks = [] if is_new else load_marks(marks_file)
    changes = _changes(options, sites, marks)
    if is_new and options.marks and not changes:
        warn([CrvError("there are no marks here yet", str(marks_file))])
    marks = amended(marks, sites, changes)
    order = ranking.rank(listing.entries, model, marks)
    _note_accepted(order, listing, options.baseline)
    warn(ranking.unknown_severities(listing.alarms, model))
    if options.report:
        document = rank_data.ranking_document(listing, order)
        # Ranking accepts a partial report, and the report formats need a whole one.
        in_form(document, ReportDocument, str(options.violations[0]), "report")
        for path in options.report:
            write_report(str(path), cast(ReportDocument, document))
    if changes:  # Last, so that a refusal leaves them as they were.
        save_marks(marks, marks_file)
    _tell_of_marks(marks, sites, marks_file)
    if options.format in ("csv", "json"):
        render = rank_data.ranking_csv if options.format == "csv" else rank_data.ranking_json
        show(render(listing, order), "order", is_file=True)
    else:
        show(rank_text.ranking_terminal(order), "order", is_file=False)


def _note_accepted(
    order: list[ranking.Ranked], listing: AlarmListing, baseline: Path | None
) -> None:
    """Start the reasons of each reported violation that the baseline accepts by saying so."""
    found = [cast(ReportedViolation, entry.cells) for entry in listing.entries if entry.is_reported]
    if found and (baseline or os.path.exists(BASELINE)):
        answers = Acceptance(Path(), baseline, None, False).in_baseline(found, [])
        accepted = set(map(id, compress(found, answers)))
        for ranked in order:
            if id(ranked.entry.cells) in accepted:
                ranked.reasons.insert(0, f"accepted in {baseline or BASELINE}")


def _check_report(path: Path, options: Namespace, marks_file: Path) -> None:
    inputs = [
        *options.violations,
        options.model or BUNDLED,
        options.baseline or BASELINE,
        marks_file,
    ]
    problem = report_problem(str(path), map(str, inputs))
    if os.path.realpath(path) == os.path.realpath(marks_file):
        problem = "that would overwrite the marks"
    if problem:
        raise CrvError(f"--report {path}: {problem}")


def _changes(options: Namespace, sites: Sites, marks: list[Mark]) -> dict[Alarm, Judgement | None]:
    changes: dict[Alarm, Judgement | None] = {}
    asked = (options.bug, BUG), (options.false_alarm, FALSE_ALARM), (options.unmark, None)
    for names, judgement in asked:
        for name in names or ():
            alarm = sites.named(name) if judgement else sites.marked(marks).named(name, "mark")
            if changes.setdefault(alarm, judgement) != judgement:
                raise CrvError(f"'{name}' is given two different marks")
    return changes


def _tell_of_marks(marks: list[Mark], sites: Sites, path: Path) -> None:
    if not marks:
        return
    placed = [sites.find(mark) is not None for mark in marks]
    for mark, is_placed in zip(marks, placed, strict=True):
        if not is_placed and sites.has_site(mark):
            message = (
                f"the violation of {mark.property} that was marked at {mark.alarm().where} "
                f"has gone, or cannot be told from its neighbours; its key was {mark.alarm().key}"
            )
            tell([f"{path}: {message}"])
    elsewhere = f", {placed.count(False)} on no violation here" if not all(placed) else ""
    tell([f"{path}: {len(marks)} mark{'s' if len(marks) > 1 else ''}{elsewhere}"])


def train(options: Namespace) -> None:
    target: Path = options.train
    # A table would be lost to `crv rank a.csv --train b.csv`, meant the other way round.
    if os.path.isfile(target) and os.path.getsize(target):
        try:
            load_model(target)
        except CrvError:
            raise CrvError("this is not a model, so it is not overwritten", str(target)) from None
    alarms, labels = _labelled(options, fewest=1)

    from crv.rank import training

    trained = training.train(alarms, labels)
    save_model(trained.content, target)
    if trained.content.trees:
        basis = "properties and metrics"
    elif trained.tried_trees:
        basis = "properties alone, since the metrics did not help"
    else:
        basis = "properties alone, for lack of metrics"
    tell([f"{target}: {len(labels)} violations, {sum(labels)} bugs; it ranks by {basis}"])


def evaluate(options: Namespace) -> None:
    alarms, labels = _labelled(options, FEWEST_TO_EVALUATE)

    from crv.rank import evaluation

    def progress(done: int, total: int) -> None:
        print(f"\r\x1b[K{done} of {total} rankers", end="", file=sys.stderr, flush=True)

    is_watched = sys.stderr.isatty()
    try:
        result = evaluation.evaluate(
            alarms,
            labels,
            options.protocol or "method",
            options.repeats or 3,
            progress=progress if is_watched else None,
        )
    finally:
        if is_watched:
            print("\r\x1b[K", end="", file=sys.stderr)
    if options.format in ("csv", "json"):
        render = rank_data.evaluation_csv if options.format == "csv" else rank_data.evaluation_json
        show(render(result), "evaluation", is_file=True)
    else:
        show(rank_text.evaluation_terminal(result), "evaluation", is_file=False)


def _labelled(options: Namespace, fewest: int) -> tuple[list[Alarm], list[bool]]:
    entries = _read(options, labelled=True).entries
    alarms = [entry.alarm for entry in entries if entry.is_bug is not None]
    labels = [entry.is_bug for entry in entries if entry.is_bug is not None]
    bugs, others = labels.count(True), labels.count(False)
    if min(bugs, others) < fewest:
        raise CrvError(
            f"this needs bugs and false alarms, at least {fewest} of each, and the labels have "
            f"{bugs} and {others}; give a table with a column 'bug' of 1 and 0"
        )
    if len(labels) < len(entries):
        tell([f"{len(entries) - len(labels)} of {len(entries)} rows are left out: no label"])
    return alarms, labels


def _check(path: str, spec: str | None) -> str:
    """Check a recording, and return its JSON report."""
    own = named_properties(spec, [path]) if spec else recorded_properties(path, "give --spec")
    document = recording_report([own], path)
    if error := document.get("error"):
        raise CrvError(error["message"], error["file"] or path, error["line"])
    warn([CrvError(warning, path) for warning in document["warnings"]])
    return dump_json(document, indent=False)


def _read(options: Namespace, labelled: bool) -> AlarmListing:
    paths = options.violations
    reports = {path: _check(str(path), options.spec) for path in paths if is_recording(str(path))}
    listing = read_violations(paths, labelled, reports)
    if options.spec is not None and any(path not in reports for path in paths):
        listing.replace_alarms(with_severities(listing.alarms, read_sources(options.spec)))
    if options.sources:
        from crv.rank.sources import measure

        alarms, warnings = measure(listing.alarms, options.sources)
        listing.replace_alarms(alarms)
        listing.warnings += warnings
    warn(listing.warnings)
    return listing
