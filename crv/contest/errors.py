"""Why a run has no outcome. None of these is ever scored."""

from crv.model import CrvError


class CompetitionError(CrvError):
    """Something that the organiser must put right: a file, a setting or the host."""


class HarnessFault(CrvError):
    """The harness failed, not the monitor. The run is tried again."""


class Cancelled(Exception):
    """The run was ended because its competition was."""
