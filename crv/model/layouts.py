"""Layouts, which say how a file's bytes divide into records, and each record into numbered cells.

Readers of traces describe their files in these terms, and back ends cut them. A layout says nothing
of events. Whatever does not fit it is left to the reader.
"""

from collections.abc import Callable, Mapping

from crv.model.tuples import NamedTuple

# What a search has found for one of its patterns.
ABSENT, FOUND, NEAR = range(3)

MOST_CELLS = 4096  # Of a record. The cells that searches fill are numbered from here.
INNER_CELLS = 1024
MOST_GROUP_CELLS = 64  # For the groups of one pattern, or of all those of a search.

KeyPath = tuple[str | int, ...]  # The keys and the positions in arrays that lead to a value.


class Pattern(NamedTuple):
    """A regular expression of Python's `re`, whose groups fill cells."""

    source: str
    flags: int = 0
    cells: tuple[int | None, ...] = ()  # For each group in turn. Several may have one cell.


class Vocabulary(NamedTuple):
    """Some names, and the function that normalises a text before it is compared with them.

    A back end may take a text for none of them if its letters and digits, up to a dot or a slash,
    are not those of any part of a name between dots and slashes.
    """

    names: tuple[str, ...]
    fold: Callable[[str], str]


class Delimited(NamedTuple):
    """Each line is a record, with a delimiter between its cells. A cell may be quoted, as in CSV.

    Spaces, tabs and `odd_blanks` round a cell are dropped, and `="text"` stands for the text. A
    line does not fit if it starts with `#`, or if a quote stays open.
    """

    delimiter: str
    odd_blanks: str = ""
    has_quoted_lines: bool = False  # Whether a quote may stay open until a later line.
    # A row does not fit if such a later line has several cells, and one of the names in this cell.
    inner_names: tuple[int, Vocabulary] | None = None
    seeks_remarks: bool = False  # Whether ` # ` in the last cell of an unquoted row does not fit.


class TextLines(NamedTuple):
    """Each line is a record, unless it has one of the `odd` characters outside a colour code.

    Its cells are the line, the line without its colour codes and its last spaces and tabs, and,
    with `sees_next_line`, the line after it. That must be in the block and, after any empty ones,
    not all blank.
    """

    odd: str
    sees_next_line: bool = False


class JsonObjects(NamedTuple):
    """Each JSON object is a record, with a cell for each path. `null` leaves its cell empty."""

    is_in_array: bool  # Whether exactly one comma comes before each.
    # An object does not fit if any key within it, after its last colon, is one of these.
    barred_keys: Vocabulary | None = None


class Matches(NamedTuple):
    """Each match of a pattern is a record, and the next starts where it ends.

    The first `carried` cells keep their text until a later record's group replaces it.
    """

    pattern: Pattern
    carried: int = 0
    line_cell: int | None = None  # Where filled, this is in the record's own line.
    # A carried cell with a number that may not fall, and one that counts how often that is given.
    stamp_and_count: tuple[int, int] | None = None
    has_tuples: bool = False  # Whether it is MonPoly's pattern, for which there is a quicker way.


class Skeletons(NamedTuple):
    """Each record fits one of the skeletons that are learnt as the file is read."""


class Search(NamedTuple):
    """Searches one cell for patterns. The first one that is found fills further cells.

    Its patterns number those cells from 0, and `searched_cell` gives their numbers in the record.
    With `words`, all the patterns are tried. One that is absent is then near if it has some words,
    which are regular expressions, and all are found in the case-folded text. With no patterns,
    the cell's whole text is what it finds.
    """

    cell: int
    patterns: tuple[Pattern, ...]
    words: tuple[tuple[str, ...], ...] | None = None
    # For each pattern, those that may be near if it is the first to be found. By default, none.
    hidden: tuple[tuple[int, ...], ...] = ()
    untrimmed: tuple[int, ...] = ()  # Spaces and tabs are dropped round all other cells.
    drops_colours: bool = False  # Whether the text is searched without its colour codes.


class Members(NamedTuple):
    """Gives each member of the JSON object or the logfmt in one cell a cell of its own.

    Those come after the cells of a line, and before INNER_CELLS. With `is_inner` they start there,
    and the record's other cells must stay below.
    """

    cell: int
    format: str
    is_inner: bool = False


Step = Search | Members  # What is done to a record after it is cut.
Records = Delimited | TextLines | JsonObjects | Matches | Skeletons


def searched_cell(search: int, cell: int) -> int:
    """Return the number in a record of a cell that the search with this number fills."""
    return MOST_CELLS + MOST_GROUP_CELLS * search + cell


class CellText(str):
    """The text of a cell. It knows its cell, so what a reader does with it can be followed."""

    cell: int

    def __new__(cls, text: str, cell: int) -> "CellText":
        self = super().__new__(cls, text)
        self.cell = cell
        return self

    def __str__(self) -> str:
        return self


class Record(NamedTuple):
    """One record as a back end has cut it."""

    # The cells that it has, even if empty, in the file's order, and then those that searches fill.
    cells: Mapping[int, CellText]
    line: int
    findings: tuple[bytes, ...] = ()  # For each search, what it found for each of its patterns.
    paths: Mapping[int, KeyPath] = {}  # Of its members, and of their objects and arrays.
