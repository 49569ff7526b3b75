"""Turns documents into JSON text and back, with orjson.

orjson handles neither integers past 64 bits nor lone surrogates, which come from file names that
are not UTF-8 and from Java strings. The standard library takes the rare documents that have them.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

_NOT_PLAIN_ASCII = re.compile(r"[^\0-~]+")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19  # The shortest integers that overflow 64 bits have 19 digits.


def dump_json(document: object, indent: bool = True) -> str:
    """Return the document as JSON, ending in a newline.

    The text is ASCII, so it reads the same in any locale and cannot send a terminal a control code.
    """
    options = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    try:
        text = orjson.dumps(document, option=options).decode()
    except orjson.JSONEncodeError:
        return json.dumps(document, indent=2 if indent else None) + "\n"
    return _in_ascii(text)


def dump_json_lines(documents: Sequence[object]) -> str:
    """Return a line for each document, as `dump_json` writes it."""
    try:
        lines = [orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE) for document in documents]
    except orjson.JSONEncodeError:
        return "".join(dump_json(document, indent=False) for document in documents)
    return _in_ascii(b"".join(lines).decode())


def _in_ascii(text: str) -> str:
    if text.isascii() and "\x7f" not in text:
        return text
    return _NOT_PLAIN_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text)


def load_json(text: str) -> Any:
    """Return the document in a JSON text, or raise `json.JSONDecodeError`."""
    # orjson would round a long integer to a float, without an error.
    if _LONG_NUMBER not in text.encode().translate(_DIGITS_TO_ZERO):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text)
    return json.loads(text)
