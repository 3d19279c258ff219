# LEFTOVER: momentsos.runtime.steps
from momentsos.runtime.steps import paced

__all__ = ["paced"]
