# LEFTOVER: sdp.mixing.solver
from momentsos.sdp.mixing.solver import solve as solve
