"""Routines that draw the requests of a conversation, and check them again."""
