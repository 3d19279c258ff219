"""A program as the interior-point method sees it."""

from momentsos.linalg.devices import device_named, norm
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings


class ScaledProgram:
    """b and C have norm 1. The user's X is rhs_scale * X, and the user's S is cost_scale * S."""

    def __init__(self, program: Program, settings: Settings) -> None:
        device = device_named(settings.device)
        self.offset = program.offset
        self.settings = settings
        self.cones = Cones(program, device, is_cold=settings.start is None)
        rhs = device.put(program.rhs * self.cones.row_scales)
        self.rhs_scale = norm(rhs) or 1.0
        self.cost_scale = norm(self.cones.cost) or 1.0
        self.rhs = rhs / self.rhs_scale
        self.cost = self.cones.cost / self.cost_scale
        if settings.loosening:
            self.cost += settings.loosening * self.cones.identity()

    def value(self, scaled_value: float) -> float:
        """The user's objective."""
        return self.rhs_scale * self.cost_scale * scaled_value + self.offset
