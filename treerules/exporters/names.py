"""Names for generated code."""

import re
from collections.abc import Iterable


class Namer:
    """Hands out names that differ from each other and from those `taken`, in more than case."""

    def __init__(self, taken: Iterable[str] = (), most_bytes: int = 1000) -> None:
        self._taken = {name.casefold() for name in taken}
        self._most_bytes = most_bytes
        self._next_number: dict[str, int] = {}

    def __call__(self, wanted: str) -> str:
        name = clipped(wanted, self._most_bytes)
        while name.casefold() in self._taken:
            self._next_number[wanted] = number = self._next_number.get(wanted, 1) + 1
            name = clipped(wanted, self._most_bytes - len(f"_{number}")) + f"_{number}"
        self._taken.add(name.casefold())
        return name


def clipped(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def word_from(name: str) -> str:
    """The letters and digits of a name, joined by underscores and starting with a letter."""
    word = "_".join(re.findall(r"[^\W_]+", name))
    return word if word[:1].isalpha() else f"x{word}"
