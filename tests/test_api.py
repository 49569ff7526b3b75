import pytest

import crv

LEASE = """Event book(guest, nights), pay(guest, amount)
qea(Lease) { Forall(guest)
  accept skip(Free) { book(guest, nights) -> Booked }
  skip(Booked) { pay(guest, amount) if [ amount >= nights * 80.5 ] -> Free
                 book(guest) -> Failure } }"""


@pytest.fixture
def lease(backend):
    return crv.parse_spec(LEASE, backend=backend)


def test_a_monitor_reports_at_any_time_and_goes_on(lease):
    monitor = crv.Monitor(lease)
    assert monitor.step("book", "g1", 2) is None
    weak = monitor.report()
    assert (weak.verdict, weak.strong) == (crv.Verdict.VIOLATED, False)
    assert weak.violations == (crv.Violation("Lease", {"guest": "g1"}),)
    assert monitor.step("pay", amount=161.0, guest="g1") is None
    assert monitor.report() == crv.Report(crv.Verdict.SATISFIED, 2)


def test_a_strong_verdict_stands(lease):
    monitor = crv.Monitor(lease)
    verdicts = [monitor.step(crv.Event("book", ("g1", "1"))) for _ in range(3)]
    assert verdicts == [None, crv.Verdict.VIOLATED, crv.Verdict.VIOLATED]
    assert (monitor.report().events, monitor.report().strong) == (2, True)


def test_monitors_of_one_specification_share_nothing(lease):
    first, second = crv.Monitor(lease), crv.Monitor(lease)
    first.step("book", "g1", 1)
    assert second.step("book", "g1", 1) is None
    assert first.step("book", "g1", 1) is crv.Verdict.VIOLATED


def test_check_reads_no_further_than_a_strong_verdict(lease):
    events = iter([crv.Event("book", ("g1", "1"))] * 5)
    assert crv.check(lease, events).events == 2
    assert len(list(events)) == 3


def test_after_bad_input_a_monitor_gives_no_verdict(lease):
    monitor = crv.Monitor(lease)
    with pytest.raises(crv.TraceError, match="lacks a value"):
        monitor.step("book", "g1")
    with pytest.raises(crv.TraceError):
        monitor.report()


def test_an_int_of_any_length_is_its_digits():
    monitor = crv.Monitor(crv.parse_spec("qea { Forall(x) accept skip(A) { e(x) -> Failure } }"))
    monitor.step("e", 10**4500)
    assert monitor.report().violations[0].binding == {"x": "1" + "0" * 4500}


def test_misuse_is_a_type_error(lease):
    with pytest.raises(TypeError, match="by position or by name"):
        crv.Monitor(lease).step("book", "g1", nights=1)
    with pytest.raises(TypeError, match="must each be a tuple"):
        crv.Monitor(lease).step(crv.Event("book", "g1"))
    with pytest.raises(TypeError, match="not list"):
        crv.Monitor(lease).step("book", ["g1"], 1)


def test_an_unknown_benchmark_gets_a_suggestion():
    with pytest.raises(crv.BenchmarkError, match="did you mean 'SQLInjection'"):
        crv.load_spec("SQLInjektion")


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("divisors", [(1, 0), (0, 1)])
@pytest.mark.parametrize("lead_in", ["", "b,0\n" * 3], ids=["reader", "scanner"])
def test_a_violation_within_an_event_that_faults_is_no_verdict(
    backend, write, exhaustive, divisors, lead_in
):
    text = """qea { Forall(x) accept skip(A) { a(x, n) -> B }
      accept skip(B) { b(m) if [ m / n > 0 ] -> Failure } }"""
    trace = write(lead_in + "a,p,{}\na,q,{}\nb,1\n".format(*divisors))
    with pytest.raises(crv.TraceError, match="division by zero"):
        crv.check(crv.parse_spec(text, backend=backend), trace, exhaustive=exhaustive)


def test_an_exhaustive_monitor_goes_on_after_a_violation():
    monitor = crv.Monitor("AuctionBidding", exhaustive=True)
    assert [monitor.step("sold", item) for item in ("lamp", "vase")] == [None, None]
    found = [(v.event, v.binding["item"]) for v in monitor.report().violations]
    assert found == [(1, "lamp"), (2, "vase")]
    events = [crv.Event("sold", ("lamp",)), crv.Event("sold")]
    report = crv.check("AuctionBidding", events, exhaustive=True)
    assert len(report.violations) == 1
    assert report.warnings[0].startswith("there may be more violations")
