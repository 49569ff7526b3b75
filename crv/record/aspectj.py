"""Compiles aspects with AspectJ, and caches the results."""

import hashlib
import os
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from crv.files.whole import write_whole
from crv.model import CrvError
from crv.record.installations import (
    HOME_VARIABLE,
    AspectJ,
    cache_folder,
    compiler_java,
    java_version,
    release_for,
)

CACHE_VERSION = 1
COMPILER = "org.aspectj.tools.ajc.Main"
# A misspelt type would match nothing, and its property would hold for no reason.
LINT = "invalidAbsoluteTypeName = warning\n"
TOO_NEW = re.compile(r"UnsupportedClassVersionError: .*?class file version (\d+)")
DIAGNOSTIC = re.compile(r"(?m)^(?:(.+\.java):\d+ )?\[(error|warning|abort|fail)\] (.*)$")


class Compiled(NamedTuple):
    """The result of compiling aspects. The jar exists only if there are no errors.

    `errors` and `unknown_types` are keyed by the name of the aspect that they concern.
    """

    jar: Path
    errors: dict[str, str]
    unknown_types: dict[str, list[str]]


def compile_aspects(
    aspectj: AspectJ,
    sources: Mapping[str, str],
    classpath: Sequence[Path],
    on_compile: Callable[[], None],
) -> Compiled:
    """Compile aspects together with the recorder's own Java, or return the cached result.

    `sources` gives the text of each aspect by name. `on_compile` is called before the compiler
    runs.
    """
    own = {path.name: path.read_text("utf-8") for path in Path(__file__).parent.glob("*/*.java")}
    if not _has_recent_asm(aspectj.weaver):
        del own["ClassDowngrader.java"]
    files = {**own, **{f"{name}.java": text for name, text in sources.items()}}
    inputs = (CACHE_VERSION, sorted(files.items()), list(map(_stamp, (*aspectj, *classpath))))
    entry = cache_folder() / "aspects" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
    jar, diagnostics = entry.with_suffix(".jar"), entry.with_suffix(".json")
    try:
        if diagnostics.exists():
            errors, unknown = msgspec.json.decode(diagnostics.read_bytes())
            if errors or jar.exists():
                return Compiled(jar, errors, unknown)
        on_compile()
        with tempfile.TemporaryDirectory(prefix="crv-aspects-") as folder:
            output = _run_compiler(aspectj, files, classpath, Path(folder))
            errors, unknown = _diagnostics(output, sources)
            entry.parent.mkdir(parents=True, exist_ok=True)
            if not errors:
                write_whole(jar, Path(folder, "aspects.jar").read_bytes())
        write_whole(diagnostics, msgspec.json.encode((errors, unknown)))
    except OSError as error:
        raise CrvError(f"cannot compile the aspects: {error.strerror}", error.filename) from None
    return Compiled(jar, errors, unknown)


def _has_recent_asm(weaver: Path) -> bool:
    """Return whether the weaver's copy of the ASM library knows sealed classes."""
    try:
        with zipfile.ZipFile(weaver) as jar:
            return b"visitPermittedSubclass" in jar.read("aj/org/objectweb/asm/ClassVisitor.class")
    except (OSError, KeyError, zipfile.BadZipFile):
        raise CrvError("this is not the weaver of AspectJ 1.9", str(weaver)) from None


def _stamp(path: Path) -> object:
    """Return the sizes and times of a jar, or of a folder's classes, for the cache's key."""
    files = sorted(path.rglob("*.class")) if path.is_dir() else [path]
    return [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists()]


def _run_compiler(
    aspectj: AspectJ, files: Mapping[str, str], classpath: Sequence[Path], folder: Path
) -> str:
    """Write the files into a folder, compile them to aspects.jar there, and return the output."""
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "sources.lst").write_text("\n".join(files), "utf-8")
    (folder / "lint.properties").write_text(LINT)
    libraries = os.pathsep.join(map(str, (aspectj.runtime, aspectj.weaver, *classpath)))
    command = [str(compiler_java(aspectj)), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command += ["-Dfile.encoding=UTF-8"]
    command += ["-cp", f"{aspectj.tools}{os.pathsep}{aspectj.runtime}", COMPILER]
    command += ["-1.8", "-encoding", "UTF-8", "-warn:none", "-Xlintfile", "lint.properties"]
    command += ["-cp", libraries, "-outjar", "aspects.jar", "@sources.lst"]
    result = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if too_new := TOO_NEW.search(result.stdout):
        java = java_version()
        raise CrvError(
            f"this AspectJ has classes of version {too_new[1]}, which Java {java} cannot run; "
            f"set {HOME_VARIABLE} to AspectJ {release_for(java)}",
            str(aspectj.tools),
        )
    if result.returncode and "[error]" not in result.stdout:
        raise CrvError(f"AspectJ's compiler failed: {result.stdout.strip()[:1000]}")
    return result.stdout


def _diagnostics(
    output: str, sources: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Return each aspect's first error, and its unknown types, from the compiler's output."""
    errors: dict[str, str] = {}
    unknown: dict[str, list[str]] = {}
    for path, kind, text in DIAGNOSTIC.findall(output):
        name = Path(path).stem
        if kind != "warning" and name not in sources:
            hint = f"set {HOME_VARIABLE} to a release that supports this Java"
            raise CrvError(f"AspectJ cannot compile the recorder ({text.strip()}); {hint}")
        if kind != "warning":
            errors.setdefault(name, text.strip())
        elif found := re.match(r"no match for this type name: (\S+)", text):
            unknown[name] = sorted({*unknown.get(name, ()), found[1]})
    return errors, unknown
