"""Agents that skip part of the work, to measure what a reward pays them."""
