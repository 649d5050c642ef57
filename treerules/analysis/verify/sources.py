"""Comparing an imported model with the library that it came from."""

from collections.abc import Callable
from typing import Any

from treerules.analysis.verify.outputs import Output

# Each is given what the user passed to `verify`, a path or a fitted object. If that is its library's,
# it returns the library's name and an Output that scores rows with it; else None.
SOURCE_LIBRARIES: list[Callable[[Any], tuple[str, Output] | None]] = []


def source_outputs(source: Any) -> dict[str, Output]:
    return dict(found for recognise in SOURCE_LIBRARIES if (found := recognise(source)))
