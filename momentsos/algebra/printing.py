# LEFTOVER: import these from momentsos.algebra
from momentsos.algebra.notation import format_name, format_number

__all__ = ["format_name", "format_number"]
