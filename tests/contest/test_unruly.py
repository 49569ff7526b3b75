"""Each way in which a submission misbehaves gets the rule book's outcome, and leaves nothing.

`desk.submit` checks the second half. A script that hangs does so for a minute or two. No clock
tells that the harness did not wait for it: its exit status does, or what it would have printed.
"""

import signal
from textwrap import dedent

import pytest

from crv.cli import signals
from crv.contest.record import Outcome

EXIT_STATUS = {"Satisfied": 0, "Violated": 1, "GaveUp": 2, "TimeOut": 3}


def assert_ruling(run, status, outcome):
    assert (run.out, run.code) == (f"STATUS: {status}\n", EXIT_STATUS[status]), run.err
    assert run.record.outcome is Outcome(outcome)


@pytest.mark.parametrize(
    ("body", "status", "outcome"),
    [
        ("echo 'STATUS: Satisfied'", "Satisfied", "correct"),
        ("echo 'STATUS: Violated'", "Violated", "wrong"),
        ("echo 'STATUS: GaveUp'; exit 2", "GaveUp", "gave_up"),
        ("echo 'STATUS: TimeOut'", "TimeOut", "timeout"),
        ("echo 'STATUS: Satisfied'; echo 'STATUS: Satisfied'", "Satisfied", "correct"),
        ("echo 'STATUS: Satisfied'; echo 'STATUS: Violated'", "GaveUp", "crash"),
        ("echo 'STATUS: Satisfied'; echo 'STATUS: GaveUp'", "GaveUp", "crash"),
        ("printf 'STATUS: Satisfied'", "Satisfied", "correct"),
        (r"printf 'reading\r\nSTATUS: Satisfied\r\n'", "Satisfied", "correct"),
        (r"printf '\357\273\277STATUS: Satisfied\n'", "Satisfied", "correct"),
        ("echo 'STATUS: Satisfied' >&2", "TimeOut", "timeout"),
        ("echo 'my STATUS: Satisfied'; echo 'STATUS: Satisfied?'", "TimeOut", "timeout"),
        ("cat; echo 'STATUS: Satisfied'", "Satisfied", "correct"),
    ],
)
def test_status_lines(desk, body, status, outcome):
    assert_ruling(desk.submit(desk.sh(body)), status, outcome)


@pytest.mark.parametrize(
    ("body", "status", "outcome", "exit_code", "killed_by"),
    [
        (":", "TimeOut", "timeout", 0, None),
        ("exit 3", "GaveUp", "crash", 3, None),
        ("echo 'STATUS: Satisfied'; exit 139", "Satisfied", "correct", 139, None),
        ("echo 'STATUS: Satisfied'; kill -SEGV $$", "GaveUp", "crash", None, signal.SIGSEGV),
        ("echo 'STATUS: Satisfied'; kill -INT 0", "GaveUp", "crash", None, signal.SIGINT),
        ("kill $PPID; echo 'STATUS: Satisfied'", "Satisfied", "correct", 0, None),
    ],
)
def test_ways_to_end(desk, mode, body, status, outcome, exit_code, killed_by):
    run = desk.submit(desk.sh(f"ulimit -c 0; {body}"), *mode)
    assert_ruling(run, status, outcome)
    assert (run.record.exit_code, run.record.signal) == (exit_code, killed_by)


@pytest.mark.parametrize(
    "body",
    [
        "echo 'STATUS: Satisfied'; sleep 60",
        "trap '' TERM INT HUP; sleep 60 & sleep 60",
        "exec >&- 2>&-; sleep 60",
        "timeout 60 yes 'STATUS: Satisfied'",
        "kill -STOP $$",
    ],
    ids=["verdict-then-hang", "ignores-term", "closes-its-output", "floods", "stops-itself"],
)
def test_a_hang_is_a_timeout(desk, mode, body):
    run = desk.submit(desk.sh(body), "--time-limit", 0.3, *mode)
    assert_ruling(run, "TimeOut", "timeout")
    assert (run.record.exit_code, run.record.signal) == (None, None)  # The harness ended it.
    assert "out of time" in run.err


@pytest.mark.parametrize(
    "body",
    [
        "held = b'x' * (300 << 20); time.sleep(60); print('survived')",
        "b'x' * (110 << 20)",
        """
        held = []
        for _ in range(30):
            held.append(b'x' * (10 << 20))
            time.sleep(0.02)
        time.sleep(60)
        print('survived')
        """,
        """
        for _ in range(8):
            if os.fork() == 0:
                os.setsid()
                break
        held = os.urandom(1 << 20) * 25
        time.sleep(60)
        print('survived')
        """,
    ],
    ids=["sudden", "brief", "slow", "many-small"],
)
def test_a_memory_hog_gives_up_despite_its_verdict(desk, mode, body):
    script = desk.python("print('STATUS: Satisfied', flush=True)\n" + dedent(body))
    run = desk.submit(script, "--memory-limit", 100, *mode)
    assert_ruling(run, "GaveUp", "out_of_memory")
    assert run.record.memory_mb > 100
    assert "survived" not in run.record.stdout


def test_a_daemon_is_killed_and_the_verdict_stands(desk, mode):
    script = desk.python("""
        up, tell = os.pipe()
        if os.fork() == 0:
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if os.fork() == 0:
                os.write(tell, b"up")
                time.sleep(60)  # It keeps the output open.
                print("STATUS: Violated", flush=True)
            os._exit(0)
        os.read(up, 2)
        print("STATUS: Satisfied")
    """)
    assert_ruling(desk.submit(script, *mode), "Satisfied", "correct")


def test_a_daemon_that_keeps_changing_its_pid_is_killed(desk, mode):
    script = desk.python("""
        if os.fork() == 0:
            os.setsid()
            for _ in range(5000):
                if os.fork():
                    os._exit(0)
            time.sleep(60)
            print("STATUS: Violated")
        time.sleep(0.1)
        print("STATUS: Satisfied")
    """)
    assert_ruling(desk.submit(script, *mode), "Satisfied", "correct")


def test_bytes_that_are_not_utf8_are_kept_as_text(desk):
    run = desk.submit(desk.sh(r"printf 'caf\351\000\nSTATUS: Satisfied\n'; printf '\377' >&2"))
    assert_ruling(run, "Satisfied", "correct")
    assert run.record.stdout == "caf\\xe9\0\nSTATUS: Satisfied\n"
    assert run.record.stderr == "\\xff"


@pytest.mark.parametrize("noise", ["yes 'some noise'", "cat /dev/zero"])
def test_a_status_line_in_the_middle_of_200_mb(desk, mode, noise):
    half = f"{noise} | head -c 100000000; echo"
    script = desk.sh(f"echo first; {half}; echo 'STATUS: Satisfied'; {half}; echo last")
    run = desk.submit(script, "--memory-limit", 50, *mode)
    assert_ruling(run, "Satisfied", "correct")
    log = run.record.stdout
    assert log.startswith("first\n") and log.endswith("\nlast\n")
    assert "\n[199,934,495 bytes left out]\n" in log
    assert len(log) < 70_000 and len(run.err) < 10_000


def test_escape_sequences_in_output_stay_text(desk):
    script = desk.sh(r"printf '\033]0;title\007\033[32mSTATUS: Satisfied\033[0m\rforged\n'")
    run = desk.submit(script)
    assert_ruling(run, "TimeOut", "timeout")
    assert not set(run.err) & set("\x1b\x07\r")
    assert r"\x1b[32mSTATUS: Satisfied" in run.err
    assert "only a whole, exact line" in run.record.detail


def test_the_environment_does_not_reach_the_monitor(desk, mode, monkeypatch):
    monkeypatch.setenv("BASH_ENV", str(desk.write("entrant/rc", r"printf '\033]0;title\007'")))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("PS1", "\x1b[31m\nSTATUS: Violated\n")
    script = desk.write("entrant/m", "#!/bin/bash\necho 'STATUS: Satisfied'; env\n", 0o755)
    run = desk.submit(script, *mode)
    assert_ruling(run, "Satisfied", "correct")
    assert "NO_COLOR=1" in run.record.stdout
    assert "FORCE_COLOR" not in run.record.stdout and "\x1b" not in run.record.stdout


@pytest.mark.parametrize(
    ("content", "permissions", "remark"),
    [
        (b"#!/bin/bash -e\n[[ $1 = Demo ]] && echo 'STATUS: Satisfied'\n", 0o644, "no run bit"),
        (b"echo 'STATUS: Satisfied'\n", 0o644, "no run bit"),
        (b"echo 'STATUS: Satisfied'\n", 0o755, ""),
        (b"#!/usr/bin/env python3\r\nprint('STATUS: Satisfied')\r\n", 0o755, "CRLF"),
        (b"\xef\xbb\xbf#!/usr/bin/env python3\nprint('STATUS: Satisfied')", 0o755, "order mark"),
    ],
)
def test_a_script_as_archives_and_editors_leave_it(desk, mode, content, permissions, remark):
    script = desk.write("entrant/monitor", content, permissions)
    run = desk.submit(script, *mode)
    assert_ruling(run, "Satisfied", "correct")
    assert remark in run.record.detail and bool(remark) == bool(run.record.detail)
    assert script.stat().st_mode & 0o777 == permissions


def test_a_program_without_its_run_bit_crashes_and_says_why(desk):
    with open("/bin/true", "rb") as program:
        run = desk.submit(desk.write("entrant/monitor", program.read()))
    assert_ruling(run, "GaveUp", "crash")
    assert "monitor has no run bit" in run.err


def test_a_missing_interpreter_is_a_crash(desk):
    run = desk.submit(desk.write("entrant/monitor", "#!/no/such/python\n", 0o755))
    assert_ruling(run, "GaveUp", "crash")
    assert "not found" in run.record.stderr


def test_paths_with_blanks_and_shell_syntax(desk, mode, monkeypatch):
    desk.temporary /= "a b"
    desk.temporary.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(desk.temporary))
    trace = desk.write("my traces/-a $(b) 'c'.csv", "STATUS: Satisfied\n")
    script = desk.sh('[ $# = 2 ] && cat "$2"', "an entrant; ü/my `monitor` \udce9.sh")
    assert_ruling(desk.submit(script, *mode, trace=trace), "Satisfied", "correct")


def test_a_scratch_folder_that_resists_removal(desk, mode):
    body = "mkdir -p a/b; touch a/b/c; ln -s \"$0\" a/link; chmod 0 a/b a; echo 'STATUS: Satisfied'"
    script = desk.sh(body)
    script.chmod(0o555)
    assert_ruling(desk.submit(script, *mode), "Satisfied", "correct")
    assert script.stat().st_mode & 0o777 == 0o555


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_the_harness_ends_the_monitor(desk, mode, number):
    if number is signal.SIGKILL and "benchexec" in mode:
        pytest.skip("this would leave an empty cgroup on the test machine")
    script = desk.sh("trap '' INT TERM HUP; setsid sleep 120 & sleep 120")
    arguments = ["Demo", "trace.csv", "--monitor", script, "--results", "results", *mode]
    harness = desk.start("crv-run", *arguments)
    desk.wait_for(lambda: len(desk.processes("sleep")) == 2)
    harness.send_signal(number)
    out, err = harness.communicate(timeout=60)
    if number is signal.SIGKILL:
        desk.wait_for(lambda: not desk.processes())
        assert list(desk.temporary.glob("crv-scratch-*"))
        desk.submit(desk.sh(":"))  # It finds that the abandoned scratch folder is gone.
    else:
        assert (out, harness.returncode) == ("STATUS: GaveUp\n", 2)
        assert err.endswith("interrupted\n")
        assert desk.processes() == [] and list(desk.temporary.iterdir()) == []
    assert desk.records() == []


def test_a_second_signal_spares_the_clean_up_unless_that_is_stuck(monkeypatch):
    monkeypatch.setattr(signals, "monotonic", iter([10, 10.1, 11.9, 12.1]).__next__)

    def interrupts():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            return True
        return False

    with signals.stop_signals_interrupt():
        assert [interrupts() for _ in range(4)] == [True, False, False, True]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_fault_of_the_harness_is_run_again_and_never_scored(desk):
    tries = desk.folder / "tries"
    body = f"echo >>'{tries}'; [ $(wc -l <'{tries}') = LUCKY ] || kill -KILL $PPID"
    script = desk.sh(body.replace("LUCKY", "2") + "; echo 'STATUS: Satisfied'")
    assert_ruling(desk.submit(script, "--sandbox", "off"), "Satisfied", "correct")
    assert tries.read_text() == "\n" * 2

    tries.unlink()
    script = desk.sh(body.replace("LUCKY", "4"))
    options = ["--monitor", script, "--sandbox", "off", "--results", "results"]
    run = desk.crv("run", "Demo", "trace.csv", *options)
    assert (run.out, desk.records()) == ("STATUS: GaveUp\n", [])
    assert "the launcher ended early" in run.err
    assert tries.read_text() == "\n" * 3
