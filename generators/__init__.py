"""From a world to checked tasks and datasets."""
