"""MCP, trainers, model endpoints and exports."""
