"""`paracosm invent`."""


def invent() -> None:
    raise NotImplementedError
