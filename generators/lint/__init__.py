"""`paracosm check`: faults in a world that only running it can show."""
