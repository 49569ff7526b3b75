"""Chooses the editions of the bundled Java properties that a recording was made with.

When a bundled property's events change, its earlier file moves to `mop/superseded`, and is named
`PROPERTY.DIGEST.mop` after the digest that its recordings have.
"""

import os
from collections.abc import Sequence
from contextlib import closing, suppress

from crv import languages
from crv.model import CrvError
from crv.model.recording import BEGIN, MESSAGE, START
from crv.trace import Trace

SUPERSEDED = os.path.join(os.path.dirname(languages.__file__), "mop", "superseded")
# A recording with one of these digests was made when no other property was bundled.
FIRST_BUNDLE = {
    "ChangedDuringIteration": "87eacfbcaafd",
    "NextWithoutHasNext": "68bda87622dd",
    "UseAfterClose": "6dd04d20a0df",
}


def recorded_editions(paths: list[str], traces: Sequence[str]) -> list[str]:
    """Return bundled files, each replaced by an earlier edition if a recording needs that.

    The properties that were bundled after the recording was made are left out.
    """
    digests = recorded_digests(traces)
    by_name = {os.path.basename(path).removesuffix(".mop"): path for path in paths}
    candidates = {n: os.path.join(SUPERSEDED, f"{n}.{digests.get(n)}.mop") for n in by_name}
    earlier = {name: path for name, path in candidates.items() if os.path.isfile(path)}
    if FIRST_BUNDLE.items() & digests.items():
        by_name = {name: path for name, path in by_name.items() if name in digests | FIRST_BUNDLE}
    return [earlier.get(name, path) for name, path in by_name.items()]


def recorded_digests(traces: Sequence[str]) -> dict[str, str]:
    """Return the digest of each property that a recording's first rows name.

    The empty name stands for the recording itself, so the result is empty only for other traces.
    """
    digests: dict[str, str] = {}
    if not (traces and (os.path.isdir(traces[0]) or os.path.isfile(traces[0]))):
        return digests  # A pipe can be read only once.
    # The check itself reports a trace that cannot be read.
    with suppress(CrvError), closing(Trace(traces[0]).events(())) as events:
        for event in events:
            name, _, marker = event.name.rpartition(".")
            if marker not in (BEGIN, START):
                break
            digest = dict(zip(event.fields, event.values, strict=False)).get(MESSAGE, "")
            digests[name] = digest if digest.isalnum() else ""
    return digests
