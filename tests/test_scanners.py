"""The fast ways through a file against the plain reader, on files with everything odd in them."""

import os
import re
import threading
from random import Random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crv
import formats
from crv.engine.checker import Checker
from crv.trace import Trace

# The violation spells out the values of the event that is counted out.
SPECIFICATION = """Event put(key, value), stop
stage { Let n = 0, k = "", v = "" skip(A) {
  put(key, value) do [ n += 1; k = key; v = value ] -> A
  stop do [ emit last(n, k, v) ] -> A } }
qea { Forall(n, k, v) accept skip(A) { last(n, k, v) -> Failure } }"""
AT_ONCE = """Event put(key, value)
qea { Let n = 0 accept skip(A) { put(key, value) if [ n >= 3 and value < 2 ] -> Failure
                                   else do [ n += 1 ] -> A } }"""
FILES = int(os.environ.get("CRV_TEST_FILES", 150))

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


def odd_bytes(*choices):
    return st.lists(st.sampled_from(choices), max_size=3).map("".join)


JSON_VALUES = st.one_of(
    *[PLAIN.map('"{}"'.format)] * 4,
    st.sampled_from(["1", "-0", "12.50", "1e3", "true", "false", "null", '""', '" "']),
    odd_bytes(*'"\\n0-.e, \n\t', "true", "[1]", "é"),
    odd_bytes(*'"\\n \t', r"\u0041").map('"{}"'.format),
)
JSON_SHAPES = [
    '{{"name": "{}", "fields": {{"key": {}, "value": {}}}}}',
    '{{"fields":{{"value":{2},"key":{1}}},"name":"{0}"}}',
    '{{"name": "{0}", "at": {2}, "fields": [{1}, {2}]}}',
    '{{\n "{}": {{\n  "key": {},\n  "value": {}\n }}\n}}',
    '{{"{0}": {{"key": {1}, "value": {2}}}, "put": {{"key": 1, "value": {1}}}}}',
]
XML_VALUES = st.one_of(
    *[PLAIN] * 4,
    odd_bytes(*" \t\n\r<>&1é\x01\uffff\xa0", "&amp;", "]]>", "<![CDATA[x]]>", "<!--</event>-->"),
)
FIELDS = """<field><name>key</name><value>{1}</value></field>\r
<field><value>{2}</value><name>value</name></field>"""
XML_SHAPES = [
    "<event><name>{0}</name>" + FIELDS + "</event>",
    '<x:Event id="1">\n' + FIELDS + "<name>{0}</name>\n</x:Event>",
    "<!--<value>{1}</value>--><event><name>{0}</name>" + FIELDS + "</event>",
]


@st.composite
def events_alike(draw, shapes, values):
    """Mostly of one shape, and plain at first, so that there is something to learn."""
    usual = draw(st.sampled_from(shapes))
    events = [usual.format("put", *[draw(values.filter(lambda v: v.strip('"').isalnum()))] * 2)] * 2
    for name in draw(st.lists(st.sampled_from(["put"] * 6 + ["other", "PUT"]), max_size=6)):
        shape = draw(st.sampled_from([usual] * 10 + shapes))
        events.append(shape.format(name, draw(values), draw(values)))
    return events


@st.composite
def json_files(draw):
    events = draw(events_alike(JSON_SHAPES, JSON_VALUES))
    start, separator, end = draw(
        st.sampled_from([("", "\n", ""), ("[", ",\n", "]"), ("", ", ", "")])
    )
    return start + separator.join([*events, '{"stop": {}}']) + end


@st.composite
def xml_files(draw):
    events = draw(events_alike(XML_SHAPES, XML_VALUES))
    start = draw(st.sampled_from(["", '<?xml version="1.0" encoding="ISO-8859-1"?>']))
    return start + "\n".join(["<log>", *events, "<event><name>stop</name></event></log>"])


@pytest.fixture(scope="module", params=[SPECIFICATION, AT_ONCE], ids=["at the end", "at once"])
def specification(request, backend):
    return crv.parse_spec(request.param, backend=backend)


@pytest.mark.parametrize("files", [csv_files, json_files, xml_files])
@settings(max_examples=FILES)
@given(data=st.data(), block=st.sampled_from([1 << 16] * 3 + [7, 150, 400]))
def test_a_file_reads_alike(specification, tmp_path_factory, files, data, block):
    path = tmp_path_factory.getbasetemp() / "scanned"
    path.write_bytes(data.draw(files()).encode())
    with mock.patch("crv.trace.blocks.BLOCK", block), mock.patch("crv.engine.shortcut.LEAD_IN", 0):
        assert outcome(specification, path, Checker.feed_file) == outcome(
            specification, path, plainly
        )


@pytest.mark.parametrize("form", formats.FORMS)
def test_the_standard_forms_take_the_fast_path(kernel, write, form):
    events = [
        (name, {"key": f"é{n}", "value": str(n)}) for n in range(5000) for name in ("put", "other")
    ]
    with mock.patch.object(Checker, "feed", autospec=True, side_effect=Checker.feed) as feed:
        report = crv.check(
            crv.parse_spec(SPECIFICATION, backend=kernel), write(form([*events, ("stop", {})]))
        )
    assert report.violations[0].binding == {"n": "5000", "k": "é4999", "v": "4999"}
    assert feed.call_count < 100


@pytest.mark.parametrize(
    "later", ["", "put,k\n", "\0", 'put,"k""",1\n', "put,k,1\n" * 50000], ids=range(5)
)
@pytest.mark.parametrize("value", ["5", "1", "word", "1e0"])
def test_a_second_thread_changes_nothing(kernel, write, value, later):
    specification = crv.parse_spec(AT_ONCE, backend=kernel)
    path = write("put,k,7\n" * 30000 + f"put,k,{value}\n" + "put,k,7\n" * 9000 + later)
    threads = threading.active_count()
    alone = outcome(specification, path, Checker.feed_file)
    with (
        mock.patch("crv.engine.shortcut.LEAD_IN", 0),
        mock.patch("crv.engine.shortcut._cores", lambda: 2),
    ):
        assert outcome(specification, path, Checker.feed_file) == alone
    assert threading.active_count() == threads


def mutated(random, data):
    data = bytearray(data)
    for _ in range(random.choice([0, 1, 1, 2, 5])):
        at, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 0, 1, 1, 9])] = random.choice(
            [
                b"",
                random.randbytes(1),
                bytes([random.choice(b'"\\,;:\t\r\n #<>&{}[]-+.e0')])
                * random.choice([1, 1, 2, 70]),
                data[other : other + random.randrange(200)],
                "é\uffff\ufeff"[random.randrange(3)].encode(),
            ]
        )
    return data[: random.choice([None] * 9 + [random.randrange(len(data) + 1)])]


def test_fuzzed_files_read_alike(specification, write):
    """scripts/sanitize.py runs this for longer."""
    random = Random(int(os.environ.get("CRV_FUZZ_SEED", 0)))
    for _ in range(int(os.environ.get("CRV_FUZZ_FILES", 300))):
        values = [str(random.randrange(2, 10 ** random.randint(1, 22))) for _ in range(8)]
        events = [("put", {"key": random.choice(values), "value": value}) for value in values]
        text = random.choice(formats.FORMS)([*events, ("stop", {})])
        if random.random() < 0.3:
            text = re.sub(r'"([0-9]+)"', r"\1", text)
        path = write(bytes(mutated(random, text.encode())))
        with (
            mock.patch("crv.trace.blocks.BLOCK", random.choice([64, 500, 1 << 16])),
            mock.patch("crv.engine.shortcut.LEAD_IN", random.choice([0, 100])),
        ):
            expected = outcome(specification, path, plainly)
            assert outcome(specification, path, Checker.feed_file) == expected, path.read_bytes()
