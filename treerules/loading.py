"""`load`: a model from wherever the user has one."""

import os
from pathlib import Path
from typing import Any

from treerules import limits
from treerules.errors import TreeRulesError
from treerules.files import read_text
from treerules.model import Model


def load(source: Any) -> Model:
    """A Model, from a Model, the path of a model file, or a fitted estimator."""
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return _read(Path(source))
    if hasattr(source, "to_model"):
        return source.to_model()
    raise TreeRulesError(f"Cannot load a model from a {type(source).__name__}.")


def _read(path: Path) -> Model:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise TreeRulesError(f"Cannot read {path}: {error.strerror}.") from None
    limits.refuse_past(limits.MAX_MODEL_BYTES, size, "bytes", str(path))
    if path.suffix.lower() == ".npz":
        from treerules.npz import read_npz

        return read_npz(path)
    from treerules.rules.reader import read_rules

    return read_rules(read_text(path), str(path))
