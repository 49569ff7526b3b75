"""One trace in each of the standard forms. An event is its name and a dict of its fields."""

import csv
import io
import json
from functools import partial
from xml.sax.saxutils import escape

to_json = partial(json.dumps, ensure_ascii=False)


def from_csv(text):
    rows = csv.DictReader(io.StringIO(text))
    return [(row.pop("event"), {k: v for k, v in row.items() if v}) for row in rows]


def _written(rows):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def named_csv(events):
    columns = sorted({field for _, fields in events for field in fields})
    rows = ([name, *(fields.get(column) for column in columns)] for name, fields in events)
    return _written([["event", *columns], *rows])


def numbered_csv(events):
    width = max((len(fields) for _, fields in events), default=0)
    rows = [["event", *(f"arg{n + 1}" for n in range(width))]]
    rows += [[name, *fields.values(), *[""] * (width - len(fields))] for name, fields in events]
    return _written(rows).replace(",", ", ")


def bare_csv(events):
    return _written([name, *fields.values()] for name, fields in events)


def json_lines(events):
    return "".join(to_json({"name": name, "fields": fields}) + "\n" for name, fields in events)


def json_array(events):
    return to_json([{"name": name, "fields": fields} for name, fields in events], indent=1)


def keyed_lines(events):
    return "".join(to_json({name: fields}) + "\n" for name, fields in events)


def keyed_array(events):
    return to_json([{name: fields} for name, fields in events], separators=(",", ":"))


def xml(events):
    lines = ["<log>"]
    for name, fields in events:
        parts = (
            f"<field><name>{escape(field)}</name><value>{escape(value)}</value></field>"
            for field, value in fields.items()
        )
        lines.append(f"  <event><name>{escape(name)}</name>{''.join(parts)}</event>")
    return "\n".join([*lines, "</log>\n"])


FORMS = [named_csv, numbered_csv, bare_csv, json_lines, json_array, keyed_lines, keyed_array, xml]
