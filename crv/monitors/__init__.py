"""Monitors written as Python handlers. All that is exported here stays."""

from crv.monitors.calls import Call, History, Object
from crv.monitors.definition import after, at_end, before
from crv.monitors.judge import violation
from crv.monitors.live.watch import watch

__all__ = ["Call", "History", "Object", "after", "at_end", "before", "violation", "watch"]
