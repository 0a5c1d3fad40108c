"""Writes files whole, and tells those that Paracosm wrote from all others."""
