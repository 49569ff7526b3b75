"""Each kind of log, read with the scanner and without. scripts/sanitize.py runs this for longer."""

import gc
import json
import os
import re
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product
from random import Random
from unittest import mock

import pytest

import crv
import logs
from crv.checking.file_scanner import FileScanner
from crv.checking.plan_session import PlanSession
from crv.model.layouts import Record
from crv.trace.mapped_syntax import _ordering_patterns
from sessions import plainly, start

FILES = int(os.environ.get("CRV_FUZZ_FILES", 0)) // 50 or 8
SEED = int(os.environ.get("CRV_FUZZ_SEED", 0))
# With `exhaustive`, a violation shows the values, the number and the line of each event.
SPECIFICATIONS = {
    "every put": """Event put(key, value)
        qea { Forall(key, value) accept skip(A) { put(key, value) -> Failure } }""",
    "a late put": """Event put(key, value)
        qea { Let n = 0 accept skip(A) {
          put(key, value) if [ n >= 12 ] -> Failure else do [ n += 1 ] -> A } }""",
    "any event and its time": """Event put(key, value = "none")
        stage { Let t = 0 skip(A) { put(key, value) do [ t = @time; emit seen(t, value) ] -> A
          * if [ @event != "put" ] do [ t = @time; emit seen(t, 0) ] -> A } }
        qea { Forall(t, v) accept skip(A) { seen(t, v) -> Failure } }""",
}


@pytest.fixture(autouse=True)
def short_arrays(monkeypatch):
    monkeypatch.setattr("crv.trace.formats.nested_json.MOST_UNFIT_ITEMS", 3)


@pytest.fixture(scope="module")
def specifications(kernel):
    return {name: crv.parse_spec(text, backend=kernel) for name, text in SPECIFICATIONS.items()}


def outcome(specification, is_exhaustive, read, paths, options):
    session = start(specification, None, is_exhaustive)
    trace = crv.read_trace(paths, **options)
    try:
        read(session, trace)
        report = session.finish()
        is_read_ahead = len(paths) > 1 or "sort" in options or "max_delay" in options
        if is_read_ahead and "ended early" in "".join(report.warnings):
            # There may be further bad lines ahead, and events that shared the last one's line.
            report.warnings = re.sub(r"event \d+: ", "", report.warnings[0])
            return report, None
        return report, [reading.facts for reading in trace.readings]
    except crv.CrvError as error:
        return error.message, error.path, error.line


@pytest.mark.parametrize("kind", logs.KINDS)
def test_a_log_reads_alike(specifications, tmp_path, kind):
    random, verdicts = Random(f"{kind.__name__}{SEED}"), 0
    for number in range(FILES):
        oddness = random.choice([0, 0.003, 0.02, 0.1]) if number else 0
        log = kind(logs.Writer(random, random.choice([20, 60]), oddness))
        if number and random.random() < 0.2:
            log.texts[0] = bytes(logs.mutated(random, log.texts[0].encode()))
        paths, options = logs.saved(log, tmp_path)
        options["skip_bad_lines"] = random.random() < 0.6 or None
        name = random.choice(list(specifications)) if number else "every put"
        check = specifications[name], name != "a late put"
        with (
            mock.patch("crv.trace.blocks.BLOCK_BYTES", random.choice([200, 1000, 1 << 16])),
            mock.patch("crv.checking.file_scanner.LINES_BEFORE_THREAD", random.choice([0, 100])),
            mock.patch("crv.checking.file_scanner.MOST_REMEMBERED", 3),
            mock.patch("crv.checking.file_scanner.KEPT_PATHS", random.choice([0, 10, 64])),
            mock.patch("crv.trace.clock.sorting.HELD_BYTES", random.choice([1, 9000, 1 << 25])),
            mock.patch("crv.trace.matching.MOST_REMEMBERED", 3),
        ):
            expected = outcome(*check, plainly, paths, options)
            assert outcome(*check, PlanSession.read, paths, options) == expected, (name, log)
        verdicts += isinstance(expected[0], crv.Report)
    assert verdicts


@pytest.mark.parametrize("kind", logs.KINDS)
def test_a_clean_log_is_left_to_the_scanner(specifications, tmp_path, kind):
    paths, options = logs.saved(kind(logs.Writer(Random(0), 600, 0)), tmp_path)
    with (
        mock.patch.object(
            PlanSession, "_feed", autospec=True, side_effect=PlanSession._feed
        ) as fed,
        mock.patch("crv.checking.file_scanner.MOST_REMEMBERED", 3),
    ):
        report, _ = outcome(specifications["every put"], True, PlanSession.read, paths, options)
    assert len(report.violations) > 50
    assert fed.call_count < 40


def unscanned(specification, path, **options):
    """Checks a file with the scanner and without. Returns the first of those sessions."""
    session = start(specification, None, True)
    session.read(crv.read_trace(path, **options))
    plain = start(specification, None, True)
    plainly(plain, crv.read_trace(path, **options))
    assert session.finish() == plain.finish()
    return session


LISTS = """Event put(key, tags), get(key)
    stage { Let n = 0 skip(A) { put(key, tags) do [ n = size(tags); emit seen(key, n) ] -> A
      get(key) do [ emit seen(key, "got") ] -> A } }
    qea { Forall(key, n) accept skip(A) { seen(key, n) -> Failure } }"""


@pytest.mark.parametrize("options", [{}, {"time_field": "ts"}, {"sort": True}])
def test_events_beside_lists_read_alike(kernel, write, options):
    random, specification = Random(SEED), crv.parse_spec(LISTS, backend=kernel)
    usual = [{}, {"tags": []}, {"tags": ["a"]}, {"tags": ["a", "b", "c"]}, {"TAGS.0": "a"}]
    odd = [{"tags": '["a"]'}, {"tags": [{"a": 1}]}, {"tags": {"a": 1}}, {"tags": None}]
    for number in range(FILES):
        w = logs.Writer(random, 0, random.choice([0, 0.02]) if number else 0)
        records = (
            {"msg": name, "ts": n, "key": n, **w.by_ids(), **w.choose(usual, odd)}
            for n, name in enumerate(random.choices(["put", "get", "other"], k=80))
        )
        check, paths = (specification, True), [write(w.objects(records))]
        with mock.patch("crv.checking.file_scanner.KEPT_PATHS", random.choice([0, 64])):
            expected = outcome(*check, plainly, paths, options)
            assert outcome(*check, PlanSession.read, paths, options) == expected
        assert number or len(expected[0].violations) > 40


def test_events_without_a_list_are_left_to_the_scanner(kernel, write):
    records = [{"msg": "get", "key": n} for n in range(200)]
    records += [{"msg": "put", "key": 1, "tags": ["a", "b"]}, {"msg": "put", "key": 2}] * 3
    path = write("".join(json.dumps(record) + "\n" for record in records))
    session = unscanned(crv.parse_spec(LISTS, backend=kernel), path)
    assert [v.binding["n"] for v in session.finish().violations] == ["got"] * 200 + ["2", "0"]
    assert session.unscanned < 10


def test_paths_that_nothing_reads_need_no_cells(specifications, write):
    records = (
        {"msg": "put", "key": n, "by": {f"u{n}.{k}": [k] for k in range(9)}, "value": 1, f"h{n}": 1}
        for n in range(600)
    )
    path = write("".join(json.dumps(record) + "\n" for record in records))
    assert unscanned(specifications["every put"], path).unscanned < 10
    report = crv.check(specifications["a late put"], path)
    assert report.violations[0].trigger.fields[-3:] == ("by.u12.8.0", "value", "h12")


def test_a_field_that_comes_after_many_paths_is_read(specifications, write):
    records = [{"msg": "put", "ts": 1, "key": 1, f"h{n}": 1} for n in range(1200)]
    records += [{**records[0], key: key} for key in ("VALUE", "\uff56alue", " value")]
    path = write("".join(json.dumps(record) + "\n" for record in records))
    assert len(unscanned(specifications["any event and its time"], path).finish().violations) == 4


@pytest.mark.parametrize(
    ("learnt", "keyed"),
    [
        ('{"x": 1, "put": {"a": 1}, EVENT, "y": 1}', '{"put": {"a": 1}, EVENT, "y": 1}'),
        ('{EVENT, "y": 1, "put": {"a": 1}}', '{EVENT, "put": {"a": 1}, "y": 1}'),
        ('{EVENT, "y": 1}', "{EVENT}"),
    ],
)
def test_a_record_that_starts_with_objects_may_be_keyed_by_names(kernel, write, learnt, keyed):
    text = """Event put(key) qea { Forall(key) accept skip(A) { put(key) -> Failure } }"""
    event = '"e": {{"event": "put", "key": {}}}'
    lines = enumerate([learnt] * 3 + [keyed, learnt])
    path = write("".join(line.replace("EVENT", event.format(n)) + "\n" for n, line in lines))
    check, reading = (crv.parse_spec(text, backend=kernel), True), {"fields": {"key": "e.key"}}
    expected = outcome(*check, plainly, [path], reading)
    assert outcome(*check, PlanSession.read, [path], reading) == expected
    assert [violation.line for violation in expected[0].violations][:3] == [1, 2, 3]
    assert 4 not in [violation.line for violation in expected[0].violations]


@pytest.mark.parametrize("options", [{"sort": True}, {"max_delay": 400}])
def test_held_events_keep_their_order_over_many_blocks(specifications, write, options):
    random, names = Random(SEED), ["put"] + ["other"] * 30
    rows = (f"{random.choice(names)},{n // 9 + random.randrange(400)},{n},1" for n in range(20_000))
    path = write("\n".join(["event,time,key,value", *rows]))
    assert unscanned(specifications["every put"], path, **options).unscanned < 20


@pytest.mark.parametrize("options", [{"sort": True}, {"max_delay": 100}])
@pytest.mark.parametrize(("time", "is_checked"), [(30, False), (0, True)])
def test_only_the_checked_events_bring_warnings(specifications, write, options, time, is_checked):
    rows = ["PUT,30,k,1"] * 3 + [f"put,{n},k,1" for n in range(1, 20)] + [f"PUT,{time},k,1"]
    check = specifications["a late put"], False
    paths = [write("\n".join(["event,time,key,value", *rows, ""]))]
    scanned = outcome(*check, PlanSession.read, paths, options)
    assert scanned == outcome(*check, plainly, paths, options)
    assert ("--exact-names" in "".join(scanned[0].warnings)) == is_checked


@pytest.mark.parametrize("delay", [0, 2])
def test_lines_after_a_verdict_are_counted_if_they_are_read(specifications, write, delay):
    paths = [write("".join(f"{n} put k {n}\nnoise\n" for n in range(300)))]
    options = {"patterns": [r"put=^(?P<time>\d+) put (?P<key>k) (?P<value>.+)"], "max_delay": delay}
    check = specifications["a late put"], False
    with mock.patch("crv.trace.blocks.BLOCK_BYTES", 200):
        scanned = outcome(*check, PlanSession.read, paths, options)
        assert scanned == outcome(*check, plainly, paths, options)
    assert scanned[1][0]["lines that match no pattern"].startswith("300;")


@pytest.mark.parametrize(
    ("line", "options", "cause"),
    [
        ('put,1,"5" disk', {}, "a cell's quote does not close at its end, as in line 9"),
        ('{"msg": "put", "key": 1, "value": 2, "ts": 1, "ts": 2}', {}, "an object has a key twice"),
        ('{"msg": "put", "key": 1, "value": 2, "a": "\\u0000"}', {}, "half a surrogate pair"),
        ("a a 1", {"patterns": [r"put=(?P<key>a) (?P=key) (?P<value>1)"]}, "only Python's"),
        ("a\xa0 1", {"patterns": [r"put=(?P<key>a). (?P<value>1)"]}, "an unusual blank"),
    ],
)
def test_the_cause_of_slow_reading_is_named(specifications, write, line, options, cause):
    path = write("event,key,value\n" * line.startswith("put") + f"{line}\n" * 8)
    assert cause in unscanned(specifications["every put"], path, **options).slow_cause


@pytest.mark.parametrize("has_records", [False, True])
def test_coloured_lines_are_left_to_the_scanner(specifications, write, has_records):
    random = Random(SEED)
    codes = ["", "", "\x1b[0m", "\x1b[1;32m", "\x1b[K", "\x1b[m\x1b[0m"]
    lines = [
        "".join(piece + random.choice(codes) for piece in ["", "INFO ", "p", f"ut é{n} ", "7", " "])
        for n in range(600)
    ]
    lines[100:100] = ["\x1b[0m", "INFO put a \x1b[3", "INFO put b \x1b\x1b[0m[0m1", "INFO \x1b"]
    options = {"patterns": [r"put=put (?P<key>\S+) (?P<value>.+)"]}
    options |= {"record_patterns": [r"^(?P<level>\w+) (?P<message>.*)"]} if has_records else {}
    check, paths = (specifications["every put"], True), [write("\n".join(lines))]
    with mock.patch.object(
        PlanSession, "_feed", autospec=True, side_effect=PlanSession._feed
    ) as fed:
        scanned = outcome(*check, PlanSession.read, paths, options)
    assert scanned == outcome(*check, plainly, paths, options)
    assert len(scanned[0].violations) == 602
    assert fed.call_count < 10


@pytest.mark.parametrize("format", ["%Y/%m/%d %T", "%d/%b/%Y:%T", "%b %d %Y %I:%M:%S %p"])
def test_a_deadline_reads_a_clock_with_no_format_in_the_kernel(kernel, write, format):
    text = """Event put(key) qea { Forall(key)
        accept skip(A) { put(key) -> B } accept skip(B) { put(key) -> B  after 7s -> Failure } }"""
    times = (datetime(2025, 3, 1, 23, 30) + timedelta(seconds=7 * n + n // 590) for n in range(600))
    rows = "".join(f"put,{time:{format}},k\n" for time in times)
    check, paths = (crv.parse_spec(text, backend=kernel), True), [write(f"event,time,key\n{rows}")]
    with mock.patch("crv.model.times._seconds", wraps=crv.model.times._seconds) as read:
        scanned = outcome(*check, PlanSession.read, paths, {})
    assert scanned == outcome(*check, plainly, paths, {})
    assert [violation.line for violation in scanned[0].violations] == [592]
    assert read.call_count < 50


def test_logfmt_keys_that_begin_alike_are_told_apart(specifications, write):
    random, specification = Random(SEED), specifications["every put"]
    keys = ["k", "key", "keys", "valu", "value", *("value_of_this_long"[:n] for n in range(7, 18))]
    keys += ["value_of_that", "value_of_this_li"]
    tails = ["", "=", "=a", "=b=c", '="a b"', "=é", "=" + "long" * 9]
    lines = []
    for _ in range(50 * FILES):
        chosen = dict.fromkeys([*random.sample(keys, 2), "key", "value"])
        pairs = [key + random.choice(tails) for key in random.sample([*chosen], len(chosen))]
        lines += [" ".join(["msg=put", *pairs]) + "\n"] * random.randint(1, 3)
    arguments = [write("".join(lines))], {"mapping": "logfmt", "skip_bad_lines": True}
    expected = outcome(specification, True, plainly, *arguments)
    assert outcome(specification, True, PlanSession.read, *arguments) == expected
    assert len(expected[0].violations) > 20


def bare_rows(random):
    """Return CSV with no blank or quote, whose times repeat, and whose names nearly do."""
    names = ["put", "put", "put", "", "pu", "put_into_this_one", "put_into_that_one"]
    names += [f"other{number}" for number in range(random.choice([0, 300]))]
    width, time = random.choice([0, 3, 57, 58, 59, 70]), random.choice([0, 99999990, 1467000000000])
    rows = [["event", "time", "key", "value", *(f"c{number}" for number in range(width))]]
    for _ in range(400):
        time += random.choices([0, 1, -1], [300, 99, random.choice([0, 0.3])])[0]
        digits = str(random.randrange(10 ** random.randint(1, 19))).zfill(random.randint(1, 3))
        number = random.choice(["", "", "-"]) + digits + random.choice(["", "", "", ".5"])
        value = random.choice([number] * 20 + ["-", "--1", "1-", "x" * 40, "12345678x"])
        name = random.choice(names if random.random() < 0.5 else names[:1])
        rows.append([name, str(time), random.choice("ab"), value, *[""] * width])
    return "".join(",".join(row) + "\n" for row in rows)


def test_bare_rows_read_alike(kernel, specifications, write):
    numbers = """Event put(key, value)
        stage { skip(A) { put(key, value) if [ value startswith "x" or value endswith "x"
            or value endswith "-" or value startswith "--" ] -> A
          else do [ emit seen(value + 0) ] -> A } }
        qea { Forall(v) accept skip(A) { seen(v) -> Failure } }"""
    sums = """Event put(key, value)
        qea { Forall(key) accept skip(A) { put(key, value) if [ value + 0 = 0.25 ] -> Failure } }"""
    own = [crv.parse_spec(text, backend=kernel) for text in (numbers, sums)]
    random, verdicts = Random(SEED), 0
    for _ in range(FILES):
        paths, options = [write(bare_rows(random))], {"skip_bad_lines": True}
        for specification in [*own, *specifications.values()]:
            expected = outcome(specification, True, plainly, paths, options)
            assert outcome(specification, True, PlanSession.read, paths, options) == expected
            verdicts += isinstance(expected[0], crv.Report)
    assert verdicts > FILES


@pytest.mark.parametrize("bound", ["0", "0.05", "9", "99.9", "0500", "450.250", "1."])
def test_patterns_order_numerals_as_their_values_do(bound):
    patterns = [re.compile(pattern.source) for pattern in _ordering_patterns(bound)]
    numerals = [
        "".join(letters) for size in range(4) for letters in product("-.01459", repeat=size)
    ]
    numerals += [bound + more for more in ("", "0", "01")] + ["450.25", "450.2", "450.3", "99.91"]
    for numeral in numerals:
        taker = next((n for n, pattern in enumerate(patterns) if pattern.search(numeral)), None)
        if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", numeral):
            assert taker == 1 - Decimal(numeral).compare(Decimal(bound)), numeral
        else:
            assert taker == (3 if re.fullmatch(r"-?\.[0-9]+", numeral) else None), numeral


def test_no_sample_is_kept_of_a_record_that_is_not_searched(specifications, write):
    """A sparse table has a shape for each set of filled cells, and a sample is large."""
    samples = []

    def count_samples(_):
        gc.collect()
        samples.append(sum(isinstance(one, Record) for one in gc.get_objects()))

    rows = "".join(f"put,{number},1{',' * number}\n" for number in range(50))
    with mock.patch.object(FileScanner, "hand_over_counts", count_samples):
        count_samples(None)
        crv.check(specifications["every put"], write(rows), exhaustive=True)
    assert samples[-1] - samples[0] < 5


def test_shapes_that_never_recur_are_seldom_learnt(specifications, write):
    rows = "".join(f"put,{number},1{',' * number}\n" for number in range(400))
    with (
        mock.patch("crv.checking.file_scanner.MOST_EAGER_SHAPES", 10),
        mock.patch.object(
            FileScanner, "_route", autospec=True, side_effect=FileScanner._route
        ) as routed,
    ):
        report = crv.check(specifications["every put"], write(rows), exhaustive=True)
    assert len(report.violations) == 400
    assert 10 < routed.call_count < 120
