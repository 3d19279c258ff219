# LEFTOVER: sdp.with_factors
from momentsos.sdp.transforms.factors import with_factors as with_factors
