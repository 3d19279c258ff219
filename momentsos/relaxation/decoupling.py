# LEFTOVER: reductions
from momentsos.relaxation.reductions import decoupled

__all__ = ["decoupled"]
