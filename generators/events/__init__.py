"""Gives a share of the tasks an event."""
