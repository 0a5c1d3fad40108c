"""Invents services from mechanisms, which are templates in the world language."""
