"""`--sort` and `--max-delay`."""

import random
import tempfile
import tracemalloc
from decimal import Decimal

import pytest

import crv
from crv.model import Event
from crv.model.errors import OrderError
from crv.trace.clock import sorting
from crv.trace.following import LiveLog


def table(times):
    return "event,ts\n" + "".join(f"knock,{time}\n" for time in times)


def lines(trace):
    return [event.line for event in trace]


def in_order(times):
    return sorted(range(2, len(times) + 2), key=lambda line: Decimal(times[line - 2]))


@pytest.mark.parametrize("memory", [1 << 20, 20_000, 1])
def test_the_sort_is_stable_whatever_the_memory(write, monkeypatch, memory):
    monkeypatch.setattr(sorting, "MEMORY_BYTES", memory)
    monkeypatch.setattr(sorting, "MOST_MERGED", 4)
    choose = random.Random(memory).choice
    times = [choose(["7", "7.0", "-1", "1e1", "9.5", str(n)]) for n in range(400)]
    assert lines(crv.read_trace(write(table(times)), sort=True)) == in_order(times)


def test_the_sort_holds_only_its_budget(monkeypatch):
    monkeypatch.setattr(sorting, "MEMORY_BYTES", 400_000)
    events = ((n * 7919 % 6000, Event("e", (f"{n:1000}",), ("v",), n), None) for n in range(6000))
    tracemalloc.start()
    try:
        assert all(time == n for n, (time, *_) in enumerate(sorting.sort_events(events)))
        assert tracemalloc.get_traced_memory()[1] < 1_500_000
    finally:
        tracemalloc.stop()


def test_a_sort_with_nowhere_to_write_says_so(write, monkeypatch, tmp_path):
    monkeypatch.setattr(sorting, "MEMORY_BYTES", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(crv.TraceError, match="--sort cannot write a temporary file in"):
        list(crv.read_trace(write(table([2, 1])), sort=True))


@pytest.mark.parametrize("option", [{"sort": True}, {"max_delay": "1m"}])
def test_ties_between_files_go_by_file_and_then_by_line(write, option):
    paths = [write(table([2, 1, 1]), "a"), write(table([1, 0]), "b")]
    places = [(event.file[-1], event.line) for event in crv.read_trace(paths, **option)]
    assert places == [("b", 3), ("a", 3), ("a", 4), ("b", 2), ("a", 2)]


@pytest.mark.parametrize("option", [["--sort"], ["--max-delay", "2"]])
def test_a_violation_has_its_events_own_line(reported, write, option):
    path = write("event,ts,door,badge\nlock,3,d1,\nlock,2,d1,\nunlock,1,d1,007\n")
    (violation,) = reported("doors.qea", path, *option)
    assert (violation["event"], violation["line"]) == (3, 2)
    assert [step["line"] for step in violation["witness"]["steps"]] == [4, 3, 2]


def test_a_delay_sorts_events_that_are_at_most_so_late(write):
    late = random.Random(1).randint
    times = [str(Decimal(n - late(0, 25)) / 10) for n in range(500)]
    assert lines(crv.read_trace(write(table(times)), max_delay=2.5)) == in_order(times)


def test_a_later_event_is_an_error_even_after_a_violation(check):
    text = "event,ts,door,badge\nlock,10,d1,\nknock,20,d1,\nknock,30,d1,\nunlock,9,d1,7\n"
    with pytest.raises(OrderError, match="more than 5 s late; raise --max-delay") as raised:
        check(text, max_delay=5)
    assert raised.value.line == 5


def test_an_event_with_no_time_cannot_be_sorted(write):
    path = write(table([2, "", 1]))
    with pytest.raises(crv.TraceError, match="'knock' has no 'ts' to be sorted by"):
        list(crv.read_trace(path, sort=True))
    assert lines(crv.read_trace(path, sort=True, skip_bad_lines=True)) == [4, 2]


def test_held_events_can_be_released_while_the_log_is_silent(write):
    trace = crv.read_trace(write(table([1, 9, 8, 20, 21])), max_delay=10)
    assert (trace.clock.latest_time, trace.clock.max_delay) == (None, 10)
    events = iter(trace)
    assert (next(events).line, trace.clock.latest_time) == (2, 20)
    assert lines(trace.release(Decimal("8.5"))) == [4]
    assert lines(events) == [3, 5, 6]


@pytest.mark.parametrize(("delay", "read", "released"), [(None, [2, 3], []), (10, [], [3])])
def test_a_followed_log_has_its_latest_time_when_it_falls_silent(write, delay, read, released):
    trace = crv.read_trace(write(table([9, 8])), max_delay=delay)
    silences = []

    class Listener:
        def on_silence(self):
            silences.append((list(so_far), trace.clock.latest_time, lines(trace.release(8))))

        def is_done(self):
            return bool(silences)

        is_stopping = is_done

    trace.read_from(LiveLog(Listener(), follow=True))
    so_far = []
    for event in trace:
        so_far.append(event.line)
    assert silences == [(read, 9, released)]
    assert sorted(so_far + released) == [2, 3]
