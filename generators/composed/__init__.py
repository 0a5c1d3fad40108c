"""Composes jobs for any world, as text in the world language."""
