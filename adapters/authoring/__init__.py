"""Worlds from tool schemas, and from a language model."""
