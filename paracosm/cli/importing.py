"""`paracosm import_tools`."""


def import_tools() -> None:
    raise NotImplementedError
