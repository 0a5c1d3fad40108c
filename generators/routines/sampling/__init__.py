"""Draws a candidate task: its user, its givens, its references and its prompt."""
