"""Finds the loops whose commonest turns the kernel can take, or prefetch for: see `loops.pxi`.

Each finding is only a sufficient condition. Any other turn runs the loop's body as it stands.
"""

from crv.plan import Apply, Code, For, Forever, If, Op, Slot, Switch, Term, apply, lookups

LIMIT = (1 << 31) - 1  # Of an operand.
WHOLE_MEMBER = -1

Counting = tuple[int, int, int, int]  # A field's position, its step, and its least and most value.
NO_COUNTING = (0, 0, 1, 0)
# A member's field, the terms that it may not be below and above, if any, and a margin for both.
Bounds = tuple[int, Term, Term, Term]


def countings(loop: For) -> list[Counting]:
    """Return, by state, when a turn of a loop over runs only adds a constant to one field.

    That is what a tick does to most runs that count down. The list is empty for other loops.
    """
    run, visits, _, body = loop
    match body:
        case [Switch(subject, cases)] if visits is Op.ITEMS and subject == apply(Op.FIELD, run, 0):
            by_case = [(states, _counting(code, run)) for states, code in cases]
            found = {state: one for states, one in by_case if one for state in states}
            return [found.get(state, NO_COUNTING) for state in range(max(found, default=-1) + 1)]
    return []


def chained_list(loop: For) -> Slot | None:
    """Return the list in which each turn follows a chain of positions from a table's value."""
    key, visits, table, body = loop
    match body:
        case [Apply(Op.MOVE, (Slot() as cursor, Apply(Op.GET, (own, read, _)))), *rest] if (
            visits is Op.KEYS and (own, read) == (table, key)
        ):
            for step in (one.body[-1:] for one in rest if isinstance(one, Forever)):
                match step:
                    case [Apply(Op.MOVE, (moved, Apply(Op.ITEM, (Slot() as links, at))))]:
                        return links if moved is cursor is at and links.kept else None
    return None


def keyed_table(loop: For) -> tuple[Slot, int] | None:
    """Return a table in which a turn may look up a field of its run, and that field's position."""
    run, visits, _, body = loop
    for lookup in lookups(body) if visits is Op.RUNS else ():
        match lookup:
            case (Slot(kept=True) as table, Apply(Op.FIELD, (record, int(position)))) if (
                record is run
            ):
                return table, position
    return None


def bounds(test: Term, member: Term) -> Bounds | None:
    """Return bounds outside which a whole number fails the first comparison of an ANY's test."""
    sense = True
    while isinstance(test, Apply) and test.op in (Op.NOT, Op.AND if sense else Op.OR):
        if not test.operands:
            return None
        sense, test = sense != (test.op is Op.NOT), test.operands[0]
    match test:
        case Apply(Op.LESS | Op.AT_MOST, (lesser, greater)):
            lesser, greater = (lesser, greater) if sense else (greater, lesser)
        case Apply(Op.EQUAL | Op.SAME, pair) if sense:
            return _around(pair, 0, member)
        case _:
            return None
    if (position := _position(greater, member)) is not None and _is_fixed(lesser, member):
        return position, lesser, None, 0
    if not _is_fixed(greater, member):
        return None
    match lesser:
        case Apply(Op.ABSOLUTE, (Apply(Op.SUBTRACT, pair),)):
            return _around(pair, greater, member)
    position = _position(lesser, member)
    return None if position is None else (position, None, greater, 0)


def _around(pair: tuple[Term, ...], margin: Term, member: Term) -> Bounds | None:
    for own, centre in (pair, pair[::-1]):
        if (position := _position(own, member)) is not None and _is_fixed(centre, member):
            return position, centre, centre, margin
    return None


def _position(term: Term, member: Term) -> int | None:
    """Return which field of the member a term reads, if that is all it does."""
    match term:
        case Apply(Op.FIELD, (record, int(position))) if record is member:
            return position
    return WHOLE_MEMBER if term is member else None


def _is_fixed(term: Term, member: Term) -> bool:
    """Return whether a term has one value for all members, and cannot fail."""
    match term:
        case Apply(Op.FIELD, (Slot() as record, _)):
            return record is not member
    return term is not member and not isinstance(term, Apply)


def _counting(code: Code, run: Slot) -> Counting | None:
    """Return when some code only adds a constant to a field of a run."""
    arms: list[tuple[Term, Code]] = [(None, code)]
    match code:
        case [If(tested, otherwise)]:
            arms = [*tested, (None, otherwise)]
    for number, (test, then) in enumerate(arms):
        match then:
            case [Apply(Op.SET_FIELD, (record, int(at), Apply(op, (counter, int(size)))))] if (
                record is run
                and op in (Op.ADD, Op.SUBTRACT)
                and counter == apply(Op.FIELD, run, at)
                and abs(size) < LIMIT
            ):
                step = size if op is Op.ADD else -size
                ranges = [_range(earlier, False, counter, step) for earlier, _ in arms[:number]]
                ranges.append(_range(test, True, counter, step) if test else (-LIMIT, LIMIT))
                least, most = _common(ranges)
                return (at, step, least, most) if least <= most else None
    return None


def _range(test: Term, sense: bool, counter: Term, step: int) -> tuple[int, int]:
    """Return a range of a counter's values, maybe empty, in which a test's truth is `sense`."""
    match test:
        case Apply(Op.NOT, (inner,)):
            return _range(inner, not sense, counter, step)
        case Apply(op, (first, *rest)) if op is (Op.AND if sense else Op.OR):
            return _common([_range(one, sense, counter, step) for one in (first, *rest)])
        case Apply(Op.AND | Op.OR, (first, *_)):
            return _range(first, sense, counter, step)
        case Apply(Op.LESS | Op.AT_MOST | Op.EQUAL as op, (left, right)):
            limit = right if left == counter else left if right == counter else None
            if isinstance(limit, int) and abs(limit) < LIMIT:
                if op is Op.EQUAL and sense:
                    return limit, limit
                # A counter that must not equal a limit is most often on its way there.
                is_above = step < 0 if op is Op.EQUAL else (right == counter) == sense
                gap = op is Op.EQUAL or (op is Op.LESS) == sense
                return (limit + gap, LIMIT) if is_above else (-LIMIT, limit - gap)
    return 1, 0


def _common(ranges: list[tuple[int, int]]) -> tuple[int, int]:
    return max(least for least, _ in ranges), min(most for _, most in ranges)
