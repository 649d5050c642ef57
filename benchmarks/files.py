"""Large files, whole process."""

import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import treerules as tr
from benchmarks.harness import PROGRAM, Result, process_cost, scaled
from benchmarks.tables import as_codes, numbers, with_blanks

PANDAS_AND_LIGHTGBM = """
import sys, lightgbm, numpy, pandas
booster = lightgbm.Booster(model_file=sys.argv[1])
frame = pandas.read_csv(sys.argv[2], dtype={"region": "category"})
p = booster.predict(frame[booster.feature_name()], num_threads=1)
columns = {"id": frame["id"], "prediction": (p > 0.5).astype(int), "probability_0": 1 - p, "probability_1": p}
pandas.DataFrame(columns).to_csv(sys.argv[3], index=False)
"""


def table(rows, columns=9):
    X, y = numbers(rows, columns)
    frame = pd.DataFrame(with_blanks(X, 0.02).round(3)).add_prefix("x")
    return frame.assign(region=pd.Categorical(np.char.add("r", as_codes(X[:, 0], 12).astype(str)))), y


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame, y = table(scaled(1_000_000, 2000))
        options = {"objective": "binary", "verbose": -1, "num_threads": 1}
        lightgbm.train(options, lightgbm.Dataset(frame[:50_000], y[:50_000]), 100).save_model(
            folder / "model.txt"
        )
        header, rows = frame.to_csv(index_label="id").split("\n", 1)
        with (folder / "data.csv").open("w") as file:
            file.writelines([header + "\n", *[rows] * 20])
        files = (folder / "model.txt", folder / "data.csv")
        ours, megabytes = process_cost(PROGRAM, "predict", *files, "--keep", "id", "-o", folder / "out.csv")
        theirs, their_megabytes = process_cost(
            sys.executable, "-c", PANDAS_AND_LIGHTGBM, *files, folder / "out.csv"
        )
        note = f"{megabytes:,.0f} MB and {their_megabytes:,.0f} MB"
        yield Result(
            "`predict`, 20,000,000 × 10, 100 trees",
            ours,
            "s",
            "pandas and LightGBM",
            theirs,
            "2×, < 1 GB",
            note,
        )

        frame.assign(y=y).to_csv(folder / "data.csv", index=False)
        yield cost(
            "`fit`, 1,000,000 × 10, with cross-validation", "fit", folder / "data.csv", "--target", "y"
        )
        wide, y = table(scaled(1000), scaled(10_000))
        wide.assign(y=y).to_csv(folder / "data.csv", index=False)
        yield cost(
            "`fit`, 1,000 × 10,000", "fit", folder / "data.csv", "--target", "y", "-o", folder / "wide.npz"
        )
        yield cost("`predict`, 1,000 × 10,000", "predict", folder / "wide.npz", folder / "data.csv")
        frame, y = table(scaled(1_000_000, 2000))
        frame["code"] = np.char.add("c", as_codes(frame["x1"].fillna(0), scaled(100_000)).astype(str))
        tr.export(tr.DecisionTreeClassifier(max_depth=8).fit(frame, y), folder / "codes.npz")
        frame.to_csv(folder / "data.csv", index=False)
        yield cost(
            "`predict`, 1,000,000 rows, 100,000 categories",
            "predict",
            folder / "codes.npz",
            folder / "data.csv",
        )


def cost(work, *arguments):
    seconds, megabytes = process_cost(PROGRAM, *arguments)
    return Result(work, seconds, note=f"{megabytes:,.0f} MB")
