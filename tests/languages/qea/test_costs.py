"""The cures on traces long enough to grow, sweep and prefetch their tables, and the warnings."""

import gzip
import importlib.util
import sys
from pathlib import Path
from random import Random

import pytest

import crv
from crv.trace import Trace
from sessions import start

ROOT = Path(__file__).resolve().parents[3]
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
    "deadlines": ("ask,r,5 ask,q,6 tick,2000005 tick,2000006 answer,q", {"request": "r"}),
    "addresses": ("lease,g,a release,g lease,h,a lease,i,a", {"host": "h", "other": "i"}),
    "tokens": ("rotate,j issue,t rotate,k use,t,j use,t,k", {"token": "t", "key": "k"}),
    "regions": ("lock,r,-9,-5 lock,s,-5,-2 write,-2 write,-5", {"region": "s"}),
    "timers": (
        "clock,0 ring,c ring,d clock,86400000 answer,c clock,86400001 answer,d",
        {"call": "d"},
    ),
    "averages": ("read,s,0 read,s,0 read,s,1 read,s,50.34 read,t,0", {"sensor": "s"}),
    "children": ("spawn,p,c spawn,q,d exit,c exit,p exit,q", {"parent": "q", "child": "d"}),
    "deliveries": ("post,s7,p deliver,c,p", {"shop": "s7"}),
    "commits": ("commit,200000 commit,199999", {"lower": "199999", "higher": "200000"}),
    "degrees": ("enrol,s,d require,d,c", {"student": "s"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("generator", workloads.GENERATORS, ids=lambda g: g.__name__)
def test_a_workload_and_a_fault_at_its_end(generator, backend, write, monkeypatch):
    monkeypatch.setattr(workloads, "LIVE", 3000)
    name = generator.__name__
    specification = crv.load_spec(ROOT / f"scripts/workloads/{name}.qea", backend=backend)
    rows, (fault, binding) = list(generator(Random(0), 60_000)), FAULTS[name]
    assert specification.warnings == ()
    session = start(specification, str(path := write("\n".join(rows + fault.split()))), True)
    session.read(Trace(path))
    assert [violation.binding for violation in session.finish(allow_unmatched=True).violations] == [
        binding
    ]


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


def held(start, transitions, prefix="Forall(x)"):
    return (
        f"qea {{ {prefix} accept skip(A) {{ {start} -> B }} accept skip(B) {{ {transitions} }} }}"
    )


CLOCK = """qea { Forall(r) Let now = 0
  accept skip(A) { tick(now) -> A  ask(r) do [ since = now ] -> B }
  accept skip(B) { tick(now) -> B  audit if [ now - since > 1e9 ] -> Failure } }"""
BANNED = """qea { Forall(u) Let banned = {}
  accept skip(A) { ban(h) do [ banned += h ] -> A
    login(u, h) if [ h in banned ] -> Failure else -> B }
  accept skip(B) { ban(h) do [ banned += h ] -> B  logout(u) -> A } }"""
LOCKS = """qea { Forall(s) Let own = {} accept skip(A) {
  take(s, l) do [ own += l ] -> A  destroy(l) if [ l in own ] -> Failure } }"""
TOKENS = """qea { Forall(t, k) accept skip(A) { issue(t) -> B }
  accept skip(B) { rotate(k) -> C  revoke(t) -> A }
  accept skip(C) { use(t, k) -> Failure  revoke(t) -> A } }"""
REGISTERED = """qea { Forall(p) Exists(s) Forall(m) skip(A) { register(s) -> B }
  accept skip(B) { send(p, m) -> C }  skip(C) { ack(s, m) -> B } }"""
SESSIONS = """qea { Forall(u, r) accept skip(Out) { login(u) -> In }
  accept skip(In) { logout(u) -> Out  ask(u, r) -> Asked }
  skip(Asked) { answer(u, r) -> In  logout(u) -> Failure } }"""
OFFERS = """qea { Forall(v) Exists(p) Forall(c) skip(A) { join(v, p) -> B  offer(p, c) -> C }
  accept skip(B) { offer(p, c) -> Success  take(v, c) -> Failure }
  skip(C) { join(v, p) -> Success } }"""
FLUSHED = "qea { Forall(w) Exists(f) accept skip(A) { write(w) -> B } skip(B) { flush(f) -> A } }"
CURED = {
    "branches": (TAINT, "input,s{0} derive,s{0},t{0} use,u{0}"),
    "deadline": (TIMEOUT, "ask,{0},{0} tick,{0}"),
    "equality": (OWNER, "take,x{0},o{0} move,a{0},b{0}"),
    "access": (ACCESS, "login,{0} open,{0} access,{0},0"),
    "alternation": (DELIVERIES, "post,s{0},p{0} deliver,c{0},p{0}"),
    "idle": (OUTAGES, "ask,{0} answer,{0} down up"),
    "daily": (DAILY, "send,p{0},m{0} ack,s,m{0} night"),
    "quota": (QUOTA, "login,{0} open,{0} access,{0},0"),
    "quotient": (held("a(x, t)", "b(n) if [ (n - t) / 60 > 1e6 ] -> Failure"), "a,{0},{0} b,{0}"),
    "distance": (held("a(x, t)", "b(n) if [ abs(n - t) * 2 > 1e6 ] -> Failure"), "a,{0},{0} b,{0}"),
    "difference": (held("a(x, e)", "b(f) if [ f != e ] -> Failure"), "a,{0},same b,same"),
    "late test": (
        held("a(x, t, k)", 'b(n) if [ n - t > 5 and k = "urgent" ] -> Failure'),
        "a,{0},{0},idle b,{0}",
    ),
    "interval": (
        held("a(x, low, high)", "b(n) if [ low <= n and n < high ] -> Failure"),
        "a,{0},{0}1,{0}5 b,{0}7 b,17",
    ),
    "overlap": (
        held("a(x, r, s, e)", "a(_, q, t, f) if [ q = r and s < f and t < e ] -> Failure"),
        "a,{0},room,{0}1,{0}5",
    ),
    "unique": (
        held("a(x, v)", "a(y, w) if [ w = v ] -> Failure", "Forall(x, y) Where(x != y)"),
        "a,{0},v{0}",
    ),
    "unique by guard": (
        held("a(x, v)", "a(y, w) if [ w = v and x != y ] -> Failure", "Forall(x, y)"),
        "a,{0},v{0}",
    ),
    "clock": (CLOCK, "tick,{0} ask,{0} audit"),
    "shared set": (BANNED, "ban,h{0} login,u{0},home"),
    "members": (LOCKS, "take,s{0},l{0} take,hub,m{0} destroy,n{0}"),
    "order": (TOKENS, "rotate,k{0} rotate,hub issue,{0} use,{0},hub use,0,other"),
    "registered": (REGISTERED, "register,s{0} send,p{0},m{0} ack,s{0},m{0}"),
    "opposite guards": (
        held("a(x, t)", "b(n) if [ n <= t ] -> B  b(n) if [ n > t ] -> Failure"),
        "a,{0},1e9 b,{0}",
    ),
    "finished pairs": (SESSIONS, "login,u ask,u,{0} answer,u,{0} logout,u"),
    "reset": (held("a(x, n)", 'b(x) if [ n = "z" ] -> A  c do [ n = "y" ] -> B'), "a,{0},w c"),
    "steady clock": (
        CLOCK.replace("tick(now)", "tick(t) if [ t >= now ] do [ now = t ]"),
        "tick,{0} ask,{0}",
    ),
    "outer event": (DAILY.replace("night", "close(p)"), "send,p,m{0} ack,s,m{0} close,p"),
    "offers": (OFFERS, "offer,p,c{0} join,v{0},p take,v{0},c{0}"),
    "flushed": (FLUSHED, "write,{0} flush,{0}"),
}


@pytest.mark.parametrize(("text", "rows"), CURED.values(), ids=CURED)
def test_an_events_cost_does_not_grow_with_the_values_seen(text, rows):
    specification = crv.parse_spec(text, backend="python")

    def work(count):
        cells = (row.split(",") for n in range(count) for row in rows.format(n).split())
        return lines_run(specification, [crv.Event(name, tuple(values)) for name, *values in cells])

    assert work(1200) < 6 * work(300)


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        (
            "Forall(x) accept skip(A) { a(x, low, high) -> B } accept skip(B) {\n"
            "b(m) if [ low <= m and m % high = 0 ] -> Failure }",
            "'b' can index only part of its guard in B",
        ),
        (
            "Forall(x, y) accept skip(A) { a(x, y, n) -> B } accept skip(B) {\n"
            "b(x, m) if [ m * n > 5 ] -> Failure }",
            "'b' tries its guard on all the runs for (x, y) with its (x) in B",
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
        (
            "Forall(x, y) Where(x * y > 5) accept skip(A) { a(x) -> B } accept skip(B) {\n"
            "b(y) -> Failure }",
            "'b' tries its guard on all the runs for (x) in B",
        ),
        (
            "Let s = {} accept skip(A) {\n"
            "a(t) if [ any x in s : x > t ] -> Failure else do [ s += t ] -> A }",
            "'a' goes through all of s, which grows",
        ),
        (
            "Let m = map({}) accept skip(A) { b if [ size(s) > 9 ] -> Failure\n"
            "a(k, t) do [ s = m[k]; s += t; m[k] = s ] -> A }",
            "'a' copies all of m[k], which grows",
        ),
        (
            "Forall(x) accept skip(A) { a(x, n) -> B } accept skip(B) {\n"
            "b(m) do [ n = n * m ] -> B  c(x) if [ n > 9 ] -> Failure }",
            "'b' moves all the runs for (x) in B, again and again",
        ),
    ],
)
def test_a_part_with_no_cure_gets_a_warning(states, cause):
    (warning,) = crv.parse_spec(f"qea {{ {states} }}").warnings
    assert warning.startswith(f"<spec>:2: warning: may be slow: {cause}")


@pytest.mark.parametrize(("event", "count"), [("resume", 2), ("resume(x)", 0)])
def test_moving_all_the_runs_gets_a_warning_if_they_come_back_together(event, count):
    text = f"""qea {{ Forall(x) accept skip(A) {{ start(x) -> B }} accept skip(B) {{ pause -> C }}
      accept skip(C) {{ {event} -> B  work(x) -> Failure }} }}"""
    assert len(crv.parse_spec(text).warnings) == count


@pytest.mark.parametrize(
    ("loop", "is_warned"),
    [
        ("tick if [ n > 1 ] do [ n = n - 1 ] -> B else -> Failure", False),
        ("tick if [ n = 9 ] -> Failure else do [ n += 1 ] -> B", False),
        ("tick if [ n > 1 ] do [ n = n / 2 ] -> B else -> Failure", True),
        ("tick do [ n = n - 1 ] -> B  stop(x) if [ n < 0 ] -> Failure", True),
        ("* -> B  after 60s -> Failure", True),
    ],
)
def test_only_a_loop_that_counts_to_a_limit_may_move_all_the_runs_unwarned(loop, is_warned):
    text = f"qea {{ Forall(x) accept skip(A) {{ start(x, n) -> B }} accept skip(B) {{ {loop} }} }}"
    warnings = crv.parse_spec(text).warnings
    assert any("again and again" in warning for warning in warnings) == is_warned


def test_an_order_in_where_is_indexed_as_a_guard_is(backend):
    text = """qea { Forall(a, b) Where(a < b)
      accept skip(New) { commit(b) -> Later } accept skip(Later) { commit(a) -> Failure } }"""
    specification = crv.parse_spec(text, backend=backend)
    (outline,) = specification._linked.outlines
    assert "by a priority queue" in outline.costs["commit"][0]
    events = [crv.Event("commit", (str(n),)) for n in [*range(500), 497.5]]
    report = crv.check(specification, events, exhaustive=True)
    assert sorted(violation.binding["b"] for violation in report.violations) == ["498", "499"]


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


@pytest.mark.parametrize(
    ("guard", "start", "now", "fires"),
    [
        ("(n - t) / 3 >= 1", "0", "2.99999999999999999999999999999999", True),  # By rounding.
        ("(n - t) / 3 > 1", "0", "3.00000000000000000000000000000001", False),
        ("(n - t) / 3 > 1", "0", "3", False),
        ("(n - t) / -3 < -1", "0", "3.001", True),
        ("(n - t) / 3 >= 1e30", "0", "2999999999999999999999999999999", True),
        ("(n - t) / 1e9 > 5", "1700000000000000000", "1700000005000000001", True),
        ("n / t = 0.3333333333333333333333333333", "3", "1", True),
        ("n / t > 0.333333333333333333", "3", "1", True),
    ],
)
def test_an_indexed_quotient_rounds_as_any_other(backend, guard, start, now, fires):
    text = held("a(x, t)", f"b(n) if [ {guard} ] -> Failure")
    events = [crv.Event("a", ("x", start)), crv.Event("b", (now,))]
    assert bool(crv.check(crv.parse_spec(text, backend=backend), events).violations) == fires


def test_a_search_tree_finds_just_the_intervals_that_hold_a_point(backend, write):
    text = """qea { Forall(x) accept skip(A) { a(x, low, high) -> B }
      skip(B) { b(n) if [ low <= n and n < high ] -> A } }"""
    random, rows, waiting = Random(0), [], {}
    for number in range(3000):
        low, point = random.randrange(10_000) / 2, random.randrange(5000)
        high = low + random.randrange(4)
        rows += [f"a,{number},{low},{high}", f"b,{point}"]
        waiting.update({str(number): (low, high)})
        for name in [x for x, (low, high) in waiting.items() if low <= point < high]:
            del waiting[name]
    session = start(crv.parse_spec(text, backend=backend), exhaustive=True)
    session.read(Trace(write("\n".join(rows))))
    assert {
        violation.binding["x"] for violation in session.finish(allow_unmatched=True).violations
    } == waiting.keys()


@pytest.mark.parametrize(
    ("update", "in_b", "rows", "violations"),
    [
        ("set(t) do [ t = t * 10; level = t ]", None, "a,x set,1 b,x", 1),
        ("set(level)", 'set("off") -> Failure', "set,9 a,x set,1 b,x", 1),
        ("set(level)", 'set("off") -> Failure', "a,x set,9 b,x", 0),
    ],
)
def test_a_register_is_shared_only_if_every_run_has_the_same(update, in_b, rows, violations):
    text = f"""qea {{ Forall(x) Let level = 0
      accept skip(A) {{ {update} -> A  a(x) -> B }}
      accept skip(B) {{ {in_b or update + " -> B"}  b(x) if [ level > 5 ] -> Failure }} }}"""
    cells = (row.split(",") for row in rows.split())
    events = [crv.Event(name, tuple(values)) for name, *values in cells]
    assert len(crv.check(crv.parse_spec(text), events).violations) == violations
