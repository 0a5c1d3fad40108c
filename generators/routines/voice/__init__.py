"""Makes a request read as a person would write it: its dates, its articles and its register."""
