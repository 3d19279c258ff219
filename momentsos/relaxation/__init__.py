"""The one assembler: a Problem and a Pattern make a Program, whose solutions map back."""

from momentsos.relaxation.assembly import assemble
from momentsos.relaxation.forms import Form

__all__ = ["Form", "assemble"]
