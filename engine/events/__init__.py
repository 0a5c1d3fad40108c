"""What happens in an episode that is not the agent's doing."""
