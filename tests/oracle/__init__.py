"""A slow, obvious interpreter of the typed tree, which the machine is compared with."""
