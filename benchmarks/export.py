"""Writes the program of a relaxation in SDPA's format, for the peers to solve.

Run as a script, so that the memory it takes does not count toward the commands that follow.
It prints the sign and the offset that turn the file's value into a bound on the problem.
"""

import json
import sys

from models import MODELS

import momentsos as ms
import nnpop


def problem_of(kind: str, source: str, norm: str) -> ms.Problem:
    if kind == "maxcut":
        return ms.maxcut(ms.read_graph(source))
    if kind == "lipschitz":
        return nnpop.lipschitz_problem(nnpop.load(source), norm=norm)
    return ms.read(source) if kind == "solve" else MODELS[kind](int(source))


if __name__ == "__main__":
    kind, source, options, target = sys.argv[1:]
    keywords = json.loads(options)
    problem = problem_of(kind, source, keywords.get("norm"))
    relaxation = ms.relax(problem, **({"order": 1} if kind == "lipschitz" else keywords))
    ms.write_sdpa(relaxation.program, target)
    sign = problem.sense.sign * -relaxation.form.sign
    print(json.dumps([sign, -relaxation.program.offset]))
