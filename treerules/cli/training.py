"""What the commands that learn from a table share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treerules.analysis.metrics import accuracy, r_squared, rmse
from treerules.cli.options import say
from treerules.data.options import ReadOptions
from treerules.errors import TreeRulesError
from treerules.files import write_files
from treerules.model import Model

if TYPE_CHECKING:
    from treerules.learn.cross_validation import Validated
    from treerules.learn.dataset import Dataset


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


TargetName = Annotated[str, typer.Option("--target", metavar="COLUMN", help="The column to predict.")]
TaskChoice = Annotated[Task | None, typer.Option(help="Whether the target holds classes or numbers.")]
Drop = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. Repeat for more.")
]
Categories = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="A column to read as categories, whatever it looks like. Repeat for more."
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


def read_dataset(
    data: Path,
    reading: ReadOptions,
    target: str,
    task: Task | None,
    drop: list[str] | None,
    category: list[str] | None,
) -> "Dataset":
    from treerules.data.reader import read_for_learning
    from treerules.learn.auto import prepare

    columns, answers = read_for_learning(data, reading, [target], drop or (), category or ())
    ((name, column),) = answers.items()
    return prepare(columns, name, column, None if task is None else task == Task.classification, say)


def check_model_name(output: Path | None) -> None:
    if output is not None and output.suffix.lower() not in (".rules", ".npz"):
        raise TreeRulesError(
            f"A model is saved as .rules or .npz, not {output}. `treerules export` makes other forms."
        )


def save_model(model: Model, output: Path | None) -> None:
    from treerules.npz import to_npz
    from treerules.rules.writer import write_rules

    if output is not None:
        write_files({output: to_npz(model) if output.suffix.lower() == ".npz" else write_rules(model)})


def score_line(data: "Dataset", result: "Validated") -> str:
    if result.folds < 2:
        return "There are too few rows to cross-validate."
    actual, method = data.y[:, 0], f"{result.folds} folds of {data.n_rows:,} rows"
    if data.has_classes:
        value, low, high = accuracy(result.held_out.argmax(axis=1), actual)
        return f"Cross-validated accuracy {value:.3f} (95% interval {low:.3f} to {high:.3f}; {method})."
    value, low, high = rmse(result.held_out[:, 0], actual)
    explained = r_squared(result.held_out[:, 0], actual)
    return f"Cross-validated RMSE {value:.4g} (95% interval {low:.4g} to {high:.4g}; {method}), R² {explained:.3f}."
