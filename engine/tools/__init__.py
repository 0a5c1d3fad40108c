"""The agent's side of a tool: its schema, its arguments, and tools that Python answers."""
