"""Clocks for testing limits without waiting."""


class ManualClock:
    """Moves only when it is told to, or by `tick` at each reading."""

    def __init__(self, tick=0.0):
        self.now = 0.0
        self.tick = tick

    def __call__(self):
        self.now += self.tick
        return self.now
