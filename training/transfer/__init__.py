"""`paracosm transfer`: trains on generated tasks, and tests on others."""
