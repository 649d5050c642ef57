"""`treerules predict`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from treerules.cli.options import DataFile, ModelFile, Overwrite, protect_inputs, reads_data, say
from treerules.cli.progress import working
from treerules.data.matrix import to_matrix
from treerules.data.options import ReadOptions
from treerules.errors import TreeRulesError, listing
from treerules.loading import load
from treerules.model import Model

_UNSEEN_SHARE_TO_REPORT = 0.05


@reads_data
def command(
    model_file: ModelFile,
    data: DataFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file to write.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output. Repeat for more.")
    ] = None,
    jobs: Annotated[int, typer.Option(help="Threads for scoring; -1 for all.")] = 1,
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Score each row of a table. Without -o, CSV goes to standard output.

    \b
    Examples:
      treerules predict credit.rules applicants.csv --keep id -o scored.csv
      zcat big.csv.gz | treerules predict credit.rules - > scored.csv
    """
    import pyarrow as pa

    from treerules.data import reader
    from treerules.data.writer import write_tables

    protect_inputs([output], [model_file, data], overwrite)
    model = load(model_file)
    file = reader.DataFile(data, reading, [feature.name for feature in model.features] + (keep or []))
    kept = {file.names[position].strip(): position for position in map(file.columns.require, keep or [])}
    if taken := [name for name in kept if name in model.output_names]:
        raise TreeRulesError(
            f"Cannot keep {listing(taken)}: the output has a column of that name. Rename it first."
        )
    unseen = _UnseenCategories(model)

    def scored() -> Iterator[Any]:
        for chunk in file.chunks():
            table = file.typed(chunk, model.features)
            matrix = to_matrix(table, model.features, int(chunk.rows[0]) - 1 if len(table) else 0)
            unseen.count(table, matrix)
            columns = {name: chunk.table.column(position) for name, position in kept.items()}
            for name, (values, labels) in model.output_columns(matrix, jobs).items():
                columns[name] = (
                    values if labels is None else pa.DictionaryArray.from_arrays(values, list(labels))
                )
            yield pa.table(columns)
            advance(unseen.rows)

    with working("Scoring", "rows") as advance:
        write_tables(scored(), output)
    if file.empty_rows:
        say(f"Skipped {file.empty_rows:,} empty {'row' if file.empty_rows == 1 else 'rows'}.")
    unseen.report()
    if output is not None:
        say(f"Wrote {unseen.rows:,} rows to {output}.")


class _UnseenCategories:
    """Many of them in a column usually mean another spelling, or the wrong column."""

    def __init__(self, model: Model) -> None:
        tested = set(model.nodes.feature.tolist())
        self._features = {at: own for at, own in enumerate(model.features) if own.categories and at in tested}
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, Any] = {}
        self.rows = 0

    def count(self, table: Any, matrix: Any) -> None:
        self.rows += len(matrix)
        for index, feature in self._features.items():
            rows = np.flatnonzero(matrix[:, index] == feature.unseen_code)
            if len(rows):
                self._counts[feature.name] += len(rows)
                self._examples.setdefault(feature.name, table.column(feature.name)[rows[0]].as_py())

    def report(self) -> None:
        for name, count in self._counts.items():
            if count >= _UNSEEN_SHARE_TO_REPORT * self.rows:
                say(
                    f"Column {name!r} has a category that the model has not seen in {count:,} of {self.rows:,} rows, "
                    f"such as {self._examples[name]!r}."
                )
