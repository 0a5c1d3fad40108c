"""From a typed program to bytecode, and the universes, episodes and scores that run on the machine."""
