"""Rows that are easy to get wrong: at and beside thresholds, blank, infinite and unseen."""

import datetime
import math
import random


def values_at(model, tree, node):
    feature = model.features[tree.feature[node]]
    if feature.kind == "category":
        inside = [feature.categories[code] for code in tree.members(node).tolist()]
        outside = [category for category in feature.categories[:20] if category not in inside]
        return [*inside[:2], *inside[-1:], *outside[:2], *odd_values(feature)]
    threshold = float(tree.threshold[node])
    if not math.isfinite(threshold):
        return odd_values(feature)
    if feature.kind == "date":
        day = datetime.date(1970, 1, 1) + datetime.timedelta(threshold)
        return [day, day + datetime.timedelta(1), day - datetime.timedelta(1), None]
    return [threshold, math.nextafter(threshold, math.inf), math.nextafter(threshold, -math.inf), None]


def odd_values(feature):
    if feature.kind == "number":
        return [None, math.nan, math.inf, -math.inf, 0.0, -0.0, 1e300, -1e300]
    if feature.kind == "date":
        return [None, datetime.date(1900, 1, 1), datetime.date(2200, 1, 1)]
    if feature.category_type is bool:
        return [None, True, False]
    if feature.category_type is int:
        return [None, max(feature.categories) + 1, min(feature.categories) - 1]
    first = feature.categories[0] if feature.categories else "a"
    return [None, "", "never seen", first.swapcase(), first + " "]


def hard_rows(model, count=300, seed=0):
    """Each row walks down a random tree, setting hard values for the tests that it meets."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        row = {feature.name: rng.choice(odd_values(feature)) for feature in model.features}
        for tree in rng.choices(model.trees, k=min(len(model.trees), 4)):
            node = rng.randrange(tree.n_nodes)
            path = []
            while node:
                path.append((int(tree.parent[node]), node))
                node = path[-1][0]
            for parent, child in reversed(path):
                values = values_at(model, tree, parent)
                steer = values[0] if tree.left[parent] == child else values[1]
                feature = model.features[tree.feature[parent]]
                on_path = feature.kind != "category" and rng.random() < 0.75
                row[feature.name] = steer if on_path else rng.choice(values)
        rows.append(row)
    return rows
