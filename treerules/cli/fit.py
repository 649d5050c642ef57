"""`treerules fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from treerules.cli.options import DataFile, Overwrite, protect_inputs, reads_data, say
from treerules.cli.training import Categories, Drop, Seed, TargetName, TaskChoice, read_dataset, save_model
from treerules.data.options import ReadOptions

_MOST_RULES_SHOWN = 100


@reads_data
def command(
    data: DataFile,
    target: TargetName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .rules or .npz file to save.")
    ] = None,
    task: TaskChoice = None,
    drop: Drop = None,
    category: Categories = None,
    max_depth: Annotated[
        int | None, typer.Option(min=1, help="The most tests on the way to an answer.")
    ] = None,
    max_rules: Annotated[int | None, typer.Option(min=2, help="The most rules.")] = None,
    min_samples_leaf: Annotated[
        int | None, typer.Option(min=1, help="The fewest rows in a rule. By default it grows with the table.")
    ] = None,
    criterion: Annotated[
        str | None,
        typer.Option(
            help="gini, entropy or error for classes; squared_error, absolute_error or poisson for numbers."
        ),
    ] = None,
    prune: Annotated[bool, typer.Option(help="Choose the size by cross-validation.")] = True,
    folds: Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")] = 10,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Learn a tree from a table, and print its rules and its cross-validated score.

    \b
    Examples:
      treerules fit credit.csv --target Status -o credit.rules
      treerules fit houses.xlsx --target price --drop address --max-rules 12
    """
    from treerules.cli.progress import working
    from treerules.cli.training import check_model_name, score_line
    from treerules.learn.auto import cautious_options
    from treerules.learn.cart import Cart
    from treerules.learn.cross_validation import prune_by_cross_validation
    from treerules.rules.writer import write_rules

    protect_inputs([output], [data], overwrite)
    check_model_name(output)
    dataset = read_dataset(data, reading, target, task, drop, category)
    options = cautious_options(
        dataset.n_rows,
        criterion=criterion,
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        max_leaf_nodes=None if prune else max_rules,
    )
    with working("Learning") as advance:
        cart = Cart(dataset)

        def grow(weight: Any) -> Any:
            return cart.grow(options, weight).tree

        result = prune_by_cross_validation(grow, dataset, None, folds, seed, max_rules, prune, advance)
    model = cart.model(result.tree)
    save_model(model, output)
    if output is None or model.n_rules <= _MOST_RULES_SHOWN:
        print(write_rules(model), end="")
    print(f"\n# {model.n_rules:,} {'rule' if model.n_rules == 1 else 'rules'}. {score_line(dataset, result)}")
    if output is not None:
        say(f"Wrote {output}.")
