"""`paracosm draft`."""


def draft() -> None:
    raise NotImplementedError
