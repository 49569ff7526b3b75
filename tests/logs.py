"""Random logs of each kind that a scanner takes. `oddness` is how often something is unusual."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

ODD_VALUES = [
    *("", " ", "a b", " 5 ", "é", "日本 語", "x" * 70, "-1.50", "=1", "#", "a # b", "a,b", "a=b"),
    *('"', 'say "hi"', "\\", "\t", "a\nb", "\xa0", "1\u200b", "\x1b[0m1", "😀", "<&>", "(", "@1"),
]
ODD_NAMES = ["PUT", " put", "put,1", "P.put", "", "event", "a.@unseen", "\uff50ut", "put it", "---"]
PATTERNS = [
    r"put=put key=(?P<key>\S+) value=(?P<value>.*?)(?: took \d+ms)?$",
    r"^(?P<time>\S+) \w+ (?P<event>get|PUT|other)\b.*\[(?P<key>[^]]*)\](?: = (?P<value>\w+))?",
    r"other=(?i)served\s+item",
]
MESSAGE_PATTERNS = [PATTERNS[0], r"(?P<event>get|other) .*\[(?P<key>[^]]*)\]", PATTERNS[2]]
RULES = """format = 1
[defaults]
value = "7"
[[events]]
name = "put"
when = "verb = put and status < 500 and not key startswith 1"
[[events]]
name = "other"
when = "verb matches 'o.*|P.T' and key"
"""


class Log(NamedTuple):
    texts: list[str]  # One for each file.
    options: dict


class Writer:
    def __init__(self, random, length, oddness):
        self.random, self.length, self.oddness = random, length, oddness

    def is_odd(self):
        return self.random.random() < self.oddness

    def choose(self, usual, odd):
        return self.random.choice(odd if self.is_odd() else usual)

    def value(self):
        return self.choose(
            [str(self.random.randrange(10 ** self.random.randint(1, 10)))], ODD_VALUES
        )

    def events(self, is_free=False, delay=0):
        """Yields a time, a name, a key and a value. A time may be up to `delay` seconds late."""
        time = 1_735_689_590  # Just before New Year.
        for number in range(self.length):
            time += self.choose([0, 1, 1, 3], [-1, 90_000])
            other = f"served item {number}" if is_free else "other"
            late = delay and self.choose(range(delay + 1), [delay + 1, delay + 3, 3 * delay])
            name = self.choose(["put", other, other], ODD_NAMES)
            yield time - late, name, self.value(), self.value()

    def lines(self, lines, noise):
        ending = self.random.choice(["\n"] * 4 + ["\r\n"])
        return "".join(
            (self.random.choice(noise) + ending if self.is_odd() else "") + line + ending
            for line in lines
        )

    def row(self, cells):
        quoted = ('"' + c.replace('"', '""') + '"' for c in cells)
        plain = (q if set(c) & set(',"\r\n') else c for c, q in zip(cells, quoted, strict=True))
        return ",".join(plain) + self.choose([""], [",", ",1", '"'])

    def table(self, header, rows):
        noise = ["", ",,", "# a remark", ",".join(header), ",".join(reversed(header)), "---,---"]
        return self.lines([",".join(header), *map(self.row, rows)], noise)

    def timed_table(self, spell=str, delay=0):
        events = self.events(delay=delay)
        rows = ([self.choose([spell(t)], ODD_VALUES), *rest] for t, *rest in events)
        return self.table(["time", "event", "key", "value"], rows)

    def message(self, name, key, value):
        usual = f"put key={key} value={value}" if name == "put" else f"{name} for [{key}]"
        odd = [f"put key={key}", f"Put the key, value {key}", f"served item, {usual}", "", " "]
        return self.choose([usual, usual, f"{usual} took 5ms", "Served  item"], odd)

    def extras(self):
        return {f"k{n}": self.value() for n in range(8) if self.random.random() < 0.5}

    def by_ids(self):
        """Returns members whose keys never come again, and a few that look like wanted ones."""
        odd = ["key", "Value", "\uff56alue", "./key", "key.1", "msg", "_", "", "é1", "put"]
        keys = (self.choose([f"{self.random.getrandbits(32):x}"], odd) for _ in range(3))
        values = ["1", None, {"key": 1, "value": [2, {}]}, [1] * self.random.randrange(9)]
        return {key: self.choose(values[::2], values) for key in keys}

    def objects(self, records):
        ascii_only, indent = self.random.random() < 0.5, self.random.choice([None] * 5 + [1])
        texts = [json.dumps(one, ensure_ascii=ascii_only, indent=indent) for one in records]
        if self.random.random() < 0.2:
            return "[" + self.choose([",\n", ","], [",,", "\n"]).join(texts) + "]"
        return self.lines(texts, ["", "// a remark", "{}", '{"msg": "put", "msg": "a"}', "stray"])

    def json_value(self, text):
        return self.choose(
            [text, int(text) if text.isdigit() else text], [None, True, [1], {}, 1e30]
        )


def stamp(time, format):
    return (datetime(1970, 1, 1) + timedelta(seconds=time)).strftime(format)


def iso(time):
    return stamp(time, "%Y-%m-%dT%H:%M:%S.250Z")


def free_text_csv(w):
    rows = ([k, n, v, w.choose(["", "x"], ODD_VALUES)] for _, n, k, v in w.events(is_free=True))
    return Log([w.table(["key", "event", "value", "note"], rows)], {})


def wide_csv(w):
    header = ["event", *(f"c{n}" for n in range(130)), "value", "key"]
    rows = ([n, *w.random.choices(["", "1"], k=130), v, k] for _, n, k, v in w.events())
    return Log([w.table(header, rows)], {})


def ordered_csv(w):
    return Log([w.timed_table(w.random.choice([str, iso]))], {"time_field": "time"})


def merged_csv(w):
    return Log([w.timed_table() for _ in range(w.random.randint(2, 3))], {})


def merged_stamps(w):
    texts = [w.timed_table(lambda time: stamp(time, "%b %d %H:%M:%S")) for _ in range(2)]
    return Log(texts, {"time_format": "syslog", "year": 2024})


def reordering(w):
    """Returns an option that puts events in order, and how late they may be."""
    delay = w.random.choice([0, 2, 10])
    return w.random.choice([{"max_delay": delay}, {"max_delay": delay}, {"sort": True}]), delay


def late_csv(w):
    (options, delay), spell = reordering(w), w.random.choice([str, iso])
    return Log([w.timed_table(spell, delay) for _ in range(w.random.randint(1, 2))], options)


def late_text(w):
    options, delay = reordering(w)
    events = w.events(delay=delay)
    lines = (f"{stamp(t, '%d/%m/%Y %H:%M:%S')} {w.message(*rest)}" for t, *rest in events)
    pattern = PATTERNS[0].replace("put key", r"^(?P<time>\S+ \S+) put key")
    options |= {"patterns": [pattern], "time_format": "%d/%m/%Y %H:%M:%S"}
    return Log([w.lines(lines, ["", "noise"])], options)


def late_json(w):
    options, delay = reordering(w)
    records = (
        {"ts": t + 0.5, "event": n, "key": k, "value": v, **w.by_ids()}
        for t, n, k, v in w.events(delay=delay)
    )
    return Log([w.objects(records)], options)


def late_formats(w):
    log = w.random.choice([merged_formats, monpoly, syslog, nested_records])(w)
    return Log(log.texts, log.options | reordering(w)[0])


def quoted_lines(w):
    def text():
        usual, odd = ["Error: a, b", '\tat "c"', "", "é,"], ["put,1", "1, PUT ,2", " ", "#"]
        breaks = w.random.choice([["\n"], ["\r\n"], ["\n", "\r\n", "\r"]])
        lines = (w.choose(usual, odd) + w.random.choice(breaks) for _ in range(3))
        return "".join(lines) + w.random.choice(["", "end"])

    turn = w.random.choice([list, reversed])
    rows = (list(turn([n, k, w.random.choice([v, text()]), text()])) for _, n, k, v in w.events())
    return Log([w.table(list(turn(["event", "key", "value", "note"])), rows)], {})


def merged_formats(w):
    xml = "".join(
        f"<event><name>{name}</name><field><name>time</name><value>{time}</value></field>"
        f"<field><name>key</name><value>{key}</value></field>"
        f"<field><name>value</name><value>{value}</value></field></event>\n"
        for time, name, key, value in w.events()
    )
    records = ({"ts": t, "event": n, "key": k, "value": v} for t, n, k, v in w.events())
    return Log([f"<log>{xml}</log>", w.objects(records), w.timed_table()], {})


def unnamed_csv(w):
    rows = ([key, value, name] for _, name, key, value in w.events())
    return Log([w.table(["key", "value", "note"], rows)], {"event_name": "put"})


def json_lines(w):
    records = (
        {
            "time": iso(t),
            **w.extras(),
            "msg": n,
            "at": {"key": 1},
            "key": k,
            "value": w.json_value(v),
        }
        for t, n, k, v in w.events(is_free=True)
    )
    return Log([w.objects(records)], w.random.choice([{}, {"event_field": "msg"}]))


def json_fields(w):
    records = (
        {"name": n, "fields": {"key": k, "value": w.json_value(v), "time": t, **w.extras()}}
        for t, n, k, v in w.events()
    )
    return Log([w.objects(records)], {})


def json_by_ids(w):
    def record(time, name, key, value):
        own = {"key": key, "value": w.json_value(value), "time": time, **w.by_ids()}
        if has_fields:
            return {"name": name, "fields": own, **w.choose([{}], [w.by_ids()])}
        return {**w.by_ids(), "msg": name, "sessions": w.by_ids(), **own}

    has_fields = w.random.random() < 0.3
    options = {"event_field": "name"} if has_fields else {}
    return Log([w.objects(record(*event) for event in w.events(is_free=True))], options)


def nested_records(w):
    def record(time, name, key, value):
        inner = w.choose([{}], [{"Records": 1}, {"a:records": [{"type": "put"}]}, {"fields": {}}])
        own = {"type": name, "key": key, "value": w.json_value(value), "time": time}
        return w.choose([{**w.extras(), **own, "request": {**w.by_ids(), **inner}}], [7, [own]])

    document = {"page": {"Records": [record(*event) for event in w.events()], "next": 1}}
    text = json.dumps(document, indent=w.random.choice([None, 1]))
    return Log([text], {"event_paths": ["Records"], "event_field": "type"})


def loose_json(w):
    def line(time, name, key, value):
        first = f'"{w.choose(["a"], ["key", "msg", "b"])}": {w.choose(["NaN"], ["nan", "-NaN"])}'
        value = w.random.choice([json.dumps(value), "-Infinity", "Infinity"])
        own = f'"msg": {json.dumps(name)}, "key": {json.dumps(key)}, "value": {value}, "ts": {time}'
        return f'{{{first}, {own}, "a": {w.choose(["1"], ["{}", "[1]"])}, "a": 2}}'

    return Log([w.lines((line(*event) for event in w.events()), [""])], {})


def loose_csv(w):
    usual = [
        '5" disk',
        'a "b" c',
        '="007"',
        '"=""0 """',
        "x\xa0",
        "\u200f é\u200e",
        '"a # b"',
        "#1",
    ]
    odd = ['=""', '="', '="a""b"', '="a" ', ' ="a"', '"=""a""" ', '" =""a"""', '"=""a"" "', "a # b"]
    odd += ['\t"a"', '\xa0"a"', '"\t""a"""', '" ""a"""', "\xa0", "\ufeff", '="a,b"', '"a"b"', "\f#"]
    delimiter = w.random.choice(",;\t")
    rows = (
        [w.choose(["1"], usual + odd), name, w.choose(usual, odd), w.choose(usual, odd)]
        for _, name, _, _ in w.events()
    )
    return Log([w.lines(map(delimiter.join, [["note", "event", "key", "value"], *rows]), [""])], {})


def coloured_json(w):
    def coloured(text):
        at = w.random.randrange(len(text) + 1)
        code = w.choose(["\x1b[1;32m"], ["\x1b", "\x1b[3", "\x1b\x1b[0m[0m", " \x1b[K "])
        return f"{text[:at]}{code}{text[at:]}\x1b[0m"

    records = ({"ts": t, "message": coloured(w.message(*rest))} for t, *rest in w.events())
    return Log([w.objects(records)], {"patterns": MESSAGE_PATTERNS, "pattern_field": "message"})


def embedded_by_ids(w):
    lines = (
        f"{t} {json.dumps({'msg': n, 'key': k, 'at': w.by_ids(), 'value': v, **w.by_ids()})}"
        for t, n, k, v in w.events()
    )
    return Log([w.lines(lines, [""])], {"record_patterns": [r"^(?P<time>\S+) (?P<json>.*)"]})


def json_messages(w):
    records = ({"ts": t, **w.extras(), "message": w.message(*rest)} for t, *rest in w.events())
    return Log([w.objects(records)], {"patterns": MESSAGE_PATTERNS, "pattern_field": "message"})


def json_rules(w):
    def status():
        usual = w.random.randrange(100, 600) + w.random.choice([0, 0.5])
        return w.choose([usual], [500, "0500.0", "5e2", "4e2", "+501", -501, "-", "500 ms"])

    records = (
        {"time": t, "verb": n, "status": status(), "key": k, **w.extras()}
        for t, n, k, _ in w.events()
    )
    return Log([w.objects(records)], {"mapping": RULES})


def journald(w):
    records = (
        {
            "__REALTIME_TIMESTAMP": f"{time}000250",
            "_PID": "1",
            "MESSAGE": w.choose([w.message(*rest)], [[112, 117, 116], w.message(*rest) + "\n"]),
            **w.extras(),
        }
        for time, *rest in w.events()
    )
    return Log([w.objects(records)], {"mapping": "journald", "patterns": MESSAGE_PATTERNS})


def text(w):
    lines = (f"{iso(t)} INFO {w.message(*rest)}" for t, *rest in w.events())
    patterns = [PATTERNS[0].replace("put key", r"^(?P<time>\S+) .*put key"), *PATTERNS[1:]]
    options = w.random.choice([{}, {"continuation": r"^\s"}])
    return Log([w.lines(lines, ["", "  at put", "noise"])], {"patterns": patterns, **options})


def syslog(w):
    lines = (
        f"{stamp(t, '%b %d %H:%M:%S')} host {w.choose(['app[1]', 'cron'], ['a b', ''])}: "
        + w.message(*rest)
        for t, *rest in w.events()
    )
    noise = ["", "  at Main.put", "-- Reboot --", "ValueError: put key=1 value=2"]
    options = {"mapping": "syslog", "patterns": MESSAGE_PATTERNS, "year": 2024}
    return Log([w.lines(lines, noise)], options)


def access(w):
    lines = (
        f'{key} - - [{stamp(t, "%d/%b/%Y:%H:%M:%S")} +0100] "GET /{w.value()} HTTP/1.1" 200 '
        + w.random.choice(["-", value, f'{value} "-" "curl \\"8\\""'])
        for t, _, key, value in w.events()
    )
    options = {
        "mapping": "access",
        "event_name": "put",
        "fields": {"key": "client", "value": "bytes"},
    }
    return Log([w.lines(lines, ["", "noise"])], options)


def logfmt(w):
    def spell(text):
        return text if text.isalnum() or w.is_odd() else json.dumps(text, ensure_ascii=False)

    records = (
        {"ts": str(t), "msg": n, **w.extras(), "key": k, "value": v}
        for t, n, k, v in w.events(True)
    )
    lines = (" ".join(f"{key}={spell(value)}" for key, value in one.items()) for one in records)
    return Log(
        [w.lines(lines, ["", "# a remark", "msg=put key value", "a=1 a=2"])], {"mapping": "logfmt"}
    )


def embedded_json(w):
    lines = (
        f"{t} {json.dumps({'msg': n, 'key': k, 'value': w.json_value(v), **w.extras()})}"
        for t, n, k, v in w.events()
    )
    return Log(
        [w.lines(lines, ["", "1 {} {}"])], {"record_patterns": [r"^(?P<time>\S+) (?P<json>.*)"]}
    )


def container(w):
    def line(time, name, key, value):
        inner = {"msg": w.message(name, key, value), "time": 1, **w.extras()}
        texts = [inner["msg"], json.dumps(inner, indent=w.random.choice(indents))]
        text = w.choose([texts[has_json]], texts)
        text = w.choose([text], [f" {text} ", "{" + text, text + "\t"])
        if is_docker:
            return json.dumps(
                {
                    "log": text + w.choose(["\n"], ["", "\r\n"]),
                    "stream": "stdout",
                    "time": iso(time),
                }
            )
        return f"{iso(time)} {w.random.choice(['stdout', 'stderr'])} {w.choose('F', 'P')} {text}"

    is_docker, has_json = w.random.random() < 0.5, w.random.random() < 0.8
    indents = [None, 1] if is_docker else [None]
    lines = (line(*event) for event in w.events())
    return Log(
        [w.lines(lines, ["", "noise"])], {"mapping": "container", "patterns": MESSAGE_PATTERNS}
    )


def monpoly(w):
    pieces, before = [], None
    for time, name, *values in w.events():
        values = [
            v if v.isalnum() or w.is_odd() else json.dumps(v, ensure_ascii=False) for v in values
        ]
        if time != (before or [0])[0] or w.random.random() < 0.2:
            empty = w.random.choice(["", "", "", f"\n@{time}"])
            pieces += [w.choose(["", "", ";"], [" # a remark", " bare", "; other()"]), empty]
            pieces, before = [*pieces, f"\n@{time}"], None
        if (time, name) != before or w.random.random() < 0.5:
            pieces.append(w.random.choice([" ", " ", "\n  "]) + name)
        separator = w.random.choice([",", ", "])
        pieces.append(f"({separator.join(values[: 2 if name == 'put' else time % 3])})")
        before = time, name
    return Log(["".join(pieces).lstrip(";") + "\n"], {"trace_format": "monpoly"})


KINDS = [
    *(free_text_csv, wide_csv, ordered_csv, merged_csv, merged_stamps, merged_formats, unnamed_csv),
    *(json_lines, json_fields, json_messages, json_rules, journald),
    *(text, syslog, access, logfmt, embedded_json, container, monpoly),
    *(late_csv, late_text, late_json, quoted_lines, json_by_ids, embedded_by_ids),
    *(nested_records, loose_json, loose_csv, coloured_json, late_formats),
]


def saved(log, folder):
    """Writes a log's files, and returns their paths and the options to read them with."""
    paths = [folder / f"log{number}" for number in range(len(log.texts))]
    for path, text in zip(paths, log.texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    options = dict(log.options)
    if "\n" in options.get("mapping", ""):
        (folder / "mapping.toml").write_text(options["mapping"])
        options["mapping"] = folder / "mapping.toml"
    return paths, options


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
