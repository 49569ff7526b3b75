"""Memory follows what the property must remember, and not the length of the trace."""

import gc
import tracemalloc

import pytest

import crv
import formats

FILES = """qea { Forall(file)
  accept next(Closed) { open(file, mode) -> Open  tick -> Closed }
  next(Open) { close(file) -> Closed  tick if [ mode != "x" ] -> Open } }"""


def peak(specification, path):
    gc.disable()  # When the collector runs depends on the tests that came before.
    tracemalloc.start()
    try:
        assert crv.check(specification, path).verdict is crv.Verdict.SATISFIED
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()


def lives(count):
    for number in range(count):
        name = f"a file with a long name, number {number}"
        yield "open", {"file": name, "mode": name}
        yield f"other{number}", {}
        yield "close", {"file": name}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "form"),
    [
        *(("kernel", form) for form in (formats.named_csv, formats.keyed_array, formats.xml)),
        ("python", formats.named_csv),
    ],
    indirect=["backend"],
)
def test_short_lived_values_are_forgotten(backend, form, write, monkeypatch):
    monkeypatch.setattr("crv.checking.linking.SWEEP_FLOOR", 64)
    if backend == "kernel":
        monkeypatch.setattr("crv.backends.kernel.assembler.LEAST_BUDGET", 1 << 15)
    specification = crv.parse_spec(FILES, backend=backend)
    _, short, long = (peak(specification, write(form(list(lives(n))))) for n in (1, 5000, 15000))
    assert long - short < 10000 * 40  # Each name that was kept would take more than 50 bytes.


def test_learning_the_shapes_of_xml_events_keeps_no_parsers(kernel, write):
    specification = crv.parse_spec(FILES, backend="kernel")
    _, few, many = (peak(specification, write(formats.xml(list(lives(n))))) for n in (1, 100, 600))
    assert many - few < 500 * 8192  # The text buffer alone of each parser that was kept.


def ordered_peak(kernel, path, **options):
    specification = crv.parse_spec(FILES, backend=kernel)
    return peak(specification, crv.read_trace(path, **options))


@pytest.mark.parametrize("option", [{"sort": True}, {"max_delay": 10**6}])
def test_held_events_do_not_keep_all_the_lines_between_them(kernel, write, monkeypatch, option):
    monkeypatch.setattr("crv.trace.clock.sorting.HELD_BYTES", 8 << 20)
    pattern, noise = r"tick=^(?P<time>\d+) tick", ("x" * 999 + "\n") * 100
    _, short, long = (
        ordered_peak(kernel, write(text), patterns=[pattern], **option)
        for text in ("".join(f"{n} tick\n{noise}" for n in range(count)) for count in (3, 20, 60))
    )
    assert long - short < 1 << 20  # The further lines have 4 MB.


def test_a_scanner_and_the_reader_share_the_memory_for_sorting(kernel, write, monkeypatch):
    monkeypatch.setattr("crv.trace.clock.sorting.MEMORY_BYTES", 2 << 20)
    monkeypatch.setattr("crv.trace.clock.sorting.HELD_BYTES", 7 << 18)
    _, short, long = (
        ordered_peak(kernel, write("event,time\n" + "tick,1\n" * count), sort=True)
        for count in (3, 20_000, 26_000)
    )
    assert long - short < 1 << 19  # Python would need 2 MB for the further events.
