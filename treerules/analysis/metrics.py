"""Scores of predictions against true answers, and how sure they are."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959963984540054


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


def wilson(successes: float, total: float) -> Estimate:
    """A share with its Wilson score interval."""
    if not total > 0:
        return Estimate(math.nan, math.nan, math.nan)
    share, z2 = successes / total, Z_95**2 / total
    middle = (share + z2 / 2) / (1 + z2)
    reach = math.sqrt(max(z2 * share * (1 - share), 0) + z2**2 / 4) / (1 + z2)
    return Estimate(share, max(middle - reach, 0.0), min(middle + reach, 1.0))


def accuracy(predicted: NDArray[Any], actual: NDArray[Any]) -> Estimate:
    return wilson(int(np.count_nonzero(predicted == actual)), len(actual))


def rmse(predicted: NDArray[Any], actual: NDArray[Any]) -> Estimate:
    """The root mean squared error, with the normal interval of the mean under the root."""
    squares = (predicted - actual) ** 2
    mean, reach = float(squares.mean()), Z_95 * float(squares.std()) / math.sqrt(len(squares))
    return Estimate(math.sqrt(mean), math.sqrt(max(mean - reach, 0)), math.sqrt(mean + reach))


def r_squared(predicted: NDArray[Any], actual: NDArray[Any]) -> float:
    variance = float(actual.var())
    return 1 - float(((predicted - actual) ** 2).mean()) / variance if variance else math.nan


def auc(score: NDArray[Any], positive: NDArray[np.bool_]) -> float:
    """The chance that a positive row scores above a negative one, a tie counting half."""
    negatives, positives = np.sort(score[~positive]), np.sort(score[positive])
    if not len(negatives) or not len(positives):
        return math.nan
    beaten = (
        negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
    )
    return float(beaten / (2 * len(negatives) * len(positives)))
