"""Importing a model, and exporting it again."""

import tempfile
from pathlib import Path

import numpy as np

import treerules as tr
from benchmarks.harness import Result, scaled, side_by_side, timed

FORMS = (".rules", ".sql", ".py", ".c", ".onnx")


def run():
    import lightgbm
    import xgboost
    from sklearn.ensemble import RandomForestRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(scaled(80_000, 500), 20))
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + rng.normal(size=len(X))
    count, few = scaled(1000), slice(20_000)
    light = lightgbm.LGBMRegressor(n_estimators=count, max_depth=6, num_leaves=64, verbose=-1, n_jobs=1)
    extreme = xgboost.XGBRegressor(n_estimators=count, max_depth=6, learning_rate=0.1, n_jobs=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        light.fit(X[few], y[few]).booster_.save_model(folder / "model.txt")
        extreme.fit(X[few], y[few]).save_model(folder / "model.json")
        extreme.save_model(folder / "model.ubj")
        for file, peer, theirs in (
            ("model.txt", "LightGBM", lightgbm.Booster),
            ("model.json", "XGBoost", xgboost.Booster),
            ("model.ubj", "XGBoost", xgboost.Booster),
        ):
            path = folder / file
            times = side_by_side(lambda: tr.load(path), lambda: theirs(model_file=path))  # noqa: B023
            yield Result(f"Load {count:,} trees of depth 6 from {file}", times[0], "s", peer, times[1])
        for form in FORMS:
            seconds = timed(lambda: tr.export(folder / "model.txt", folder / f"out{form}"), 3)  # noqa: B023
            yield Result(f"Import {count:,} LightGBM trees and export {form}", seconds, target="under 2 s")
        forest = RandomForestRegressor(10, max_features=2, random_state=0).fit(X, y)
        nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
        yield Result(f"Import a random forest of {nodes:,} nodes", timed(lambda: tr.load(forest), 3))
        tr.export(forest, folder / "forest.npz")
        seconds = timed(lambda: tr.load(folder / "forest.npz"), 3)
        yield Result(f"Load an .npz of {nodes:,} nodes", seconds, target="under 1 s")
