"""This module picks the events out of a nested document, as its elements open and close.

Only the open elements are kept, and the events that still wait for a field of one of them.
"""

from collections import deque
from collections.abc import Sequence

from crv.model import Event, TraceError
from crv.trace.limits import MOST_DEPTH, MOST_EVENT_BYTES, MOST_FIELDS, TOO_DEEP, TOO_LONG, TOO_WIDE
from crv.trace.names import UNNAMED, listed
from crv.trace.paths import OWN_NAME, EventPath, Steps, event_path, inherited, step_name
from crv.trace.reading import FileReading

OWN_TEXT = "text"  # The field for the text of the event's own element.
MOST_PLACES = 10_000
OVERHEAD_BYTES = 16  # What a value is taken to cost beside its text.

Carried = tuple[tuple[int, Steps], ...]  # The depth of an ancestor, and one of its fields.


class _Place:
    """Caches what an element's path implies: whether it is an event, or an inherited field."""

    __slots__ = ("children", "event", "label", "path", "tails")

    def __init__(self, path: Steps, label: str, event: str | None, tails: list[Steps]) -> None:
        self.path = path
        self.label = label
        self.event = event  # Its name, if it is one.
        self.tails = tails  # By which some ancestor holds it as an inherited field.
        self.children: dict[str, _Place] = {}


class _Draft:
    """Collects the fields of an event that is still open, or waits for an ancestor's field."""

    __slots__ = ("fields", "line", "name", "size", "values", "waits")

    def __init__(self, name: str, line: int, fields: list[str]) -> None:
        self.name = name
        self.line = line
        self.fields = fields
        self.values = [""] * len(fields)
        self.waits = 1  # For its own end, and then for its ancestors' fields.
        self.size = 0


class _Element:
    """Represents an open element, with the fields that its descendants may inherit."""

    __slots__ = ("draft", "field", "held", "place", "waiting")

    def __init__(self, place: _Place, draft: _Draft | None, field: str) -> None:
        self.place = place
        self.draft = draft  # The innermost event that it is, or is in.
        self.field = field  # Its name as a field of that event.
        self.held: dict[Steps, str] = {}
        self.waiting: dict[Steps, list[tuple[_Draft, int]]] = {}


class Picker:
    """Builds events from a parser's calls of `open` and `close`, and appends them to `events`."""

    def __init__(self, reading: FileReading) -> None:
        options = reading.options
        self._reading = reading
        self.paths = list(map(event_path, options.event_paths))
        self._keeps_prefix = bool(options.keyed_paths)
        sources = (inherited(source, self._keeps_prefix) for source in options.sources())
        self._inherited = list(dict.fromkeys(filter(None, sources)))
        self._tails = list(dict.fromkeys(field.tail for field in self._inherited))
        self._open = [_Element(_Place((), "", None, []), None, "")]
        self._places: list[_Place] = []
        self._found_tails: set[Steps] = {(OWN_NAME,)}
        self._found_paths: set[EventPath] = set()
        self._has_text = self._has_events = False
        self._names_event = False  # Whether some text before the first event is an event's name.
        self._drafts: deque[_Draft] = deque()
        self._size = 0
        self.events: list[Event] = []  # Finished, for the reader to take.

    def open(self, tag: str, line: int, index: str = "", may_be_event: bool = True) -> None:
        """Enter an element.

        JSON's outermost object has no tag, and `index` numbers an array's item.
        """
        parent = self._open[-1]
        place = parent.place.children.get(tag) or self._place(parent.place, tag)
        if len(self._open) > MOST_DEPTH and may_be_event:
            raise TraceError(TOO_DEEP, line=line)
        if place.event is not None and may_be_event:
            draft = _Draft(place.event, line, [field.text for field in self._inherited])
            self._drafts.append(draft)
            self._open.append(_Element(place, draft, ""))
        elif parent.draft:
            field = f"{parent.field}.{place.label}" if parent.field else place.label
            self._open.append(_Element(place, parent.draft, field + index))
        else:
            self._open.append(_Element(place, None, ""))

    def close(self, text: str | None) -> bool:
        """Leave the innermost element, and return whether it was an event.

        `text` is None for an element that only holds others.
        """
        element = self._open.pop()
        draft = element.draft
        is_event = draft is not None and draft is not self._open[-1].draft
        if text is not None:
            if text and not self._has_events:
                self._has_text = True
                self._names_event |= self._reading.events.find(text) is not None
            if draft and (text or not is_event):
                self._add(draft, element.field or OWN_TEXT, text)
            if text:
                for tail in element.place.tails:
                    self._found_tails.add(tail)
                    self._hold(self._open[-len(tail)], tail, text)
        for tail in list(element.waiting):
            self._hold(element, tail, "")
        if draft and is_event:
            self._inherit(draft, element)
        while self._drafts and not self._drafts[0].waits:
            self._finish(self._drafts.popleft())
        return is_event

    def leaf(self, tag: str, text: str, line: int, index: str = "") -> None:
        """Enter and leave an element that only holds text, such as an attribute."""
        self.open(tag, line, index, may_be_event=False)
        self.close(text)

    def visit(self, tag: str) -> None:
        """Record an array's path, so that an event path to it counts as found even if empty."""
        if tag not in (parent := self._open[-1].place).children:
            self._place(parent, tag)

    def has_plain_events(self) -> bool:
        """Return whether events take nothing from their ancestors, and are picked by their tags."""
        is_named = all("*" not in path.steps[-1] for path in self.paths)
        return is_named and not (self._inherited or self._keeps_prefix)

    def is_in_event(self) -> bool:
        return self._open[-1].draft is not None

    def carried(self) -> tuple[Carried, list[str]] | None:
        """Return the keys and values that the next event may inherit, or None within an event."""
        if self._drafts:
            return None
        keys = tuple((at, tail) for at, e in enumerate(self._open) for tail in sorted(e.held))
        return keys, [self._open[at].held[tail] for at, tail in keys]

    def carry(self, keys: Carried, values: Sequence[str]) -> None:
        """Set the ancestors' fields to these values, and discard any unfinished events."""
        self._drafts.clear()
        self.events.clear()
        for element in self._open:
            element.waiting.clear()
        for (at, tail), value in zip(keys, values, strict=True):
            self._open[at].held[tail] = value

    def conclude(self) -> None:
        """Raise an error or warn if an event path found nothing in a document that is not empty."""
        # Every event has a column for an ancestor's field, whether or not that was found.
        missing = {field.text for field in self._inherited if field.tail not in self._found_tails}
        self._reading.given -= {n for n, path in self._reading.options.fields if path in missing}
        seen = list(dict.fromkeys(place.path for place in self._places if place.path))
        names = (self._reading.events.find(place.label) for place in self._places)
        is_missed = self._names_event or any(name is not None for name in names)
        is_missed = is_missed and not self._has_events
        for text, path in zip(self._reading.options.event_paths, self.paths, strict=True):
            if path in self._found_paths and not is_missed:
                continue
            parent = path._replace(steps=path.steps[:-1])
            holders = [steps for steps in seen if parent.steps and parent.selects(steps)]
            is_blank = len(seen) < 2 and not self._has_text
            is_empty = holders and not any(steps[:-1] in holders for steps in seen)
            if (is_blank or is_empty) and not is_missed:
                continue
            found = listed(["/".join(steps[-3:]) for steps in seen])
            message = f"the event path '{text}' finds nothing among {found}"
            if is_missed or not self._found_paths:
                raise TraceError(message)
            self._reading.warnings.append(message)

    def _place(self, parent: _Place, tag: str) -> _Place:
        is_root = len(self._open) == 1 and not tag
        path = parent.path if is_root else (*parent.path, step_name(tag, self._keeps_prefix))
        chosen = [own for own in self.paths if own.selects(path)]
        self._found_paths.update(chosen)
        name = None
        if chosen:
            has_field = self._reading.options.event_field and not self._reading.yields_records
            name = chosen[0].name or ("" if has_field else tag)
        tails = [tail for tail in self._tails if path[-len(tail) :] == tail]
        place = _Place(path, tag, name, tails)
        if len(self._places) < MOST_PLACES:
            parent.children[tag] = place
            self._places.append(place)
        return place

    def _add(self, draft: _Draft, field: str, text: str) -> None:
        draft.fields.append(field.removeprefix("fields."))  # As the competition's JSON has them.
        draft.values.append(text)
        if len(draft.fields) > MOST_FIELDS:
            raise TraceError(TOO_WIDE, line=draft.line)
        self._weigh(draft, len(field) + len(text))

    def _weigh(self, draft: _Draft, size: int) -> None:
        """Add to the memory that unfinished events take, and raise an error past the limit."""
        draft.size += size + OVERHEAD_BYTES
        self._size += size + OVERHEAD_BYTES
        if self._size > MOST_EVENT_BYTES:
            tails = ["/".join(tail) for element in self._open for tail in element.waiting]
            cause = f"this event's ancestor has no {listed(tails)} within 16 MB"
            raise TraceError(cause if tails else TOO_LONG, line=self._drafts[0].line)

    def _hold(self, element: _Element, tail: Steps, text: str) -> None:
        """Store an ancestor's field, and give it to the events that were waiting for it."""
        element.held[tail] = text
        for draft, column in element.waiting.pop(tail, ()):
            draft.values[column] = text
            draft.waits -= 1

    def _inherit(self, draft: _Draft, own: _Element) -> None:
        """Fill in a closed event's inherited fields, or make it wait for those not yet read."""
        draft.waits -= 1
        for column, (_, up, tail) in enumerate(self._inherited):
            if up >= len(self._open):
                continue
            element = self._open[-up] if up else own
            if tail == (OWN_NAME,):
                draft.values[column] = element.place.label
            elif tail in element.held:
                draft.values[column] = element.held[tail]
            else:
                element.waiting.setdefault(tail, []).append((draft, column))
                draft.waits += 1
        self._weigh(draft, 4 * OVERHEAD_BYTES)

    def _finish(self, draft: _Draft) -> None:
        self._size -= draft.size
        self._has_events = True
        name, fields, values = draft.name, tuple(draft.fields), draft.values
        if not name and (column := self._reading.name_column(fields)) is not None:
            name, fields = values.pop(column), fields[:column] + fields[column + 1 :]
        fields = self._reading.renamed(fields)
        self.events.append(Event(name or UNNAMED, tuple(values), fields, draft.line))
