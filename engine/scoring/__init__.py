"""From an episode to its reward."""
