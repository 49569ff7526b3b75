"""A recording on disk: a numbered, gzipped CSV file for each process."""

import gzip
import zlib
from itertools import count
from pathlib import Path
from typing import NamedTuple

from crv.model import CrvError
from crv.model.recording import INCOMPLETE

DEFAULT = "recording"
BLOCK = 1 << 16
KILLED = "the process was killed, or was still running when the command ended"


class Recorded(NamedTuple):
    files: list[Path]
    incomplete: list[Path]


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
    """Mark the files of the processes that left a sign of not having ended."""
    files = sorted(folder.glob("[0-9]*.csv.gz"), key=lambda path: (len(path.name), path.name))
    incomplete = []
    for path in files:
        for sign in folder.glob(f".{path.name.partition('.')[0]}.*"):
            try:
                if sign.suffix == ".running":
                    _mark_incomplete(path)
                sign.unlink(missing_ok=True)
            except OSError as error:
                raise CrvError(
                    f"cannot finish the recording: {error.strerror}", str(path)
                ) from None
            incomplete.append(path)
    return Recorded(files, incomplete)


def _mark_incomplete(path: Path) -> None:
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
        file.write(gzip.compress(f'{heading}{INCOMPLETE},,,,"{KILLED}"\n'.encode()))
