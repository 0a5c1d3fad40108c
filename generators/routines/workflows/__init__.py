"""Chains the tasks of several intents into one workflow, and checks the whole."""
