# LEFTOVER: momentsos.proof.lemmas.constraints
from momentsos.proof.lemmas.constraints import product_factors as product_factors
