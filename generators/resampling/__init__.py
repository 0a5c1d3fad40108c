"""Fresh universes shaped like a user's tables. See docs/guides/resampling.md."""
