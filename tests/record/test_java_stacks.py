"""The stacks and owners in a Java recording, as the check reads them. No JVM runs here."""

import gzip
import json
from pathlib import Path

import pytest

from crv import load_spec
from crv.acceptance.accepted import Acceptance
from crv.checking.specification import parse_sources, read_sources
from crv.cli.record_check import recording_report
from crv.cli.recordings import named_properties
from crv.languages.mop.language import mop_specs
from crv.model.recording import STACK_MISSING, STACK_SAMPLED
from crv.record.suspects import suspect_after

OPEN, ONE, TWO = "A.open(A.java:2)", "A.one(A.java:5)", "A.two(A.java:8)"
EARLIER_LEAKED = "631010952208"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_recording(name, *processes, digest=None, columns="@stack,stream,resource"):
    digest = digest or load_spec(name)._linked.routes.dialects[0].digest
    head = f"event,@place,@test,@thread,@message,{columns}\n"
    head += f"@begin,,,,1\n{name}.@start,,,,{digest}\n"
    Path("made").mkdir(exist_ok=True)
    for number, rows in enumerate(processes, 1):
        text = head + "".join(f"{row}\n" for row in rows) + "@end\n"
        Path(f"made/{number}.csv.gz").write_bytes(gzip.compress(text.encode()))


def checked(command, name):
    said = command("run", name, "made", "--all", "--report", "report.json")
    return said.err, json.loads(Path("report.json").read_text())["violations"]


def leak(resource, caller):
    return [
        f"ResourceLeaked.own,{OPEN},,t,,{OPEN} < {caller},,{resource}",
        f"@owner,{caller},,,{resource}",
    ]


def test_a_stack_is_exact_or_says_that_it_is_a_sample_or_missing(command):
    def misuse(stream, test, stack):
        return [
            f"UseAfterClose.close,{TWO},{test},t,,,{stream}",
            f"UseAfterClose.use,{OPEN},{test},t,,{stack},{stream}",
        ]

    odd = 'A.works in, say, "May"(A.kt:3)'
    quoted = '"' + f"{OPEN} < {odd}".replace('"', '""') + '"'
    first = misuse("a", "T.x", f"{OPEN} < {ONE}")
    second = [*misuse("b", "T.y", quoted), *misuse("c", "T.y", ""), *misuse("d", "T.z", "")]
    write_recording("UseAfterClose", first, second)
    printed, violations = checked(command, "UseAfterClose")
    assert [(v.get("stack"), v.get("stack_note")) for v in violations] == [
        ([OPEN, ONE], None),
        ([OPEN, odd], None),
        ([OPEN, odd], STACK_SAMPLED),
        (None, STACK_MISSING),
    ]
    assert f"  stack:   {OPEN} < {ONE}\n" in printed


def test_a_long_stack_is_cut_but_reaches_the_owner(command):
    frames = [f"A.f(A.java:{line})" for line in range(1, 21)]
    own = [f"ResourceLeaked.own,{frames[0]},,t,,{' < '.join(frames)},,{name}" for name in "ab"]
    rows = [*own, f"@owner,{frames[11]},,,b", "ResourceLeaked.exitWithResource,,,t"]
    write_recording("ResourceLeaked", rows)
    _, violations = checked(command, "ResourceLeaked")
    assert [(v["place"], v["stack"]) for v in violations] == [
        (frames[0], frames[:8]),
        (frames[11], frames[:12]),
    ]


def test_a_recording_from_before_stacks_is_checked_as_it_was(command):
    rows = [
        f"ResourceLeaked.own,{OPEN},,t,,r",
        f"ResourceLeaked.passOn,{ONE},,t,,r",
        f"ResourceLeaked.own,{ONE},,t,,r/1",
        "ResourceLeaked.exitWithResource,,,t",
    ]
    write_recording("ResourceLeaked", rows, digest=EARLIER_LEAKED, columns="resource")
    printed, (violation,) = checked(command, "Java")
    assert violation["place"] == ONE
    assert "stack" not in printed
    assert "the recording was made without ChangedDuringIteration, " in printed


def left_after_accepting(*callers, is_accepting=False):
    """Returns the places that remain when each caller leaks what `A.open` gave it."""
    rows = [row for number, caller in enumerate(callers) for row in leak(f"r{number}", caller)]
    write_recording("ResourceLeaked", [*rows, "ResourceLeaked.exitWithResource,,,t"])
    document = recording_report([named_properties("ResourceLeaked", ["made"])], "made")
    Acceptance(Path(), None, None, is_accepting).apply(document)
    return [violation["place"] for violation in document["violations"]]


def test_accepting_one_callers_leak_does_not_hide_the_next():
    assert left_after_accepting(ONE, is_accepting=True) == []
    assert left_after_accepting(ONE, TWO) == [TWO]


def test_an_entry_for_the_opener_stands_for_one_caller():
    entry = {"file": "A.java", "function": "open", "property": "ResourceLeaked", "code": ""}
    baseline = {"format": "crv-baseline", "version": 1, "accepted": [entry]}
    Path("crv-baseline.json").write_text(json.dumps(baseline))
    assert left_after_accepting(ONE, TWO) == [TWO]


def test_a_mark_on_the_opener_stands_for_one_caller(command):
    rows = [f"ResourceLeaked.own,{OPEN},,t,,,,r", "ResourceLeaked.exitWithResource,,,t"]
    write_recording("ResourceLeaked", rows)
    assert command("rank", "made", "--false-alarm", "A.java:2").status == 0
    assert left_after_accepting(ONE, TWO) == [TWO]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ChangedDuringIteration", {"use": {"change"}}),
        ("NextWithoutHasNext", {"next": {"next"}}),
        ("ReadBeforeFlush", {"takeContents": {"buffer"}}),
        ("ThreadRunDirectly", {}),
    ],
)
def test_stacks_are_for_the_events_that_can_be_blamed(name, expected):
    (spec,) = mop_specs(parse_sources(read_sources(name)))
    assert suspect_after(spec) == expected
