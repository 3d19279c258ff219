"""Problems written as on the command line."""

import momentsos as ms
from momentsos.formats.expressions import parse_problem


def typed(objective, *constraints):
    return parse_problem(ms.Sense.MINIMIZE, objective, constraints)
