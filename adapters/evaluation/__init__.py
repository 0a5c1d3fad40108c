"""`paracosm eval`: plays a model behind an endpoint, and keeps and replays its rollouts."""
