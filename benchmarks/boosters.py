"""LightGBM models for the scoring benchmarks, and the peers that score them."""

import contextlib
import sys
import tempfile
from functools import cache
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from benchmarks.harness import scaled
from benchmarks.tables import as_codes, numbers, with_blanks

PLAIN = "300 trees of depth 6"
KINDS = {
    PLAIN: {},
    "with blanks": {},
    "with categories": {},
    "five classes": {"objective": "multiclass", "num_class": 5},
    "255 leaves": {"num_leaves": 255, "max_depth": -1},
    "over 255 thresholds on a feature": {"max_bin": 2000},
}


class Case(NamedTuple):
    booster: Any
    rows: Any
    expected: Any


@cache
def case(kind, trees=300):
    n_train = scaled(50_000, 2000)
    X, y = numbers(n_train + scaled(100_000, 200), task="five" if kind == "five classes" else "two")
    categories = [0, 1, 2, 3] if kind == "with categories" else []
    for column, count in zip(categories, (4, 12, 30, 100), strict=False):
        X[:, column] = as_codes(X[:, column], count)
    X = with_blanks(X) if kind == "with blanks" else X
    options = {
        "objective": "binary",
        "num_leaves": 64,
        "max_depth": 6,
        "verbose": -1,
        "num_threads": 1,
    } | KINDS[kind]
    data = lightgbm.Dataset(X[:n_train], y[:n_train], categorical_feature=categories)
    booster = lightgbm.train(options, data, scaled(trees, 10) // options.get("num_class", 1))
    return Case(booster, X[n_train:], booster.predict(X[n_train:][:5000]))


def is_exact(found, expected):
    found = np.asarray(found).reshape(len(found), -1)[: len(expected)]
    return np.allclose(found[:, -1], expected.reshape(len(expected), -1)[:, -1], rtol=1e-10, atol=0)


def onedal(booster):
    import daal4py

    daal4py.daalinit(1)
    return daal4py.mb.convert_model(booster).predict_proba


def pylignum(booster):
    """Its interpreter and its compiled mode, each where it finds that to be faster."""
    import lignum

    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(f"{folder}/model.txt")
        model = lignum.load(f"{folder}/model.txt")
        model.compile(library=f"{folder}/model.so")
    model.autotune(np.random.default_rng(0).normal(size=(2000, booster.num_feature())).round(1), n_jobs=1)
    return lambda rows: model.predict(rows, n_jobs=1)


def onnxruntime(booster):
    import onnxruntime as runtime
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    graph = convert_lightgbm(
        booster, initial_types=[("X", FloatTensorType([None, booster.num_feature()]))], zipmap=False
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(graph.SerializeToString(), options)
    return lambda rows: session.run(None, {"X": rows.astype(np.float32)})[1]


def tl2cgen_library(booster, path, flags=()):
    import tl2cgen
    import treelite

    # It logs to standard output, where the tables go.
    with contextlib.redirect_stdout(sys.stderr):
        tl2cgen.export_lib(
            treelite.frontend.from_lightgbm(booster), "gcc", path, options=list(flags), nthread=1
        )
