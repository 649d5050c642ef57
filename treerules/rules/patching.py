"""Changing parts of rule text, and leaving the rest as its author typed it."""

from bisect import bisect_left
from collections.abc import Iterable

from treerules.rules.document import Document
from treerules.rules.seals import FOOT_COMMENT

# The text from one offset to another, and what takes its place.
Patch = tuple[int, int, str]


def patched(document: Document, patches: Iterable[Patch]) -> str:
    """The text with the patches made. A comment inside one moves in front of it."""
    text, pieces, at = document.text, [], 0
    starts = [comment.start for comment in document.comments]
    for start, end, new in sorted(patches):
        inside = document.comments[bisect_left(starts, start) : bisect_left(starts, end)]
        if inside:
            line = f"\n{indent_at(text, start)}"
            new = "".join(comment.text + line for comment in inside if comment.text != FOOT_COMMENT) + new
        pieces += (text[at:start], new)
        at = max(at, end)
    return "".join([*pieces, text[at:]])


def removal(text: str, start: int, end: int) -> Patch:
    """A patch that takes out a statement and the blank space after it."""
    while end < len(text) and text[end].isspace():
        end += 1
    return start, end, ""


def indent_at(text: str, offset: int) -> str:
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return before[: len(before) - len(before.lstrip())]
