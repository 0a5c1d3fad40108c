"""The bytecode that draws, words and certifies tasks. It is built once for a world, then runs on the machine."""
