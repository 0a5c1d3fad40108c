"""Jobs: Python draws a procedure and words it, and the machine plants and certifies it."""
