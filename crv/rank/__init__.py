"""Violations to an order of inspection. Most modules need the `rank` extra."""
