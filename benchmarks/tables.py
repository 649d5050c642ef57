"""Made-up tables for the benchmarks."""

import numpy as np


def numbers(rows, columns=20, task="two", seed=0):
    """Normal columns, of which the first eight decide a noisy target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    signal = (
        X[:, 0]
        + X[:, 1] * X[:, 2]
        + np.sin(2 * X[:, 3])
        + X[:, 4:8].sum(axis=1) / 2
        + rng.normal(0, 0.7, rows)
    )
    if task == "number":
        return X, signal
    classes = {"two": 2, "five": 5}.get(task, task)
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def with_blanks(X, share=0.1, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def as_codes(column, count, seed=0):
    """A column cut into categories, numbered in no order."""
    bins = np.digitize(column, np.quantile(column, np.arange(1, count) / count))
    return np.random.default_rng(seed).permutation(count)[bins]


def ordinal(frame):
    """A data frame as the numbers that scikit-learn's trees need."""
    text = frame.select_dtypes(exclude="number")
    codes = {name: frame[name].astype("category").cat.codes.where(frame[name].notna()) for name in text}
    return frame.assign(**codes).to_numpy(float)
