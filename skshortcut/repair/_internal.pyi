from ._methods import METHODS, UNCHANGED

__all__ = ["METHODS", "UNCHANGED"]
