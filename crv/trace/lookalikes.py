"""Finds a word that a trace spells in two ways that look the same. They are different values."""

import re
from collections.abc import Iterator
from itertools import islice

from crv.trace.names import whole_word
from crv.trace.reading import Reading

MOST_SUSPECTS = 200  # In a file, since each costs a search through its block.
REACH = 40
LETTERS = r"[\w\u0300-\u033f]*"
SUSPECT = r"\xa0(?=\w)(?<=[\w\u0300-\u033f]\xa0)|[\u0300-\u033f]"


def watched(blocks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The same blocks of UTF-8. Two spellings are found only if one block has both."""
    left = MOST_SUSPECTS
    for block in blocks:
        if left > 0 and (b"\xc2" in block or b"\xcc" in block):
            text = block.decode(errors="ignore")
            left -= 1
            for suspect in islice(re.finditer(SUSPECT, text), left):
                left -= 1
                if warning := _lookalike(text, suspect.start()):
                    reading.warnings.append(warning)
                    left = 0
                    break
        yield block


def _lookalike(text: str, at: int) -> str | None:
    from unicodedata import normalize

    before = re.findall(f"{LETTERS}\\Z", text[max(at - REACH, 0) : at])[0]
    word = before + re.findall(f".{LETTERS}", text[at : at + REACH])[0]
    plain = normalize("NFC", word.replace("\xa0", " "))
    if plain == word or not re.search(whole_word(plain), text):
        return None
    return f"{word!a} and {plain!a} look the same, but are different text"
