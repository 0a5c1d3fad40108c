"""Works out why a rollout failed, for `refine` and the report."""
