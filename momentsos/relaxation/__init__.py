"""From a Problem and a Pattern to a conic program, whose solutions map back."""

from momentsos.relaxation.form import Form, assemble

__all__ = ["Form", "assemble"]
