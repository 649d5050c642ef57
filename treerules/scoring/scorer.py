"""Scores an encoded matrix."""

import numpy as np


class Scorer:
    def __init__(self, features, trees, nodes, base, divisor, median):
        self.a = (features, trees, nodes, base, divisor, median)

    def leaves(self, matrix):
        features, trees, nodes, *_ = self.a
        keys = nodes.set_owner * 2**24 + nodes.set_codes
        at = np.tile(nodes.tree_start[:-1], (len(matrix), 1))
        while len((live := np.nonzero(nodes.feature[at] >= 0))[0]):
            node = at[live]
            x = matrix[live[0], nodes.feature[node]]
            t = nodes.threshold[node]
            left = x <= t
            sets = np.isnan(t) & ~np.isnan(x)
            left[sets] = np.isin(node[sets] * 2**24 + x[sets].astype(np.int64), keys)
            left = np.where(np.isnan(x), nodes.missing_left[node], left)
            at[live] = np.where(left, nodes.left[node], nodes.right[node])
        return (at - nodes.tree_start[:-1]).astype(np.int32)

    def scores(self, matrix, n_jobs=1):
        _, trees, _, base, divisor, median = self.a
        leaves = self.leaves(matrix)
        if median:
            values = np.stack([t.value[leaves[:, i], 0] for i, t in enumerate(trees)], 1)
            below = sum(t.vote * (values[:, [i]] <= values) for i, t in enumerate(trees))
            return np.where(below >= sum(t.vote for t in trees) / 2, values, np.inf).min(1, keepdims=True)
        out = np.tile(np.array(base), (len(matrix), 1))
        for i, t in enumerate(trees):
            out[:, t.output : t.output + t.width] += t.value[leaves[:, i]]
        return out / divisor
