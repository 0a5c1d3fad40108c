"""Routines: functions in a typed subset of Python that run on the machine. See docs/internals/routines.md."""
