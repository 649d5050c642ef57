"""The functions that turn scores into values or probabilities."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from treerules.tree import Floats

Link = Literal["identity", "sigmoid", "softmax", "exp", "softplus", "signed_square", "step"]

# exp of anything larger overflows.
_LARGEST_EXPONENT = 709.782712893384


def _sigmoid(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-scores, _LARGEST_EXPONENT)))


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _exp(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(scores)


LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda scores: scores,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
    "exp": _exp,
    "softplus": lambda scores: np.logaddexp(0.0, scores),
    "signed_square": lambda scores: scores * np.abs(scores),
    "step": lambda scores: (scores > 0).astype(np.float64),
}
