"""ISO 8601 times as exact seconds, and the spelling of a number."""

import re
from decimal import MAX_PREC, Context, Decimal

NUMERAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?0*([0-9]+))?"
_FRACTION = r"(?:[.,](?P<fraction>\d{1,100}))?"
_ZONE = r"(?: ?(?:Z|UTC|(?P<zone>[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)))?"
_SPELLINGS = (
    rf"(?P<day>\d{{4}}-\d\d-\d\d)"
    rf"(?:[T ](?P<clock>\d\d:\d\d(?P<seconds>:\d\d)?){_FRACTION}{_ZONE})?",
    rf"(?P<day>\d{{8}})T(?P<clock>\d{{4}}(?P<seconds>\d\d)?){_FRACTION}{_ZONE}",
    rf"(?P<day>)(?P<clock>\d\d:\d\d(?P<seconds>:\d\d)){_FRACTION}{_ZONE}",
)
_EXACT = Context(prec=MAX_PREC)


def seconds(text: str) -> Decimal | None:
    """Since 1970 in UTC, which is also the zone of a time that has none. None for any other text.

    A time of day counts from midnight.
    """
    found = (re.fullmatch(spelling, text, re.ASCII | re.IGNORECASE) for spelling in _SPELLINGS)
    time = next(filter(None, found), None)
    if time is None or (time["fraction"] and not time["seconds"]):
        return None
    clock = time["clock"] or "00"
    if clock.startswith("24"):  # Python's versions disagree on it.
        return None
    from datetime import datetime

    try:  # It would round a fraction to microseconds.
        whole = datetime.fromisoformat(
            f"{time['day'] or '1970-01-01'}T{clock}{time['zone'] or 'Z'}"
        )
    except ValueError:
        return None
    return _EXACT.add(int(whole.timestamp()), Decimal(f"0.{time['fraction'] or 0}"))
