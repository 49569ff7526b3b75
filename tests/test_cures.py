"""The cures on traces long enough to grow, sweep and prefetch their tables, and the warnings."""

import gzip
import importlib.util
import sys
from pathlib import Path
from random import Random

import pytest

import crv

ROOT = Path(__file__).resolve().parents[1]
_module = importlib.util.spec_from_file_location(
    "workloads", ROOT / "scripts/workloads/__init__.py"
)
workloads = importlib.util.module_from_spec(_module)
_module.loader.exec_module(workloads)

# For each, rows that end a satisfying trace in a violation, and the binding to blame.
FAULTS = {
    "sessions": ("open,session-new reply,session-new", {"s": "session-new"}),
    "accounts": ("deposit,a7,0.1 deposit,a7,0.2 withdraw,a7,0.31", {"a": "a7"}),
    "leases": ("book,g,r1,2 pay,g,r2,160 pay,g,r1,159", {"guest": "g", "room": "r1"}),
    "iterators": ("create,l,i update,l next,i", {"list": "l", "iterator": "i"}),
    "clearances": ("classify,f,10 read,u7,f", {"user": "u7", "file": "f"}),
    "owners": ("start,j,u start,k,v logout,u", {"job": "j"}),
    "deadlines": ("ask,r,5 ask,q,6 tick,2000005 tick,2000006", {"request": "r"}),
    "deliveries": ("post,s7,p deliver,c,p", {"shop": "s7"}),
    "degrees": ("enrol,s,d require,d,c", {"student": "s"}),
}


@pytest.mark.parametrize("generator", workloads.GENERATORS, ids=lambda g: g.__name__)
def test_a_workload_and_a_fault_at_its_end(generator, backend, write, monkeypatch):
    monkeypatch.setattr(workloads, "LIVE", 3000)
    name = generator.__name__
    specification = crv.load_spec(ROOT / f"scripts/workloads/{name}.qea", backend=backend)
    rows, (fault, binding) = list(generator(Random(0), 80_000)), FAULTS[name]
    assert specification.warnings == ()
    assert crv.check(specification, write("\n".join(rows))).violations == ()
    (violation,) = crv.check(specification, write("\n".join(rows + fault.split()))).violations
    assert violation.binding == binding


@pytest.mark.parametrize("name", ["access", "file", "locks"])
def test_dejavus_logs_fail_at_their_last_event(shared, backend, name):
    log = shared / f"data/dejavu/{name}-100k.csv.gz"
    specification = crv.load_spec(ROOT / f"docs/examples/{name}.qea", backend=backend)
    (violation,) = crv.check(specification, log).violations
    assert violation.event == len(gzip.decompress(log.read_bytes()).splitlines())


TAINT = """qea { Negated skip(A) {
  input(s) -> Tainted  input(_) -> A }
  skip(Tainted) { derive(a, b) if [ a = s ] -> Tainted
                  derive(a, b) if [ a = s ] do [ s = b ] -> Tainted
                  use(a) if [ a = s ] -> Success } }"""
TIMEOUT = """qea { Forall(x) accept skip(A) { ask(x, t) -> B }
  accept skip(B) { tick(now) if [ now > t + 1e9 ] -> Failure } }"""
OWNER = """qea { Forall(x) accept skip(A) { take(x, owner) -> B }
  accept skip(B) { move(a, b) if [ a = owner or b = x ] -> Failure } }"""
ACCESS = (ROOT / "docs/examples/access.qea").read_text()
OUTAGES = """qea { Forall(r) accept skip(Idle) { down -> Down  ask(r) -> Waiting }
  accept skip(Down) { up -> Idle  ask(r) -> Failure }
  accept skip(Waiting) { answer(r) -> Idle } }"""
DAILY = """qea { Forall(p) Exists(s) Forall(m)
  accept skip(A) { send(p, m) -> B }  skip(B) { ack(s, m) -> A  night -> Failure } }"""
QUOTA = ACCESS.replace("Forall(user, file)", "Forall(user, file) Let n = 0").replace(
    "logout(user) -> Opened\n    close(file) -> LoggedIn",
    """logout(user) do [ n = 0 ] -> Opened  close(file) do [ n = 0 ] -> LoggedIn
    access(user, file) if [ n < 9 ] do [ n += 1 ] -> Both else -> Failure""",
)
DELIVERIES = (ROOT / "scripts/workloads/deliveries.qea").read_text()


def lines_run(specification, events):
    """A measure of work that no other load on the machine can change."""
    count = 0

    def tracer(frame, event, _):
        nonlocal count
        count += 1
        return tracer if frame.f_code.co_filename == "<plan>" else None

    earlier = sys.gettrace()
    sys.settrace(tracer)
    try:
        assert crv.check(specification, events).violations == ()
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (TAINT, "input,s{0} derive,s{0},t{0} use,u{0}"),
        (TIMEOUT, "ask,{0},{0} tick,{0}"),
        (OWNER, "take,x{0},o{0} move,a{0},b{0}"),
        (ACCESS, "login,{0} open,{0} access,{0},0"),
        (DELIVERIES, "post,s{0},p{0} deliver,c{0},p{0}"),
        (OUTAGES, "ask,{0} answer,{0} down up"),
        (DAILY, "send,p{0},m{0} ack,s,m{0} night"),
        (QUOTA, "login,{0} open,{0} access,{0},0"),
    ],
    ids=["branches", "deadline", "equality", "access", "alternation", "idle", "daily", "quota"],
)
def test_an_events_cost_does_not_grow_with_the_values_seen(text, rows):
    specification = crv.parse_spec(text, backend="python")

    def work(count):
        cells = (row.split(",") for n in range(count) for row in rows.format(n).split())
        return lines_run(specification, [crv.Event(name, tuple(values)) for name, *values in cells])

    assert work(2000) < 6 * work(500)


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        (
            "Forall(x) accept skip(A) { a(x, low, high) -> B } accept skip(B) {\n"
            "b(m) if [ low <= m and m < high ] -> Failure }",
            "'b' can index only one comparison",
        ),
        (
            "Forall(x) accept skip(A) { a(x, n) -> B } accept skip(B) {\n"
            "b(m) if [ m * n > 5 ] -> Failure }",
            "'b' tries its guard on all the runs for (x) in B",
        ),
        (
            "Forall(x) accept skip(A) { a(x) -> A\nb(m) if [ m = x ] -> Failure }",
            "'b' reads 'x' without naming it",
        ),
        (
            "Forall(x, y) accept skip(A) { a(x) -> B } accept skip(B) {\n"
            "b(y) -> C } skip(C) { c(x, y) -> A }",
            "'b' joins its values with all the runs for (x) in B",
        ),
        (
            "Forall(x)\nExists(y) skip(A) { a(x) -> B } skip(B) { b(y) -> Success }",
            "'y' ranges over its values in 'b'",
        ),
    ],
)
def test_a_part_with_no_cure_gets_a_warning(states, cause):
    (warning,) = crv.parse_spec(f"qea {{ {states} }}").warnings
    assert warning.startswith(f"<spec>:2: warning: may be slow: {cause}")


def test_no_benchmark_gets_a_warning():
    assert [
        w for folder in (ROOT / "benchmarks").iterdir() for w in crv.load_spec(folder).warnings
    ] == []


@pytest.mark.parametrize(("order", "violations"), [(1, 0), (-1, 1)])
def test_values_whose_order_matters_are_joined(backend, order, violations):
    text = """qea { Forall(u, f)
      accept skip(None) { login(u) -> In  open(f) -> Open }
      accept skip(In) { open(f) -> InOrder }
      accept skip(Open) { login(u) -> OutOfOrder }
      accept skip(InOrder)
      accept skip(OutOfOrder) { read(u, f) -> Failure } }"""
    events = [crv.Event("login", ("u",)), crv.Event("open", ("f",))][::order]
    events.append(crv.Event("read", ("u", "f")))
    assert len(crv.check(crv.parse_spec(text, backend=backend), events).violations) == violations
