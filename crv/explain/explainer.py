"""Explains the violations of a check, reading its trace again as few times as it can."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from crv.checking.plan_session import PlanSession
from crv.explain.history import History
from crv.explain.passes import has_places
from crv.explain.rereading import reread
from crv.explain.stacks import add_stacks
from crv.languages.explaining.steps import Narrator
from crv.languages.explaining.subject import Inquiry, Subject
from crv.model import Violation
from crv.trace import Trace

LONGEST_WITNESS = 16  # steps


def explain(
    session: PlanSession,
    source: Trace | History,
    violations: Sequence[Violation],
    most_places: int | None = None,
    longest: int = LONGEST_WITNESS,
) -> list[Violation]:
    """Return the violations with their places, stacks, tests and witnesses.

    With `most_places`, only the first violation at each of so many places gets a witness.
    A violation that has no place counts as a place of its own.
    """
    is_whole = not isinstance(source, History) or source.is_whole
    subjects = _subjects(session, {v.property for v in violations}, is_whole, longest)
    explained = list(violations)

    def inquire(numbers: Iterable[int], ask: Callable[[Subject, list[Violation]], Inquiry]) -> None:
        own: dict[str, list[int]] = {}
        for number in numbers:
            own.setdefault(violations[number].property, []).append(number)
        inquiries = {name: ask(subjects[name], [violations[n] for n in own[name]]) for name in own}
        requests = {name: next(inquiry) for name, inquiry in inquiries.items()}
        while requests:
            responses, requests = reread(session, source, requests), {}
            for name, response in responses.items():
                try:
                    requests[name] = inquiries[name].send(response)
                except StopIteration as done:
                    for number, violation in zip(own[name], done.value, strict=True):
                        explained[number] = violation

    def is_rationed(name: str) -> bool:
        return most_places is not None or subjects[name].most_at_a_place is not None

    if len(violations) > 1 and has_places(session.router):
        rationed = (n for n, violation in enumerate(violations) if is_rationed(violation.property))
        inquire(rationed, lambda subject, own: subject.locate(own))
    chosen, seen = [], Counter[object]()
    for number, violation in enumerate(violations):
        seen[place := (violation.property, explained[number].place or number)] += 1
        if most_places is not None and len(seen) > most_places:
            break
        most = 1 if most_places is not None else subjects[violation.property].most_at_a_place
        if most is None or seen[place] <= most:
            chosen.append(number)
    inquire(chosen, lambda subject, own: subject.explain(own))
    if isinstance(source, Trace) and source.can_reread:
        add_stacks(source.paths, explained)
    return explained


def _subjects(
    session: PlanSession, names: set[str], is_whole: bool, longest: int
) -> dict[str, Subject]:
    specification, subjects = session.specification, {}
    sources = session.router.sources
    spell = sources.spell if sources.converted else None
    for number, file in specification.files_with(names):
        alphabet = specification.routes.alphabets[number]
        narrator = Narrator(
            alphabet,
            session.positions.unpack,
            session.events,
            is_whole,
            longest,
            spell,
            sources.spell_time,
            specification.options,
            session.router.recorded_owners(),
        )
        for name in names.intersection(one.name for one in file.properties):
            subjects[name] = file.subject(name, narrator)
    return subjects
