"""Watching the calls of the running Python program."""
