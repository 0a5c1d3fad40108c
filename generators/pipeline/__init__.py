"""From the options of `generate` to shards, on threads, processes or a cluster."""
