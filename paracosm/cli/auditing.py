"""`paracosm audit`."""


def audit() -> None:
    raise NotImplementedError
