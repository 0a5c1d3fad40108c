"""Conversations: the machine draws and certifies the requests, and Python writes the lines."""
