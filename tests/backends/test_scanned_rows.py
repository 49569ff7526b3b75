"""`crv stats` and `crv convert` through the kernel, against the same in plain Python."""

import json
import os
from random import Random
from unittest import mock

import polars as pl
import pytest

import crv
import logs
from crv.checking.plan_session import PlanSession
from crv.checking.routes import Router
from crv.report.census_text import census_lines, matching_lines
from crv.trace.census import TraceCensus
from crv.trace.conversion import Spool, convert
from crv.trace.writers import OUTPUT_FORMATS

FILES = int(os.environ.get("CRV_FUZZ_FILES", 0)) // 200 or 2
SEED = int(os.environ.get("CRV_FUZZ_SEED", 0))
SPECIFICATION = "Event put(key, value) qea { Forall(k) accept skip(A) { put(k, _) -> Failure } }"


def random_logs(kind, folder):
    random = Random(f"{kind.__name__}{SEED}")
    for _ in range(FILES):
        log = kind(logs.Writer(random, 50, random.choice([0.002, 0.02, 0.1])))
        paths, options = logs.saved(log, folder)
        with (
            mock.patch("crv.checking.file_scanner.LINES_BEFORE_THREAD", random.choice([0, 100])),
            mock.patch("crv.checking.file_scanner.MOST_REMEMBERED", 3),
            mock.patch("crv.checking.file_scanner.MOST_EXACT_FIELD_SETS", 2),
            mock.patch("crv.trace.writers.ORDERING_SHAPES", 2),
        ):
            yield random, crv.read_trace(paths, skip_bad_lines=True, **options)


@pytest.mark.parametrize("kind", logs.KINDS)
def test_a_census_is_alike(kernel, tmp_path, kind):
    from crv.checking.scanned_census import ScannedCensus

    def lines(make, trace, router):
        census = make(router)
        try:
            census.read(trace)
        except crv.TraceError as error:
            yield error.message
        yield from census_lines(census)
        yield from matching_lines(census, routes, "P", "log") if router else ()

    def plain(router):
        return TraceCensus(router.match, router.alphabet) if router else TraceCensus()

    routes = crv.parse_spec(SPECIFICATION)._linked.routes
    for random, trace in random_logs(kind, tmp_path):
        has_spec = random.random() < 0.5
        with mock.patch("crv.trace.census.MOST_REMEMBERED", 20):
            expected = list(lines(plain, trace, has_spec and Router(routes)))
            assert list(lines(ScannedCensus, trace, has_spec and Router(routes))) == expected


@pytest.mark.parametrize("kind", logs.KINDS)
def test_a_conversion_is_alike(kernel, tmp_path, kind):
    from crv.checking.scanned_spool import ScannedSpool

    def outcome(trace, format, spool_type):
        try:
            result = convert(trace, (), str(path := tmp_path / "out"), format, None, spool_type)
        except crv.TraceError as error:
            return error.message, error.path, error.line
        return result, pl.read_parquet(path).rows() if format == "parquet" else path.read_bytes()

    for random, trace in random_logs(kind, tmp_path):
        format = random.choice(OUTPUT_FORMATS)
        assert outcome(trace, format, ScannedSpool) == outcome(trace, format, Spool)


@pytest.mark.parametrize("format", ["csv", "json", "xml", "parquet"])
def test_every_character_is_spelled_alike(kernel, tmp_path, write, format):
    from crv.checking.scanned_spool import ScannedSpool

    characters = [*"\t\n\r\xa0é\u200b\uff1d😀", *map(chr, range(32, 127))]
    values = [form.format(c) for c in characters for form in ("{0}1", "1{0}", "1{0}{0}1", "{0}")]
    source = write("".join(f"{json.dumps({'msg': 'e', 'v': v})}\n" for v in [*values, "x" * 300]))
    with mock.patch("crv.trace.conversion._confirm") as confirm:
        convert(crv.read_trace(source), (), str(tmp_path / "fast"), format, None, ScannedSpool)
    assert not confirm.called
    convert(crv.read_trace(source), (), str(tmp_path / "plain"), format, None, Spool)
    assert (tmp_path / "fast").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("format", ["csv", "jsonl", "xml"])
@pytest.mark.parametrize("is_table", [True, False])
def test_sparse_records_share_a_route(kernel, tmp_path, write, format, is_table):
    from crv.checking import scanned_spool

    random, keys = Random(SEED), [f"c{n}" for n in range(30)]
    records = [
        {"event": random.choice("ab"), **{k: f"{n},{k}" for k in random.sample(keys, n % 7)}}
        for n in range(500)
    ]
    text = "".join(json.dumps(record) + "\n" for record in records)
    source = write(pl.DataFrame(records).write_csv() if is_table else text)
    fast, plain = tmp_path / "fast", tmp_path / "plain"
    with (
        mock.patch("crv.checking.file_scanner.MOST_EXACT_FIELD_SETS", 5),
        mock.patch("crv.trace.writers.ORDERING_SHAPES", 5),
        mock.patch.object(scanned_spool, "as_row", wraps=scanned_spool.as_row) as read,
    ):
        spool = scanned_spool.ScannedSpool
        result = convert(crv.read_trace(source), (), str(fast), format, None, spool)
        assert result == convert(crv.read_trace(source), (), str(plain), format, None, Spool)
    assert fast.read_bytes() == plain.read_bytes()
    assert read.call_count < (600 if format == "xml" else 150)  # XML is read back by the reader.


def test_a_changed_value_is_no_copy(kernel, tmp_path, write):
    from crv.checking.scanned_spool import ScannedSpool

    text = "event,a,b\n" + "".join(f"e,{n},{n + 1}\n" for n in range(100))
    with open(tmp_path / "spool", "wb") as file:
        spool = ScannedSpool(file, True)
        spool.fill(crv.read_trace(write(text)), ())
    assert spool.is_copy(crv.read_trace(write(text)), ())
    for wrong in ("e,51,50\n", "f,50,51\n", "e,50,\n", ""):
        assert not spool.is_copy(crv.read_trace(write(text.replace("e,50,51\n", wrong))), ())


@pytest.mark.parametrize("late", ["7", "soon", ""])
def test_a_watched_clock_is_kept_while_rows_are_scanned(backend, write, monkeypatch, late):
    text = "Event at(time)\nqea { accept next(A) { at(t) if [ t != -1 ] -> A } }"
    rows = [f"at,{number // 3}" for number in range(300)]
    trace = write("\n".join(["event,time", *rows, f"at,{late}", "at,500", ""]), "t.csv")
    specification = crv.parse_spec(text, backend=backend)

    fed, feed = [], PlanSession._feed
    monkeypatch.setattr(PlanSession, "_feed", lambda *a: fed.append(1) or feed(*a))
    try:
        scanned = crv.check(specification, trace).warnings
    except crv.CrvError as error:
        scanned = str(error)
    assert len(fed) < 20
    if late == "7":
        assert scanned[0].startswith("line 302") and "after 99, in line 301" in scanned[0]
    else:
        assert ":302:" in scanned
