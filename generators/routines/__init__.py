"""The routines that draw, word and check tasks. They are compiled once for a world, then run on the machine."""
