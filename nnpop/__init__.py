"""Neural network problems as polynomial optimization problems over `momentsos`."""

import lazy_loader

# The public names are in __init__.pyi. Each loads its module when it is first used, so that the
# command can take charge of Ctrl-C before the slow imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
