# LEFTOVER: Form.is_moment_form
from momentsos.relaxation.assembly import MomentForm

__all__ = ["MomentForm"]
