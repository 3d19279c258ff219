# LEFTOVER: SpinCuts.polynomials(variables)
from momentsos.proof.lemmas import SpinCuts

cut_polynomials = SpinCuts.polynomials
