"""A running program to a trace."""
