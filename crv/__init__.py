"""Check logs against quantified event automata. All that is exported here stays."""

from crv.engine.monitor import Monitor, check, read_trace
from crv.engine.specification import Specification, load_spec, parse_spec
from crv.model import (
    BenchmarkError,
    CrvError,
    Event,
    Report,
    SpecError,
    TraceError,
    Verdict,
    Violation,
)

__version__ = "0.1.0"

__all__ = [
    "BenchmarkError",
    "CrvError",
    "Event",
    "Monitor",
    "Report",
    "SpecError",
    "Specification",
    "TraceError",
    "Verdict",
    "Violation",
    "check",
    "load_spec",
    "parse_spec",
    "read_trace",
]
