"""What can be told of Java text from its tokens alone."""

import re
from collections.abc import Callable

TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+'"""
    r"|[\w$]+|\+\+|--|[-+*/%&|^<>=!]=|\S"
)
BRANCHING = frozenset(("if", "for", "while", "do", "switch", "try", "return", "throw", "?"))


def tokens(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if not token.startswith(("//", "/*"))]


def rewritten(text: str, change: Callable[[str], str]) -> str:
    """The text with each token changed. A string or a comment is one token."""
    return TOKEN.sub(lambda token: change(token[0]), text)


def own_names(words: list[str], hidden: set[str]) -> list[tuple[int, str]]:
    """The positions of the words that may name a member: bare, or after `this.`."""
    return [
        (position, word)
        for position, word in enumerate(words)
        if words[max(position - 2, 0) : position] == ["this", "."]
        or (word not in hidden and (not position or words[position - 1] != "."))
    ]
