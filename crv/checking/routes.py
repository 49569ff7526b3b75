"""Decides which files of a specification an event reaches, and which handler takes it."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crv.checking.file_scanner import Lesson, Needs
from crv.checking.sources import Sources
from crv.languages.part import Dialect
from crv.model import Event, Signature, TraceError
from crv.model.errors import suggestion
from crv.model.nouns import CLOCK, OTHER_EVENTS, UNMATCHED
from crv.model.recording import MESSAGE, PLACE, TEST, THREAD
from crv.model.wording import listed
from crv.trace.matching import Match, Matcher, bad_values
from crv.trace.names import MOST_REMEMBERED, MOST_SHOWN, Names, field_names, fold, spelling
from crv.trace.options import TraceOptions

if TYPE_CHECKING:
    from crv.checking.markers import Markers

# The number of each file that an event reaches, and of the event in that file's alphabet.
Route = tuple[tuple[int, int], ...]


class Routes:
    """The routes of one specification, each of which has a handler in the plan.

    An event reaches each file that knows its name. `Property.event` reaches only one. Where the
    other files have a signature for other events, it reaches that.
    """

    def __init__(
        self,
        alphabets: Sequence[Sequence[Signature]],
        properties: Sequence[Sequence[str]],
        dialects: Sequence[Dialect] = (),
    ) -> None:
        self.alphabets = alphabets
        self.dialects = dialects or [Dialect()] * len(alphabets)
        self.properties = properties
        self._events = [Names(signature.name for signature in alphabet) for alphabet in alphabets]
        self._properties = Names(name for names in properties for name in names)
        self._owners = [file for file, names in enumerate(properties) for _ in names]
        routes: list[Route] = [
            ((file, number),) for file, own in enumerate(alphabets) for number in range(len(own))
        ]
        self.others = {f: n for ((f, n),) in routes if alphabets[f][n].name == OTHER_EVENTS}
        routes = [route for route in routes if route[0] not in self.others.items()]
        public = [
            (f, number) for ((f, number),) in routes if number not in self.dialects[f].private
        ]
        self.alphabet = tuple(alphabets[file][number] for file, number in public)
        self._namesakes: dict[str, list[tuple[int, int]]] = {}
        for place, signature in zip(public, self.alphabet, strict=True):
            self._namesakes.setdefault(fold(signature.name), []).append(place)
        for places in self._namesakes.values():
            # A spelling that no file has reaches those that do not tell any two apart by case.
            files = [file for file, _ in places]
            routes.append(tuple(place for place in places if files.count(place[0]) == 1))
        routes += map(self._shared, dict.fromkeys(signature.name for signature in self.alphabet))
        routes += (self.spelt(self._shared(s.name), s.name) for s in self.alphabet)
        self.unmatched = tuple(
            (f, n) for f, n in self.others.items() if alphabets[f][n].takes_unmatched
        )
        whole = filter(None, [*map(self.with_others, [*routes, ()]), self.unmatched])
        self.handlers = {route: number for number, route in enumerate(dict.fromkeys(whole))}

    def with_others(self, route: Route) -> Route:
        """Return the route, extended to the files that take the events which they do not name."""
        return tuple(sorted((self.others | dict(route)).items())) if self.others else route

    def find(self, name: str) -> tuple[str, Route]:
        """Return the name without its property, and its route, which is empty if it has none."""
        if route := self._shared(name):
            return name, route
        owner, _, event = name.rpartition(".")
        if (number := self._properties.find(owner)) is not None:
            file = self._owners[number]
            if (signature := self._events[file].find(event)) is not None:
                return event, ((file, signature),)
        return name, ()

    def spelt(self, route: Route, name: str) -> Route:
        """Return the part of a route whose signatures have this name in this letter case."""
        wanted = spelling(name)
        return tuple((f, n) for f, n in route if spelling(self.alphabets[f][n].name) == wanted)

    def slip(self, name: str) -> str | None:
        """Return a warning if `Property.event` names a known property but none of its events."""
        owner, _, event = name.rpartition(".")
        if (number := self._properties.find(owner)) is None:
            return None
        known = [signature.name for signature in self.alphabets[self._owners[number]]]
        return f"{owner} has no event '{event}'{suggestion(event, known)}"

    def variants(self, route: Route) -> list[int]:
        """Return the signatures `event:variant`, with further fields, of an event of one file."""
        if len(route) != 1:
            return []
        ((file, number),) = route
        alphabet = self.alphabets[file]
        prefix, arity = f"{alphabet[number].name}:", alphabet[number].arity
        private = sorted(self.dialects[file].private)
        return [
            n for n in private if alphabet[n].name.startswith(prefix) and alphabet[n].arity > arity
        ]

    def _shared(self, name: str) -> Route:
        files = dict.fromkeys(file for file, _ in self._namesakes.get(fold(name), ()))
        found = ((file, self._events[file].find(name)) for file in files)
        return tuple((file, number) for file, number in found if number is not None)


class Router:
    """Matches the events of one trace with each file. A Match's signature is a handler's number."""

    def __init__(self, routes: Routes) -> None:
        self.alphabet = routes.alphabet
        self._routes = routes
        self._matchers = [Matcher(alphabet) for alphabet in routes.alphabets]
        self._unrouted = Matcher(routes.alphabet)  # Sees only the events that reach no file.
        self._found: dict[str, tuple[str, Route]] = {}
        self._matches: dict[tuple[object, ...], Match] = {}
        self._reached: set[int] = set()
        self._has_events = False
        self._caveats: dict[str, None] = {}
        self._markers: Markers | None = None
        self.sources = Sources()
        self._keeps_case = self._skips_bad_lines = False

    def heed(self, options: TraceOptions) -> None:
        """Take the trace's options that bear on matching, before the first event."""
        self._keeps_case = bool(options.exact_names)
        self._skips_bad_lines = bool(options.skip_bad_lines)
        for matcher in (*self._matchers, self._unrouted):
            matcher.heed(options)

    def set_time_field(self, field: str | None, has_stamp_last: bool = False) -> None:
        """Name the clock's field, or say that it ends each row, before the first event."""
        self.sources.time_field = field
        for matcher in self._matchers:
            matcher.time_field, matcher.has_stamp_last = field, has_stamp_last

    def match(self, event: Event) -> Match | None:
        is_marker = "@" in event.name and self._read_marker(event)
        key = (event.name, event.fields, *map(bool, event.values))
        if match := self._matches.get(key):
            return match
        name, route = found = self._found.get(event.name) or self._routes.find(event.name)
        if is_new := event.name not in self._found and len(self._found) < MOST_REMEMBERED:
            self._found[event.name] = found
        if self._keeps_case:
            route = self._routes.spelt(route, name)
        is_unmatched = event.name == UNMATCHED and bool(self._routes.unmatched)
        if not (route or is_marker or is_unmatched):
            self._unrouted.match(event)
            if is_new and (slip := self._routes.slip(event.name)):
                self._caveats[slip] = None
        if not route and (is_marker or not self._routes.others):
            return None
        if route and (variant := self._variant(event, route)) is not None:
            name, route = (
                self._routes.alphabets[route[0][0]][variant].name,
                ((route[0][0], variant),),
            )
        for file, number in route if THREAD not in event.fields else ():
            if caveat := self._routes.dialects[file].caveats.get(number):
                self._caveats[caveat] = None
        plain = Event(name, event.values, event.fields, event.line, event.file)
        route = self._routes.unmatched if is_unmatched else self._routes.with_others(route)
        matches = [match for place in route if (match := self._match_file(*place, plain))]
        self._has_events = self._has_events or not is_marker
        match = Match(
            self._routes.handlers[route],
            tuple(position for match in matches for position in match.positions),
            # With variants, every filled cell has a say in the handler.
            all(match.by_name for match in matches) and not self._routes.variants(found[1]),
            tuple(position for match in matches for position in match.vacant),
        )
        if len(self._matches) < MOST_REMEMBERED:
            self._matches[key] = match
        return match

    def _match_file(self, file: int, number: int, event: Event) -> Match | None:
        matcher, is_other = self._matchers[file], self._routes.others.get(file) == number
        other = Match(number, (), True)
        match = matcher.with_extras(other, event) if is_other else matcher.match(event)
        if not is_other or (matcher.alphabet[number].declared and event.name != UNMATCHED):
            self._reached.add(file)
        if match:
            signature = matcher.alphabet[match.signature]
            # If no event has had a time, it is the options that are wrong, and not this line.
            may_skip = self._skips_bad_lines and signature.needs_time and self.sources.has_clock
            if (
                may_skip
                and match.positions[signature.arity + signature.extras.index(CLOCK)] is None
            ):
                raise bad_values(f"'{event.name}' has no time", event)
            self.sources.add(signature, match, event)
        return match

    def needs(self) -> Needs:
        """Return what a scanner must tell apart for `match` to give the same results."""
        routes = self._routes
        signatures = [signature for alphabet in routes.alphabets for signature in alphabet]
        fields = {name for s in signatures for name in (*s.fields, *s.extras) if name}
        fields |= {name for signature in signatures for name, _ in signature.variables}
        names = [*(s.name for s in signatures), *(n for own in routes.properties for n in own)]
        known = set(map(fold, names))

        def is_foreign(name: str) -> bool:
            word, owner = re.split(r"[,;|\t(]", name, maxsplit=1)[0], name.rpartition(".")[0]
            return known.isdisjoint(map(fold, {name, word, owner})) and not _may_be_marker(name)

        fields |= {MESSAGE, PLACE, TEST, THREAD, "location"}
        optional = {s.fields[place] or "" for s in signatures for place in s.optional}
        return Needs(fields, lambda: names, is_foreign, optional)

    def lesson(self, event: Event, match: Match | None) -> Lesson | None:
        """Return what a scanner is to do with events like this one, which has had this match."""
        if _may_be_marker(event.name):
            return None
        return Lesson(match.signature, match.positions, match.by_name) if match else Lesson(None)

    def blank_copy(self) -> "Router":
        """Return a router of the same kind that has seen neither options nor events."""
        from copy import copy

        Router.__init__(blank := copy(self), self._routes)
        return blank

    def preview(self, ahead: "Router", event: Event) -> Lesson | None:
        """Return the lesson of an event that is to be fed later. Any error is raised then.

        `ahead` matches it, so that this router warns of nothing until its like is checked.
        """
        try:
            lesson = None if _may_be_marker(event.name) else self.lesson(event, ahead.match(event))
        except TraceError:
            return None
        return lesson and lesson._replace(on_first=lambda: self.match(event))

    def field_lists(self) -> set[tuple[str, ...]]:
        """Return the field names of each kind of event that has matched."""
        return {fields for _, fields, *_ in self._matches if isinstance(fields, tuple)}

    def recorded_counts(self) -> Mapping[str, int]:
        """Return the counts of events that a recorder took in place of writing the events."""
        return self._markers.events if self._markers else {}

    def recorded_owners(self) -> Mapping[str, str]:
        """Return the places to which a recorded program handed on what it never released."""
        return self._markers.owners if self._markers else {}

    def require_whole(self, path: str | None) -> None:
        """Raise a TraceError if the trace is a recording that was cut short."""
        if self._markers:
            self._markers.require_whole(path)

    def require_a_match(self, path: str | None) -> None:
        """Raise a TraceError if no event has reached any file."""
        if self._markers and not self._reached:
            self._markers.require_whole(path)
            names = [name for names in self._routes.properties for name in names]
            raise TraceError(f"this recording was made without {listed(names, MOST_SHOWN)}", path)
        if not self._reached:
            self._unrouted.require_a_match(path)

    def binding_doubts(self) -> list[str]:
        """Return the warnings that an event's values may be bound to the wrong arguments."""
        return list(dict.fromkeys(w for one in self._matchers for w in one.binding_doubts()))

    def warnings(self) -> list[str]:
        # A recording's other events are those of other properties, and no slips.
        matchers = self._matchers if self._markers else [*self._matchers, self._unrouted]
        warnings = list(dict.fromkeys(w for matcher in matchers for w in matcher.warnings()))
        files = enumerate(self._routes.properties)
        idle = [name for file, names in files if file not in self._reached for name in names]
        if idle and self._reached:
            lack = (
                "the recording was made without" if self._markers else "the trace has no event for"
            )
            warnings.insert(0, f"{lack} {listed(idle, MOST_SHOWN)}")
        if self._reached and not (self._has_events or self._is_counted()):
            warnings.insert(0, "the recorded program had none of the specification's events")
        warnings[:0] = [*(self._markers.warnings if self._markers else ()), *self._caveats]
        return warnings[:MOST_SHOWN]

    def _is_counted(self) -> bool:
        counts = self.recorded_counts()
        return any(counts.get(name) for names in self._routes.properties for name in names)

    def _read_marker(self, event: Event) -> bool:
        from crv.checking.markers import Markers

        markers = self._markers
        if markers is None:
            files = zip(self._routes.properties, self._routes.dialects, strict=True)
            markers = Markers({names[0]: own.digest for names, own in files if own.digest})
        if is_marker := markers.read(event):
            self._markers = markers
        return is_marker

    def _variant(self, event: Event, route: Route) -> int | None:
        """Return the variant for which an event has all the fields, if there is just one."""
        filled = {fold(f) for f, value in zip(event.fields, event.values, strict=False) if value}
        alphabet = self._routes.alphabets[route[0][0]]
        variants = self._routes.variants(route)
        fitting = [n for n in variants if filled >= field_names([alphabet[n]])]
        return fitting[0] if len(fitting) == 1 else None


def _may_be_marker(name: str) -> bool:
    """Return whether an event may mark a recording's start or end, which the session must see."""
    return name.strip().rpartition(".")[2].startswith("@")
