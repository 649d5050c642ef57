"""Ways to write a number or a text so that an engine reads back exactly that value."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

_SCALE = 2.0**200


def with_exponent(x: float) -> str:
    """Most engines read 0.1 as a decimal, and 0.1e0 as a double."""
    text = repr(x)
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


@lru_cache(maxsize=4096)
def sqlite_number(x: float) -> str:
    """Older SQLite misreads a decimal that lies nearly halfway between two doubles, and very small ones."""
    text = repr(x)
    if len(text) <= 10 and "e" not in text and abs(Fraction(text) - Fraction(x)) <= 0.45 * math.ulp(x):
        return text
    if 0 < abs(x) < 1e-280:
        return f"({x * _SCALE:.16e} / {_SCALE:.16e})"
    text = f"{x:.17g}"
    return f"{text}.0" if text.lstrip("-").isdigit() else text


def concatenating(
    character: str, special: str = "", prefix: str = "", operator: str = "||"
) -> Callable[[str], str]:
    """Standard strings, which have no escapes: a control or `special` character is joined on by its code."""
    pattern = re.compile(f"([\\x00-\\x1f{special}])")

    def write(text: str) -> str:
        pieces = [
            f"{character}({ord(piece)})" if odd % 2 else prefix + "'" + piece.replace("'", "''") + "'"
            for odd, piece in enumerate(pattern.split(text))
            if piece or not text
        ]
        return pieces[0] if len(pieces) == 1 else f"({f' {operator} '.join(pieces)})"

    return write


def escaping(code: str, special: str = "") -> Callable[[str], str]:
    """Strings with backslash escapes. `code` formats the escape of a control or `special` character."""
    pattern = re.compile(f"[\\x00-\\x1f{special}]")

    def write(text: str) -> str:
        plain = text.replace("\\", "\\\\").replace("'", "\\'")
        return "'" + pattern.sub(lambda found: code.format(ord(found[0])), plain) + "'"

    return write


def mysql_text(text: str) -> str:
    """The same bytes whatever the connection's character set and NO_BACKSLASH_ESCAPES are."""
    if "\\" in text or not text.isprintable():
        return f"_utf8mb4 X'{text.encode().hex()}'"
    return ("" if text.isascii() else "_utf8mb4") + "'" + text.replace("'", "''") + "'"


def quoted_by(opening: str, closing: str = "", backslashes: bool = False) -> Callable[[str], str]:
    closing = closing or opening

    def write(name: str) -> str:
        if backslashes:
            return opening + name.replace("\\", "\\\\").replace(closing, "\\" + closing) + closing
        return opening + name.replace(closing, closing * 2) + closing

    return write


spark_text = escaping("\\u{:04x}", special="$")


def spark_name(name: str) -> str:
    """Spark replaces `${x}` even inside backticks, where there is no escape for it."""
    quoted = quoted_by("`")(name)
    return f"IDENTIFIER({spark_text(quoted)})" if "${" in name else quoted
