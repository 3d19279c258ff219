# LEFTOVER: reductions
from momentsos.relaxation.reductions import without_vanishing_rows

__all__ = ["without_vanishing_rows"]
