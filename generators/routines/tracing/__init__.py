"""Runs a world's code while keeping track of what an agent would know."""
