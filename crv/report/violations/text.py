"""Prints violations and their witnesses for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from crv.files.report import ReportedViolation, assignments_text
from crv.model.witness import Guard, Step, Witness
from crv.model.wording import counted, listed, printable

MOST_WITNESSES = 10
MOST_LISTED = 10_000  # Of more violations or places, only those with a witness are listed.
MOST_CAUSES = 100  # The further ones are counted together.
WIDEST_EVENT = 60  # A longer one does not push the others' states aside.


class _Group:
    """The violations of one property at one place: the first, and what the others add to it."""

    def __init__(self, first: ReportedViolation) -> None:
        self.first = first
        self.count = 0
        self.bindings: dict[tuple[tuple[str, str], ...], None] = {}
        self.tests: dict[str, None] = {}

    def add(self, violation: ReportedViolation) -> None:
        self.count += 1
        if len(self.bindings) < MOST_LISTED:
            self.bindings[tuple(violation["binding"].items())] = None
        self.tests.update(dict.fromkeys(violation.get("tests", ())))


class Listing:
    """Groups violations by property and place as they come, and prints each group once.

    Without `every_witness`, only the first few groups show theirs.
    """

    def __init__(self, trace: str | None, every_witness: bool = False) -> None:
        self._trace, self._every_witness = trace, every_witness
        self._unprinted: dict[object, _Group] = {}
        self._printed = 0
        self.places: set[str] = set()
        self.is_full = False  # Whether there are too many to list.

    @property
    def witnesses_wanted(self) -> int | None:
        """Return how many more groups would show a witness, or None if all would."""
        groups = self._printed + len(self._unprinted)
        return None if self._every_witness else max(0, MOST_WITNESSES - groups)

    def add(self, violations: Iterable[ReportedViolation]) -> None:
        for violation in violations:
            if place := violation.get("place"):
                self.places.add(place)
            key = (violation["property"], place or object())
            if key not in self._unprinted:
                printed = 0 if self._every_witness else self._printed
                if printed + len(self._unprinted) == MOST_LISTED:
                    self.is_full = True
                    continue
                self._unprinted[key] = _Group(violation)
            self._unprinted[key].add(violation)

    def lines(self, events: int) -> Iterator[str]:
        """Yield the groups that were added since the last call. `events` have been checked."""
        groups, self._unprinted = self._unprinted, {}
        for group in groups.values():
            in_full = self._every_witness or self._printed < MOST_WITNESSES
            self._printed += 1
            if in_full or not self.is_full:
                yield from map(printable, _group(group, self._trace, events, in_full))

    def total(self, count: int) -> str:
        """Return the line that ends a listing of so many violations."""
        where = f" at {counted(len(self.places), 'place')}" if self.places else ""
        more = ""
        if self.is_full:
            more = "; --report lists them all"
        elif self._printed > MOST_WITNESSES and not self._every_witness:
            more = "; --report has more witnesses"
        return f"{counted(count, 'violation')}{where}{more}"


class Tally:
    """Counts violations, or pending obligations, by property and cause."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str | None]]()

    def __len__(self) -> int:
        return self._counts.total()

    @property
    def properties(self) -> set[str]:
        return {name for name, _ in self._counts}

    def add(self, causes: Mapping[tuple[str, str | None], int]) -> None:
        for (name, cause), count in causes.items():
            is_kept = (name, cause) in self._counts or len(self._counts) < MOST_CAUSES
            self._counts[name, cause if is_kept else "other causes"] += count

    def lines(self) -> Iterator[str]:
        width = len(f"{max(self._counts.values(), default=0):,}")
        for names, count in self._counts.most_common():
            yield printable(f"  {count:{width},}  {': '.join(filter(None, names))}")


def pending_lines(tally: Tally, pending: Iterable[ReportedViolation]) -> Iterator[str]:
    """Yield the count of what a cut trace still owes, and the first few bindings."""
    yield f"{counted(len(tally), 'obligation')} pending at the end of the trace"
    yield from tally.lines()
    first = (assignments_text(one["binding"]) for one in islice(pending, MOST_WITNESSES))
    if bindings := "; ".join(filter(None, first)):
        more = "; --report lists them all" if len(tally) > MOST_WITNESSES else ""
        yield printable(_fact("for", bindings + more))


def guard_text(guard: Guard) -> str:
    values = f", as {assignments_text(guard['values'])}" if guard["values"] else ""
    return f"{guard['guard']} is {str(guard['holds']).lower()}{values}"


def stack_text(violation: ReportedViolation) -> str:
    """Return a violation's call stack on one line, or nothing if it says no more than the place."""
    stack, note = violation.get("stack", []), violation.get("stack_note")
    if len(stack) > 1:
        return " < ".join(stack) + (f" ({note})" if note else "")
    return "" if stack else note or ""


def step_outcome(step: Step) -> str:
    if "states" not in step:
        return ""
    states = " or ".join(step["states"]) or "no transition"
    return f"-> {states}  {assignments_text(step.get('registers', {}))}".rstrip()


def _group(group: _Group, trace: str | None, events: int, in_full: bool) -> Iterator[str]:
    first = group.first
    file = first.get("file") or trace
    where = ":".join(str(part) for part in (file, first.get("line")) if part)
    when = f"at the end of the trace, after event {events}"
    if first["event"] or first.get("after_event"):
        when = f"{'after' if first.get('after_event') else 'at'} event {first['event']}"
    times = f"{group.count:,} times, first " if group.count > 1 else ""
    yield f"{where}: {first['property']} is violated {times}{when}"
    facts = {
        "event": first.get("brief_trigger", first.get("trigger")) if in_full else None,
        "time": first.get("time"),
        "binding": assignments_text(first["binding"]),
        "others": _others(group),
        "place": first.get("place"),
        "stack": stack_text(first),
        "tests": listed(list(group.tests)),
        "message": first.get("message"),
    }
    yield from (_fact(label, text) for label, text in facts.items() if text)
    if in_full and "witness" in first:
        yield from _witness(first["witness"], file)


def _others(group: _Group) -> str:
    """List the further bindings that fail at the same place."""
    _, *others = group.bindings
    return listed([assignments_text(dict(binding)) for binding in others], separator="; ")


def _witness(witness: Witness, file: str | None) -> Iterator[str]:
    if candidate := witness.get("candidate"):
        yield _fact("closest", assignments_text(candidate))
    steps = witness["steps"]
    if part := witness.get("part"):
        yield _fact("part", f"{part.get('file')}:{part['line']}: {guard_text(part)}")
    elif steps or "start" in witness:
        start = f", from {witness['start']}" if "start" in witness else ""
        yield _fact("slice", f"{counted(witness['length'], 'event')}{start}")
    wheres = [_where(step, file) for step in steps]
    if len(steps) > 1 and len(set(wheres)) == 1 and "line" in steps[0]:  # As in a file of one line.
        wheres = [f"event {step['event']}" for step in steps]
    left = max(map(len, wheres), default=0)
    width = max((len(s["text"]) for s in steps if len(s["text"]) <= WIDEST_EVENT), default=0)
    for where, step in zip(wheres, steps, strict=True):
        if omitted := step.get("omitted"):
            yield f"    ... {counted(omitted, 'more event')}"
        place = f"  at {step['place']}" if "place" in step else ""
        yield f"    {where:{left}}  {step['text']:{width}}  {step_outcome(step)}{place}".rstrip()
        yield from (f"    {'':{left}}    {guard_text(guard)}" for guard in step.get("guards", ()))
    yield _fact("because", witness["reason"])
    if expected := witness.get("expected"):
        yield _fact("expects", " or ".join(expected))
    yield from (_fact("note", note) for note in witness.get("notes", ()))


def _where(step: Step, file: str | None) -> str:
    if step.get("after_event"):
        return "then"
    if "line" not in step:
        return f"event {step['event']}"
    is_elsewhere = step.get("file", file) != file
    return f"{step['file']}:{step['line']}" if is_elsewhere else f"line {step['line']}"


def _fact(label: str, text: str) -> str:
    return f"  {label + ':':9}{text}"
