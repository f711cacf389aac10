"""Joins what a document's parts gave. Lists grow, and of two values the better found stands."""

from dataclasses import replace

from pagemill_worker.extraction.grounding import Traced, Tree
from pagemill_worker.extraction.printed_text import letters_and_digits


def merged(earlier: Tree, later: Tree) -> Tree:
    """It may change `earlier`."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        for key, value in later.items():
            earlier[key] = merged(earlier[key], value) if key in earlier else value
        return earlier
    if isinstance(earlier, list) and isinstance(later, list):
        earlier += later
        return earlier
    if is_empty(later) or is_empty(earlier):
        return later if is_empty(earlier) and later != Traced() else earlier
    if isinstance(earlier, Traced) and isinstance(later, Traced):
        return _better(earlier, later)
    return earlier


def is_empty(tree: Tree) -> bool:
    if isinstance(tree, Traced):
        return tree.value is None
    return all(map(is_empty, tree.values() if isinstance(tree, dict) else tree))


def _better(earlier: Traced, later: Traced) -> Traced:
    def rank(each: Traced) -> tuple[int, float, bool]:
        # What one part affirms, the others need not mention.
        return (False, None, True).index(each.grounded), each.fit, each.value is True

    best, other = (later, earlier) if rank(later) > rank(earlier) else (earlier, later)
    is_rival = other.grounded and _essence(other.value) != _essence(best.value)
    pages = {*earlier.rivals, *later.rivals, *([other.sources[0].page] if is_rival else [])}
    return replace(best, rivals=tuple(sorted(pages)))


def _essence(value: object) -> object:
    return letters_and_digits(value) if isinstance(value, str) else value
