"""A task as an agent meets it: its system prompt, its tools, and what gets in its way."""
