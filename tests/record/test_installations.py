"""Choosing a release of AspectJ, and downloading one from a repository on loopback."""

import hashlib
import os
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from crv import CrvError
from crv.record import installations
from crv.record.installations import JARS, age_warning, artifact_path, find_aspectj


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A machine with Java 21, and with AspectJ 1.9.5 as the system's."""
    monkeypatch.chdir(tmp_path)
    for name in ("ASPECTJ_HOME", "MAVEN_OPTS", "XDG_CACHE_HOME", "CRV_MAVEN_REPOSITORY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "jdk"))
    monkeypatch.setenv("PATH", str(tmp_path / "jdk/bin"))
    monkeypatch.setattr(installations, "_system_folders", lambda: [tmp_path / "system"])
    put("jdk/bin/java", "#!/bin/sh\nexit 1").chmod(0o755)
    use_java("21.0.4")
    for name in JARS:
        put(f"system/{name}-1.9.5.jar", "")


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def use_java(version):
    put("jdk/release", f'JAVA_VERSION="{version}"\n')


def publish(repository, release, names=JARS):
    for name in names:
        jar = put(Path(repository, artifact_path(name, release)), name)
        put(f"{jar}.sha1", f"{hashlib.sha1(name.encode()).hexdigest()}  {jar.name}\n")


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """Serves the folder `remote` as a Maven repository, and lists what it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    publish("remote", "1.9.25")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "remote")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CRV_MAVEN_REPOSITORY", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


@pytest.mark.parametrize(
    ("java", "chosen"), [("1.8.0_412", 5), ("17.0.1", 5), ("21", 22), ("22.0.1", 22), ("25", 22)]
)
def test_a_recent_java_takes_aspectj_from_the_local_maven_repository(java, chosen):
    use_java(java)
    for release in ("1.9.9.1", "1.9.22", "1.9.26-SNAPSHOT"):
        publish(".m2/repository", release)
    publish(".m2/repository", "1.9.25", JARS[:2])
    assert find_aspectj().version == (1, 9, chosen)
    assert bool(age_warning(find_aspectj())) == (java == "25")


def test_debians_compiler_runs_on_debians_java_if_that_in_use_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setattr(installations, "DEBIAN_JARS", tmp_path / "system")
    monkeypatch.setattr(installations, "DEBIAN_JAVA", put("debian/java", ""))
    assert installations.compiler_java(find_aspectj()) == tmp_path / "jdk/bin/java"
    use_java("1.8.0_412")
    assert installations.compiler_java(find_aspectj()) == Path("debian/java")


def test_a_compiler_that_is_too_new_for_this_java_names_the_release_needed(command):
    use_java("1.8.0_412")
    with zipfile.ZipFile("system/aspectjweaver-1.9.5.jar", "w") as weaver:
        weaver.writestr("aj/org/objectweb/asm/ClassVisitor.class", "")
    failure = "java.lang.UnsupportedClassVersionError: A is recent (class file version 55.0)"
    put("jdk/bin/java", f"#!/bin/sh\necho '{failure}'; exit 1")
    status, _, said = command("record", "--spec", "UseAfterClose", "--", "java")
    assert status == 2
    assert "version 55, which Java 8 cannot run; set ASPECTJ_HOME to AspectJ 1.9.7" in said


def test_the_local_repository_may_be_elsewhere(monkeypatch):
    publish("moved", "1.9.23")
    publish("named", "1.9.24")
    element = "<localRepository>${user.home}/moved</localRepository>"
    put(".m2/settings.xml", f'<settings xmlns="urn:settings">{element}</settings>')
    assert find_aspectj().version == (1, 9, 23)
    monkeypatch.setenv("MAVEN_OPTS", "-Xmx1g -Dmaven.repo.local=named")
    assert find_aspectj().version == (1, 9, 24)


def test_the_version_of_java_behind_a_shim_is_asked_for():
    os.remove("jdk/release")
    put("jdk/bin/java", """#!/bin/sh\necho 'openjdk version "23.0.1" 2024-10-15' >&2""")
    assert installations.java_version() == 23


def test_nothing_is_downloaded_unasked(requests, command):
    assert age_warning(find_aspectj()) == (
        "Java 21 needs AspectJ 1.9.21, so AspectJ 1.9.5 may fail on some classes; "
        "`crv record --download-aspectj` gets 1.9.25"
    )
    os.remove("system/aspectjrt-1.9.5.jar")
    status, _, said = command("record", "--spec", "UseAfterClose", "--", "java")
    assert (status, requests) == (2, [])
    assert "Get 1.9.25 with `crv record --download-aspectj`" in said


def test_a_download_is_made_once_and_then_used(requests, command):
    assert command("record", "--download-aspectj") == (0, "", "downloading AspectJ 1.9.25\n")
    assert [jar.read_text() for jar in find_aspectj()] == list(JARS)
    requests.clear()
    assert (command("record", "--download-aspectj"), requests) == ((0, "", ""), [])


@pytest.mark.parametrize(
    ("ending", "text", "reason"),
    [
        ("", "tampered", "does not match its sha1 checksum"),
        (".sha256", "0" * 64, "does not match its sha256 checksum"),
        (".sha1", None, "has no checksum"),
        ("", None, "404"),
    ],
)
def test_a_faulty_download_leaves_nothing(requests, command, ending, text, reason):
    path = Path("remote", artifact_path(JARS[-1], "1.9.25") + ending)
    path.write_text(text) if text else path.unlink()
    status, _, said = command("record", "--download-aspectj")
    assert (status, reason in said) == (2, True)
    assert not list(Path(".cache").rglob("*.jar"))


def test_maven_downloads_if_no_repository_is_named(command):
    assert "install Maven, or set CRV_MAVEN_" in command("record", "--download-aspectj").err
    put("jdk/bin/mvn", '#!/bin/sh\necho "$@" >> "$HOME/asked"').chmod(0o755)
    assert command("record", "--download-aspectj").status == 0
    for name, line in zip(JARS, Path("asked").read_text().splitlines(), strict=True):
        assert {"--strict-checksums", f"-Dartifact=org.aspectj:{name}:1.9.25"} <= set(line.split())


def test_a_release_that_cannot_run_on_this_java_is_passed_over():
    use_java("11.0.2")
    os.remove("system/aspectjrt-1.9.5.jar")
    publish(".m2/repository", "1.9.25")
    with pytest.raises(CrvError, match=r"Get 1\.9\.20\.1"):
        find_aspectj()
