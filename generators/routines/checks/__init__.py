"""The checks that a candidate must pass to become a task. certificate.py runs them all."""
