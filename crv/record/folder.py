"""A recording on disk: a numbered, gzipped CSV file for each process."""

import gzip
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from crv.model import CrvError
from crv.model.recording import INCOMPLETE

DEFAULT = "recording"
BLOCK = 1 << 16
KILLED = "the process was killed, or was still running when the command ended"
IDLE = "no JVM loaded a class that it could watch; see --include and --exclude"


class Recorded(NamedTuple):
    files: list[Path]
    incomplete: dict[Path, str]  # With the reason.


def new_folder(wanted: str | None) -> Path:
    """An empty folder. No earlier recording is ever replaced."""
    names = (f"{DEFAULT}-{number}" if number > 1 else DEFAULT for number in count(1))
    folder = Path(wanted or next(name for name in names if not Path(name).exists()))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CrvError("this folder is not empty; remove it, or name another", str(folder))
    except OSError as error:
        raise CrvError(f"cannot record into this folder: {error.strerror}", str(folder)) from None
    return folder


def finish(folder: Path) -> Recorded:
    """Mark the files that cannot be trusted, by the signs that their processes left.

    A process is `running` until its end. If `stopped`, it has marked its own file. It is `idle`
    until it watches some code, which is a fault only if none did.
    """
    files = sorted(folder.glob("[0-9]*.csv.gz"), key=lambda path: (len(path.name), path.name))
    try:
        signs = {path: _take_signs(path) for path in files}
        is_idle = all("idle" in own for own in signs.values())
        incomplete = {}
        for path, own in signs.items():
            if "stopped" in own:
                incomplete[path] = own["stopped"]
            elif is_idle or "running" in own:
                incomplete[path] = KILLED if "running" in own else IDLE
                _mark_incomplete(path, incomplete[path])
    except OSError as error:
        raise CrvError(f"cannot finish the recording: {error.strerror}", error.filename) from None
    return Recorded(files, incomplete)


def _take_signs(path: Path) -> dict[str, str]:
    signs = {}
    for sign in path.parent.glob(f".{path.name.partition('.')[0]}.*"):
        with suppress(FileNotFoundError):  # Its process is ending just now.
            signs[sign.suffix[1:]] = sign.read_text("utf-8", "replace")
            sign.unlink()
    return signs


def _mark_incomplete(path: Path, reason: str) -> None:
    with open(path, "r+b") as file:
        whole, member = 0, zlib.decompressobj(wbits=31)
        while block := file.read(BLOCK):
            try:
                member.decompress(block)
            except zlib.error:
                break
            if member.eof:
                whole = file.seek(-len(member.unused_data), 1)
                member = zlib.decompressobj(wbits=31)
        file.truncate(whole)
        file.seek(whole)
        heading = "" if whole else "event,@place,@test,@thread,@message\n"
        file.write(gzip.compress(f'{heading}{INCOMPLETE},,,,"{reason}"\n'.encode()))
