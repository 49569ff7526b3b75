"""Tests the reading of a log that grows, is rotated and is truncated."""

import gzip
import os
from threading import Timer

import pytest
import zstandard

from crv.trace import following
from crv.trace.following import LiveLog


class Script:
    """Does its next step whenever the log is silent, and asks to stop with the last."""

    def __init__(self, steps):
        self.steps = list(steps)

    def on_silence(self):
        self.steps.pop(0)()

    def is_done(self):
        return False

    def is_stopping(self):
        return not self.steps


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 0)
    (tmp_path / "app.log").write_text("1\n")
    return tmp_path / "app.log"


def appending(path, text):
    def append():
        with open(path, "a") as file:
            file.write(text)

    return append


def follow(log, *steps):
    live = LiveLog(Script(steps), follow=True)
    return live, list(live.blocks(str(log), lambda _: None))


def test_a_line_is_read_only_once_it_is_whole(log):
    live, blocks = follow(log, appending(log, "2"), appending(log, "2\n3"))
    assert (blocks, live.warnings) == ([b"1\n", b"22\n"], [following.NO_LINE_END])


def test_a_line_that_comes_just_before_the_stop_is_read(log):
    live, blocks = follow(log, appending(log, "2\n"))
    assert (blocks, live.warnings) == ([b"1\n", b"2\n"], [])


def test_a_stop_before_the_log_is_caught_up_with_gets_a_warning(log):
    live, blocks = follow(log, appending(log, "2\n" * 500_000))
    assert sum(map(len, blocks)) < log.stat().st_size
    assert live.warnings == [following.NOT_CAUGHT_UP]


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"1\n2\n", mtime=0),
        zstandard.compress(b"1\n2\n"),
        *("1\n2\n".encode(f"utf-{form}") for form in ("16-le", "16-be", "32-le", "32-be")),
    ],
)
def test_no_part_of_a_whole_line_is_held_back(log, content):
    log.write_bytes(content)
    live, blocks = follow(log)
    assert (b"".join(blocks), live.warnings) == (content, [])


def test_a_rotated_file_is_read_to_its_end_and_then_its_successor(log):
    old = log.with_suffix(".1")
    steps = [lambda: log.rename(old), appending(old, "2\n"), appending(log, "3\n")]
    live, blocks = follow(log, *steps, appending(old, "4\n"), appending(log, "5\n"))
    assert b"".join(blocks) == b"1\n2\n3\n4\n5\n"
    rotated = f"{log} (1 rotation ago)"
    places = [(rotated, 1), (rotated, 2), (None, 1), (rotated, 3), (None, 2)]
    assert [live.locate(line) for line in range(1, 6)] == places


@pytest.mark.parametrize("after", ["", "2\n", "2\n3\n4\n"])
def test_a_truncated_file_is_read_from_its_start(log, after):
    _, blocks = follow(log, lambda: log.write_text(after), appending(log, "5\n"))
    assert b"".join(blocks) == f"1\n{after}5\n".encode()


def test_the_hole_that_a_writer_leaves_in_a_truncated_file_is_no_data(log):
    _, blocks = follow(log, lambda: log.write_text("\0\0" + "2\n"))
    assert b"".join(blocks) == b"1\n2\n"


def test_a_line_that_truncation_cuts_gets_a_warning(log):
    live, blocks = follow(log, appending(log, "2"), lambda: log.write_text("333\n"))
    assert (b"".join(blocks), len(live.warnings)) == (b"1\n333\n", 1)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_closed_pipe_ends_its_last_line_unless_the_check_was_stopped(log, is_stopped):
    reader, writer = os.pipe()
    steps = [lambda: os.write(writer, b"1\n2"), lambda: os.close(writer)]
    live, blocks = follow(f"/dev/fd/{reader}", *steps, *[pytest.fail] * (not is_stopped))
    os.close(reader)
    expected = ([b"1\n"], [following.NO_LINE_END]) if is_stopped else ([b"1\n", b"2"], [])
    assert (blocks, live.warnings) == expected


def test_a_pipe_that_never_pauses_for_long_has_silences(monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 60)
    monkeypatch.setattr(following, "BUSY_SECONDS", -1)
    reader, writer = os.pipe()
    (next_line := Timer(5, os.write, (writer, b"late\n"))).start()
    _, blocks = follow(f"/dev/fd/{reader}", lambda: os.write(writer, b"1\n"))
    next_line.cancel()
    os.close(reader)
    os.close(writer)
    assert blocks == [b"1\n"]
