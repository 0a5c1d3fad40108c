"""`paracosm serve`: MCP and OpenEnv servers."""
