"""Reports, whole process."""

import tempfile
from pathlib import Path

import treerules as tr
from benchmarks.files import table
from benchmarks.harness import PROGRAM, Result, process_cost, scaled


def run():
    with tempfile.TemporaryDirectory() as name:
        folder, (frame, y) = Path(name), table(scaled(1_000_000, 5000))
        frame.assign(y=y).to_csv(folder / "data.csv", index=False)
        for file, rules in (("new.rules", 500), ("old.rules", 450)):
            tree = tr.DecisionTreeClassifier(max_leaf_nodes=rules).fit(frame[:200_000], y[:200_000])
            model = tr.load(tree)
            tr.export(tr.Model(model.features, model.trees, [tr.Target("y", model.classes)]), folder / file)
        command = (
            PROGRAM,
            "report",
            folder / "new.rules",
            "--data",
            folder / "data.csv",
            "-o",
            folder / "r.html",
        )
        process_cost(*command)  # Numba compiles on the first run after an install.
        for work, options, target in (
            ("`report`, 500 rules, 1,000,000 × 10", (), "< 10 s"),
            ("The same, `--against` 450 rules", ("--against", folder / "old.rules"), ""),
        ):
            seconds, megabytes = process_cost(*command, *options)
            yield Result(work, seconds, target=target, note=f"{megabytes:,.0f} MB")
