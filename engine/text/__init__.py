"""Agents that answer in plain text, and characters that count as the same."""
