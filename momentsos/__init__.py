"""Moment-SOS polynomial optimization, with proved bounds.

>>> import momentsos as ms
>>> x = ms.variables("x", 2)
>>> result = ms.solve(ms.minimize(x[0] * x[1], subject_to=[x @ x <= 1]))
>>> print(result.status, round(result.bound, 6))
optimal -0.5
"""

import lazy_loader

# The public names are in __init__.pyi. Each loads its module, and so SciPy, when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
