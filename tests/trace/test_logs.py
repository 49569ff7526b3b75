"""Application logs: JSON Lines and CSV with the name anywhere, text, and MonPoly's format."""

import json

import pytest

import crv
import doors
from doors import CLEAN, EVENTS, gist


def records(events, key, **others):
    return "".join(
        json.dumps({**others, key: name, **fields}, ensure_ascii=False) + "\n"
        for name, fields in events
    )


def table(events, key):
    rows = (f"{n},{f.get('badge', '')},{name},{f['door']}\n" for n, (name, f) in enumerate(events))
    return f"ts,badge,{key},door\n" + "".join(rows)


TEXT = """2025-03-01 09:00:00,120 INFO  door d1 opened with badge 007
2025-03-01 09:00:01,000 DEBUG polling
2025-03-01 09:00:02,000 WARN  knock at d1
  Traceback (most recent call last):
2025-03-01 09:00:03,000 \x1b[32mINFO\x1b[0m  door \x1b[1md1\x1b[0m closed\r
2025-03-01 09:00:04,000 INFO  door d1 closed
"""
PATTERNS = [
    r"unlock=door (?P<door>\w+) opened with badge (?<badge>\d+)",
    r"lock=door (\w+) closed$",
    r"WARN +(?P<event>\w+) at (?P<door>\w+)",
]
LOGS = {
    "msg": (records(EVENTS, "msg", level="info"), {}),
    "action": (records(EVENTS, "action", type="audit"), {}),
    "event beside name": (records(EVENTS, "event", name="Ann"), {}),
    "odd key": (records(EVENTS, "what"), {}),
    "stated key": (records(EVENTS, "what", name="app"), {"event_field": "What"}),
    "object first": (records(EVENTS, "msg", context={"host": "h", "tags": [1, 2]}), {}),
    "nested name": (
        "".join(json.dumps({"event": {"action": name}, **f}) for name, f in EVENTS),
        {"event_field": "event.action"},
    ),
    "nested fields": (
        "".join(json.dumps({"msg": name, "at": [f]}) for name, f in EVENTS),
        {"fields": {"door": "at/0/door", "badge": "at.0.badge"}},
    ),
    "name among the fields": (
        "".join(json.dumps({"ts": 1, "fields": {"message": name, **f}}) for name, f in EVENTS),
        {},
    ),
    "csv": (table(EVENTS, "action"), {}),
    "stated column": ("Report\n" + table(EVENTS, "what"), {"event_field": "what"}),
    "text": (TEXT, {"patterns": PATTERNS}),
    "monpoly": ('# doors\n@1 unlock (d1,"007")\n knock(\n d1);\n@1 lock(d1) (d1) # twice', {}),
    "monpoly in full": (
        '>get_pos<\n@1 unlock( # a "note\n r"d1", 007 # (b)\n) knock("#")\n@2 lock(d1)(r"d1")',
        {},
    ),
}


@pytest.mark.parametrize("form", LOGS)
def test_a_log_gives_the_violation_of_the_clean_file(check, form):
    text, options = LOGS[form]
    report = check(text, **options)
    assert (gist(report), report.warnings) == (CLEAN, ())


def test_the_flags(run, write):
    assert run(write(TEXT), *(f"--pattern={pattern}" for pattern in PATTERNS)) == CLEAN
    assert run(write(table(EVENTS, "what")), "--event-field", "what") == CLEAN


def test_names_in_a_less_likely_field_get_a_warning(check):
    report = check(records([("started", {}), *EVENTS], "msg", name="app"))
    assert gist(report) == (5, [(5, {"door": "d1"})])
    assert report.warnings[0].startswith("took the event names from 'msg', not 'name'")


@pytest.mark.parametrize("form", [records, table])
def test_records_without_the_stated_field_are_counted_and_passed_over(check, form):
    text = form([("", {"door": "d1"})] * 3 + EVENTS, "action").replace('"action": "", ', "", 1)
    report = check(text.replace("\n", "\n\n"), event_field="action")
    assert gist(report) == (7, [(7, {"door": "d1"})])
    assert report.warnings == ("passed over the records that have no event name",)
    with pytest.raises(crv.TraceError, match="--event-field"):
        check(text)


@pytest.mark.parametrize("form", [records, table])
@pytest.mark.parametrize("options", [{}, {"event_field": "action"}], ids=["inferred", "stated"])
def test_a_name_in_another_field_stays_on_the_fast_path(kernel, write, fed, form, options):
    events, (count, violations) = doors.long(3000)
    if options:
        events[2:2] = [("", {"door": "d1"})] * 1000
        count, violations = count + 1000, [(count + 1000, violations[0][1])]
    trace = crv.read_trace(write(form(events, "action")), **options)
    report = crv.check(crv.parse_spec(doors.SPECIFICATION, backend=kernel), trace)
    assert gist(report) == (count, violations)
    assert fed.call_count < 50


def test_escapes_in_a_field_that_is_not_read_stay_on_the_fast_path(spec, write, fed):
    events, expected = doors.long(1000)
    text = records(events, "msg", note='say "é"\n\x01\\')
    assert gist(crv.check(spec, write(text))) == expected
    assert fed.call_count < 20
    lines = text.splitlines(keepends=True)
    for wrong in (r"\u000g", r"\x", "\t"):
        broken = [*lines[:50], lines[50].replace(r"\u0001", wrong), *lines[51:]]
        with pytest.raises(crv.TraceError, match=":51: bad JSON"):
            crv.check(spec, write("".join(broken)))


def test_the_fast_path_resumes_after_a_stretch_that_it_cannot_take(spec, write, fed):
    events, expected = doors.long(2000)
    lines = records(events, "msg").splitlines(keepends=True)
    nul = r'{"raw": "\u0000", '
    odd = [line.replace("{", nul, 1).replace("é", r"\u00e9") for line in lines[:300]]
    assert gist(crv.check(spec, write("".join(odd + lines[300:])))) == expected
    assert 250 < fed.call_count < 400


@pytest.mark.parametrize(
    ("text", "options", "line", "cause"),
    [
        ("id,what,door\n1,lock,d1\n", {}, None, "Column 2 has 'lock'"),
        ('{"name": "run", "all": [{"name": "lock"}]}', {}, None, "--event-path picks"),
        (records(EVENTS, "what", name="app"), {}, None, "try --event-field 'what'"),
        (records(EVENTS, "msg"), {"event_field": "mgs"}, None, "the trace has '.unnamed.'"),
        ('{"what": "boot", "at": 1}', {}, 1, "--event-field may be one of 'what', 'at'"),
        ('{"events": [{"name": "lock"}]}', {}, 1, "--event-path says where"),
        (TEXT, {}, None, "For a text log, give --pattern"),
        (TEXT, {"patterns": ["lock=shut (.*)"]}, None, "no line matches a pattern; here is line 1"),
        (TEXT, {"patterns": ["door (.*)"]}, None, "needs NAME= before it, or a group 'event'"),
        (TEXT, {"patterns": ["lock=door (.*"]}, None, "is no regular expression"),
        (TEXT, {"patterns": [r"lock=closed(?P<door>\d)?"]}, 5, "no value for 'door'"),
        ("@1 unlock(d1)", {}, 1, "lacks a value"),
        ("@5 knock()\n@4 lock(d1)", {}, 2, "out of order: @4 comes after @5"),
        ("@1 knock()\n@2 lock(d1", {}, 2, "cut off"),
        ("@1 knock(a b)\n@2 lock(d1)", {}, 1, "cannot read '.a b.'"),
        ("@1 knock(a\n@2 lock(d1)", {}, 1, "cannot read"),
        ("@1 knock();\nlock(d1)", {}, 2, "expected @"),
    ],
    ids=range(17),
)
def test_a_log_that_would_be_misread_is_refused(check, text, options, line, cause):
    with pytest.raises(crv.TraceError, match=cause) as raised:
        check(text, **options)
    assert raised.value.line == line


def test_a_pattern_or_a_field_that_finds_nothing_gets_a_warning(check, write):
    mapping = write('fields.gate = "portal"', "mapping.toml")
    report = check(TEXT, patterns=[PATTERNS[0], "lock=shut (.*)"], mapping=mapping)
    assert report.warnings == (
        "no line matches the pattern 'lock=shut (.*)'",
        "no event has the field 'portal', which was to be 'gate'",
    )


def test_monpolys_events_in_order_with_their_lines(write):
    log = '@0\n@10 p(1, "a, (b)\n#") ("\\"")\n  tick q()\n> save_state <\n@10.5 p (x-1.2)'
    assert [(e.name, e.values, e.line) for e in crv.read_trace(write(log))] == [
        ("p", ("1", "a, (b)\n#", "10"), 2),
        ("p", ('"', "10"), 3),
        ("tick", ("10",), 4),
        ("q", ("10",), 4),
        ("p", ("x-1.2", "10.5"), 6),
    ]


DEADLINE = """qea(Deadline) { Forall(job)
  accept skip(Idle) { start(job, time) do [ since = time ] -> Busy }
  accept skip(Busy) { end(job, time) if [ time - since > 60 ] -> Failure else -> Idle } }"""


@pytest.mark.parametrize(
    "text",
    [
        "@100 start(a)(b)\n@160 end(a)\n@161 end(b)",
        "@1 start(a, 100)(b, 100) end(a, 160) end(b, 161)",
        "event,time,job\nstart,2024-02-28T23:59:30Z,a\nstart,2024-02-29 00:59:30+01:00,b\n"
        'end,2024-02-29T00:00:30Z,a\nend,"2024-02-29 00:00:30,001",b\n',
        "".join(
            json.dumps({"name": name, "time": time, "fields": {"job": job}})
            for name, job, time in [
                ("start", "a", 0),
                ("start", "b", 0),
                ("end", "a", 60),
                ("end", "b", 61),
            ]
        ),
    ],
    ids=["stamps", "own times", "iso", "beside the fields"],
)
def test_a_guard_reads_the_time(backend, write, text):
    report = crv.check(crv.parse_spec(DEADLINE, backend=backend), write(text))
    assert gist(report) == (4, [(4, {"job": "b"})])
