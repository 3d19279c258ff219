"""`lowrank` for a cascade, such as the slope conditions of a feed-forward network.

With X = V V', each row of V lies on one sphere: a fixed one, or one whose diameter is a combination
of earlier rows. V is then a smooth function of unit vectors, and L-BFGS needs no penalty. The
multipliers follow from stationarity, and are raised a little at each level until a Cholesky test
passes. It may stop at `Settings.goal`.
"""

from dataclasses import replace

from momentsos.sdp.arrow import ARROW
from momentsos.sdp.dimensions import SMALLEST_FOR_STRUCTURE
from momentsos.sdp.mixing import MIXING
from momentsos.sdp.rates import current_machine

CASCADE = replace(
    MIXING,
    module=f"{__name__}.solver",
    seconds=lambda sizes: MIXING.seconds(sizes) + sizes.largest**3 / current_machine().flops,
    memory=lambda sizes: MIXING.memory(sizes) + 16 * sizes.largest**2,
    accepts=lambda sizes: sizes.levels > 0,
    requirement="the slope conditions of a feed-forward network",
    suits=lambda sizes, *_: sizes.levels > 1 and sizes.largest >= SMALLEST_FOR_STRUCTURE,
    fallback=ARROW,
)
