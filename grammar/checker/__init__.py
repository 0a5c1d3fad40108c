"""Resolves names and types, and reports every mistake that it can tell apart."""
