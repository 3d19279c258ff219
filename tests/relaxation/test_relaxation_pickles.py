"""A relaxation can be sent to another process."""

import pickle

import momentsos as ms


def test_a_relaxation_survives_pickling_with_its_solver():
    x = ms.variables("x", 2)
    relaxation = ms.relax(ms.minimize((x[0] - 1) ** 4 + (x[0] * x[1] - 2) ** 2))
    copied = pickle.loads(pickle.dumps(relaxation))
    assert copied.chosen_solver is relaxation.chosen_solver
    assert repr(copied) == repr(relaxation)
