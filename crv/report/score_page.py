"""The results page: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from crv import __version__
from crv.contest import scoring
from crv.contest.conditions import conditions, notes
from crv.contest.scoring import Scores
from crv.report import score_plots, score_tables
from crv.report.terminal import printable


def scores_page(competitions: Sequence[Scores]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crv.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(printable=printable, log=_log, digest=_digest)
    templates = files("crv.report.templates")
    return environment.get_template("scores.html").render(
        competitions=competitions,
        style=(templates / "scores.css").read_text(encoding="utf-8"),
        script=(templates / "sorting.js").read_text(encoding="utf-8"),
        version=__version__,
        conditions=conditions,
        notes=notes,
        tables=score_tables,
        plots=score_plots,
        rules=scoring,
    )


def _log(text: str) -> str:
    """Lines and tabs are kept. Other control characters are spelt out, as a browser hides them."""
    return "\n".join(
        line if line.isprintable() else "\t".join(map(printable, line.split("\t")))
        for line in text.replace("\r\n", "\n").split("\n")
    )


def _digest(text: str) -> str:
    """How the page's security policy names the only style sheet and script that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
