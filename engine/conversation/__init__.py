"""The user of a conversation, who is played by rule."""
