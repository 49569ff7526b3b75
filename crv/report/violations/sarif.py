"""Converts a report to SARIF 2.1.0, within the requirements and limits of GitHub."""

import gzip
import hashlib
import re
from collections import Counter
from typing import Any

from crv import __version__
from crv.files.json_text import dump_json
from crv.files.report import (
    ReportDocument,
    ReportedViolation,
    assignments_text,
    by_place,
    placing_test,
    tests_of,
)
from crv.model import Verdict
from crv.model.places import frame_place, parse_place
from crv.model.witness import Step
from crv.model.wording import printable
from crv.report.violations.repository import Repository
from crv.report.violations.text import guard_text, step_outcome

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
LEVELS = {"warning": "warning", "suggestion": "note"}
GRAVEST_FIRST = ("error", "warning", "note")
# GitHub refuses a file past the first two limits, and shows no more than the last two.
MOST_RESULTS = 25_000
LARGEST_GZIPPED_BYTES = 10_000_000
MOST_FLOW_STEPS = 1000
LONGEST_DESCRIPTION = 1000
HELP = (
    "Each result is one place at which {} is violated. Its code flow, if it has one, lists the "
    "events that led there. To accept a violation in a test run, add it to crv's baseline."
)

Object = dict[str, Any]
Group = list[ReportedViolation]


def sarif_text(document: ReportDocument, indent: bool) -> str:
    """Return the SARIF log of a report, with as many of its results as GitHub would take."""
    groups, repository = by_place(document["violations"]), Repository()
    most = min(len(groups), MOST_RESULTS)
    while True:
        text = dump_json(_log(document, groups, most, repository), indent=indent)
        if len(content := text.encode()) <= LARGEST_GZIPPED_BYTES or not most:
            return text
        if (size := len(gzip.compress(content, 1))) <= LARGEST_GZIPPED_BYTES:
            return text
        most = int(0.9 * most * LARGEST_GZIPPED_BYTES / size)


def _log(
    document: ReportDocument, groups: list[Group], most: int, repository: Repository
) -> Object:
    """Return a log with the `most` gravest results, in the order of the report."""
    ranked = sorted(range(len(groups)), key=lambda n: GRAVEST_FIRST.index(_level(groups[n][0])))
    kept = [groups[number] for number in sorted(ranked[:most])]
    levels = {group[0]["property"]: _level(group[0]) for group in kept}
    warnings = list(document.get("warnings", ()))
    if left_out := len(groups) - len(kept):
        warnings.append(
            f"{left_out:,} of {len(groups):,} results are left out, since GitHub would refuse a "
            "larger file; a JSON report has them all"
        )
    notices: list[Object] = [{"level": "warning", "message": _message(w)} for w in warnings]
    if error := document.get("error"):
        places = _in_file(error["file"], error["line"], repository)
        notices.append(
            {"level": "error", "message": _message(error["message"]), "locations": places}
        )
    has_verdict = document["status"] in (Verdict.SATISFIED.value, Verdict.VIOLATED.value)
    rules = [_rule(name, level) for name, level in levels.items()]
    run: Object = {
        "tool": {"driver": {"name": "crv", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": has_verdict, "toolExecutionNotifications": notices}
        ],
        "properties": {"status": document["status"], "events": document["events"]},
    }
    if has_verdict:  # An empty list would say that nothing was found, and close every alert.
        indexes = {name: index for index, name in enumerate(levels)}
        run["results"] = [_result(group, document, indexes, repository) for group in kept]
        _add_fingerprints(run["results"], kept, repository)
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _level(violation: ReportedViolation) -> str:
    return LEVELS.get(violation.get("severity", ""), "error")


def _rule(name: str, level: str) -> Object:
    shown = name[: LONGEST_DESCRIPTION // 4]
    return {
        "id": name,
        "shortDescription": _message(f"{shown} is violated"),
        "fullDescription": _message(f"The checked events violate the property {shown}."),
        "help": _message(HELP.format(shown)),
        "defaultConfiguration": {"level": level},
    }


def _result(
    group: Group, document: ReportDocument, indexes: dict[str, int], repository: Repository
) -> Object:
    first, trace = group[0], document.get("trace")
    name, witness = first["property"], first.get("witness")
    steps = witness["steps"][-MOST_FLOW_STEPS:] if witness else []
    last = steps[-1] if steps and first["event"] is None else first
    automaton = document.get("automata", {}).get(name)
    declared = _in_file(automaton["file"], automaton["line"], repository) if automaton else []
    declared = [one for one in declared if not _uri(one).startswith("file:")]
    # GitHub refuses a result that is in no file, as one from standard input would be.
    location, *_ = (
        _in_program(first.get("place"), repository)
        or _in_test(placing_test(first), repository)
        or _in_file(last.get("file") or trace, last.get("line"), repository)
        or declared
        or [_location("unknown", None)]
    )
    result: Object = {
        "ruleId": name,
        "ruleIndex": indexes[name],
        "level": _level(first),
        "message": _message(" ".join(_sentences(group))),
        "locations": [location],
        "occurrenceCount": sum(violation.get("count", 1) for violation in group),
        "properties": {"event": first["event"], "binding": first["binding"]},
    }
    if tests := tests_of(group):
        result["properties"]["tests"] = tests
    if steps:
        # A program's recording is not in the repository.
        source = None if "place" in first else trace or last.get("file")
        flow = [{"location": _step(step, source, location, repository)} for step in steps]
        result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
    if stack := first.get("stack"):
        frames = [
            {"location": {"message": _message(frame), **place}}
            for frame in stack
            for place in _in_program(frame_place(frame), repository)
        ]
        note = {"message": _message(first["stack_note"])} if first.get("stack_note") else {}
        result["stacks"] = [{"frames": frames, **note}]
        if len(frames) > 1:  # GitHub ignores stacks, but shows code flows.
            calls = {"threadFlows": [{"locations": frames[::-1]}], **note}
            result.setdefault("codeFlows", []).append(calls)
    if declared:
        result["relatedLocations"] = [declared[0] | {"message": _message("the property")}]
    if "probability" in first:
        result["rank"] = round(100 * min(max(first["probability"], 0), 1), 1)
    if all(violation.get("mark") == "false-alarm" for violation in group):
        result["suppressions"] = [{"kind": "external", "justification": "marked as a false alarm"}]
    return result


def _add_fingerprints(results: list[Object], groups: list[Group], repository: Repository) -> None:
    """Give each result a fingerprint that stays the same when its line moves.

    Results that would share one are numbered from the top of their file.
    """

    def line(pair: tuple[Object, Group]) -> int:
        number: int = pair[0]["locations"][0]["physicalLocation"]["region"]["startLine"]
        return number

    seen = Counter[str]()
    for result, (first, *_) in sorted(zip(results, groups, strict=True), key=line):
        if place := first.get("place"):
            method = re.sub(r"\$\d+", "", parse_place(place).method)  # A lambda's number changes.
            facts = [method, "".join((repository.line(place) or "").split())]
        else:
            facts = [assignments_text(first["binding"]), *filter(None, [placing_test(first)])]
        identity = ascii([first["property"], _uri(result["locations"][0]), *facts])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        seen[digest] += 1
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:{seen[digest]}"}


def _sentences(group: list[ReportedViolation]) -> list[str]:
    first = group[0]
    text = f"{first['property']} is violated"
    text += f" {len(group):,} times here, first" if len(group) > 1 and first["event"] else ""
    text += f" at event {first['event']}" if first["event"] else ""
    text += f" for {assignments_text(first['binding'])}" if first["binding"] else ""
    parts = [first["message"]] if "message" in first else []
    if witness := first.get("witness"):
        guards = witness["steps"][-1].get("guards", []) if witness["steps"] else []
        parts += [witness["reason"], *map(guard_text, guards)]
        parts += [f"expected {', '.join(witness['expected'])}"] if witness.get("expected") else []
    # A monitor's reason is a whole sentence, and the other parts are clauses.
    whole = [part for part in parts if part[:1].isupper() and part.endswith(".")]
    clauses = "; ".join(part for part in parts if part not in whole)
    sentences = [f"{text}: {clauses}." if clauses else f"{text}.", *whole]
    if reasons := first.get("reasons"):
        sentences.append(f"Ranked by: {'; '.join(reasons)}.")
    return sentences


def _step(step: Step, trace: str | None, otherwise: Object, repository: Repository) -> Object:
    """Return a step's location: in the program, or else in the trace, or else `otherwise`."""
    gap = f"(after {step['omitted']:,} more) " if step.get("omitted") else ""
    places = _in_program(step.get("place"), repository)
    if trace and not places:
        places = _in_file(step.get("file") or trace, step.get("line"), repository)
    message = _message(f"{gap}{step['text']} {step_outcome(step)}".rstrip())
    return {"message": message, **(places[0] if places else otherwise)}


def _in_program(place: str | None, repository: Repository) -> list[Object]:
    """Return the location of a place in the program's source, or none if it names no file."""
    path, line, _ = parse_place(place or "")
    if not path or path.startswith("<"):
        return []
    logical = {"logicalLocations": [{"fullyQualifiedName": place}]}
    return [_location(repository.source_uri(path), line) | logical]


def _in_test(test: str, repository: Repository) -> list[Object]:
    """Return the location of a pytest test's definition, or none for any other name."""
    path, _, name = test.partition("::")
    if not path.endswith(".py"):
        return []
    line = repository.definition_line(path, name.replace("::", "."))
    logical = {"logicalLocations": [{"fullyQualifiedName": test}]}
    return [_location(repository.source_uri(path), line) | logical]


def _in_file(file: str | None, line: int | None, repository: Repository) -> list[Object]:
    if not file or file.startswith("<"):  # As `<stdin>`, which is no file.
        return []
    return [_location(repository.uri(file), line)]


def _location(uri: str, line: int | None) -> Object:
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    return {"physicalLocation": physical}


def _uri(location: Object) -> str:
    uri: str = location["physicalLocation"]["artifactLocation"]["uri"]
    return uri


def _message(text: str) -> Object:
    """Return a SARIF message, escaping what would be read as a placeholder or a link."""
    text = printable(text).replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}
