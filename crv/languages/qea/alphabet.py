"""Works out which events a QEA file reads from a trace, and what their fields are called."""

from crv.languages.expr.sorts import SET, Sorts
from crv.languages.qea.automaton import Document, Pattern
from crv.model import Signature
from crv.model.nouns import OTHER_EVENTS


def alphabet(document: Document, sorts: Sorts) -> tuple[Signature, ...]:
    """Return the signature of each event that the file reads from a trace."""
    emitted = {emit.event for emit in document.emits()}
    signatures, expanded = [], document.patterns()
    for name, (arity, extras, _, variants, patterns) in document.layouts.items():
        composite = [
            (position, variable)
            for pattern in expanded.get(name, ())
            for position, variable in pattern.variables().items()
            if not sorts.of(variable).is_value
        ]
        if composite and not emitted.isdisjoint(variants):
            continue  # It comes from a stage alone.
        for position, variable in composite:
            sort = sorts.of(variable)
            if not (sort.kind == SET and sort.parts[0].is_value and position < arity):
                message = f"'{variable.text}' is used as {sort.describe()}, but a trace holds only "
                message += "values, and lists of values in the fields of named events"
                raise document.source.error(variable.at, message)
        if name in document.fields:
            optional = frozenset(document.defaults[name])
            signature = Signature(name, arity, document.fields[name], True, optional=optional)
        elif name == OTHER_EVENTS:
            is_timed = document.has_deadlines
            signature = Signature(name, 0, (), name in expanded, takes_unmatched=is_timed)
        else:
            spelled = _spelled(patterns, arity)
            places = ((v.text, i) for pattern in patterns for i, v in pattern.variables().items())
            signature = Signature(name, arity, spelled, False, () if spelled else (*places,))
        listed = dict(composite)
        lists = tuple(field for i, field in enumerate(signature.fields) if field and i in listed)
        optional = signature.optional.union(listed if signature.declared else ())
        signature = signature._replace(needs_time=document.has_deadlines and name != OTHER_EVENTS)
        signatures.append(signature._replace(extras=extras, lists=lists, optional=optional))
    return tuple(signatures)


def _spelled(patterns: list[Pattern], arity: int) -> tuple[str | None, ...]:
    """Return field names taken from the patterns' variables, or () if they are ambiguous."""
    names: dict[int, str] = {}
    for pattern in patterns:
        for position, variable in pattern.variables().items():
            if names.setdefault(position, variable.text) != variable.text:
                return ()
    unnamed = any(pattern.constants().keys() - names.keys() for pattern in patterns)
    if unnamed or not names or len(set(names.values())) < len(names):
        return ()
    return tuple(names.get(position) for position in range(arity))
