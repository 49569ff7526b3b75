"""`crv record`, on real JVMs."""

import fcntl
import gzip
import json
import os
import re
import runpy
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from crv import CrvError, load_spec
from crv.checking import editions
from crv.model.places import parse_place
from crv.model.recording import STACK_SAMPLED
from crv.record.folder import finish
from crv.record.installations import find_aspectj
from test_docs import run_console

ROOT = Path(__file__).resolve().parents[2]
PROBES = ROOT / "tests/record/java"
SPECIFICATIONS = str(PROBES / "specifications")
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # These JVMs are too brief to gain from more.
# With its advice, this method would pass the JVM's limit of 64 KB.
HUGE = f"class Huge {{ static int knock(Probe.Door d) {{ {'d.knock(0);' * 700} return 42; }} }}"
OWN_ASPECT = """<aspectj><aspects><aspect name="Probe$Own"/></aspects>
<weaver><include within="Probe"/><include within="Probe.Own"/></weaver></aspectj>"""
DIGESTS = """
e72905 b81503 017daf e94a76 697707 d4b204 05c805 d1abf7 f6b375
36274c 968beb 0b1863 eb3afe 6b1d6c cde896 cdc164 3089ca f186cf
"""
RECENT_JAVA = next(Path("/usr/lib/jvm").glob("*-2[1-5]-*/bin/java"), None)
SAVED_UID = -8999045069369298615  # What `java Probe serialise` prints without a recorder.


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """One folder for all the workers, so that nothing is compiled twice."""
    try:
        find_aspectj()
    except CrvError as error:
        pytest.skip(error.message)
    if not (shutil.which("javac") and os.path.exists("/usr/share/java/junit4.jar")):
        pytest.skip("recording is tested with Debian's default-jdk-headless and junit4")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "java workshop"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def java(workshop, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(workshop))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", QUICK)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def probe(java, workshop, command):
    """Records one JVM for each string of options, Probe and actions, and returns the result."""
    options = ["--spec", SPECIFICATIONS, "--classpath", str(workshop / "classes")]
    with locked(workshop / "probe.lock"):
        if not (workshop / "classes").exists():
            build_probe(workshop)
            assert command("record", *options, "--", "true").status == 0

    def probe(*jvms):
        script = "; ".join(f'java -cp "$0" {words}' for words in jvms)
        return command("record", *options, "--", "sh", "-c", script, str(workshop / "classes"))

    return probe


@contextmanager
def locked(path):
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def build_probe(workshop):
    classes, huge = workshop / "classes", workshop / "Huge.java"
    huge.write_text(HUGE)
    sources = PROBES / "Probe.java", huge
    javac = ["javac", "-g", "-cp", find_aspectj().runtime, "-d", classes]
    subprocess.run([*javac, *sources], check=True)
    (classes / "Probe$Absent.class").unlink()
    (classes / "META-INF").mkdir()
    (classes / "META-INF/aop.xml").write_text(OWN_ASPECT)


@pytest.fixture
def checked(command):
    """Checks a recording, and returns the JSON report."""

    def checked(trace="recording", specification=SPECIFICATIONS):
        command("run", specification, trace, "--all", "--report", "report.json")
        return json.loads(Path("report.json").read_text())

    return checked


def line_of(text):
    lines = (PROBES / "Probe.java").read_text().splitlines()
    return max(number for number, line in enumerate(lines, 1) if text in line)


def test_events_of_every_kind(probe, checked, monkeypatch):
    actions = "leave-open shut-in-a-hook knock share parse parse-null seed isolate record"
    first = f"Probe {actions} settings serialise optional 7"
    said = probe(first, f"-javaagent:{find_aspectj().weaver} Probe seed many call-nobody 3")
    assert said.status == 3
    assert said.out.splitlines() == [
        "still a NumberFormatException",
        "java.lang.String text, true",
        "Asia/Tokyo, class Probe$Manager",
        str(SAVED_UID),
        "own advice at main",
    ]
    assert "Error" not in said.err
    assert "recorded 2 JVMs in recording" in said.err
    report = checked()
    found = [(v["property"], v["place"], v.get("message")) for v in report["violations"]]
    default = f"Probe$Parser.parse(Probe.java:{line_of('parseInt(numeral)')})"
    padded = f"Probe$Numeral.value(Probe.java:{line_of('parseInt(text)')})"
    assert found.pop(4)[::2] == ("Versioned", "no UID")
    assert found[1][0] == "Owned"
    assert re.fullmatch(rf"Probe.lambda\S+\(Probe.java:{line_of('append(2)')}\)", found[1][1])
    assert found[:1] + found[2:] == [
        ("Patience", f"Probe.act(Probe.java:{line_of('door.knock(2)')})", None),
        ("Octal", default, f'padded, "007" #1 at {default}'),
        ("Octal", padded, f'padded, "008" #2 at {padded}'),
        ("Shut", f"Probe.act(Probe.java:{line_of('leave-open')})", None),
        ("Patience", f"Probe.act(Probe.java:{line_of('door.knock(0)')})", None),
    ]
    warnings = "\n".join(report["warnings"])
    assert "Octal lacks events, for its own code failed: java.lang.NullPointerException" in warnings
    assert "Patience" not in warnings
    assert "an isolated java.net.URLClassLoader" in warnings
    assert "AspectJ" not in warnings + said.err
    assert not list(Path().glob("ajcore*"))
    rows = gzip.decompress(Path("recording/2.csv.gz").read_bytes()).decode().splitlines()
    assert len({row.rpartition(",")[2] for row in rows if row.startswith("Shut.open")}) == 80_000
    report = checked("recording/1.csv.gz")
    monkeypatch.setenv("CRV_BACKEND", "python")
    assert checked("recording/1.csv.gz") == report


def test_a_jvm_that_was_killed_or_not_all_woven_is_never_satisfied(probe, checked):
    modular = "--limit-modules java.logging Probe knock huge"
    said = probe("Probe leave-open terminate", "Probe leave-open jam halt", modular)
    assert said.status == 0
    assert said.out == "42\n"
    assert re.findall(r"(\d).csv.gz: warning: incomplete", said.err) == ["1", "2", "3"]
    assert "3.csv.gz: warning: incomplete: AspectJ could not weave Huge;" in said.err
    assert "Exception" not in said.err
    for file, reason in (("1", "stopped by SIGTERM"), ("2", "was killed")):
        report = checked(f"recording/{file}.csv.gz")
        assert (report["status"], report["events"] > 7) == ("GaveUp", True)
        assert reason in report["error"]["message"]
    report = checked()
    assert [violation["property"] for violation in report["violations"]] == ["Patience"]
    assert "incomplete" in report["warnings"][0]
    assert "Faulty lacks events, for its own code failed: java.lang.Num" in str(report["warnings"])


@pytest.fixture
def sample(java, workshop):
    """The recording that the manual's commands make of the sample project."""
    folder = workshop / "manual"
    with locked(workshop / "manual.lock"):
        if not folder.exists():
            shutil.copytree(ROOT / "scripts/sample-java", "scripts/sample-java")
            blocks = re.findall(
                r"(?ms)^```shell\n(.*?)^```$", (ROOT / "docs/test-runs/java.md").read_text()
            )
            assert blocks
            for block in blocks:
                run_console(block)
            shutil.move("recording", folder)
            shutil.rmtree("scripts")
    return str(folder)


@pytest.mark.slow
def test_the_manual_and_the_sample_project(sample, checked):
    found = checked(sample, specification="Java")["violations"]
    assert sorted((v["property"], v["place"], *v["tests"]) for v in found) == [
        (
            "ChangedDuringIteration",
            "shop.Basket.discard(Basket.java:28)",
            "shop.BasketTest.discards",
        ),
        (
            "NextWithoutHasNext",
            "shop.Basket.first(Basket.java:37)",
            "shop.BasketTest.knowsItsFirstItem",
        ),
        (
            "UseAfterClose",
            "shop.Basket.printReceipt(Basket.java:48)",
            "shop.BasketTest.printsAReceipt",
        ),
    ]


def test_each_bundled_property_finds_its_misuses_and_no_correct_code(sample, command):
    """With the sample, the aspects are compiled already."""
    source = PROBES / "Misuses.java"
    subprocess.run(["javac", "-d", "classes", source], check=True)
    # Java 21's number is too high for an earlier AspectJ, unless the recorder hides it.
    if RECENT_JAVA:
        code = Path("classes/Misuses.class").read_bytes()
        Path("classes/Misuses.class").write_bytes(code[:7] + bytes([65]) + code[8:])
    run = [str(RECENT_JAVA or "java"), "-cp", "classes", "Misuses"]
    printed = command("record", "--report", "report.json", "--", *run)
    report = json.loads(Path("report.json").read_text())
    marked = marked_lines(source)
    assert {name for name, _ in marked} == set(load_spec("Java").properties)
    violations = report["violations"]
    assert {(v["property"], parse_place(v["place"]).line) for v in violations} == marked
    assert all(v["message"] and v["severity"] for v in violations)
    assert (printed.status, report["warnings"]) == (1, [])
    assert "ConfusedDatePattern=7, " in printed.err  # Four of these events have no row.


def marked_lines(source):
    """Returns the property and the number of each line that ends in a property's name."""
    lines = enumerate(source.read_text().splitlines(), 1)
    return {(found[1], n) for n, line in lines if (found := re.search(r"// (\w+)$", line))}


@pytest.mark.slow
def test_a_leak_is_laid_to_the_method_that_keeps_it_and_each_violation_has_a_stack(sample, command):
    source = Path(shutil.copy(PROBES / "Blame.java", "."))
    subprocess.run(["javac", "-d", "classes", source], check=True)
    reports = ["--report", "report.json", "--report", "report.sarif"]
    printed = command("record", *reports, "--", "java", "-cp", "classes", "Blame")
    violations = json.loads(Path("report.json").read_text())["violations"]
    found = {(v["property"], parse_place(v["place"]).line) for v in violations}
    assert found == marked_lines(source)

    def methods(violation):
        return [parse_place(frame).method for frame in violation["stack"]]

    leaks = [v for v in violations if v["property"] == "ResourceLeaked"]
    assert ["reader", "reader", "array", "main"] in map(methods, leaks)
    assert all(v["place"] in v["stack"] and "stack_note" not in v for v in leaks)
    # A thousand correct calls at this place have not used up the stacks of the wrong ones.
    first, *_, last = (v for v in violations if v["property"] == "NextWithoutHasNext")
    assert methods(first) == methods(last) == ["first", "careless", "main"]
    assert ("stack_note" in first, last["stack_note"]) == (False, STACK_SAMPLED)
    assert f"  stack:   {' < '.join(first['stack'])}\n" in printed.err
    results = json.loads(Path("report.sarif").read_text())["runs"][0]["results"]
    frames = [frame["location"]["physicalLocation"] for frame in results[0]["stacks"][0]["frames"]]
    lines = [parse_place(frame).line for frame in first["stack"]]
    assert [frame["region"]["startLine"] for frame in frames] == lines
    assert gzip.decompress(Path("recording/1.csv.gz").read_bytes()).count(b" < ") < 500


@pytest.mark.slow
@pytest.mark.skipif(not RECENT_JAVA, reason="there is no JDK 21 or later in /usr/lib/jvm")
def test_the_language_of_java_21_is_recorded(sample, command):
    source = PROBES / "Recent.java"
    subprocess.run([RECENT_JAVA.with_name("javac"), "-d", "classes", source], check=True)
    run = [str(RECENT_JAVA), "-cp", "classes", "Recent"]
    printed = command("record", "--report", "report.json", "--", *run)
    report = json.loads(Path("report.json").read_text())
    found = {(v["property"], parse_place(v["place"]).line) for v in report["violations"]}
    assert (found, report["warnings"]) == (marked_lines(source), [])
    assert printed.out.startswith("2 3\n")


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ("before(Object o) : endObject(o) {}", "cannot record the pointcut endObject()"),
        (
            "before() : call(* *.a()) || condition(true) {}",
            "must be joined to its pointcut by '&&'",
        ),
        ("before() : call(* *.a()) && condition(Thread.holdsLock(lock)) {}", "holdsLock(lock)"),
    ],
)
def test_what_cannot_be_recorded_is_refused_by_name(java, write, event, reason, command):
    path = write(f"Odd() {{ Object lock; event a {event} ere : a @match {{}} }}", "Odd.mop")
    status, _, said = command("record", "--spec", str(path), "--", "touch", "ran")
    assert status == 2
    assert "cannot record Odd: " in said
    assert reason in said
    assert os.listdir() == ["Odd.mop"]


def test_java_that_does_not_compile_is_refused_by_name(java, write, command):
    write("A() { event a before() : call(* Iteratr.next()) {} }", "A.mop")
    write("B() { event b before() : call(* *.b()) { nothing(); } }", "B.mop")
    status, _, said = command("record", "--spec", ".", "--", "true")
    assert status == 2
    assert "cannot record A: there is no type Iteratr" in said
    assert "cannot record B: AspectJ says: The method nothing() is undefined" in said


def test_commands_and_folders(probe, workshop, write, command):
    options = ["--spec", SPECIFICATIONS, "--classpath", str(workshop / "classes")]
    status, _, said = command("record", *options, "--", "sh", "-c", "exit 5")
    assert status == 5
    assert "compiling" not in said
    assert command("record", *options, "--", "sh", "-c", "kill -9 $$").status == 137
    assert command("record", *options, "--", "no-such-command").status == 127
    status, _, said = command("record", *options, "--check", "--", "true")
    assert status == 2
    assert "nothing was recorded" in said
    kept = write("mine", "1.csv.gz")
    status, _, said = command("record", *options, "-o", ".", "--", "true")
    assert status == 2
    assert "not empty" in said
    assert kept.read_text() == "mine"


def test_missing_aspectj_says_how_to_get_it(monkeypatch, tmp_path, command):
    monkeypatch.setenv("ASPECTJ_HOME", str(tmp_path))
    status, _, said = command("record", "--", "java")
    assert status == 2
    assert "apt install aspectj" in said


HEAD = "event,@place,@test,@thread,@message,stream\n@begin,,,,1\nUseAfterClose.@start,,,,DIGEST\n"
CLOSE, USE = (f"UseAfterClose.{name},A.a(A.java:1),,t,,s\n" for name in ("close", "use"))


def recording(rows):
    digest = load_spec("UseAfterClose")._linked.routes.dialects[0].digest
    return rows.replace("DIGEST", digest).encode()


@pytest.mark.parametrize(
    ("files", "status", "text"),
    [
        ([HEAD + "@end\n"], "Satisfied", "had none of the specification's events"),
        ([HEAD + CLOSE + "@end\n", HEAD + USE + "@end\n"], "Satisfied", ""),
        ([HEAD + CLOSE], "GaveUp", "incomplete"),
        ([HEAD + "@end\n", HEAD, HEAD + "@end\n"], "GaveUp", "2.csv.gz"),
        ([HEAD + "@end\n" + HEAD + HEAD + "@end\n"], "GaveUp", "incomplete"),
        ([HEAD + CLOSE + USE], "Violated", "incomplete"),
        ([HEAD.replace(",1", ",2") + "@end\n"], "GaveUp", "version '2'"),
        ([HEAD.replace("DIGEST", "0") + "@end\n"], "GaveUp", "record it again"),
        ([HEAD.replace("UseAfterClose", "Other") + "@end\n"], "GaveUp", "made without UseAfter"),
    ],
)
def test_markers(files, status, text, backend, checked, monkeypatch):
    monkeypatch.setenv("CRV_BACKEND", backend)
    Path("recording").mkdir()
    for number, rows in enumerate(files, 1):
        Path(f"recording/{number}.csv.gz").write_bytes(gzip.compress(recording(rows)))
    report = checked(specification="UseAfterClose")
    assert report["status"] == status
    assert text in json.dumps([report.get("error"), report["warnings"]])


@pytest.mark.parametrize("whole", [0, 1])
def test_a_file_cut_within_a_batch_keeps_its_whole_batches(whole, checked):
    batch = gzip.compress(recording(HEAD + CLOSE + USE))
    Path("1.csv.gz").write_bytes(batch * whole + batch[:12])
    Path(".1.running").touch()
    assert list(finish(Path()).incomplete) == [Path("1.csv.gz")]
    assert checked("1.csv.gz", specification="Java")["status"] == ["GaveUp", "Violated"][whole]


@pytest.mark.parametrize(("idle", "status"), [("1", "Satisfied"), ("12", "GaveUp")])
def test_some_jvm_must_have_watched_a_class(idle, status, checked):
    for number in "12":
        Path(f"{number}.csv.gz").write_bytes(gzip.compress(recording(HEAD + "@end\n")))
    for number in idle:
        Path(f".{number}.idle").touch()
    assert len(finish(Path()).incomplete) == 2 * (status == "GaveUp")
    assert sorted(os.listdir()) == ["1.csv.gz", "2.csv.gz"]
    assert checked(".", specification="UseAfterClose")["status"] == status


@pytest.fixture
def action(java, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    for name in ("OUTPUT", "STEP_SUMMARY"):
        monkeypatch.setenv(f"GITHUB_{name}", name)

    def action(command, results, baseline="", fail_on="never", options="--include shop"):
        settings = {"COMMAND": command, "SPEC": "Java", "OPTIONS": options}
        settings |= {"RESULTS": results, "BASELINE": baseline, "FAIL_ON": fail_on}
        for name, value in settings.items():
            monkeypatch.setenv(f"CRV_{name}", value)
        return runpy.run_path(str(ROOT / "scripts/action.py"))["main"]()

    return action


def test_the_action_fails_on_an_incomplete_recording_with_accepted_violations(action):
    Path("cut").write_bytes(gzip.compress(recording(HEAD + CLOSE + USE)))
    assert action("cp cut results/recording/1.csv.gz", "results") == 2
    assert "status=Violated" in Path("OUTPUT").read_text()


def test_the_action_offers_no_sarif_that_github_would_refuse(action):
    Path("cut").write_bytes(gzip.compress(recording(HEAD + CLOSE)))
    assert action("cp cut results/recording/1.csv.gz", "results") == 2
    assert Path("OUTPUT").read_text() == "status=GaveUp\nplaces=0\nnew-places=0\n"


def test_the_action_asks_for_a_download(action, monkeypatch):
    asked = []
    monkeypatch.setattr("crv.record.download.download_aspectj", asked.append)
    for setting in ("false", "true"):
        monkeypatch.setenv("CRV_DOWNLOAD_ASPECTJ", setting)
        action("true", setting)
    assert len(asked) == 1


def test_the_action_leaves_out_what_is_accepted_or_ignored(action, monkeypatch):
    Path("whole").write_bytes(gzip.compress(recording(HEAD + CLOSE + USE + "@end\n")))
    assert action("cp whole a/recording/1.csv.gz", "a", fail_on="violation") == 1
    monkeypatch.setenv("CRV_ACCEPTED", "known.json")
    assert action("cp whole b/recording/1.csv.gz", "b", options="--accept") == 0
    assert action("cp whole c/recording/1.csv.gz", "c", fail_on="violation") == 0
    monkeypatch.setenv("CRV_IGNORE", "UseAfterClose, Absent")
    assert action("cp whole d/recording/1.csv.gz", "d") == 2


def test_the_actions_inputs_stay_text(action):
    assert action("true", "$(touch ran)", "`touch ran`", options="--include '$touch'") == 2
    with pytest.raises(CrvError, match="on one line"):
        action("true", "results\nstatus=Satisfied")
    with pytest.raises(CrvError, match="No closing quotation"):
        action("true", "results", options="--classpath Anne's")
    assert os.listdir() == ["$(touch ran)"]


@pytest.mark.slow
def test_the_action_compares_with_an_earlier_run(action, sample):
    shutil.copytree(ROOT / "scripts/sample-java", "shop")
    assert action(f"cp '{sample}'/* first/recording", "first") == 0
    source = Path("shop/src/main/java/shop/Basket.java")
    misuse = "\nitems.iterator().next();\nint count = 0;"
    source.write_text(source.read_text().replace("int count = 0;", misuse))
    assert action("shop/test.sh", "second", "first", "new") == 1
    assert "status=Violated\nplaces=4\nnew-places=1\n" in Path("OUTPUT").read_text()
    assert "shop.Basket.count(Basket.java:20)" in Path("STEP_SUMMARY").read_text()
    results = json.loads(Path("second/report.sarif").read_text())["runs"][0]["results"]
    (new,) = (result for result in results if result["baselineState"] == "new")
    place = new["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (str(source), 20)
    line = "1 Specification UseAfterClose has been violated on line shop.Basket.printReceipt("
    assert line + "Basket.java:50). Documentation" in Path("second/violation-counts").read_text()


def test_a_digest_is_part_of_the_format():
    """If this changes, every recording that users keep is refused."""
    for path in Path(editions.SUPERSEDED).glob("*.mop"):
        assert load_spec(path)._linked.routes.dialects[0].digest == path.suffixes[0][1:]
    assert Path(editions.SUPERSEDED, "UseAfterClose.6dd04d20a0df.mop").exists()


def test_a_bundled_property_whose_events_change_keeps_its_earlier_edition():
    """Before changing a digest here, copy the old file into `superseded`."""
    dialects = load_spec("Java")._linked.routes.dialects
    assert [dialect.digest[:6] for dialect in dialects] == DIGESTS.split()
