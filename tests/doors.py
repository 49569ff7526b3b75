"""One specification and one trace, which the tests of reading spell in every way."""

SPECIFICATION = """Event unlock(door, badge), lock(door)
qea(Doors) { Forall(door)
  accept skip(Locked) { unlock(door, badge) if [ badge != "7" ] -> Open  lock(door) -> Failure }
  accept skip(Open) { lock(door) -> Locked } }"""
EVENTS = [
    ("unlock", {"door": "d1", "badge": "007"}),
    ("knock", {"door": "d1"}),
    ("lock", {"door": "d1"}),
    ("lock", {"door": "d1"}),
]
CSV = "event,door,badge\nunlock,d1,007\nknock,d1,\nlock,d1,\nlock,d1,\n"
CLEAN = (4, [(4, {"door": "d1"})])


def gist(report):
    return report.events, [(v.event, v.binding) for v in report.violations]


def long(count):
    """Only its last event is a violation."""
    events = []
    for n in range(count):
        events += [
            ("unlock", {"door": f"door-é{n}", "badge": "1"}),
            ("lock", {"door": f"door-é{n}"}),
        ]
    return [*events, events[-1]], (2 * count + 1, [(2 * count + 1, {"door": f"door-é{count - 1}"})])
