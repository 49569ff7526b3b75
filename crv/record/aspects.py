"""Translates a JavaMOP specification to an AspectJ aspect that records its events."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import jinja2

from crv.languages.mop import MopSpec
from crv.languages.mop.java_subset import BOOLEAN, NUMBER, Input
from crv.languages.mop.java_text import TOKEN, has_fields, tokens
from crv.languages.mop.java_text import heading as member_heading
from crv.languages.mop.model import Advice, Java, Pointcut
from crv.languages.mop.symbols import (
    DEFAULT_MESSAGE,
    MopSymbol,
    digest,
    symbols,
    uses_default_message,
)
from crv.languages.mop.variables import registers
from crv.model import SpecError
from crv.model.recording import FIRST_JAVA_COLUMNS, THREAD
from crv.record.suspects import suspect_after
from crv.trace.names import EVENT, fold

RECORDER = "crv.recorder.Recorder"
HOOKS = ("startThread", "endProgram")
CONDITIONS = ("condition", "if")
ASPECTJ = frozenset(
    "call execution get set handler initialization preinitialization staticinitialization "  # noqa: SIM905
    "adviceexecution within withincode cflow cflowbelow this target args if && || !".split()
)
PRIMITIVES = ("boolean", "byte", "char", "short", "int", "long", "float", "double")
IMPORTS = ("java.util.*", "crv.recorder.RVMLogging", "crv.recorder.RVMLogging.Level")
RUNTIMES = ("com.runtimeverification.", "javamoprt.", "rvmonitorrt.")
PLACEHOLDERS = {
    DEFAULT_MESSAGE: f"{RECORDER}.DEFAULT_MESSAGE",
    "__LOC": f"{RECORDER}.own().place()",
    "__STATICSIG": f"{RECORDER}.own().signature()",
    "__SKIP": "",  # A recording never changes what the program does.
    "System.out": "RVMLogging.out",
    "System.err": "RVMLogging.err",
}


class _AdviceCode(NamedTuple):
    """The pieces of Java that aspect.java.jinja needs for one declaration of an event.

    `formals`, `actuals`, `names`, `columns` and `values` have a comma before every item.
    """

    number: int
    name: str
    creates: bool
    creation_parameters: list[str]
    hook: str
    heading: str
    pointcut: str
    formals: str
    actuals: str
    names: str
    early_tests: list[str]
    conditions: list[str]
    columns: str
    values: str
    event_number: int
    blame: str
    body: str


class Aspect:
    """The aspect that records one JavaMOP specification.

    The constructor raises a SpecError if the specification cannot be recorded.
    """

    def __init__(self, spec: MopSpec) -> None:
        self.spec = spec
        self._registers = registers(spec)
        if self._registers.obstacle:
            raise self._registers.obstacle
        self._symbols = symbols(spec, self._registers)
        self.digest = digest(spec, self._symbols)
        self._suspects = suspect_after(spec)
        self.name = f"{spec.name}$Crv"
        self.qualified_name = ".".join(filter(None, (spec.package, self.name)))
        self.fields = [f for s in self._symbols if s.advice for f in s.fields if f != THREAD]
        cuts = {cut.operator for advice in spec.advice for cut in advice.pointcut.walk()}
        self.hooks = [hook for hook in HOOKS if hook in cuts]
        for advice in spec.advice:
            self._check(advice)
        if len({EVENT, *map(fold, self.fields)}) <= len(set(self.fields)):
            raise spec.source.error(spec.at, f"two fields differ only in case, or one is '{EVENT}'")
        if not spec.formulas and any(event.binds != spec.parameters for event in spec.events):
            message = "each event of a raw specification must bind all its parameters"
            raise spec.source.error(spec.at, message)

    def source(self, columns: Mapping[str, int]) -> str:
        """Return the aspect's source code. `columns` gives the column of each field's name."""
        spec = self.spec
        pairs = [(advice, symbol) for symbol in self._symbols for advice in symbol.advice]
        # AspectJ would find the order of a `before` between two `after`s circular.
        pairs.sort(key=lambda pair: (pair[0].position == "after", pair[0].at))
        is_stateful = has_fields(spec.members) or not all(e.creates for e in spec.events)
        return template("aspect.java.jinja").render(
            spec=spec,
            aspect=self.name,
            imports=[*IMPORTS, *(p for p in spec.imports if not p.startswith(RUNTIMES))],
            members=map(_java, spec.members),
            hooks=self.hooks,
            advice=[self._advice(number, *pair, columns) for number, pair in enumerate(pairs)],
            has_monitors=is_stateful and not spec.formulas,
            thread=", Thread.currentThread()" if THREAD in spec.parameters else "",
            by_default_message=str(uses_default_message(spec)).lower(),
        )

    def needs(self, type_name: str) -> bool:
        """Return whether a type must exist. One that only `within(...)` names may be absent."""
        cuts = (cut for advice in self.spec.advice for cut in advice.pointcut.walk())
        return any(type_name in cut.argument.text for cut in cuts if cut.operator != "within")

    def _creation_parameters(self) -> set[str]:
        """Return the parameters that every creation event binds, and that another event binds too.

        No monitor can have an object for such a parameter until a creation event has bound it,
        whatever the formula. The object's earlier events therefore need not be recorded.
        """
        creating = [set(event.binds) for event in self.spec.events if event.creates]
        others = {
            name
            for event in self.spec.events
            if not event.creates
            for advice in event.advice
            for name in event.binds
            if name not in _threads(advice)
        }
        return others.intersection(*creating) if self.spec.formulas else set()

    def _check(self, advice: Advice) -> None:
        """Raise a SpecError if a declaration of an event cannot be recorded."""

        def refusal(message: str) -> SpecError:
            return self.spec.source.error(advice.at, message)

        own = (*CONDITIONS, "thread", *HOOKS)
        rest = [cut for cut in advice.pointcut.conjuncts() if cut.operator not in own]
        for operator in (part.operator for cut in rest for part in cut.walk()):
            if operator in own and operator not in ASPECTJ:
                raise refusal(f"{operator}() must be joined to its pointcut by '&&'")
            if operator not in ASPECTJ:
                raise refusal(f"crv cannot record the pointcut {operator}()")
        hooks = [cut for cut in advice.pointcut.conjuncts() if cut.operator in HOOKS]
        if len(hooks) + bool(rest) != 1:
            wanted = "a join point, startThread() or endProgram()"
            raise refusal(f"an event needs {wanted}, and only one")
        if self.spec.formulas and DEFAULT_MESSAGE in tokens(advice.body.text):
            raise refusal("an event's body reports by itself, though there is a formula")

    def _advice(
        self, number: int, advice: Advice, symbol: MopSymbol, columns: Mapping[str, int]
    ) -> _AdviceCode:
        cuts = advice.pointcut.conjuncts()
        threads = _threads(advice)
        types = {a.name: a.type for a in advice.arguments + advice.result}
        types |= dict.fromkeys(threads, "Thread")
        given = ", ".join(f"{a.type} {a.name}" for a in advice.arguments if a.name not in threads)
        heading = f"{'after' if advice.position == 'after' else 'before'}({given})"
        if advice.outcome:
            heading += f" {advice.outcome}({', '.join(map(' '.join, advice.result))})"
        effect = self._registers.effects[advice]
        tests = [cut.argument for cut in cuts if cut.operator == "if"]
        # Looking a raw specification's monitor up is costly, so a test that needs none comes first.
        members = {word for member in self.spec.members for word in member_heading(member)} | {
            "this"
        }
        is_raw = not self.spec.formulas
        early = [test for test in tests if is_raw and members.isdisjoint(tokens(test.text))]
        tests = [test for test in tests if test not in early] + list(effect.filters)
        values = {given.field: _input(given) for given in effect.inputs}
        binds = [name for name in symbol.event.binds if name != THREAD]
        objects = [name for name in binds if types[name] not in PRIMITIVES]
        values |= {n: n if n in objects else f"{RECORDER}.text({n})" for n in binds}
        # Null is no object, so it has no monitor.
        conditions = [f"{name} != null" for name in objects if self.spec.formulas]
        created = [name for name in objects if name in self._creation_parameters()]
        matched = (cut for cut in cuts if cut.operator not in (*CONDITIONS, "thread", *HOOKS))
        return _AdviceCode(
            number,
            f"{self.spec.name}.{symbol.name}",
            symbol.event.creates,
            [name for name in created if symbol.event.creates or name not in threads],
            "".join(cut.operator for cut in cuts if cut.operator in HOOKS),
            heading,
            " && ".join(map(_pointcut, matched)),
            _listed(f"{kind} {name}" for name, kind in types.items()),
            _listed("Thread.currentThread()" if name in threads else name for name in types),
            _listed(types),
            list(map(_java, early)),
            conditions + list(map(_java, tests)),
            _listed(str(columns[fold(field)]) for field in values),
            _listed(f"(Object) ({value})" for value in values.values()),
            self.spec.events.index(symbol.event),
            self._blame(symbol.event.name),
            _java(advice.body),
        )

    def _blame(self, event: str) -> str:
        """Return the Java expression that says how likely an event is to be blamed."""
        if event not in self._suspects:
            return f"{RECORDER}.Blame.NEVER"
        before = (n for n, one in enumerate(self.spec.events) if one.name in self._suspects[event])
        is_likely = " || ".join(f"crv$latest == {number}" for number in before) or "false"
        return f"{is_likely} ? {RECORDER}.Blame.LIKELY : {RECORDER}.Blame.POSSIBLE"


def header_row(aspects: Iterable[Aspect]) -> list[str]:
    """Return the column names of a recording.

    The commonest fields come first, because a row is cut off after its last value.
    """
    spellings: dict[str, str] = {}
    counts = Counter(spellings.setdefault(fold(f), f) for aspect in aspects for f in aspect.fields)
    return [*FIRST_JAVA_COLUMNS, *(field for field, _ in counts.most_common())]


@cache
def template(name: str) -> jinja2.Template:
    """Return one of this package's templates for AspectJ source code."""
    # A specification's Java is code by nature, so nothing is escaped.
    loader = jinja2.PackageLoader("crv.record", ".")
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(name)


def _threads(advice: Advice) -> list[str]:
    """Return the names that a declaration of an event gives to the current thread."""
    cuts = advice.pointcut.conjuncts()
    return [cut.argument.text.strip() for cut in cuts if cut.operator == "thread"]


def _listed(items: Iterable[str]) -> str:
    return "".join(f", {item}" for item in items)


def _java(java: Java) -> str:
    """Return a specification's Java with JavaMOP's placeholders, such as `__LOC`, filled in."""
    token = re.compile(rf"System\.(?:out|err)\b|{TOKEN.pattern}")
    return token.sub(lambda found: PLACEHOLDERS.get(found[0], found[0]), java.text)


def _input(given: Input) -> str:
    """Return the Java expression that evaluates an input for the recording."""
    java, failed = given.java, "failed"
    if given.kind == BOOLEAN:
        java, failed = f"{RECORDER}.text((boolean) ({java}))", "false"
    elif given.kind == NUMBER:
        java = f"{RECORDER}.number({java})"
    return f'{RECORDER}.attempt(() -> {java}, "{failed}")' if given.optional else java


def _pointcut(cut: Pointcut) -> str:
    """Return a pointcut in AspectJ's syntax."""
    if cut.operator == "!":
        return f"!{_pointcut(cut.operands[0])}"
    if cut.operands:
        return f"({f' {cut.operator} '.join(map(_pointcut, cut.operands))})"
    if cut.operator.startswith("cflow"):  # Its counter is woven wherever its own pointcut matches.
        return f"{cut.operator}(({cut.argument.text}) && !within(crv.recorder.Unwatched+))"
    return f"{cut.operator}({cut.argument.text})"
