"""Which files of a specification an event reaches, and which handler of the plan takes it."""

from collections.abc import Sequence

from crv.model import Event, Signature
from crv.trace.matching import MOST_REMEMBERED, MOST_SHOWN, Match, Matcher
from crv.trace.names import Names, fold

# The number of each file that an event reaches, and of the event in that file's alphabet.
Route = tuple[tuple[int, int], ...]


class Routes:
    """An event reaches each file that knows its name. `Property.event` reaches only one."""

    def __init__(
        self, alphabets: Sequence[Sequence[Signature]], properties: Sequence[Sequence[str]]
    ) -> None:
        self.alphabets = alphabets
        self.alphabet = tuple(signature for alphabet in alphabets for signature in alphabet)
        self.properties = properties
        self._events = [Names(signature.name for signature in alphabet) for alphabet in alphabets]
        self._properties = Names(name for names in properties for name in names)
        self._owners = [file for file, names in enumerate(properties) for _ in names]
        routes: list[Route] = [
            ((file, number),) for file, own in enumerate(alphabets) for number in range(len(own))
        ]
        namesakes: dict[str, list[tuple[int, int]]] = {}
        for (place,), signature in zip(routes, self.alphabet, strict=True):
            namesakes.setdefault(fold(signature.name), []).append(place)
        for places in namesakes.values():
            # A spelling that no file has reaches those that do not tell any two apart by case.
            files = [file for file, _ in places]
            routes.append(tuple(place for place in places if files.count(place[0]) == 1))
        routes += map(self._shared, dict.fromkeys(signature.name for signature in self.alphabet))
        self.handlers = {route: n for n, route in enumerate(dict.fromkeys(filter(None, routes)))}

    def find(self, name: str) -> tuple[str, Route]:
        """The name without its property, and its route, which is empty if it has none."""
        if route := self._shared(name):
            return name, route
        owner, _, event = name.rpartition(".")
        if (number := self._properties.find(owner)) is not None:
            file = self._owners[number]
            if (signature := self._events[file].find(event)) is not None:
                return event, ((file, signature),)
        return name, ()

    def _shared(self, name: str) -> Route:
        found = (events.find(name) for events in self._events)
        return tuple((file, number) for file, number in enumerate(found) if number is not None)


class Router:
    """Matches the events of one trace with each file. A Match's signature is a handler's number."""

    def __init__(self, routes: Routes) -> None:
        self.alphabet = routes.alphabet
        self._routes = routes
        self._matchers = [Matcher(alphabet) for alphabet in routes.alphabets]
        self._strangers = Matcher(routes.alphabet)  # Sees only the events that reach no file.
        self._found: dict[str, tuple[str, Route]] = {}
        self._matches: dict[tuple[object, ...], Match] = {}
        self._reached: set[int] = set()

    def match(self, event: Event) -> Match | None:
        key = (event.name, event.fields, *map(bool, event.values))
        if match := self._matches.get(key):
            return match
        name, route = found = self._found.get(event.name) or self._routes.find(event.name)
        if len(self._found) < MOST_REMEMBERED:
            self._found[event.name] = found
        if not route:
            self._strangers.match(event)
            return None
        plain = Event(name, event.values, event.fields, event.line, event.file)
        matches = [match for file, _ in route if (match := self._matchers[file].match(plain))]
        self._reached.update(file for file, _ in route)
        match = Match(
            self._routes.handlers[route],
            tuple(position for match in matches for position in match.positions),
            all(match.by_name for match in matches),
        )
        if len(self._matches) < MOST_REMEMBERED:
            self._matches[key] = match
        return match

    def require_a_match(self, path: str | None) -> None:
        if not self._reached:
            self._strangers.require_a_match(path)

    def warnings(self) -> list[str]:
        matchers = (*self._matchers, self._strangers)
        warnings = list(dict.fromkeys(w for matcher in matchers for w in matcher.warnings()))
        files = enumerate(self._routes.properties)
        idle = [name for file, names in files if file not in self._reached for name in names]
        if idle and self._reached:
            more = f" and {len(idle) - MOST_SHOWN} more" if len(idle) > MOST_SHOWN else ""
            warnings.insert(0, f"the trace has no event for {', '.join(idle[:MOST_SHOWN])}{more}")
        return warnings[:MOST_SHOWN]
