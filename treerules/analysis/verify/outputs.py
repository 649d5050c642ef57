"""The outputs that `verify` can run. To add one, add it to `OUTPUTS`, and its suffix to `file_output`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from treerules.analysis.verify.engines import LOCAL_ENGINES, Columns, Engine, NotRun
from treerules.analysis.verify.results import Tolerance
from treerules.analysis.verify.rows import finite
from treerules.analysis.verify.runners import run_model, run_onnx, run_python, run_sql
from treerules.errors import TreeRulesError, suggestion
from treerules.exporters.python import to_python
from treerules.exporters.sql.dialects import DIALECTS, dialect_name
from treerules.exporters.sql.identifiers import table_parts
from treerules.exporters.sql.options import SqlOptions
from treerules.files import read_text
from treerules.model import Model


class Output(NamedTuple):
    """`run` gives some or all of the model's output columns, or raises `NotRun`.

    `usable_rows` changes or leaves out the rows that this output cannot be given.
    """

    run: Callable[[Model, Columns], Columns]
    usable_rows: Callable[[Columns], Columns] | None = None
    tolerance: Tolerance = Tolerance()


def _rules(model: Model, columns: Columns) -> Columns:
    from treerules.rules.reader import read_rules
    from treerules.rules.writer import write_rules

    text = write_rules(model)
    try:
        return run_model(read_rules(text, "the rules"), columns)
    except TreeRulesError as error:
        raise ValueError(f"they do not read back: {error}") from None


def _onnx(model: Model, columns: Columns) -> Columns:
    from treerules.exporters.onnx import to_onnx

    return run_onnx(model, to_onnx(model).SerializeToString(), columns)


OUTPUTS = {
    "rules": Output(_rules),
    "python": Output(lambda model, columns: run_python(model, to_python(model), columns)),
    "onnx": Output(_onnx),
}


def named_output(name: str) -> tuple[str, Output]:
    """A format, or the SQL of a dialect, under its usual name."""
    if name in OUTPUTS:
        return name, OUTPUTS[name]
    try:
        dialect = dialect_name(name)
    except TreeRulesError:
        known = [*OUTPUTS, *DIALECTS]
        raise TreeRulesError(
            f"There is no output {name!r}.{suggestion(name, known)} Choose from {', '.join(known)}."
        ) from None
    return dialect, local_sql_output(dialect)


def server_output(engine: Engine) -> Output:
    usable = None if DIALECTS[engine.dialect].infinity else finite
    return Output(lambda model, columns: run_sql(model, engine, columns), usable)


def local_sql_output(dialect: str, written: tuple[str, SqlOptions] | None = None) -> Output:
    def run(model: Model, columns: Columns) -> Columns:
        if dialect not in LOCAL_ENGINES:
            has_driver = dialect in ("postgres", "mysql", "mariadb")
            how = "give --database URL, or " if has_driver and not written else ""
            raise NotRun(f"needs a server; {how}write a self-checking query with --script")
        with closing(LOCAL_ENGINES[dialect]()) as engine:
            return run_sql(model, engine, columns, written)

    return Output(run)


def file_output(path: Path, sql: SqlOptions) -> Output:
    """A file that was exported earlier, and may since have been edited or gone stale."""
    if not path.is_file():
        raise TreeRulesError(f"Cannot read {path}: there is no such file.")
    match path.suffix.lower():
        case ".py":
            source = read_text(path)
            return Output(lambda model, columns: run_python(model, source, columns))
        case ".onnx":
            return Output(lambda model, columns: run_onnx(model, path.read_bytes(), columns))
        case ".sql":
            if table_parts(sql.table) != [sql.table]:
                raise TreeRulesError(f"To run {path}, its table must have a plain name, with no schema.")
            return local_sql_output(sql.dialect, (read_text(path), sql))
        case ".rules":
            from treerules.rules.reader import read_rules

            saved = read_rules(read_text(path), str(path))
        case ".npz":
            from treerules.npz import read_npz

            saved = read_npz(path)
        case _:
            raise TreeRulesError(f"Cannot run {path}. Give a .sql, .py, .onnx, .rules or .npz file.")
    return Output(lambda model, columns: run_model(saved, columns))
