"""Installs this checkout into `.venv`, when that is missing or out of date."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)
# Python source is used in place. A change to any of these needs a new build.
BUILT_FROM = ("pyproject.toml", "setup.py", *(f"crv/**/*.{e}" for e in ("lark", "pyx", "pxi", "h")))
SET_UP_FAILED = 2  # Not 1, which from crv-run means Violated.


def run(command: str, arguments: list[str], extras: str = "") -> int:
    """Run one of the environment's commands, as if the environment were active."""
    if sys.version_info < OLDEST_PYTHON:
        print("crv needs Python {}.{} or later".format(*OLDEST_PYTHON), file=sys.stderr)
        return SET_UP_FAILED
    try:
        _install(extras)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"could not install crv into {VENV}: {error}", file=sys.stderr)
        return SET_UP_FAILED
    path = os.pathsep.join([str(BIN), os.environ.get("PATH", os.defpath)])
    with subprocess.Popen([BIN / command, *arguments], env=os.environ | {"PATH": path}) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # The command gets it too, and decides what it means.
                continue


def _install(extras: str) -> None:
    digest = hashlib.sha256(str(ROOT).encode())
    for path in sorted(path for pattern in BUILT_FROM for path in ROOT.glob(pattern)):
        digest.update(path.read_bytes())
    stamps = {extra: VENV / f"installed{extra}" for extra in ("", extras)}
    if stamps[extras].exists() and stamps[extras].read_text() == digest.hexdigest():
        return
    print(f"Installing crv into {VENV}. Later runs start at once.", file=sys.stderr)
    venv.create(VENV, with_pip=not (BIN / "pip").exists(), symlinks=os.name != "nt")
    pip = ["pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"]
    # Standard output is kept for the command's own result.
    for module in (pip, ["compileall", "-q", "crv"]):
        subprocess.run([BIN / "python", "-m", *module], cwd=ROOT, stdout=sys.stderr, check=True)
    for stamp in stamps.values():
        stamp.write_text(digest.hexdigest())
