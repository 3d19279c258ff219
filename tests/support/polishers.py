"""The point searches of a problem, with no relaxation."""

import momentsos as ms
from momentsos.relaxation.planner import Planner
from momentsos.search.points import PointFinder
from momentsos.search.pop_incumbent import PopIncumbent


def finder_of(problem, **keywords):
    options = ms.Options(**keywords)
    derivation = Planner.of(problem, options.relaxation).derivation
    incumbent = PopIncumbent(problem, derivation.frame, options.gap_tolerance)
    return PointFinder(derivation, incumbent, options, ms.Budget())


def polisher_of(problem):
    return finder_of(problem).explorer.polisher
