"""This module finds out how a writer spells rows, so that compiled code can spell them alike."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crv.model import TraceError
from crv.trace.blanks import BLANKS
from crv.trace.writers import FORMULA_SIGNS, Column, ColumnTable, Fields, Spelling

MARKER = "Zq{}qZ"  # Stands for a value. No format quotes or escapes it.


class Escaping(NamedTuple):
    """Says what each ASCII character of a value calls for. The writer spells refused values."""

    escapes: dict[int, bytes]
    quoted: bytes  # These put the whole value in double quotes.
    refused: bytes
    refused_first: bytes
    refused_last: bytes
    odd_edges: str  # The other characters that are refused at either end.
    takes_numerals: (
        bool  # Whether a negative number is written as it is, whatever its sign calls for.
    )


class Joint(NamedTuple):
    """The fixed text before the value of one field."""

    first: bytes  # If no other field comes before it.
    later: bytes
    place: int  # In a table, its column. Otherwise 0.


class RowTemplate(NamedTuple):
    """Says how any row is spelled: its head, its name, a joint and a value for each field, a tail.

    After the name and each value come `close` and, in a table, the commas up to the next column.
    """

    head: bytes
    close: bytes
    tail: bytes
    bare_tail: bytes  # For a row that has no field.
    joints: list[Joint | None]  # For the fields from 1 on. None if one looks like a MARKER.
    escaping: Escaping


def find_template(
    spell: Spelling, columns: Sequence[Column], table: ColumnTable | None
) -> RowTemplate | None:
    """Return the template of rows with any of these fields, by spelling a few."""
    if not (bare := _pieces(spell, ())):
        return None
    head, bare_tail = bare
    escaping = _find_escaping(spell)
    joints: list[Joint | None]
    if table:
        joints = [Joint(head, head, table.numbers[column]) for column in columns]
        return RowTemplate(head, bare_tail.rstrip(b",\n"), b"\n", b"\n", joints, escaping)
    found = [_pieces(spell, (field, field)) for field, _ in columns]
    joints = [Joint(pieces[1], pieces[2], 0) if pieces else None for pieces in found]
    tail = next((pieces[-1] for pieces in found if pieces), b"")
    return RowTemplate(head, b"", tail, bare_tail, joints, escaping)


def _pieces(spell: Spelling, fields: Fields) -> Sequence[bytes] | None:
    """Return the text round a row's name and values, or None if its fields look like values."""
    name, *values = map(MARKER.format, range(len(fields) + 1))
    pieces = re.split(MARKER.format("[0-9]+").encode(), spell((name, fields, values)))
    return pieces if len(pieces) == len(fields) + 2 else None


def _find_escaping(spell: Spelling) -> Escaping:
    """Return how values are escaped, by spelling a row with each character in its name."""
    spelled = _name_speller(spell)
    escapes, quoted, refused, refused_first, refused_last = {}, [], [], [], []
    for byte in range(128):
        character = chr(byte)
        if not (found := re.fullmatch(rb'("?)a(.*)a\1', spelled(f"a{character}a"), re.DOTALL)):
            refused.append(byte)
            continue
        quote, text = found.groups()
        if text != bytes([byte]):
            escapes[byte] = text
        quoted += [byte] if quote else []
        refused_first += [byte] if spelled(f"{character}a") != quote + text + b"a" + quote else []
        refused_last += [byte] if spelled(f"a{character}") != quote + b"a" + text + quote else []
    edges = (c for c in BLANKS + FORMULA_SIGNS if not c.isascii())
    odd_edges = "".join(c for c in edges if spelled(f"{c}a{c}") != f"{c}a{c}".encode())
    refusals = bytes(refused), bytes(refused_first), bytes(refused_last)
    return Escaping(escapes, bytes(quoted), *refusals, odd_edges, spelled("-1.5") == b"-1.5")


def _name_speller(spell: Spelling) -> Callable[[str], bytes]:
    """Return a function that spells a name, or gives nothing if that changes the text round it."""
    before, _, after = spell((MARKER.format(0), (), ())).partition(MARKER.format(0).encode())

    def spelled(name: str) -> bytes:
        try:
            text = spell((name, (), ()))
        except TraceError:
            return b""
        is_alike = text.startswith(before) and text.endswith(after)
        return text[len(before) : len(text) - len(after)] if is_alike else b""

    return spelled
