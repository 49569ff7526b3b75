"""Logs as servers write them, beside mawk, DuckDB and the same events as plain CSV.

Each check asks whether every job that starts also ends, within an hour.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from speeds import CRV, CRV_RUN, SATISFIED, Bench
from speeds.reading import JOBS, LIVE_JOBS, START, records
from timing import Entrant, heading, race, row

DECLARED_JOBS = f"Event start(job, time), end(job, time)\n{JOBS}"
WIDE_COLUMNS = 100
SPARSE_COLUMNS = 40  # A row fills about a fifth of them.
AWK = """
{start} {{ since[{job}] = {time}; next }}
{end} {{
  job = {job}
  if (job in since) {{ if ({time} - since[job] > 3600) late++; delete since[job] }}
}}
END {{ for (job in since) late++; print late ? "STATUS: Violated" : "STATUS: Satisfied" }}
"""
SQL = """
import sys, duckdb
query = '''
with lines as (select line from read_csv($1, columns = {'line': 'text'}, delim = '\\x01',
                                         quote = '', header = false, auto_detect = false)),
parts as (select regexp_extract(line, $2, ['time', 'one', 'two']) as part from lines),
events as (select strptime(part.time, $3) as time, part.%s as job, part.%s = $4 as starts
           from parts where part.time != ''),
pairs as (select starts, time, lead(time) over (partition by job order by time, starts desc) as next
          from events)
select count(*) from pairs where starts and (next is null or next - time > interval 1 hour)
''' % tuple(sys.argv[5:])
database = duckdb.connect()
database.execute("set enable_progress_bar = false")
(late,) = database.execute(query, sys.argv[1:5]).fetchone()
print("STATUS:", "Violated" if late else "Satisfied")
"""


class Entry(NamedTuple):
    """One line of a log. Half of them are no event, and have free text for a name."""

    moment: datetime
    name: str
    job: str
    number: int


class TextLog(NamedTuple):
    """Says how one kind of text log is written, and how each tool is asked about it."""

    line: Callable[[Entry], str]
    options: list[str]
    awk: dict[str, str]  # The gaps of AWK.
    sql: list[str]  # A regular expression, a time format, a start's text, and two groups' order.


def entries(count: int) -> Iterator[Entry]:
    random = Random(0)
    for name, job, time in records(count // 2, str):
        moment = START + timedelta(milliseconds=20 * int(time))
        yield Entry(moment, name, job, random.randrange(10 ** random.randint(1, 6)))
        yield Entry(moment, f"served item {random.randrange(10**6)} from the cache", "", 0)


def message(entry: Entry) -> str:
    if entry.name == "start":
        return f"job {entry.job} started by user u{entry.number} on queue default"
    return f"job {entry.job} finished after {entry.number} steps" if entry.job else entry.name


def iso(entry: Entry) -> str:
    return f"{entry.moment:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"


def request(entry: Entry) -> str:
    path = f"POST /jobs/{entry.job}/{entry.name}" if entry.job else "GET /static/app.js?v=12"
    return (
        f"10.0.{entry.number % 256}.7 - - [{entry.moment:%d/%b/%Y:%H:%M:%S} +0000] "
        f'"{path} HTTP/1.1" 200 {entry.number} '
        '"https://example.com/jobs" "Mozilla/5.0 (X11; Linux x86_64)"'
    )


def clock(field: str, day: str, hour: int) -> str:
    """Return awk for the seconds in a stamp, whose hour starts at this place of the field."""
    parts = (f"substr({field}, {hour + 3 * n}, 2) * {60 ** (2 - n)}" for n in range(3))
    return f"({day} * 86400 + {' + '.join(parts)})"


MESSAGE_AWK = {"start": "/ job [^ ]+ started/", "end": "/ job [^ ]+ finished/"}
MESSAGE_SQL = r"job (\S+) (started|finished)"
ISO_FORMAT = "%Y-%m-%dT%H:%M:%S.%gZ"
TEXT_LOGS = {
    "an application's log, by two patterns": TextLog(
        lambda entry: f"{iso(entry)} INFO [worker-{entry.number % 8}] {message(entry)}",
        [
            r"--pattern=start=^(?P<time>\S+) .* job (?P<job>\S+) started",
            r"--pattern=end=^(?P<time>\S+) .* job (?P<job>\S+) finished",
        ],
        {**MESSAGE_AWK, "job": "$5", "time": clock("$1", "substr($1, 9, 2)", 12)},
        [rf"^(\S+) .* {MESSAGE_SQL}", ISO_FORMAT, "started", "one", "two"],
    ),
    "syslog, by its mapping and two patterns": TextLog(
        lambda entry: f"{entry.moment:%b %e %H:%M:%S} host runner[812]: {message(entry)}",
        [
            "--mapping=syslog",
            "--year=2025",
            r"--pattern=start=job (?P<job>\S+) started",
            r"--pattern=end=job (?P<job>\S+) finished",
        ],
        {**MESSAGE_AWK, "job": "$7", "time": clock("$3", "$2", 1)},
        [rf"^(.{{15}}) .* {MESSAGE_SQL}", "%b %d %H:%M:%S", "started", "one", "two"],
    ),
    "an access log, by its mapping and a pattern": TextLog(
        request,
        [
            "--mapping=access",
            "--pattern-field=path",
            r"--pattern=^/jobs/(?P<job>\w+)/(?P<event>\w+)",
        ],
        {
            "start": r"/ \/jobs\/[^ ]+\/start /",
            "end": r"/ \/jobs\/[^ ]+\/end /",
            "job": 'substr($7, 7, index(substr($7, 7), "/"))',
            "time": clock("$4", "substr($4, 2, 2)", 14),
        },
        [r"\[(\S+) .* /jobs/(\w+)/(\w+)", "%d/%b/%Y:%H:%M:%S", "start", "one", "two"],
    ),
    "logfmt, by its mapping": TextLog(
        lambda entry: (
            f"time={iso(entry)} level=info "
            + (f"msg={entry.name} job={entry.job}" if entry.job else f'msg="{entry.name}"')
            + f" worker={entry.number % 8} bytes={entry.number}"
        ),
        ["--mapping=logfmt"],
        {
            "start": "/ msg=start /",
            "end": "/ msg=end /",
            "job": "$4",
            "time": clock("$1", "substr($1, 14, 2)", 17),
        },
        [r"^time=(\S+) .* msg=(start|end) job=(\S+)", ISO_FORMAT, "start", "two", "one"],
    ),
}


def text(bench: Bench) -> None:
    """Text logs, against a script for mawk and a query for DuckDB that ask the same."""
    count, specification = bench.events // 5, bench.saved("declared.qea", lambda: [DECLARED_JOBS])
    heading("Log", "crv s", "mawk s", "DuckDB s", "Time ratio to mawk", "To DuckDB")
    for number, (name, log) in enumerate(TEXT_LOGS.items()):
        trace = bench.saved(f"text-{number}-{count}.log", lambda: map(log.line, entries(count)))  # noqa: B023
        ours, awk, sql = race(
            bench.rounds,
            Entrant([CRV_RUN, specification, trace, *log.options], SATISFIED),
            Entrant(["mawk", AWK.format(**log.awk), trace], SATISFIED),
            Entrant([sys.executable, "-c", SQL, trace, *log.sql], SATISFIED),
        )
        ratios = (ours.seconds / other.seconds for other in (awk, sql))
        row(name, ours.seconds, awk.seconds, sql.seconds, *ratios)


def json_record(entry: Entry) -> str:
    record: dict[str, object] = {"time": iso(entry), "level": "info", "msg": entry.name}
    record |= {"job": entry.job} if entry.job else {"msg": f'{entry.name} "é"\n'}
    optional = entry.number or int(entry.name.split()[2] if not entry.job else 0)
    return json.dumps(record | {f"k{k}": k for k in range(10) if optional >> k & 1})


def traces(bench: Bench) -> dict[str, Path]:
    count = bench.events // 5

    def saved(name: str, header: str | None, lines: Callable[[], Iterable[str]]) -> Path:
        return bench.saved(f"{count}-{name}", lambda: _after(header, lines()))

    def rows(template: str) -> Callable[[], Iterator[str]]:
        return lambda: (template.format(*record) for record in records(count, str))

    def half(which: int) -> Callable[[], Iterator[str]]:
        return lambda: (text for n, text in enumerate(rows("{},{},{}")()) if n % 2 == which)

    def free_rows() -> Iterator[str]:
        return (f"{one.name},{one.job},{iso(one)}" for one in entries(count))

    def wide_rows() -> Iterator[str]:
        spare = ",".join(str(column % 7 * 131 or "") for column in range(WIDE_COLUMNS - 3))
        length = max(count // 10, 2 * LIVE_JOBS)
        return (f"{name},{spare},{job},{time}" for name, job, time in records(length, str))

    def few() -> Iterator[tuple[str, str, str]]:
        return records(max(count // 4, 2 * LIVE_JOBS), str)

    def keyed_objects() -> Iterator[str]:
        for name, job, time in few():
            requests = {f"req-{time}": {"status": 200, "tries": [1, 2]}}
            yield json.dumps({"event": name, "job": job, "time": int(time), "requests": requests})

    def stack_rows() -> Iterator[str]:
        stack = '"Error: ""a"", or b\r\n\tat Main.run(Main.java:7)\r\n\tat Main.main(Main.java:3)"'
        return (f"{name},{job},{time},{stack}\r" for name, job, time in few())

    def late_rows(events: Iterable[tuple[str, str, str]]) -> Iterator[str]:
        random = Random(0)
        return (f"{n},{job},{int(t) + random.randrange(50)}" for n, job, t in events)

    def sparse_rows() -> Iterator[str]:
        random = Random(0)
        for record in few():
            cells = random.choices(["", "", "", "", "17"], k=SPARSE_COLUMNS)
            yield ",".join([*record, *cells])

    header = "event,job,time"
    sparse_header = ",".join([header, *(f"c{n}" for n in range(SPARSE_COLUMNS))])
    wide_header = ",".join(["event", *(f"c{n}" for n in range(WIDE_COLUMNS - 3)), "job", "time"])
    return {
        "plain": saved("plain.csv", header, rows("{},{},{}")),
        "monpoly": saved("monpoly.log", None, rows("@{2} {0}({1})")),
        "even": saved("even.csv", header, half(0)),
        "odd": saved("odd.csv", header, half(1)),
        "free": saved("free.csv", header, free_rows),
        "json": saved("free.jsonl", None, lambda: map(json_record, entries(count))),
        "wide": saved("wide.csv", wide_header, wide_rows),
        "keyed": saved("keyed.jsonl", None, keyed_objects),
        "stacks": saved("stacks.csv", f"{header},stack\r", stack_rows),
        "late": saved("late.csv", header, lambda: late_rows(records(count, str))),
        "few late": saved("few-late.csv", header, lambda: late_rows(few())),
        "few": saved("few.csv", header, lambda: map(",".join, few())),
        "sparse": saved("sparse.csv", sparse_header, sparse_rows),
    }


def _after(header: str | None, lines: Iterable[str]) -> Iterator[str]:
    yield from [header] if header else []
    yield from lines


def inputs(bench: Bench) -> None:
    """Other inputs, against the same events as CSV, and against plain CSV's bytes per second."""
    files, command = traces(bench), [CRV_RUN, bench.saved("declared.qea", lambda: [DECLARED_JOBS])]
    checks: dict[str, tuple[list[str | Path], str]] = {
        "plain CSV": ([files["plain"]], "plain CSV"),
        "one CSV file with --time-field": ([files["plain"], "--time-field=time"], "plain CSV"),
        "two CSV files, merged by time": ([files["even"], files["odd"]], "plain CSV"),
        "a MonPoly log": ([files["monpoly"]], "plain CSV"),
        "CSV with free-text names": ([files["free"]], "CSV with free-text names"),
        "JSON Lines with free text, escapes and optional keys": (
            [files["json"]],
            "CSV with free-text names",
        ),
        f"CSV of {WIDE_COLUMNS} columns": ([files["wide"]], f"CSV of {WIDE_COLUMNS} columns"),
        "CSV with --max-delay": ([files["late"], "--max-delay=50"], "plain CSV"),
        "a quarter of the plain CSV": ([files["few"]], "a quarter of the plain CSV"),
        "that with --sort": ([files["few late"], "--sort"], "a quarter of the plain CSV"),
        "that with a stack trace in each row": ([files["stacks"]], "a quarter of the plain CSV"),
        "that as JSON Lines keyed by ids": ([files["keyed"]], "a quarter of the plain CSV"),
    }
    entrants = (Entrant([*command, *more], SATISFIED) for more, _ in checks.values())
    seconds = {n: c.seconds for n, c in zip(checks, race(bench.rounds, *entrants), strict=True)}
    sizes = {
        n: sum(p.stat().st_size for p in c[0] if isinstance(p, Path)) for n, c in checks.items()
    }
    heading(
        "Input", "crv s", "Time ratio to the same events as CSV", "Bytes a second, to plain CSV"
    )
    for name, (_, base) in checks.items():
        speed = sizes[name] / seconds[name] / (sizes["plain CSV"] / seconds["plain CSV"])
        row(name, seconds[name], seconds[name] / seconds[base], speed)


def commands(bench: Bench) -> None:
    """`crv stats` and `crv convert`, against a check of the same file."""
    files, specification = traces(bench), bench.saved("declared.qea", lambda: [DECLARED_JOBS])
    heading("Input", "Check s", "stats, ratio", "convert to CSV, ratio", "To JSON Lines, ratio")
    for name, trace in (
        ("plain CSV", files["plain"]),
        ("JSON Lines with free text", files["json"]),
        ("a sparse table", files["sparse"]),
    ):
        targets = [str(bench.folder / f"converted.{ending}") for ending in ("csv", "jsonl")]
        check, *others = race(
            bench.rounds,
            Entrant([CRV_RUN, specification, trace], SATISFIED),
            Entrant(
                ["sh", "-c", '"$@" > /dev/null && echo done', "sh", CRV, "stats", trace], "done\n"
            ),
            *(
                Entrant(
                    [
                        "sh",
                        "-c",
                        'rm -f "$0"; "$@" -o "$0" && echo done',
                        target,
                        CRV,
                        "convert",
                        trace,
                    ],
                    "done\n",
                )
                for target in targets
            ),
        )
        row(name, check.seconds, *(cost.seconds / check.seconds for cost in others))
