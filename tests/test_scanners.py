"""The fast ways through a file against the plain reader, on files with everything odd in them."""

from hypothesis import given, settings
from hypothesis import strategies as st

import crv
from crv.engine.checker import Checker
from crv.trace import Trace

# The violation spells out the values of the event that is counted out.
SPECIFICATION = """Event put(key, value), stop
stage { Let n = 0, k = "", v = "" skip(A) {
  put(key, value) do [ n += 1; k = key; v = value ] -> A
  stop do [ emit last(n, k, v) ] -> A } }
qea { Forall(n, k, v) accept skip(A) { last(n, k, v) -> Failure } }"""

NAMES = st.sampled_from(["put"] * 12 + ["other", "PUT", " put ", '"put"', "", "#put", "event"])
PLAIN = st.sampled_from(["1", "k", "12345678", "123456789", "é" * 4, "x" * 70])
ODD = st.lists(st.sampled_from([*' \t",;\n\r#é1', '""']), max_size=4).map("".join)
CELLS = st.one_of(*[PLAIN] * 6, PLAIN.map('"{}"'.format), PLAIN.map(" {}\t".format), ODD)
HEADERS = [
    [],
    ["event", "key", "value"],
    ["value", "event", "spare", "key"],
    ["event", "arg1", "arg2"],
]


@st.composite
def csv_files(draw):
    delimiter, header = draw(st.sampled_from(",;\t")), draw(st.sampled_from(HEADERS))
    column = header.index("event") if header else 0
    rows = [header]
    for name in [*draw(st.lists(NAMES, min_size=2, max_size=8)), "stop"]:
        count = max(len(header) - 1, 2) + draw(st.sampled_from([0] * 12 + [-1, 1, 70]))
        cells = [draw(CELLS) if place < 4 else "" for place in range(count)]
        rows.append([*cells[:column], name, *cells[column:]])
    ending = draw(st.sampled_from(["\n", "\r\n"]))
    return "".join(delimiter.join(row) + ending for row in rows)


def outcome(specification, path, feed):
    checker = Checker(specification, str(path))
    try:
        feed(checker, Trace(path))
        return checker.final_report()
    except crv.CrvError as error:
        return error.message, error.line, checker.events


def plainly(checker, trace):
    for event in trace.events(checker.matcher.alphabet):
        checker.feed(event)
        if checker.decisive:
            break


@settings(max_examples=300)
@given(text=csv_files())
def test_csv(backend, tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "scanned"
    path.write_bytes(text.encode())
    specification = crv.parse_spec(SPECIFICATION, backend=backend)
    assert outcome(specification, path, Checker.feed_file) == outcome(specification, path, plainly)
