"""Marks before the options of a form or a test, which must not be taken for bullets."""

from collections.abc import Iterable

CHOICE_MARKS = frozenset("●○■□◆◇✓✔")
EMPTY_BOX, TICKED_BOX = "☐", "☒"
CHECK_BOXES = f"{EMPTY_BOX}☑{TICKED_BOX}"


def is_choice(marks: Iterable[str]) -> bool:
    """Takes the first character of each item. Where the marks differ, they say what was chosen."""
    return len(CHOICE_MARKS.intersection(marks)) > 1
