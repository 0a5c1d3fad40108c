"""The tool `search`, over a universe's articles."""
