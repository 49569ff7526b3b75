"""Automata to a plan; a plan and events to a verdict."""
