"""Builds the Java agent that makes a JVM record the events of some specifications."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from crv.languages.mop import MopSpec
from crv.model import CrvError, SpecError
from crv.model.recording import BEGIN, START, VERSION
from crv.record.aspectj import compile_aspects
from crv.record.aspects import HOOKS, Aspect, header_row
from crv.record.installations import find_aspectj
from crv.trace.names import fold

# These packages are not woven: the JDK, the recorder, and tools that run or measure tests.
UNWATCHED = (
    *("java", "javax", "jdk", "sun", "com.sun", "crv.recorder", "org.aspectj", "aj.org"),
    *("junit", "org.junit", "org.opentest4j", "org.apiguardian", "org.hamcrest", "org.testng"),
    *("org.apache.maven.surefire", "org.apache.maven.plugin.surefire", "org.apache.tools.ant"),
    *("org.gradle", "worker.org.gradle", "net.rubygrapefruit", "com.esotericsoftware.kryo.io"),
    *("org.jacoco", "org.mockito", "net.bytebuddy", "org.objenesis", "org.assertj"),
)
# These aspects answer questions for the specifications that import them.
HELPERS = ("crv.recorder.Sizes", "crv.recorder.Wrappers")
OWNERS = "crv.recorder.Owners"  # If this class is imported, methods tell it what they return.
MANIFEST = "Premain-Class: crv.recorder.Agent\nCan-Retransform-Classes: true\n"


class Agent:
    """Compiles an aspect for each specification, and packs the aspects as a Java agent.

    `refusals` gives the error for each specification that cannot be recorded, by its name.
    `on_compile` is called whenever AspectJ has to run because the result is not cached.
    """

    def __init__(
        self,
        specs: Iterable[MopSpec | Aspect],
        classpath: Sequence[Path],
        on_compile: Callable[[], None],
    ) -> None:
        self.aspects: list[Aspect] = []
        self.refusals: dict[str, SpecError] = {}
        for spec in specs:
            try:
                self.aspects.append(spec if isinstance(spec, Aspect) else Aspect(spec))
            except SpecError as refusal:
                self.refusals[spec.name] = refusal
        self.aspectj = find_aspectj()
        while self.aspects and not self._compile(classpath, on_compile):
            self.aspects = [a for a in self.aspects if a.spec.name not in self.refusals]

    def install(
        self, jar: Path, folder: Path, include: Sequence[str], exclude: Sequence[str]
    ) -> str:
        """Write the agent's jar for one recording, and return the JVM option that loads it."""
        if set('="') & set(str(jar)):
            raise CrvError("a JVM cannot load an agent from a path with = or a quote", str(jar))
        rows = [header_row(self.aspects), [BEGIN, "", "", "", str(VERSION)]]
        rows += [[f"{a.spec.name}.{START}", "", "", "", a.digest] for a in self.aspects]
        csv.writer(first := io.StringIO(), lineterminator="\n").writerows(rows)
        settings: dict[str, Iterable[object]] = {
            "folder": [folder.resolve()],
            "heading": [first.getvalue()],
            "runtime": [self.aspectj.runtime],
            "weaver": [jar, self.aspectj.weaver, self.aspectj.runtime],
            "aspects": [*self._own_aspects(), *(a.qualified_name for a in self.aspects)],
            "owners": [str(OWNERS in self._imports()).lower()],
            "include": include,
            "exclude": [*UNWATCHED, *exclude],
        }
        for hook in HOOKS:
            hooked = (aspect for aspect in self.aspects if hook in aspect.hooks)
            settings[hook] = [f"{aspect.qualified_name}$Monitor" for aspect in hooked]
        lines = (f"{key}={_escaped(values)}\n" for key, values in settings.items())
        with zipfile.ZipFile(self._jar) as compiled, zipfile.ZipFile(jar, "w") as agent:
            agent.writestr("META-INF/MANIFEST.MF", MANIFEST)
            agent.writestr("crv/recorder/settings.properties", "".join(lines))
            for name in compiled.namelist():
                if name.endswith(".class"):
                    agent.writestr(name, compiled.read(name))
        return f'"-javaagent:{jar}"'

    def _own_aspects(self) -> list[str]:
        """Return the recorder's own aspects that this recording needs."""
        return ["crv.recorder.CommonAdvice", *(name for name in HELPERS if name in self._imports())]

    def _imports(self) -> set[str]:
        return {path for aspect in self.aspects for path in aspect.spec.imports}

    def _compile(self, classpath: Sequence[Path], on_compile: Callable[[], None]) -> bool:
        """Compile the aspects, add those that fail to `refusals`, and return whether none did."""
        columns = {fold(field): column for column, field in enumerate(header_row(self.aspects))}
        sources = {aspect.name: aspect.source(columns) for aspect in self.aspects}
        self._jar, errors, unknown = compile_aspects(self.aspectj, sources, classpath, on_compile)
        before = len(self.refusals)
        for aspect in self.aspects:
            spec, hint = aspect.spec, "; import it, and give --classpath if it is the project's"
            if error := errors.get(aspect.name):
                reason = f"AspectJ says: {error}{hint if 'resolved' in error else ''}"
                self.refusals[spec.name] = _error_at(spec, reason)
            elif name := next(filter(aspect.needs, unknown.get(aspect.name, ())), None):
                self.refusals[spec.name] = _error_at(spec, f"there is no type {name}{hint}")
        # Without an aspect the columns may differ, so the others are compiled again.
        return len(self.refusals) == before


def _error_at(spec: MopSpec, message: str) -> SpecError:
    """Return an error that points at the line of the specification's name."""
    return SpecError(message, spec.source.path, spec.source.line(spec.at))


def _escaped(values: Iterable[object]) -> str:
    """Return the values, one to a line, escaped as a single value of a Java properties file."""
    units = "\n".join(map(str, values)).encode("utf-16-be", "surrogatepass")
    return "".join(f"\\u{units[at : at + 2].hex()}" for at in range(0, len(units), 2))
