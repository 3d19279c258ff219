# LEFTOVER: momentsos.proof.lemmas.bound_tightening
from momentsos.proof.lemmas.bound_tightening import side_bounds as side_bounds
from momentsos.proof.lemmas.bound_tightening import side_problem as side_problem
