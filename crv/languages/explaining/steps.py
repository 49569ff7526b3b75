"""Turns the events of a slice into the steps that a witness shows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from crv.languages.explaining.entries import Entry
from crv.languages.part import NO_OPTIONS, CheckOptions
from crv.model import Event, Signature
from crv.model.nouns import CLOCK, EVENT_NAME, WITHOUT
from crv.model.witness import Guard, Step, Witness, event_text, plain_step, value_text

LAST_EVENTS = 3
DATE_DIGITS = 9  # A register that equals a smaller time may do so by chance.


class Moment(NamedTuple):
    """One event of a slice, and what is known of the run after it."""

    position: int
    entry: Entry
    states: list[str] | None = None
    registers: Mapping[str, str] | None = None
    transitions: list[int] | None = None
    guards: list[Guard] | None = None
    # For a step that no event made, what happened. Its entry's first value is the time.
    happening: str | None = None


class Narrator:
    """Turns the kept events of one file's properties into steps, at most `longest` to a witness.

    `locate` gives the file and the line of an entry. `events` is the length of the trace, and
    `is_whole` is False if only its end can be read again, as with a long pipe. `spell` takes a
    file, an event's name, a position and a value, and returns that value as the log has it.
    `spell_time` does the same for a file and a reading of its clock.
    """

    def __init__(
        self,
        alphabet: Sequence[Signature],
        locate: Callable[[int], tuple[str | None, int | None]],
        events: int,
        is_whole: bool,
        longest: int,
        spell: Callable[[str | None, str, int, str], str] | None = None,
        spell_time: Callable[[str | None, str], str] = lambda file, seconds: seconds,
        options: CheckOptions = NO_OPTIONS,
        owners: Mapping[str, str] | None = None,
    ) -> None:
        self.owners = owners or {}  # The place that was to release each leaked object.
        self._spell_time = spell_time
        self.options = options  # Those of the check.
        self._spell = spell
        self.events, self.is_whole = events, is_whole
        self._locate, self.longest = locate, longest
        self._signatures: dict[tuple[str, int], Signature] = {}
        for signature in alphabet:
            for spelling in (signature.name, signature.name.partition(":")[0]):
                self._signatures.setdefault((spelling, signature.width), signature)

    def position(self, entry: Entry) -> tuple[str | None, int | None]:
        """Return the file and the line of an entry."""
        return self._locate(entry.line)

    def spelled(self, entry: Entry) -> Entry:
        """Return an entry with its stamps as the log has them, where options made them seconds."""
        if (spell := self._spell) is None:
            return entry
        file, name = self._locate(entry.line)[0], entry.name.partition(WITHOUT)[0]
        values = [
            value if value in ("", None) else spell(file, name, position, value_text(value))
            for position, value in enumerate(entry.values)
        ]
        return entry._replace(values=values)

    def text(self, entry: Entry) -> str:
        entry = self.spelled(entry)
        name = entry.name.partition(WITHOUT)[0]
        if (signature := self._signatures.get((name, len(entry.values)))) is None:
            return event_text(name, (), entry.values)
        fields = signature.fields if signature.declared else ()
        extras = dict(zip(signature.extras, entry.values[signature.arity :], strict=True))
        name = extras.pop(EVENT_NAME, None) or name
        own = entry.values[: signature.arity]
        named = {f: v for f, v in extras.items() if v and v not in own and f[:1] != "@"}
        # A short time may equal another value by chance, and is then still worth showing.
        time = value_text(extras.get(CLOCK, ""))
        if time and (time not in own or (len(time) < DATE_DIGITS and not fields)):
            named["time"] = time
        labels = (*(fields or [None] * len(own)), *named)
        return event_text(name, labels, (*own, *named.values()))

    def narrowed(self, event: Event, entry: Entry) -> str:
        """Return an event under the trace's own names, with only the values that its entry has."""
        read = {value_text(value) for value in self.spelled(entry).values if value is not None}
        values = (value if value_text(value) in read else None for value in event.values)
        return event_text(event.name, event.fields, values)

    def steps(self, moments: Sequence[Moment], bound: Collection[str]) -> list[Step]:
        """Return the steps of the most telling moments. `bound` has the binding's values."""
        steps, due, known = [], 0, dict[str, str]()
        stamps = self._stamps(moments)
        for moment in self._chosen(moments, bound):
            position, entry, states, registers, transitions, guards, happening = moment
            file, line = self._locate(entry.line)
            omitted = position - due
            if happening:
                text = f"{happening} at {self._spell_time(file, value_text(entry.values[0]))}"
            else:
                text = self.text(entry)
            step = plain_step(entry.event, text, file, line, entry.place, omitted)
            if happening and not entry.line:
                step["after_event"] = True
            if states is not None:
                step["states"] = states
            if changed := {r: v for r, v in (registers or {}).items() if known.get(r) != v}:
                step["registers"] = {r: stamps.get(v, v) for r, v in changed.items()}
            if transitions:
                step["transitions"] = transitions
            if guards:
                step["guards"] = [_with_stamps(guard, stamps) for guard in guards]
            steps.append(step)
            due, known = position + 1, dict(registers or {})
        return steps

    def _stamps(self, moments: Sequence[Moment]) -> dict[str, str]:
        """Map the seconds of each dated stamp in a slice to the log's spelling of it."""
        pairs = (
            (value_text(value), text)
            for _, entry, *_ in (moments if self._spell else ())
            for value, text in zip(entry.values, self.spelled(entry).values, strict=True)
        )
        return {value: text for value, text in pairs if len(value.partition(".")[0]) >= DATE_DIGITS}

    def _chosen(self, moments: Sequence[Moment], bound: Collection[str]) -> Sequence[Moment]:
        if len(moments) <= (most := self.longest):
            return moments
        backwards = range(len(moments) - 1, -1, -1)
        changes = [i for i in backwards if i and moments[i].states != moments[i - 1].states]
        naming = [i for i in backwards if not _texts(moments[i]).isdisjoint(bound)]
        preferred = chain(
            backwards[:LAST_EVENTS],
            [0, *naming[-1:]],
            islice(_antecedents(moments, bound), most // 3),
            changes[: most // 2],
            [i for i in naming if moments[i].guards][:2],
            naming[: most // 2],
        )
        return [moments[i] for i in sorted(islice(dict.fromkeys(preferred), most))]


def _with_stamps(guard: Guard, stamps: Mapping[str, str]) -> Guard:
    spelled = guard.copy()
    spelled["values"] = {term: stamps.get(value, value) for term, value in guard["values"].items()}
    return spelled


def note_omitted(witness: Witness, fired: set[int]) -> None:
    """Add to a witness those of the transitions that fired which none of its steps shows."""
    if unseen := fired.difference(*(step.get("transitions", ()) for step in witness["steps"])):
        witness["fired"] = sorted(unseen)


def _antecedents(moments: Sequence[Moment], bound: Collection[str]) -> Iterator[int]:
    """Yield the moments that a chain of shared, unbound values links to the last, latest first."""
    topics = _texts(moments[-1]).difference(bound)
    for i in range(len(moments) - 2, -1, -1):
        if topics & (values := _texts(moments[i]).difference(bound)):
            topics |= values
            yield i


def _texts(moment: Moment) -> set[str]:
    return {value for value in moment.entry.values if isinstance(value, str)}
