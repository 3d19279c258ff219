# LEFTOVER: layout
from momentsos.relaxation.layout import lay_out

__all__ = ["lay_out"]
