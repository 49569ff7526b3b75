"""Holds the kernel's and Python's shortcuts for stamps against reading each by its format."""

import random
from datetime import datetime
from decimal import Decimal
from unittest import mock
from zoneinfo import ZoneInfo

import pytest

import crv
from crv.model.times import plain_stamp, read_time
from crv.trace.clock.calendar import Calendar
from crv.trace.clock.columns import StampColumn
from crv.trace.clock.formats import compile_format

ZONE = "Europe/Paris"
# Just before New Year, summer time's start and end, and 1970.
STARTS = (1735682400, 1743292800, 1761433200, -9000)
WRITERS = {
    "syslog": "{0:%b %e %T}",
    "clf": "{0:%d/%b/%Y:%T %z}",
    "ctime": "{0:%a %b %e %T}.{1} {0:%Z %Y}",
    "iso": "{0:%FT%T}.{1}",
    "month-first": "{0:%-m/%-d/%Y %-I:%M:%S %p}",
    "day-first": "{0:%d.%m.%y %-H:%M}",
    "%Y%m%d%H%M%S%f": "{0:%Y%m%d%H%M%S}{1}",
    "%F %T:%L": "{0:%F %T}:{3}",
    "%f %S %H %M %F": "{1} {0:%S %H %M %F}",
    "%H:%M:%S": "{0:%T},{1}",
    "epoch": "{2}.{1}",
    "epoch-ns": "{2}{1}",
    "excel": "45720.{1}",
    "decimal-comma": "{3},{1}",
}


@pytest.fixture
def reader_of(kernel):
    from crv.backends.kernel.machine import StampReader

    return StampReader


def column(format):
    return StampColumn([compile_format(format)], Calendar(ZONE, 2024))


def stamps(writer, start, chance):
    """A log's stamps, which mostly go forwards. Some have a character changed, lost or added."""
    for _ in range(250):
        start += chance.choice([0, 1, 1, 7, 59, 400, -3])
        fraction = str(chance.randrange(10**10)).zfill(10)[: chance.choice([1, 3, 3, 9, 9, 10])]
        moment = datetime.fromtimestamp(start, ZoneInfo(ZONE))
        text = writer.format(moment, fraction, start, chance.randrange(1000))
        yield text
        if chance.random() < 0.3:
            at = chance.randrange(len(text) + 1)
            odd = chance.choice(["", *"0123456789 :.,-+Zé\0"])
            yield text[:at] + odd + text[at + chance.randrange(2) :]


def value(read):
    return read and Decimal(read[0]).scaleb(-read[1])


@pytest.mark.parametrize("format", WRITERS)
def test_both_converters_give_the_same_seconds(reader_of, format):
    chance, taken = random.Random(format), 0
    for start in STARTS:
        plain, shared = column(format), column(format)
        reader = reader_of(shared)
        for text in stamps(WRITERS[format], start, chance):
            plain.shortcut = None  # So it reads every stamp by its format.
            expected = plain.take(text)
            # A reader takes some events itself, and all that the kernel leaves.
            if chance.random() < 0.3 or (read := reader.seconds(text.encode())) is None:
                assert shared.take(text) == expected, text
            else:
                assert f"{value(read):f}" == expected, text
                taken += 1
    assert taken > 400


def test_a_clock_with_no_format_reads_as_it_does_in_python(reader_of):
    chance, reader, taken = random.Random(0), reader_of(None), 0
    for writer in ("{0:%FT%T}.{1}{0:%z}", "{0:%F %T}", "{2}.{1}", "{2}", "{0:%d %b %Y %T}"):
        for text in stamps(writer, STARTS[0], chance):
            if read := reader.seconds(text.encode()):
                assert value(read) == read_time(text), text
                taken += 1
    assert taken > 1100


@pytest.mark.parametrize("second", ["2024-02-29T23:59:59", "1969-12-31 23:59:59", "1709251199"])
@pytest.mark.parametrize("zone", ["", "Z", "+01", "-02:30"])
def test_stamps_in_one_second_read_as_they_do_in_python(reader_of, second, zone):
    chance, reader, taken = random.Random(0), reader_of(None), 0
    for places in range(1, 11):
        for _ in range(60):
            text = f"{second}.{chance.randrange(10**places):0{places}}{zone * ('-' in second)}"
            if chance.random() < 0.4:
                at = chance.randrange(len(text))
                text = text[:at] + chance.choice("0159:.,-+Zx") + text[at + 1 :]
            if read := reader.seconds(text.encode()):
                assert value(read) == read_time(text), text
                taken += 1
    assert taken > 350


@pytest.mark.parametrize(
    "writer",
    [
        "{0:%Y/%m/%d %T}.{1}",
        "{0:%b %d, %Y %I:%M:%S %p}",
        "{0:%a %b %e %T %Y}",
        "{0:%d/%b/%Y:%T %z}",
        "{0:%d.%m.%Y %-H:%M}",
        "{0:%m/%d/%Y %T}",
        "{0:%T},{1}",
    ],
)
def test_a_template_with_no_format_reads_as_python_does(reader_of, writer):
    chance, reader, taken = random.Random(writer), reader_of(None), 0
    for start in STARTS:
        for text in stamps(writer, start, chance):
            if read := reader.seconds(text.encode()):
                assert value(read) == read_time(text), text
                taken += 1
    assert taken > 400


def test_python_sees_one_stamp_a_day_with_no_format(reader_of):
    reader = reader_of(None)
    with mock.patch("crv.model.stamps.plain_stamp", wraps=plain_stamp) as read:
        for second in range(1717200000, 1717200000 + 3 * 86400, 997):
            moment = datetime.fromtimestamp(second, ZoneInfo("UTC"))
            assert reader.seconds(f"{moment:%Y/%m/%d %T}".encode()) == (second, 0)
    assert read.call_count == 3


def test_the_plain_converter_sees_one_stamp_a_day(reader_of):
    shared = column("syslog")
    reader = reader_of(shared)
    with mock.patch.object(shared, "take", wraps=shared.take) as take:
        for second in range(0, 3 * 86400, 997):
            moment = datetime.fromtimestamp(1717192800 + second, ZoneInfo(ZONE))
            assert reader.seconds(f"{moment:%b %e %T}".encode()) == (1717192800 + second, 0)
    assert take.call_count == 3


@pytest.mark.parametrize("writer", ["{0}.{1:03}", "2024-05-01T10:00:{2:02}.{1:03}+02:00", "{0}"])
def test_a_guard_gets_each_scanned_rows_own_time(kernel, write, writer):
    text = """qea { Forall(n) accept skip(A) { at(n) do [ t = @time ] -> B }
      accept skip(B) { due(n, late) if [ t + 0 != late ] -> Failure } }"""
    chance, rows = random.Random(0), ["event,n,late,time"]
    for number in range(600):
        second = number // 10
        stamp = writer.format(1714550400 + second, number % 10 // 2 * 125, second)
        expected = read_time(stamp) + (number in (300, 599))
        rows += [f"at,{number},,{stamp}", f"due,{number},{expected},{stamp}"]
        rows += [f"other,,,{stamp}"] * chance.randrange(2)
    trace = write("\n".join(rows), "t.csv")
    report = crv.check(crv.parse_spec(text, backend=kernel), trace, exhaustive=True)
    assert [violation.binding["n"] for violation in report.violations] == ["300", "599"]
