"""How much a model relies on each feature."""

import numpy as np

from treerules.model import Model
from treerules.tree import LEAF, Floats


def importances(model: Model) -> Floats:
    """Each feature's share of the variance in the trees' values that its splits account for.

    For class shares that is the fall in Gini impurity. A tree without training weights is taken to
    send half of its rows each way.
    """
    totals = np.zeros(len(model.features))
    for tree in model.trees:
        weight = (
            tree.weight if np.isfinite(tree.weight).all() and tree.weight[0] > 0 else 0.5**tree.node_depth
        )
        branches = np.flatnonzero(tree.feature != LEAF)
        left, right = tree.left[branches], tree.right[branches]
        balance = weight[left] * weight[right] / np.maximum(weight[left] + weight[right], 1e-300) / weight[0]
        gain = balance * ((tree.value[left] - tree.value[right]) ** 2).sum(axis=1)
        totals += tree.vote * np.bincount(tree.feature[branches], gain, len(totals))
    return totals / (totals.sum() or 1)
