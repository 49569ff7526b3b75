"""The operations, statements and procedures of which a plan is made.

Values are None, text, numbers and tuples, which compare and hash by content. A counter is a whole
number of at most 61 bits. A table maps values to anything, in order of insertion; a set is a table
too. An index holds records in order of insertion, and finds them by some of their own fields. The
verifier's table `SIGNATURES` gives the types of each operation.
"""

from collections.abc import Iterable
from enum import Enum, auto

from crv.model.tuples import NamedTuple
from crv.plan.numbers import Value


class Op(Enum):
    """An operation. Its operands are given in brackets where they are not obvious."""

    __hash__ = object.__hash__  # Terms are often hashed, and Enum's own hash is written in Python.

    # Terms on the user's values. They read text as a number, and may raise a Fault at their site.
    NUMBER = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MODULO = auto()
    ABSOLUTE = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    ROUND = auto()  # (value, at most 4,000 places after the point): a half goes away from zero
    MEMBERS = auto()  # (text of a JSON array, whether to read its items as numbers: 0 or 1): a set
    REQUIRE_SET = auto()  # (value, register's name): a Fault if the value is None
    FUNCTION = auto()  # (constant name in `functions.FUNCTIONS`, arguments...): a value, or None
    # Terms that cannot fail.
    NUMBER_IF_ANY = auto()
    TEXT = auto()
    PLUS = auto()  # of two counters
    TUPLE = auto()
    RECORD = auto()
    FIELD = auto()  # (record or tuple, constant position)
    TABLE = auto()  # (keys...)
    GET = auto()  # (table, key, default)
    RESET_TABLE = auto()  # an empty table, which may reuse the operand's memory
    INDEX = auto()  # (constant position of the key's first field, constant count)
    INDEX_FIND = auto()  # (index, key...): the record, or None
    LIST = auto()
    HEAP_MIN = auto()  # (list that is a heap): its least key
    HEAP_POP = auto()  # (list that is a heap): remove and return the item with the least key
    # (list that is a tree, x, y, whether each may be equalled: 0 or 1): a list of the points below
    # both numbers, which leave the tree. Each starts (x, y, item). They come by x, then by age.
    TREE_TAKE_BELOW = auto()
    ITEM = auto()  # (list, position)
    MULTISET_ITEM = auto()  # (list that is a multiset, rank from 0 for the least)
    SIZE = auto()  # of a table, an index or a list
    COPY = auto()  # of a table and the tables in it; anything else stays itself
    CLONE = auto()  # of all the records, lists and tables that it reaches, sharing as they do
    FREEZE = auto()  # a record or a table as a value, equal where the contents are
    FREEZE_IN_ORDER = auto()  # the same, equal only where the keys come in the same order
    # Conditions.
    SAME = auto()  # of two values, without reading text as a number; or of anything and None
    IS_COUNTER = auto()  # of any value
    BELOW = auto()  # of two counters
    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    HAS = auto()  # (table, key)
    MATCHES = auto()  # (text, constant regular expression)
    CONTAINS = auto()  # (text, text)
    STARTS_WITH = auto()
    ENDS_WITH = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    ANY = auto()  # (slot, table, condition): the slot takes each key
    # Statements.
    MOVE = auto()  # (slot, term)
    SET_FIELD = auto()  # (record, constant position, term)
    PUT = auto()  # (table, key, value)
    DELETE = auto()  # (table, key), which may be absent
    PREFETCH = auto()  # (table, key): only a hint, in a handler, that the key will be looked up
    INDEX_ADD = auto()  # (index, record, key...), where the key is new
    # (index, record, key...): it can no longer be found, and may lose its key. Until a purge,
    # a loop may still visit it.
    INDEX_REMOVE = auto()
    PUSH = auto()  # (list, items...)
    # (the plan's output, fields...): push a record of them. In `conclude`, it goes straight to the
    # caller's receiver, if there is one, and takes none of the plan's memory.
    OUTPUT = auto()
    HEAP_PUSH = auto()  # (list, number, counter that breaks ties, item)
    TREE_INSERT = auto()  # (list, number x, number y, item): add a point to the tree
    MULTISET_ADD = auto()  # (list, value): its values are all numbers, or all texts
    MULTISET_REMOVE = auto()  # (list, value that it has): remove one occurrence
    INDEX_PURGE = auto()  # (index, state): remove the runs whose field 0 is that state
    # (list of runs, constant position, states...): remove the runs in any other state, and set
    # their field at that position to None.
    RETAIN_STATES = auto()
    SET_ITEM = auto()
    TRUNCATE = auto()  # (list, size)
    DROP_FIRST = auto()  # (list, count)
    RAISE = auto()  # (a Fault's five parts, as a tuple)
    BREAK = auto()
    RETURN = auto()
    # What a loop visits. Its body may change a list's earlier items, but never a table's keys.
    KEYS = auto()  # of a table
    VALUES = auto()  # of a table
    ITEMS = auto()  # of a list
    RUNS = auto()  # the records of an index


class Slot:
    """A variable. A `kept` slot is global; any other is local to one call of one procedure."""

    __slots__ = ("kept", "name")

    def __init__(self, name: str, kept: bool = False) -> None:
        self.name = name  # Only a hint for the reader of generated code: slots differ by identity.
        self.kept = kept


class Singleton(Slot):
    """A record of which there is only ever one, so that each field can be a slot of its own."""

    __slots__ = ("fields",)

    def __init__(self, name: str) -> None:
        super().__init__(name, kept=True)
        self.fields: dict[int, Slot] = {}


class Apply(NamedTuple):
    """An operation applied to operands. `site` is its offset in the specification, for errors."""

    op: Op
    operands: "tuple[Term, ...]"
    site: int


Term = Slot | Apply | Value | None


class If(NamedTuple):
    """Runs the code of the first arm whose condition holds, or else `otherwise`."""

    arms: "list[tuple[Term, Code]]"
    otherwise: "Code"


class Switch(NamedTuple):
    """Runs the case that lists the subject, which is a state's number, or else `otherwise`."""

    subject: Term
    cases: "list[tuple[frozenset[int], Code]]"
    otherwise: "Code"


class For(NamedTuple):
    """Runs its body with `slot` set to each key, value, item or run of a collection."""

    slot: Slot
    visits: Op
    collection: Term
    body: "Code"


class Forever(NamedTuple):
    """Repeats its body until a BREAK or a RETURN."""

    body: "Code"


class Try(NamedTuple):
    """Runs its body. After a Fault, `slot` takes the Fault's five parts and `handler` runs."""

    body: "Code"
    slot: Slot
    handler: "Code"


class Procedure:
    """A named block of code with parameters. It returns no value and is never recursive."""

    __slots__ = ("body", "name", "parameters")

    def __init__(self, name: str, parameters: Iterable[Slot], body: "Code") -> None:
        self.name = name
        self.parameters = tuple(parameters)
        self.body = body


class Call(NamedTuple):
    """Runs a procedure with some arguments."""

    procedure: Procedure
    arguments: tuple[Term, ...] = ()


Statement = Apply | If | Switch | For | Forever | Try | Call
Code = list[Statement]


class Reading(Enum):
    """Says how one of an event's values is passed to its handler."""

    UNUSED = 0
    TEXT = 1
    NUMBER_IF_ANY = 2


class Handler(NamedTuple):
    """The procedure that handles one kind of event, with a reading for each parameter."""

    procedure: Procedure
    readings: tuple[Reading, ...]


class Plan(NamedTuple):
    """A whole program for a back end.

    The back end calls `setup` once, a handler for each event, and `conclude` at any time. Before a
    handler it sets `event` and `line`. It stops when `stop` is no longer None. About every
    `tidy_period` events it calls `tidy`, which frees memory and changes no verdict.
    """

    setup: Procedure
    handlers: tuple[Handler, ...]
    tidy: Procedure
    tidy_period: int
    conclude: Procedure
    event: Slot
    line: Slot
    stop: Slot
    # The list to which the plan adds its results. `setup` makes it, and a back end drains it.
    output: Slot
    # The numbers of two optional handlers: one is given each new time, as a number, and the other
    # runs before it, at the end of a time point.
    advance: int | None = None
    end_time_point: int | None = None
    # The number of an optional handler that outputs the counts for coverage.
    measure_coverage: int | None = None


NEVER = 1 << 60  # Beyond every counter.

# Conditions that are known while lowering are folded away.
TRUE = Apply(Op.AND, (), 0)
FALSE = Apply(Op.OR, (), 0)
