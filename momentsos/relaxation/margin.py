# LEFTOVER: proof_slack, reductions
from momentsos.relaxation.proof_slack import slack_polynomial as margin_polynomial
from momentsos.relaxation.reductions import without_forced_zeros

__all__ = ["margin_polynomial", "without_forced_zeros"]
