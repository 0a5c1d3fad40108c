"""`paracosm transfer`."""


def transfer() -> None:
    raise NotImplementedError
