"""Finds Java, and chooses a release of AspectJ for it among those on this machine."""

import os
import re
import shutil
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from crv.model import CrvError

HOME_VARIABLE = "ASPECTJ_HOME"
JARS = ("aspectjtools", "aspectjweaver", "aspectjrt")
# From this Java on, AspectJ 1.9.N is the first release for Java N.
FIRST_RECENT_JAVA = 21
NEWEST_KNOWN_JAVA = 25
DEBIAN_JARS, DEBIAN_JAVA = Path("/usr/share/java"), Path("/usr/bin/java")
DOWNLOAD_COMMAND = "crv record --download-aspectj"

Version = tuple[int, ...]


class AspectJ(NamedTuple):
    """The paths of the three jars of an AspectJ installation."""

    tools: Path
    weaver: Path
    runtime: Path

    @property
    def version(self) -> Version:
        """Return the release, from a jar's name or else its manifest. It is empty if unknown."""
        text = self.weaver.stem.partition("-")[2]
        if not text:
            with (
                suppress(OSError, KeyError, zipfile.BadZipFile),
                zipfile.ZipFile(self.weaver) as jar,
            ):
                manifest = jar.read("META-INF/MANIFEST.MF").decode(errors="replace")
                text = manifest.partition("Implementation-Version: ")[2]
        found = re.match(r"\d+(?:\.\d+)+", text)
        return tuple(map(int, found[0].split("."))) if found else ()

    def knows(self, java: int) -> bool:
        """Return whether this release is recent enough for a version of Java."""
        return java < FIRST_RECENT_JAVA or self.version >= (1, 9, java)

    def runs_on(self, java: int) -> bool:
        """Return whether this release's compiler can run on a version of Java."""
        version = self.version
        return java >= (17 if version >= (1, 9, 21) else 11 if version >= (1, 9, 8) else 0)


def find_java() -> Path:
    """Return the `java` of JAVA_HOME, or else that on the PATH."""
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    if not java:
        raise CrvError("java was not found. Install a JDK, or set JAVA_HOME")
    return Path(java)


def compiler_java(aspectj: AspectJ) -> Path:
    """Return the `java` that is to run AspectJ's compiler.

    Debian builds the compiler for its own Java, so it does not run on Java 8.
    """
    is_debians = aspectj.tools.is_relative_to(DEBIAN_JARS) and DEBIAN_JAVA.is_file()
    return DEBIAN_JAVA if is_debians and java_version() < 11 else find_java()


def java_version() -> int:
    """Return the version of Java, such as 17, from the file `release` of its installation."""
    for folder in find_java().resolve().parents[1:3]:  # Java 8's is in a folder `jre`.
        with suppress(OSError):
            text = (folder / "release").read_text("utf-8", "replace")
            if found := re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', text):
                return int(found[1])
    # A version manager's shim, or the launcher of macOS, has no installation around it.
    printed = subprocess.run([find_java(), "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', printed)
    if not found:
        raise CrvError(
            f"cannot tell the version of this Java: {printed.strip()[:200]}", str(find_java())
        )
    return int(found[1])


def release_for(java: int) -> str:
    """Return the release of AspectJ to get for a version of Java."""
    if java >= 17:
        return f"1.9.{max(java, NEWEST_KNOWN_JAVA)}"
    return "1.9.20.1" if java >= 11 else "1.9.7"


def find_aspectj() -> AspectJ:
    """Return the AspectJ in ASPECTJ_HOME, or else the first that suits the version of Java.

    The system's comes before those of Maven repositories. If none is recent enough, the newest is
    returned.
    """
    if setting := os.environ.get(HOME_VARIABLE):
        if chosen := _installation(Path(setting, "lib")) or _installation(Path(setting)):
            return chosen
        raise CrvError(_missing(), setting)
    java = java_version()
    installed = filter(None, map(_installation, _system_folders()))
    fetched = sorted(_in_repositories(), key=lambda one: one.version, reverse=True)
    usable = [one for one in (*installed, *fetched) if one.runs_on(java)]
    if not usable:
        raise CrvError(_missing())
    newest = max(usable, key=lambda one: one.version)
    return next((one for one in usable if one.knows(java)), newest)


def age_warning(aspectj: AspectJ) -> str | None:
    """Return a warning if a release of AspectJ is older than the Java in use."""
    if aspectj.knows(java := java_version()):
        return None
    name = " ".join(filter(None, ("AspectJ", ".".join(map(str, aspectj.version)))))
    remedy = f"`{DOWNLOAD_COMMAND}` gets {release_for(java)}"
    if os.environ.get(HOME_VARIABLE):
        remedy = f"without {HOME_VARIABLE}, {remedy}"
    return f"Java {java} needs AspectJ 1.9.{java}, so {name} may fail on some classes; {remedy}"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "crv")


def download_repository() -> Path:
    """Return the folder of crv's own downloads, which is laid out as a Maven repository."""
    return cache_folder() / "repository"


def maven_repository() -> Path:
    """Return the user's local Maven repository."""
    if given := re.search(r"-Dmaven\.repo\.local=(\S+)", os.environ.get("MAVEN_OPTS", "")):
        return Path(given[1].strip("\"'")).absolute()
    with suppress(OSError, ElementTree.ParseError):
        settings = ElementTree.parse(Path.home() / ".m2/settings.xml")
        if path := settings.findtext("{*}localRepository", "").strip():
            path = path.replace("${user.home}", str(Path.home())).replace("${env.", "${")
            return Path(os.path.expandvars(path)).absolute()
    return Path.home() / ".m2/repository"


def artifact_path(name: str, release: str) -> str:
    """Return the path of one of AspectJ's jars within a Maven repository."""
    return f"org/aspectj/{name}/{release}/{name}-{release}.jar"


def _missing() -> str:
    return (
        f"AspectJ was not found. Get {release_for(java_version())} with `{DOWNLOAD_COMMAND}`, "
        "install it (`apt install aspectj`, `brew install aspectj`), "
        f"or set {HOME_VARIABLE} to a folder with {'.jar, '.join(JARS)}.jar"
    )


def _system_folders() -> Iterator[Path]:
    if ajc := shutil.which("ajc"):
        home = Path(ajc).resolve().parents[1]
        yield from (home / "lib", home / "share/java", home / "libexec/aspectj/lib")
    yield DEBIAN_JARS


def _installation(folder: Path) -> AspectJ | None:
    jars = [jar for name in JARS if (jar := _jar(folder, name))]
    return AspectJ(*jars) if len(jars) == len(JARS) else None


def _jar(folder: Path, name: str) -> Path | None:
    candidates = (*folder.glob(f"{name}.jar"), *sorted(folder.glob(f"{name}-[0-9]*.jar")))
    return next((path.resolve() for path in candidates), None)


def _in_repositories() -> Iterator[AspectJ]:
    """Yield each final release of AspectJ 1.9 that has all its jars in one local repository."""
    for repository in (maven_repository(), download_repository()):
        for folder in repository.glob(f"org/aspectj/{JARS[0]}/1.9.*"):
            jars = [repository / artifact_path(name, folder.name) for name in JARS]
            if re.fullmatch(r"[\d.]+", folder.name) and all(map(Path.is_file, jars)):
                yield AspectJ(*jars)
