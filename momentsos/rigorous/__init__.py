"""Floating-point arithmetic whose rounding errors are enclosed: numbers, products and norms."""

import lazy_loader

# The public names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
