"""Generated C."""

import contextlib
import ctypes
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier

import treerules as tr
from benchmarks import boosters
from benchmarks.harness import Result, process_cost, scaled, side_by_side
from benchmarks.tables import numbers
from treerules.data.matrix import to_matrix
from treerules.exporters.c.precision import PRECISIONS, to_inputs

NATIVE, PLAIN = ("-O3", "-march=native"), ("-O2",)

OUR_LOOP = """#include "model.h"
void each_row(const double *rows, size_t n, double *out) {
    for (size_t r = 0; r < n; r++) model_predict(rows + r * MODEL_FEATURES, out + r * MODEL_OUTPUTS);
}"""
# The rows have no blanks, so each double is already one of tl2cgen's entries.
THEIR_LOOP = """#include <stddef.h>
void predict(const double *, int, double *);
void each_row(const double *rows, size_t n, double *out) {
    for (size_t r = 0; r < n; r++) { out[r] = 0; predict(rows + r * 20, 0, out + r); }
}"""
CORTEX_M4 = (
    "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -nostartfiles -e go"
)


def build(folder, *arguments):
    """A new shared library, with the seconds and megabytes that compiling it took."""
    path = Path(folder, f"{time.monotonic_ns()}.so")
    return path, *process_cost("gcc", "-shared", "-fPIC", *arguments, "-lm", "-o", path, cwd=folder)


def caller(path, function, rows, width):
    run, out = ctypes.CDLL(str(path))[function], np.empty((len(rows), width))

    def call():
        run(rows.ctypes, ctypes.c_size_t(len(rows)), out.ctypes)
        return out

    return call


def ours(folder, model, rows, expected, flags, function="model_predict_batch"):
    tr.export(model, Path(folder, "model.c"))
    Path(folder, "loop.c").write_text(OUR_LOOP)
    inputs = to_inputs(to_matrix(rows, model.features), model.features, PRECISIONS["double"])
    call = caller(build(folder, *flags, "model.c", "loop.c")[0], function, inputs, len(model.classes))
    assert boosters.is_exact(call(), expected)
    return call


def per_row(work, mine, peer, theirs, count, target=""):
    a, b = side_by_side(mine, theirs, rounds=7, seconds=2)
    return Result(work, a / count * 1e9, "ns", peer, b / count * 1e9, target)


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from _beside_tl2cgen(folder)
        for kind in boosters.KINDS:
            booster, rows, expected = boosters.case(kind)
            name = "pylignum" if kind == "with categories" else "oneDAL"
            peer = (boosters.pylignum if kind == "with categories" else boosters.onedal)(booster)
            call = ours(folder, tr.load(booster), rows, expected, NATIVE)
            target = "3×" if kind == boosters.PLAIN else ""
            yield per_row(f"Batch, native, {kind}", call, name, lambda: peer(rows), len(rows), target)  # noqa: B023
        forest = RandomForestClassifier(scaled(100, 5), random_state=0).fit(*numbers(scaled(20_000, 200)))
        call = ours(folder, tr.load(forest), rows, forest.predict_proba(rows[:5000]), NATIVE)
        yield per_row(
            "Batch, native, forest of full depth",
            call,
            "scikit-learn",
            lambda: forest.predict_proba(rows),
            len(rows),
        )
        tr.export(boosters.case(boosters.PLAIN, 1600).booster, Path(folder, "model.c"))
        _, seconds, megabytes = build(folder, *NATIVE, "model.c")
        yield Result(
            "Compile 1,600 trees of 64 leaves", seconds, target="< 10 s, 500 MB", note=f"{megabytes:.0f} MB"
        )
        if shutil.which("arm-none-eabi-gcc"):
            # emlearn builds in the working folder.
            with contextlib.chdir(folder):
                yield from _flash(folder)


def _beside_tl2cgen(folder):
    booster, rows, expected = boosters.case(boosters.PLAIN)
    model, library, start = tr.load(booster), Path(folder, "theirs.so"), time.perf_counter()
    boosters.tl2cgen_library(booster, library)
    their_seconds = time.perf_counter() - start
    Path(folder, "their_loop.c").write_text(THEIR_LOOP)
    theirs = caller(build(folder, *PLAIN, "their_loop.c", library)[0], "each_row", rows, 1)
    assert boosters.is_exact(theirs(), expected)
    yield per_row(
        "Batch, plain `-O2`", ours(folder, model, rows, expected, PLAIN), "tl2cgen", theirs, len(rows), "6×"
    )
    one = ours(folder, model, rows, expected, PLAIN, "each_row")
    yield per_row("One row at a time, plain `-O2`", one, "tl2cgen", theirs, len(rows), "4×")
    path, seconds, _ = build(folder, *NATIVE, "model.c")
    yield Result("Compile time", seconds, "s", "tl2cgen", their_seconds, "< 2 s")
    yield Result(
        "Size of the library", path.stat().st_size / 1e3, "kB", "tl2cgen", library.stat().st_size / 1e3, "2×"
    )


def _flash(folder):
    """Code and tables of the class function alone, against the smaller of emlearn's two methods."""
    import emlearn

    def size(source):
        Path(folder, "go.c").write_text(source)
        unused = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "--specs=nosys.specs")
        subprocess.run(
            [*CORTEX_M4.split(), *unused, f"-I{emlearn.includedir}", "go.c"], cwd=folder, check=True
        )
        sizes = subprocess.run(
            ["arm-none-eabi-size", "a.out"], cwd=folder, capture_output=True, text=True
        ).stdout
        return sum(map(int, sizes.splitlines()[1].split()[:2]))

    tables = {"digits": load_digits(return_X_y=True)}
    for classes in (2, 4):
        X, y = make_classification(6000, 12, n_informative=8, n_classes=classes, random_state=0)
        tables[f"12-bit sensors, {classes} classes"] = np.round(X * 200 + 2048), y
    for name, (X, y) in tables.items():
        held = np.arange(len(y)) % 4 == 0
        forest = RandomForestClassifier(10, max_depth=8, random_state=0).fit(X[~held], y[~held])
        for precision, theirs, methods in (
            ("int", "int16_t", ("inline", "loadable")),
            ("float", "float", ("inline",)),
        ):
            kind = PRECISIONS[precision]
            tr.export(forest, Path(folder, "model.c"), precision=precision)
            mine = size(f'#include "model.c"\nint go(const {kind.type} *x) {{ return model_class(x); }}')
            classify = ctypes.CDLL(str(build(folder, *PLAIN, "model.c")[0])).model_class
            accuracy = np.mean([classify(row.ctypes) for row in X[held].astype(kind.dtype)] == y[held])
            sizes = []
            for method in methods:
                peer = emlearn.convert(forest, method=method, dtype=theirs)
                peer.save(file=f"{folder}/peer.h", name="peer")
                sizes.append(
                    size(
                        f'#include "peer.h"\nint go(const {theirs} *x) '
                        f"{{ return peer_predict(x, {X.shape[1]}); }}"
                    )
                )
            note = f"held-out accuracy {accuracy:.3f} and {np.mean(peer.predict(X[held]) == y[held]):.3f}"
            yield Result(f"Flash, `{precision}`, {name}", mine, "B", "emlearn", min(sizes), "2×", note)
