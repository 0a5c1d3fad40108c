"""Transfer experiments, and datasets that learn from failed rollouts."""
