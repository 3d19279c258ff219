# LEFTOVER: sdp.mixing.quasi_newton
from momentsos.sdp.mixing.quasi_newton import Pairs as Pairs
from momentsos.sdp.mixing.quasi_newton import lagrangian as lagrangian
