"""`SingleConvNet` and `MultiConvNet`, the convolutional monDEQs of Winston and Kolter.

Their convolutions are circular, on a grid whose border the activation holds at zero. So the state
is the grid's interior, and each convolution is an ordinary one with zeros around it.
"""

import re
from dataclasses import replace

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.validation import require_whole
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.convolutional_mondeq import tiered_mondeq
from nnpop.model.mondeq import MonDEQ
from nnpop.model.tiers import Tier, TieredFeedback

_NAME = re.compile(
    r"(?:^|\.)((?:U|Wout)\.(?:weight|bias)|(?:[AB]|(?:A0|B0|A_n0)\.\d+)\.weight|(?:g|gn|h)(?:\.\d+)?)$"
)
_POOL = 4
"""The side of the windows that a `SingleConvNet` averages before its last layer."""
_MOST_IMAGE_SIZE = 4096


class _Parameters:
    """By their names without the wrappers' prefixes. Each is taken once."""

    def __init__(self, state: dict[str, Floats]) -> None:
        self.left: dict[str, Floats] = {}
        for key, value in state.items():
            if not (match := _NAME.search(key)) or match[1] in self.left:
                raise InputError(f"unexpected key {key!r} for a convolutional monDEQ")
            self.left[match[1]] = value

    def take(self, name: str, axes: int) -> Enclosure:
        if name not in self.left:
            raise InputError(f"the state dict has no key ending in {name}")
        values = self.left.pop(name)
        if values.ndim != axes or not values.size or (axes == 4 and values.shape[2:] != (3, 3)):
            wanted = "3 x 3 kernels" if axes == 4 else f"{axes} axes"
            raise InputError(f"{name} must have {wanted}, but has the shape {values.shape}")
        return Enclosure.exact(values)

    def kernel(self, name: str, gain: str, *, is_squared: bool) -> Enclosure:
        """Scaled so that its Frobenius norm, or the square of that, is the gain."""
        kernel = self.take(f"{name}.weight", 4)
        factor = self.take(gain, 0)
        if is_squared and factor.mid < 0:
            raise InputError(f"{gain} is negative, so W need not be monotone")
        if not kernel.mid.any():
            raise InputError(f"{name}.weight is zero, and cannot be normalised")
        length = (kernel * kernel).ravel().sum().sqrt()
        return kernel * ((factor.sqrt() if is_squared else factor) / length)


def convolutional_mondeq(state: dict[str, Floats], m: Enclosure, image_size: int | None) -> MonDEQ:
    """The model of either class, as the names of its parameters say."""
    require_whole("image_size", image_size, 1, _MOST_IMAGE_SIZE, optional=True)
    parameters = _Parameters(state)
    count = sum(name.startswith("A0.") for name in parameters.left)
    head = Affine.of(parameters.take("Wout.weight", 2), parameters.take("Wout.bias", 1))
    if count:
        tiers = _tiers(parameters, count, head, image_size)
    elif image_size is None:
        raise InputError("a SingleConvNet's state dict does not store its image_size; give it")
    else:
        symmetric = parameters.kernel("A", "g", is_squared=True)
        tiers = [_tier(symmetric, parameters.kernel("B", "h", is_squared=False), None, image_size)]
    feedback = TieredFeedback(tiers, m)
    size = feedback.shape[0]

    kernel = parameters.take("U.weight", 4)
    side = tiers[0].skew.input_shape[1]
    image = kernel.mid.shape[1], side, side
    bias = Enclosure.exact(np.repeat(parameters.take("U.bias", 1).mid, side**2))
    injection: Affine = Convolution(kernel, bias, image, pads=[1] * 4)
    if injection.shape[0] != tiers[0].skew.shape[1]:
        raise InputError("mismatched shapes: U and the first tier have other numbers of channels")
    if parameters.left:
        raise InputError(f"unexpected key ending in {min(parameters.left)} for this monDEQ")

    last = tiers[-1].skew
    window = [1, 1] if count else [_POOL, _POOL]
    head = head.after(Convolution.mean(last.input_shape, window, window, [1] * 4))
    if count > 1:
        injection = injection.placed(0, size)
        head = head.after(Affine.selection(np.arange(size - last.shape[1], size), size))
    model = tiered_mondeq(feedback, injection, head)
    model.source = replace(model.source, shape=(1, *image))
    return model


def _tiers(parameters: _Parameters, count: int, head: Affine, image_size: int | None) -> list[Tier]:
    """Each has half the side of the one before. The head reads the last, with its border."""
    symmetric = [parameters.kernel(f"A0.{k}", f"g.{k}", is_squared=True) for k in range(count)]
    last_side = round((head.shape[1] / len(symmetric[-1].mid)) ** 0.5) - 2
    side = image_size or last_side * 2 ** (count - 1)
    tiers = []
    for k, kernel in enumerate(symmetric):
        skew = parameters.kernel(f"B0.{k}", f"h.{k}", is_squared=False)
        down = parameters.kernel(f"A_n0.{k}", f"gn.{k}", is_squared=True) if k + 1 < count else None
        tiers.append(_tier(kernel, skew, down, side // 2**k))
    return tiers


def _tier(symmetric: Enclosure, skew: Enclosure, down: Enclosure | None, side: int) -> Tier:
    """A and N give a whole grid, with its border. N's last row and column are zero."""
    shape = skew.mid.shape[1], side, side
    return Tier(
        symmetric=Convolution(symmetric, None, shape, pads=[2] * 4),
        skew=Convolution(skew, None, shape, pads=[1] * 4),
        down=Convolution(down, None, shape, [2, 2], [2, 2, 4, 4]) if down else None,
    )
